"""Getting the responses that the cache lacks, and the account of what became of each request."""
