"""Telling and asking the user, on standard error, so that a command's output stays its own."""

import sys

from promptbench_sg.core.text import printable


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def can_ask() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


def confirmed(question: str) -> bool:
    """Anything but a yes is a no."""
    print(f"{printable(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
