"""Frozen types, errors and file helpers. No third-party imports."""
