"""Telling a formula from a phrase, and finding LaTeX's boxes."""

import re
from collections.abc import Iterator

from promptbench_sg.core.quantities import as_quantity

_LATEX = (
    r"\\[a-zA-Z]{2,}\{|[\^_]\{|\\[!%$]|^\$[^$]+\$$"
    r"|\\(?:[dt]?frac|sqrt|pi|infty|left|cdot|times|circ|pm|[lg]eq?|sin|cos|tan|log|ln|theta)"
    r"(?![a-zA-Z])"
)
_FUNCTIONS = r"sqrt|(?:arc)?(?:sin|cos|tan)|log|exp|abs|inf"
_OPERATION = (
    r"[\w)\]] ?(?:[+*^=<>≤≥×]| - ) ?[-\w(]|√|sqrt|\d ?\([^)]*[-+]"
    r"|(?<![a-z]{2})(?:\d[a-z]|\)|\b[x-z]) ?[-/] ?[\d(a-z]"
    r"|^[(\[] ?-?[\w./∞]+ ?(?:, ?-?[\w./∞]+ ?)+[)\]]$"
)
_LONGEST_BOX, _BOXES_READ = 1000, 20


def is_latex(text: str) -> bool:
    return bool(re.search(_LATEX, text))


def is_formula(text: str) -> bool:
    """Whether it is LaTeX, or an operation, a point or an interval with no word in it."""
    if is_latex(text):
        return True
    has_word = re.search(r"[^\W\d_]{3}", re.sub(_FUNCTIONS, " ", text))
    return not has_word and bool(re.search(_OPERATION, text)) and as_quantity(text) is None


def last_boxes(text: str) -> Iterator[tuple[str, int, int]]:
    """The content, start and end of each of the last `\\boxed{}`, however deep its braces go."""
    for opening in list(re.finditer(r"\\boxed\s?\{", text))[-_BOXES_READ:]:
        depth, inside = 1, text[opening.end() : opening.end() + _LONGEST_BOX]
        for brace in re.finditer(r"\\.|[{}]", inside):
            depth += (brace[0] == "{") - (brace[0] == "}")
            if not depth:
                if content := inside[: brace.start()].strip():
                    yield content, opening.start(), opening.end() + brace.end()
                break
