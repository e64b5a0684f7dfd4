"""Ways in which an item's gold could reach its own prompt."""
