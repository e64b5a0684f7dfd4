"""Rewrites of a template's own wording that keep its meaning. Items' text is never touched."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

from promptbench_sg.core.hashing import permutation

_CASES: tuple[Callable[[str], str], ...] = (str, str.upper, str.lower)
_COLONS = (":", " :", "::", " -", " =")
_LINE_ENDS = ("\n", "\n\n", " \n", " ")
_STYLES = list(product(_CASES, _COLONS, _LINE_ENDS))[1:]  # the first is the original
_HEADING = re.compile(r"(?<=\n)([A-Za-z][A-Za-z0-9]*(?: [A-Za-z0-9]+){0,2}):(?=\s|$)")
MAX_FORMATS = len(_STYLES)


@dataclass(frozen=True)
class Variant:
    """One variant of a prompt: `format:3`, `order:2`, or the original."""

    kind: str = ""
    number: int = 0

    @classmethod
    def named(cls, name: str | None) -> "Variant":
        kind, _, number = (name or "").partition(":")
        return cls(kind, int(number or 0))

    @property
    def order(self) -> int:
        return self.number if self.kind == "order" else 0

    def rewrite(self, literal: str, starts_line: bool) -> str:
        if self.kind != "format":
            return literal
        case, colon, line_end = _STYLES[list(permutation(MAX_FORMATS, "format"))[self.number - 1]]
        lead = "\n" if starts_line else " "
        text = _HEADING.sub(lambda match: case(match[1]) + colon, lead + literal)[1:]
        return re.sub(r"(?<!\n)\n(?!\n)", line_end, text)
