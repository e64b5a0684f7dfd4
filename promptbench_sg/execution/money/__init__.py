"""What requests cost, and the cap on it."""
