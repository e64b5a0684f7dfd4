"""Models behind an HTTP API: wire formats, and apart from them transport, keys and batch jobs."""
