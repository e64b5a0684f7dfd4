"""Evaluate language models by prompting."""
