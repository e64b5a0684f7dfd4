"""A `Table` as text, for each place where one is read. The page has its own template."""
