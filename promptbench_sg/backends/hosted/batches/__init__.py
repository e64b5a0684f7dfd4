"""One class for each batch API: how a job is submitted, followed and read."""
