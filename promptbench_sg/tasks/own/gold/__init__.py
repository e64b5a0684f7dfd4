"""From a table's label column to each item's gold, with a file for each kind of answer."""
