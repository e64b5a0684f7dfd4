"""The changed forms of items that `--perturb` runs."""
