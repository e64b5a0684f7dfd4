"""A finished run, and the folder that stores it."""
