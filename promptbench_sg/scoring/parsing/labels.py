"""Find where a reply names one of the choices."""

import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from .bare import bare_labels
from .homographs import is_letter, is_number, is_ordinary_word
from .markup import plain
from .mentions import Answer, Mention
from .names import is_in_longer_name
from .spellings import NOT_OFFERED, is_label_word, other_spellings

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, kana and Han: a token a character
_MARKS = "\u0300-\u036f\u0900-\u0963"  # accents and Devanagari vowels, which \w leaves out
# A hyphen inside a word is skipped, so that "not-entailment" reads as "not entailment".
_TOKEN = re.compile(
    r"(?:(?<![\w-])-)?\d+(?:[.,]\d+)+|(?<![\w.)-])(?:-\.?|\.)\d+"
    rf"|(?:[^\W{_UNSPACED}]|[{_MARKS}])+|(?<!\w)-|-(?!\w)|[^\s-]"
)
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")
_FRACTION = re.compile(r"\d+(?: and a half| \d/\d| point \d)|1/[234]\b")
_NEGATIVE = re.compile(
    r"(?:no|not|false|neither|neutral|negative)\b|non|un|contradict|differ", re.I
)
_VALUE_ENDS = re.compile(r"$|[.,!\n]| [(-]| (?:because|is)\b")
_STARS = re.compile(r" stars?\b")
_LETTER_TO_TEXT = re.compile(r"[ .:)\],=(-]{1,5}")
_WRAPPING = " \n\t*`\"'“”"
_ASKED_FOR, _ALIAS, _RESPELLED, _NOT_OFFERED = range(4)


class _Spelling(NamedTuple):
    priority: int
    label: str | None
    text: str


class LabelFinder:
    """Matches token by token, longest text first, so "Benazir Bhutto" is not also "Bhutto"."""

    def __init__(self, choices: Mapping[str, Sequence[str]]) -> None:
        self._choices = choices
        self._spellings: dict[tuple[str, ...], list[_Spelling]] = {}
        self._lengths: dict[str, set[int]] = {}  # of the spellings that start with a token
        for spelling in _all_spellings(choices):
            if tokens := _tokens(spelling.text):
                self._spellings.setdefault(tokens, []).append(spelling)
                self._lengths.setdefault(tokens[0], set()).add(len(tokens))

    def bare(self, text: str) -> str | None:
        labels = bare_labels(text, self._choices)
        labels = labels or bare_labels(text.strip(_WRAPPING), self._choices)
        return labels[0] if len(labels) == 1 else None

    def opposite(self, answer: Answer | None) -> str | None:
        others = [label for label in self._choices if label != answer]
        return others[0] if len(self._choices) == 2 and len(others) == 1 else None

    def mentions(self, text: str) -> list[Mention]:
        found: list[Mention] = []
        letter: Mention | None = None
        for start, end, spellings in self._matches(text):
            if found and start < found[-1].end:
                continue  # inside a fraction
            if letter and _LETTER_TO_TEXT.fullmatch(text, letter.end, start):
                aliased = {each.label for each in spellings if each.priority == _ALIAS}
                if aliased:  # "B. Water flowed" is one mention, void if its halves disagree
                    answer = letter.answer if letter.answer in aliased else None
                    found[-1], letter = Mention(letter.start, end, answer), None
                    continue
            best = _best_spellings(spellings, text, start)
            choice = best[0].text
            if is_number(choice) and (stars := _STARS.match(text, end)):
                end = stars.end()
            if is_ordinary_word(text, start, end, choice):
                continue
            label = best[0].label if len({each.label for each in best}) == 1 else None
            if fraction := _FRACTION.match(text, start) if is_number(choice) else None:
                label, end = None, fraction.end()
            elif _is_name(choice) and is_in_longer_name(text, start, end):
                label = None
            mention = Mention(
                start, end, label, needs_cue=_is_common(choice, label), affirms=_affirms(choice)
            )
            if found and _is_heading_of(found[-1], mention, text):
                heading = found.pop()
                # "A: B" and "Entailment: neutral" name a field; "Yes: no" is anyone's guess.
                if text[heading.start : heading.end].lower() not in ("a", "entailment"):
                    mention = Mention(heading.start, end, None)
            found.append(mention)
            letter = found[-1] if is_letter(choice) or choice.isdecimal() else None
        return found

    def _matches(self, text: str) -> Iterator[tuple[int, int, list[_Spelling]]]:
        tokens = list(_TOKEN.finditer(text))
        words = tuple(_folded(token[0]) for token in tokens)
        taken = 0
        for first, word in enumerate(words):
            if first < taken or word not in self._lengths:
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


def _all_spellings(choices: Mapping[str, Sequence[str]]) -> Iterator[_Spelling]:
    for label, texts in choices.items():
        for position, text in enumerate(map(_plain_choice, texts)):
            yield _Spelling(_ALIAS if position else _ASKED_FOR, label, text)
            for other in other_spellings(text):
                yield _Spelling(_RESPELLED, label, other)
    for text in NOT_OFFERED:
        yield _Spelling(_NOT_OFFERED, None, text)


@lru_cache(maxsize=1024)
def _plain_choice(text: str) -> str:
    return plain(text)


@lru_cache(maxsize=1024)
def _tokens(text: str) -> tuple[str, ...]:
    """Split a choice's text, leaving out the final stop, which replies drop or change."""
    return tuple(_folded(token) for token in _TOKEN.findall(text.rstrip(".!? ") or text))


def _folded(token: str) -> str:
    """Return the form in which tokens are compared: words without case, numbers by value."""
    if token.isdecimal() or not is_number(token):
        return token.casefold()
    value = Decimal(token.replace(",", "" if _THOUSANDS.fullmatch(token) else "."))
    return f"{value.normalize():f}"


def _best_spellings(spellings: list[_Spelling], text: str, start: int) -> list[_Spelling]:
    """Narrow down spellings with the same tokens: by case and punctuation, then by priority."""
    offered = [each for each in spellings if each.priority < _RESPELLED]

    def fit(spelling: _Spelling) -> tuple[int, int]:
        is_exact = text.startswith(spelling.text, start)
        return len(spelling.text) if is_exact else 0, -spelling.priority

    candidates = offered or [each for each in spellings if each.label is not None] or spellings
    best = max(map(fit, candidates))
    return [each for each in candidates if fit(each) == best]


def _is_heading_of(first: Mention, second: Mention, text: str) -> bool:
    """Tell whether two mentions that disagree are laid out as a field and its value."""
    if first.answer == second.answer or (second.answer is None and not first.affirms):
        return False  # a gloss, as in "Neutral: unclear"
    opens_line = first.start == 0 or text[first.start - 1] == "\n"
    is_field = opens_line and text[first.end : second.start] in (":", ": ")
    return is_field and bool(_VALUE_ENDS.match(text, second.end))


def _is_name(choice: str) -> bool:
    is_capitalised = choice[:1].isupper() and choice.rpartition(" ")[2][:1].isupper()
    return is_capitalised and len(choice) > 1 and not is_label_word(choice)


def _affirms(choice: str) -> bool:
    """Letters and numbers do not: in "B (no)" and "0: false" the rest says what they stand for."""
    return not (is_letter(choice) or is_number(choice) or _NEGATIVE.match(choice))


def _is_common(choice: str, label: str | None) -> bool:
    """Tell whether the text turns up in prose too often for a passing mention to be an answer."""
    if label is None or len(choice) == 1 or is_number(choice):
        return True
    return choice.lower() in ("yes", "no", "true", "false", "neither", "will", "may")
