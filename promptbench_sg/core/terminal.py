"""Telling and asking the user, on standard error, so that a command's output stays its own."""

import sys

from promptbench_sg.core.text import printable

said: set[str] = set()
"""What `say` has printed, so that a command need not repeat it at its end."""


def say(text: str) -> None:
    said.add(text)
    print(printable(text), file=sys.stderr, flush=True)


def can_ask() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


def confirmed(question: str) -> bool:
    """Anything but a yes is a no."""
    print(f"{printable(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
