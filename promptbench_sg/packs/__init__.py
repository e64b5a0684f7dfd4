"""Packs: one file from which a run is repeated on another machine."""
