"""Find where a reply names a number that could be its score."""

import re

from .bare import bare_number
from .counts import NUMBER_WORDS, list_numbers
from .mentions import Answer, Mention

_WORD = rf"(?a:{'|'.join(NUMBER_WORDS)})\b"
_NUMBER = rf"(?:-?(?:\d++(?:[.,]\d++)?|\.\d++)|{_WORD}(?: (?a:point) {_WORD})?)(?a: and a half)?"
_SCORE = re.compile(
    rf"(?<![\w.#])(?<!\w-)(?P<value>{_NUMBER})"
    rf"(?:(?: ?[-~] ?| to | or | and )(?P<upper>{_NUMBER}))?"
    rf"(?:(?: points?| stars?)?(?: ?/ ?| \(?out of (?:a possible )?| of | sur | von )"
    rf"(?P<top>{_NUMBER})\)?)?"
    r"(?P<percent> ?%| percent)?(?: points?\b| stars?\b|[分点])?",
    re.IGNORECASE,
)
_SCALE = re.compile(
    rf"scale (?:of |from |is )?\(?{_NUMBER}(?: \([^()]{{0,60}}\))?(?: ?- ?| to )(?P<a>{_NUMBER})"
    rf"|(?<![\w.]){_NUMBER}(?: ?- ?| to |-to-)(?P<b>{_NUMBER}) (?:\w{{1,12}} )?scale"
    rf"|(?<![\w.])(?P<c>{_NUMBER})[- ]point scale|scale of (?P<d>{_NUMBER})",
    re.IGNORECASE,
)
_NAMES_SOMETHING_ELSE = re.compile(
    r"\b(?:sentences?|step|question|pair|than|from|below|above|at (?:least|most)|up to"
    r"|maximum|where|confidence(?: \w+)?:?|(?:number of \w+(?: \w+)?|difference) is"
    r"|which|no|other|the) ?\Z|[<>≤≥]=? ?\Z",
    re.IGNORECASE,
)
_COUNTS_OR_DEFINES = re.compile(
    r"[a-z]|[.,:]\d|-\w| ?[+<>×÷] ?\w| x \d| ?= ?[a-z]|(?: \([^()]{0,60}\))? to \d"
    r"| (?!(?:because|since|as|on|for|given|based|due|but|here|in|overall|seems|similarity|rating"
    r"|(?:is|would be) (?:my|the (?:score|answer)|appropriate))\b)(?-i:[a-z])",
    re.IGNORECASE,
)


class ScoreFinder:
    """Leaves out counts, names and echoes of the scale; voids ranges and other scales."""

    def __init__(self, low: float, high: float) -> None:
        self._low, self._high = low, high

    def bare(self, text: str) -> float | None:
        return self._on_scale(bare_number(text))

    def opposite(self, answer: Answer | None) -> None:
        return None

    def mentions(self, text: str) -> list[Mention]:
        scales = list(_SCALE.finditer(text))
        if scales and all(_value(scale[scale.lastindex or 0]) != self._high for scale in scales):
            return []  # the model rated on a scale of its own
        skipped = {place for scale in scales for place in range(*scale.span())}
        skipped |= list_numbers(text)
        return [
            Mention(
                *match.span(), self._score(match), needs_cue=True, self_evident=bool(match["top"])
            )
            for match in _SCORE.finditer(text)
            if match.start() not in skipped and self._could_be_score(match)
        ]

    def _could_be_score(self, match: re.Match[str]) -> bool:
        text, start = match.string, match.start()
        if match["upper"] and self._is_whole_scale(match):
            return False
        if _NAMES_SOMETHING_ELSE.search(text[max(0, start - 40) : start]):
            return False
        return not _COUNTS_OR_DEFINES.match(text, match.end())

    def _is_whole_scale(self, match: re.Match[str]) -> bool:
        return (_value(match["value"]), _value(match["upper"])) == (self._low, self._high)

    def _score(self, match: re.Match[str]) -> float | None:
        top = 100 if match["percent"] else _value(match["top"]) if match["top"] else self._high
        if match["upper"] or top != self._high:
            return None
        return self._on_scale(_value(match["value"]))

    def _on_scale(self, value: float | None) -> float | None:
        return value if value is not None and self._low <= value <= self._high else None


def _value(number: str) -> float:
    whole, half, _ = number.casefold().partition(" and a half")
    digits = [
        str(NUMBER_WORDS.index(part)) if part in NUMBER_WORDS else part
        for part in whole.split(" point ")
    ]
    decimal = re.sub(r"(?<=[1-9]),(?=\d{3}$)", "", ".".join(digits)).replace(",", ".")
    return float(decimal) + (0.5 if half else 0)
