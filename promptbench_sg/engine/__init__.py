"""The plan and its execution: cache, retries, concurrency, budget and batch jobs."""
