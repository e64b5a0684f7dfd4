"""Text for people: counts, lists, and what comes from users' files and from models."""

import math
import re
from collections.abc import Sequence

# Control characters but tab and newline, overrides of direction, and what UTF-8 or XML cannot hold.
_CONTROLS = "\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff"
_UNPRINTABLE = re.compile(f"[{_CONTROLS}]")
_UNPRINTABLE_IN_A_LINE = re.compile(f"[{_CONTROLS}\t\n\u2028\u2029]")
_NAMES_SHOWN = 4


def printable(text: str) -> str:
    """The text with control characters spelt out, so that they cannot drive a terminal."""
    return _UNPRINTABLE.sub(_spelt_out, text)


def printable_line(text: str) -> str:
    """The text with tabs and line breaks spelt out as well, for a name or a table's cell."""
    return _UNPRINTABLE_IN_A_LINE.sub(_spelt_out, text)


def _spelt_out(found: re.Match[str]) -> str:
    return ascii(found[0])[1:-1]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], word: str = "and") -> str:
    """Names that hold commas themselves are set apart by semicolons."""
    between = "; " if any(", " in name for name in names) else ", "
    return f"{between.join(names[:-1])} {word} {names[-1]}" if len(names) > 1 else "".join(names)


def some_of(names: Sequence[str], word: str = "and") -> str:
    if len(names) > _NAMES_SHOWN:
        names = [*names[: _NAMES_SHOWN - 1], f"{len(names) - _NAMES_SHOWN + 1} others"]
    return listed(names, word)


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    return (
        f"${amount:,.2f}"
        if amount >= 1 or not amount
        else f"${amount:.{4 if round(amount, 6) >= 0.001 else 6}f}"
    )


def price(amount: float | None) -> str:
    """A rate or a forecast, for which two figures are enough. A bill takes `dollars`."""
    if amount is None or amount >= 0.1 or not amount:
        return dollars(amount) if amount is None else f"${amount:,.2f}"
    return f"${amount:.{1 - math.floor(math.log10(amount))}f}"
