"""Where a run's settings came from."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Origin:
    """A file that gave settings. It may be someone else's, so what it says of keys is checked."""

    file: str
    typed: frozenset[str] = frozenset()
    """The base URLs and key variables that the user gave beside it."""
