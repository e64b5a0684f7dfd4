"""From an experiment to units of work. Nothing here queues a request or costs anything."""
