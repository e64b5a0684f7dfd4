"""`pbsg predict`: new rows, labelled as one cell of a run would, a portion at a time."""
