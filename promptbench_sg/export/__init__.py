"""A run's prompt, taken out of the run: as a recipe for other code, or as a template."""
