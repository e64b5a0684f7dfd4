"""Index the choices by the tokens of their spellings, and look them up in a text."""

import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from promptbench_sg.core.short_answers import caseless

from . import spellings
from .homographs import is_number
from .markup import plain

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, kana and Han: a token a character
_MARKS = "\u0300-\u036f\u0900-\u0963"  # accents and Devanagari vowels, which \w leaves out
# A hyphen inside a word is skipped, so that "not-entailment" reads as "not entailment".
_TOKEN = re.compile(
    r"(?:(?<![\w-])-)?\d+(?:[.,]\d+)+|(?<![\w.)-])(?:-\.?|\.)\d+"
    rf"|[^\W{_UNSPACED}]+(?:[{_MARKS}][^\W{_UNSPACED}]*)*|(?<!\w)-|-(?!\w)|[^\s-]"
)
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")
_BRACKETED = re.compile(r"[(\[<]?(\w[^()\[\]<>]*)[)\]>]")
_FINAL_STOPS = ".!?: "


class Priority(IntEnum):
    ASKED_FOR = 0
    ALIAS = 1
    RESPELLED = 2
    NOT_OFFERED = 3


class Spelling(NamedTuple):
    priority: Priority
    label: str | None
    text: str


class Choices:
    """Matches token by token, longest text first, so "Benazir Bhutto" is not also "Bhutto"."""

    def __init__(self, choices: Mapping[str, Sequence[str]]) -> None:
        self._spellings: dict[tuple[str, ...], list[Spelling]] = {}
        self._lengths: dict[str, set[int]] = {}  # of the spellings that start with a token
        for spelling in _all_spellings(choices):
            if tokens := _tokens(spelling.text):
                self._spellings.setdefault(tokens, []).append(spelling)
                self._lengths.setdefault(tokens[0], set()).add(len(tokens))

    def found_in(self, text: str) -> Iterator[tuple[int, int, list[Spelling]]]:
        """Yield the start and end of each match, and the spellings that have its tokens."""
        tokens = list(_TOKEN.finditer(text))
        words = tuple([_folded(token[0]) for token in tokens])
        taken = 0
        for first, word in enumerate(words):
            if word not in self._lengths or first < taken:
                continue
            for length in sorted(self._lengths[word], reverse=True):
                key = words[first : first + length]
                if key not in self._spellings:
                    continue
                start, end = tokens[first].start(), tokens[first + len(key) - 1].end()
                if text.count("\n", start, end) == 0 or len(key) > 4:
                    taken = first + len(key)
                    yield start, end, self._spellings[key]
                    break


def best_spellings(alike: list[Spelling], text: str, start: int) -> list[Spelling]:
    """Narrow down spellings with the same tokens: by case and punctuation, then by priority."""
    offered = [each for each in alike if each.priority < Priority.RESPELLED]

    def fit(spelling: Spelling) -> tuple[int, int]:
        is_exact = text.startswith(spelling.text, start)
        return len(spelling.text) if is_exact else 0, -spelling.priority

    candidates = offered or [each for each in alike if each.label is not None] or alike
    best = max(map(fit, candidates))
    return [each for each in candidates if fit(each) == best]


def _all_spellings(choices: Mapping[str, Sequence[str]]) -> Iterator[Spelling]:
    for label, texts in choices.items():
        for position, text in enumerate(map(_plain_choice, texts)):
            yield Spelling(Priority.ALIAS if position else Priority.ASKED_FOR, label, text)
            for other in () if position and is_number(text) else spellings.other_spellings(text):
                yield Spelling(Priority.RESPELLED, label, other)
    for text in spellings.NOT_OFFERED:
        yield Spelling(Priority.NOT_OFFERED, None, text)


@lru_cache(maxsize=1024)
def _plain_choice(text: str) -> str:
    """Replies write the choices "(A)", "A." and "[spam]" with other punctuation, or none."""
    bracketed = _BRACKETED.fullmatch(text.strip())
    text = plain(bracketed[1] if bracketed else text)
    return text[0] if text[1:] == "." else text


@lru_cache(maxsize=1024)
def _tokens(text: str) -> tuple[str, ...]:
    """Split a choice's text, leaving out the final stop, which replies drop or change."""
    return tuple(_folded(token) for token in _TOKEN.findall(text.rstrip(_FINAL_STOPS) or text))


@lru_cache(maxsize=8192)
def _folded(token: str) -> str:
    """Return the form in which tokens are compared: words without case, numbers by value."""
    if token.isdecimal() or not is_number(token):
        return caseless(token)
    value = Decimal(token.replace(",", "" if _THOUSANDS.fullmatch(token) else "."))
    return f"{value.normalize():f}"
