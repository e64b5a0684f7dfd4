"""The formula that a reply gives as its result. Whether it is right is for `core.formulas`."""

import re

from promptbench_sg.core.notation import is_formula
from promptbench_sg.core.quantities import as_quantity
from promptbench_sg.core.short_answers import says_no_answer
from promptbench_sg.scoring.open_answers.assertions import CONCLUDES
from promptbench_sg.scoring.open_answers.phrases import parse_phrase
from promptbench_sg.scoring.open_answers.quantities import parse_quantity
from promptbench_sg.scoring.open_answers.said import said

_MATH = re.compile(
    r"(?<!\\)(?:\$\$(.{1,1000}?)\$\$|\$((?:[^$\\]|\\.){1,1000})\$(?!\d)"
    r"|\\\((.{1,1000}?)\\\)|\\\[(.{1,1000}?)\\\])",
    re.DOTALL,
)
_SLOT = "\ue000"  # stands for a stretch of LaTeX while sentences are told apart
_SENTENCE_END = re.compile(r"(?<!\\right)[.?](?:\s+|$)|(?<=[^:\s]) *\n|。")
_COMMANDS = re.compile(r"\\(?:text|mathrm|mbox|begin|end|operatorname)\{[^{}]*\}|\\[a-zA-Z]+")
_WORD = re.compile(
    r"\b(?!(?:sqrt|sin|cos|tan|log|exp)\b)(?:[^\W\d_²³π]{3,}|is|or|so|we|to|of|it|if)\b", re.I
)
_WORKING = re.compile(r",? (?:because|since|as|where|when|which)\b")
_LEADS_TO_RESULT = re.compile(r"\b(?:is|are|be|equals?|gets?|gives?|to|so|thus|therefore)\b[,:]? ")
_UNSETTLED = re.compile(r"\b(?:or|not|either)\b|n't\b")
_LONGEST = 1000  # characters


def parse_formula(reply: str, question: str, cut: bool, key: str) -> str | None:
    """The boxed or declared formula, or else the only one that its last sentence puts forward."""
    parts = said(reply, question, cut, key, lambda x: is_formula(x) or as_quantity(x) is not None)
    if parts.is_field or parts.unfinished:
        return _trimmed(parts.declared) if parts.is_field else None
    sentences = _sentences(parts.declared or parts.text)
    if not parts.declared:
        sentences = [
            x for x in sentences if x[1] or re.search(r"[\d\\+=^]", x[0]) or says_no_answer(x[0])
        ]
    if not sentences:
        return _in_words(reply, question, key)
    sentence, formulas = sentences[0 if parts.declared else -1]
    has_declined = not parts.declared and any(says_no_answer(x) for x, _ in sentences)
    if says_no_answer(sentence) or (has_declined and not CONCLUDES.match(sentence)):
        return None
    sentence = _WORKING.split(sentence)[0]
    formulas = formulas[: sentence.count(_SLOT)]
    stated = _LEADS_TO_RESULT.split(sentence)[-1]
    if _UNSETTLED.search(sentence):
        return None
    if _SLOT in stated:
        listed = formulas[-stated.count(_SLOT) :]
        is_list = re.fullmatch(rf"\W*{_SLOT}(?:(?:,|,? and) {_SLOT})*(?: [a-z]+){{0,3}}\W*", stated)
        stands_alone = len(listed) == 1 and not re.search(r"\d", stated)
        return _trimmed(", ".join(listed)) if is_list or stands_alone else None
    if not _WORD.search(_COMMANDS.sub("", stated)):
        return _trimmed(stated)
    if formulas or (is_formula(_WORD.sub("", stated)) and not re.search(r"= ?\$?-?\d", stated)):
        return _trimmed(stated) if parts.declared else None
    number = parse_quantity(reply, question, cut, key)
    return number or (_trimmed(stated) if parts.declared else None)


def _sentences(text: str) -> list[tuple[str, list[str]]]:
    """Each sentence with a slot in place of its stretches of LaTeX, and those stretches."""
    formulas = []

    def slot(found: re.Match[str]) -> str:
        formulas.append(next(filter(None, found.groups())).strip())
        return f"{_SLOT}." if formulas[-1].endswith(".") else _SLOT

    slotted = _MATH.sub(slot, re.sub(r"(?<![\w)])\*\*|\*\*(?![\w(])", "", text.replace(_SLOT, "")))
    unplaced = iter(formulas)
    return [
        (" ".join(each.split()), [next(unplaced) for _ in range(each.count(_SLOT))])
        for each in _SENTENCE_END.split(slotted)
        if each.strip()
    ]


def _in_words(reply: str, question: str, key: str) -> str | None:
    """A reply with no figure in it, such as "even" or "x+y"."""
    if is_formula(reply.strip().removesuffix(".")):
        return _trimmed(reply)
    phrase = parse_phrase(reply, question, False, key)
    return phrase if phrase and len(phrase.split()) <= 3 else None


def _trimmed(formula: str) -> str | None:
    formula = formula.strip()
    if whole := _MATH.fullmatch(formula):
        formula = next(filter(None, whole.groups())).strip()
    formula = re.sub(r"(?<!\\right)[.,]$", "", formula).strip()
    return formula if 0 < len(formula) <= _LONGEST else None
