"""Split a reply into sentences in which each mention is a single placeholder."""

import re
from itertools import groupby
from typing import NamedTuple

from .mentions import Mention

PLACEHOLDER = "§"

_SENTENCE = re.compile(r"[^\n]+?(?:[.!?]+\)?(?= |$)(?<!\bvs\.)(?<!e\.g\.)(?<!i\.e\.)|$)", re.M)
_CONJUNCTION = re.compile(
    r"\)?,? ?(?:[/&或和]|\b(?:and/or|or|and|nor|vs\.?|as well as|to)\b)"
    r"(?: (?:maybe|possibly|also|an?|option)\b){0,2} ?\(?",
    re.IGNORECASE,
)
_OPTION_TEXT = r"(?:\) (?:(?! is )[^.,;()\n]){1,40}| \([^()\n]{1,40}\))"
_BETWEEN_LETTERS = re.compile(rf"; |{_OPTION_TEXT},? (?:or|and) \(?")
_AFTER_LETTERS = re.compile(rf"{_OPTION_TEXT}?(?:[.,;\n]|\Z)")
_COMMA = re.compile(r"\)?,? ?\(?")
_LIST_GOES_ON = re.compile(r"$|[,.?:)\n]| (?:or|and)\b")
_ITEM_NUMBER = re.compile(r"\A\d[.)] (?=§)")
_BULLET = re.compile(r"(?:[^\w§]|\d[.)]|option|choice){0,5}§")


class Sentence(NamedTuple):
    text: str  # in lower case, with a placeholder for each mention
    mentions: list[Mention]
    is_item: bool  # opens one line of a walk through the options


def split(text: str, mentions: list[Mention]) -> list[Sentence]:
    """Return the sentences of plain text, given the mentions in it."""
    mentions = _with_lists_merged(text, mentions)
    edges = [0, *(edge for each in mentions for edge in (each.start, each.end)), len(text)]
    gaps = (text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    lines = PLACEHOLDER.join(gap.replace(PLACEHOLDER, " ") for gap in gaps).lower().split("\n")
    items = _items(text, lines, mentions)
    sentences, seen = [], 0
    for number, line in enumerate(lines):
        for position, words in enumerate(_SENTENCE.findall(_ITEM_NUMBER.sub("", line))):
            own = mentions[seen : seen + words.count(PLACEHOLDER)]
            seen += len(own)
            sentences.append(Sentence(words.strip(), own, position == 0 and number in items))
    return sentences


def _with_lists_merged(text: str, mentions: list[Mention]) -> list[Mention]:
    """Turn "yes or no" into one mention that names no answer, and "yes yes" into one yes."""
    merged: list[Mention] = []
    for mention in mentions:
        if not merged or not _are_listed(text, merged[-1], mention):
            merged.append(mention)
        elif merged[-1].answer == mention.answer:
            merged[-1] = merged[-1]._replace(end=mention.end)
        else:
            merged[-1] = Mention(merged[-1].start, mention.end, None, needs_cue=True, is_list=True)
    return merged


def _are_listed(text: str, first: Mention, second: Mention) -> bool:
    gap = text[first.end : second.start]
    if _CONJUNCTION.fullmatch(gap):
        return not (gap.endswith(", and ") and text.startswith(" is ", second.end))
    if first.end - first.start == second.end - second.start == 1 and _are_listed_letters(
        text, gap, second
    ):
        return True
    if "(" in gap and not gap.startswith(")"):
        return False  # a gloss, as in "No (unknown)"
    if text[max(0, first.start - 4) : first.start].lower() == "not ":
        return False  # "Not A, B."
    is_gloss = second.answer is None and first.answer is not None and not first.is_list
    return bool(not is_gloss and _COMMA.fullmatch(gap) and _LIST_GOES_ON.match(text, second.end))


def _are_listed_letters(text: str, gap: str, second: Mention) -> bool:
    """Recognise "A; C", and letters with their texts: "A (Mercury) or C (Mars)"."""
    return bool(_BETWEEN_LETTERS.fullmatch(gap) and _AFTER_LETTERS.match(text, second.end))


def _is_given(lines: list[str], number: int) -> bool:
    """Tell whether an option stands apart as the answer, before a walk through the others."""
    heading, next_line = (
        lines[number - 1] if number else "",
        "".join(lines[number + 1 : number + 2]),
    )
    return heading.endswith(("answer is:", "answer:")) and not _BULLET.match(next_line)


def _items(text: str, lines: list[str], mentions: list[Mention]) -> set[int]:
    """Return the numbers of the lines that go through different options in the same layout."""
    openings, seen = [], 0
    for number, line in enumerate(lines):
        if (bullet := _BULLET.match(line)) and not mentions[seen].is_list:
            rest = line[bullet.end() :]
            if (not rest[1:2].isalpha() or not rest.startswith(" ")) and not _is_given(
                lines, number
            ):
                mention = mentions[seen]
                layout = rest[:1] if len(rest) > 1 else ""
                openings.append(
                    (
                        layout,
                        number,
                        mention.answer,
                        text[mention.start : mention.start + 2] in ("A.", "A)", "A:"),
                    )
                )
        seen += line.count(PLACEHOLDER)

    items: set[int] = set()
    for _, alike in groupby(sorted(openings), key=lambda opening: opening[0]):
        run: dict[object, int] = {}
        for _, number, answer, starts_list in alike:
            if answer in run or (run and starts_list):
                run.clear()
            run[answer] = number
            if len(run) > 1:
                items.update(run.values())
    return items
