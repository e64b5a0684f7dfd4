"""Each backend turns requests into responses, and no more."""
