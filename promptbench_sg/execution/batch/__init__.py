"""Requests sent as the rows of batch jobs, and the record of the jobs that are open."""
