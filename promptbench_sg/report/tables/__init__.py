"""Each table, built once. `render` and the page turn them into text."""
