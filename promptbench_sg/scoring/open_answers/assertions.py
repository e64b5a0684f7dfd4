"""Whether a sentence asserts the number that it holds, rather than only naming one.

A sentence that asks, denies, bounds or offers alternatives gives no result, whatever its subject.
"""

import re

from promptbench_sg.core.short_answers import says_no_answer

ALTERNATIVES = re.compile(
    r"\d%?,? or (?:maybe |possibly )?\$?-?\d|between \$?\d[\d.,]* and \$?\d|\d to \$?\d"
    r"|\b(?:more|less|fewer|greater) than \$?\d[\d.,]*%?\W*$|(?:±|\\pm) ?\d",
    re.IGNORECASE,
)
CONCLUDES = re.compile(r"\W*(?:so|therefore|thus|hence)\b", re.IGNORECASE)
DENIED_ABROAD = re.compile(
    r"\b(?:nicht|kein\w*|pas|non(?!-)|não|niet|no (?:es|son)|не)\b|不是|ではな", re.IGNORECASE
)
_UNSURE = re.compile(r"\bI(?:'m| am)? (?:not sure|unable|can(?:'t|not)|do(?:n't| not) know)\b")
_DENIAL = re.compile(r"\b(?:no|not|cannot|never|unable)\b|n't\b", re.IGNORECASE)
_LACK = re.compile(rf"{_DENIAL.pattern}|\b(?:without|fail|un[a-z]+ed\b)", re.I)
_BOUND = re.compile(r"\bat (?:least|most) \$?\d", re.IGNORECASE)
_ASKS_FOR_A_BOUND = re.compile(
    r"\b(?:least|most|fewest|minim|maxim|need|must|should|require|ha(?:ve|s) to|can)|est\b", re.I
)
# Words that change the value before them, and that `with_plain_numbers` does not work out.
_CHANGES_VALUE = (
    r" (?:degrees |°[CF]? )?(dozen|lakh|crore|below zero|[mb]il+[ijh]?[aoóõöyã]\w+|mil\b|mille\b"
    r"|tausend|милли|млн|млрд|тыс)"
)
_ASKS_WHAT_IS_LEFT = re.compile(r"\b(?:left|remain\w*|change|more|still|now|after)\b", re.I)
_PARTS_OF_A_UNIT = ("second", "minute", "hour", "day", "month", "cent", "inch", "ounce")


def declines(sentence: str) -> bool:
    return says_no_answer(sentence) or bool(_UNSURE.search(sentence))


def holds_back(sentence: str, question: str) -> bool:
    """Whether a reply with no working denies or only bounds its number.

    Any denial counts, unless the question asks what is lacking.
    """
    is_denial = bool(_DENIAL.search(sentence)) and not _LACK.search(question)
    is_bound = bool(_BOUND.search(sentence)) and not _ASKS_FOR_A_BOUND.search(question)
    return is_denial or is_bound


def is_only_the_rest(number: str, text: str, asking: str) -> bool:
    """Whether it is like the 416 of "224 litres, leaving 416", where the 224 may be asked for."""
    is_the_rest = re.search(rf"\d[^,;]*, leaving [$€£]?{re.escape(number)}", text)
    return bool(is_the_rest) and not _ASKS_WHAT_IS_LEFT.search(asking)


def is_another_measure(number: str, text: str, question: str, things: str) -> bool:
    """Whether it is like the 3 of "3 dozen", or the 30 of "1 hour and 30 minutes".

    `things` are what the question counts.
    """
    written = rf"(?<![\d.,]){re.escape(number)}"
    if (scale := re.search(written + _CHANGES_VALUE, text, re.IGNORECASE)) is not None:
        return scale[1].lower() not in question.lower()
    if things and not things.startswith(("percent", "point")) and f"{number}%" in text:
        return True  # a share, where a count is asked for
    if not any(unit.startswith(things) for unit in _PARTS_OF_A_UNIT if things):
        return False
    return bool(re.search(rf"\d [a-z]+(?: and)? {written} {things}", text))
