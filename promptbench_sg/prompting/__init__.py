"""Templates, the choice of shots, and their assembly into prompts."""
