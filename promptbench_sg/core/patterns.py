"""Users' regular expressions, under a time limit. Some take longer than a lifetime to fail."""

import math
import re
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, TypeVar

from promptbench_sg.core.errors import InputError

if TYPE_CHECKING:
    from regex import Match

T = TypeVar("T")

_SECONDS_AT_FIRST = 2.0
_SECONDS_FOR_A_TEXT, _SECONDS_FOR_A_CHARACTER = 1e-3, 1e-5
_MAX_CHARACTERS, _MAX_REPEATS = 10_000, 100_000


class UserPattern:
    """A user's regular expression.

    All its searches share one allowance of time, which grows with the text that it is given.
    """

    def __init__(self, written: str) -> None:
        import regex

        self._shown = f"The regular expression {written!r:.80}"
        self._seconds_left = _SECONDS_AT_FIRST
        # The library writes out a counted repeat, and nested ones multiply.
        counts = (max(int(count), 1) for count in re.findall(r"\{\s*(\d{1,30})", written))
        repeats = math.prod(counts) if ")" in written else sum(counts)
        if len(written) > _MAX_CHARACTERS or repeats > _MAX_REPEATS:
            raise InputError(f"{self._shown} is too long, or counts too many repeats.")
        try:
            self._compiled = regex.compile(written)
        except (regex.error, RecursionError, OverflowError, ValueError) as error:
            raise InputError(
                f"{written!r:.80} is not a valid regular expression: {error}."
            ) from None

    def first(self, text: str) -> "Match[str] | None":
        return self._timed(text, lambda limit: self._compiled.search(text, timeout=limit))

    def all(self, text: str) -> "list[Match[str]]":
        return self._timed(text, lambda limit: list(self._compiled.finditer(text, timeout=limit)))

    def _timed(self, text: str, search: Callable[[float], T]) -> T:
        self._seconds_left += _SECONDS_FOR_A_TEXT + _SECONDS_FOR_A_CHARACTER * len(text)
        started = time.process_time()
        try:
            return search(max(self._seconds_left, _SECONDS_FOR_A_TEXT))
        except (TimeoutError, MemoryError):
            raise InputError(
                f"{self._shown} takes too long on {text!r:.60}. A repeat inside another repeat, "
                "as in (a+)+, is the usual cause."
            ) from None
        finally:
            self._seconds_left -= time.process_time() - started


def pattern_parser(written: str) -> Callable[[str, Mapping[str, str]], str | None]:
    """A parser that gives the pattern's first group that matched, or else the whole match."""
    pattern = UserPattern(written)

    def parse(reply: str, choices: Mapping[str, str]) -> str | None:
        if (match := pattern.first(reply)) is None:
            return None
        return next((group for group in match.groups() if group is not None), match[0])

    return parse
