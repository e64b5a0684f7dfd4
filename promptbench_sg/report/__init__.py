"""Terminal output, HTML, tables and submission files. Reads finished runs only."""
