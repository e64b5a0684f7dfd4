"""Which side is best, and by how much: one comparison, its claims, and their views."""
