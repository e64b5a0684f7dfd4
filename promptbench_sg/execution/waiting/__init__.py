"""When a request may go: under a rate limit, after a fault, and during an outage."""
