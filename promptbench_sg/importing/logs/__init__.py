"""The logs of lm-eval and Inspect."""
