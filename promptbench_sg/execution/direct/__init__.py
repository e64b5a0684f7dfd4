"""Requests sent one by one, many at a time."""
