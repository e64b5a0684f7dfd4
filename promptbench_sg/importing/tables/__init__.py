"""A table of predictions, for any task."""
