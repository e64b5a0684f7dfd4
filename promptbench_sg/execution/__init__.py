"""Getting responses: direct and batch sending, pace, retries, budget and prices."""
