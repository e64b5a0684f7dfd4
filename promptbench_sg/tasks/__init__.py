"""Task definitions, readers of the data formats, and download."""
