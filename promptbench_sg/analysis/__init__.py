"""Metrics, intervals and comparisons, as pure functions of records."""
