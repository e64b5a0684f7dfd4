"""From each format of file, and from rows in memory, to a table."""
