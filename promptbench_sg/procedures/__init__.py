"""Ways to carry out an experiment. Each yields rounds of work, and receives their results."""
