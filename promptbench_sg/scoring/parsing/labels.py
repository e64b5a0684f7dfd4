"""Find where a reply names one of the choices."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from .bare import bare_labels
from .choices import Choices, Priority, Spelling, best_spellings
from .counts import NUMBER_WORDS, is_total, list_numbers
from .homographs import is_before_noun, is_in_formula, is_letter, is_number, is_ordinary_word
from .mentions import Answer, Mention
from .names import is_in_longer_name
from .spellings import is_label_word

_FRACTION = re.compile(r"\d+(?: and a half| \d/\d| point \d)|1/[234]\b")
_NEGATIVE = re.compile(
    r"(?:no|not|false|neither|neutral|negative)\b|non|un|contradict|differ", re.I
)
_VALUE_ENDS = re.compile(r"$|[.,!\n]| [(-]| (?:because|is)\b")
_STARS = re.compile(r" stars?\b")
_LETTER_TO_TEXT = re.compile(r"[ .:)\],=(-]{1,5}")
_VERB = re.compile(r"(?:[a-z]+s (?:an?|no|not|the)|is|has) ")
_GOES_ON = re.compile(" [a-z]")
_LONGEST_RATING = 11  # from 0 to 10
_WRAPPING = " \n\t*`\"'“”"


class LabelFinder:
    """Leaves out ordinary words, variables and parts of longer names that look like a choice."""

    def __init__(self, choices: Mapping[str, Sequence[str]]) -> None:
        self._choices = choices
        self._index = Choices(choices)
        asked_for = [text for texts in choices.values() for text in texts[:1]]
        self._asks_for_number = len(asked_for) > 2 and all(map(is_number, asked_for))
        self._may_be_rating = "1" in asked_for and len(asked_for) <= _LONGEST_RATING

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
        numbering = list_numbers(text)
        for start, end, alike in self._index.found_in(text):
            if found and start < found[-1].end:
                continue  # inside a fraction
            aliased = {each.label for each in alike if each.priority is Priority.ALIAS}
            if letter and aliased and _is_text_of(letter, text, start, end):
                # "B. Water flowed" is one mention, void if its halves disagree.
                answer = letter.answer if letter.answer in aliased else None
                found[-1], letter = Mention(letter.start, end, answer, in_full=True), None
                continue
            best = best_spellings(alike, text, start)
            if start in numbering and (best[0].priority is Priority.ALIAS or len(numbering) > 1):
                continue
            if (mention := self._mention(text, start, end, best)) is None:
                continue
            if found and _is_heading_of(found[-1], mention, text):
                heading = found.pop()
                # "A: B" and "Entailment: neutral" name a field; "Yes: no" is anyone's guess.
                if text[heading.start : heading.end].lower() not in ("a", "entailment"):
                    mention = Mention(heading.start, mention.end, None)
            found.append(mention)
            letter = mention if is_letter(best[0].text) or best[0].text.isdecimal() else None
        return found

    def _mention(self, text: str, start: int, end: int, best: list[Spelling]) -> Mention | None:
        choice = best[0].text
        label = best[0].label if len({each.label for each in best}) == 1 else None
        is_numeric = is_number(choice.strip("$%")) or choice in NUMBER_WORDS
        if choice.endswith(("?", ":")) and text.startswith(choice[-1], end):
            end += 1  # the label's own mark, which asks nothing
        if is_numeric and (fraction := _FRACTION.match(text, start)):
            return Mention(start, fraction.end(), None, needs_cue=True)
        if (is_numeric or is_letter(choice)) and is_in_formula(text, start, end, choice):
            return None
        if stars := is_numeric and _STARS.match(text, end):
            end = stars.end()
        counts_things = is_numeric and not stars and is_before_noun(text, end)
        if counts_things and not (self._asks_for_number and is_total(text, start, end)):
            return None
        if is_ordinary_word(text, start, end, choice):
            return None
        if _is_name(choice) and is_in_longer_name(text, start, end):
            label = None
        return Mention(
            start,
            end,
            label,
            needs_cue=_is_common(choice, label),
            self_evident=counts_things and not self._may_be_rating,
            by_alias=best[0].priority is Priority.ALIAS,
            affirms=_affirms(choice),
            is_predicate=best[0].priority is Priority.ASKED_FOR and bool(_VERB.match(choice)),
            is_word=best[0].priority is not Priority.ALIAS
            and choice.count(" ") < 2
            and (text[start].islower() or not _is_name(choice)),
        )


@lru_cache(maxsize=256)
def finder_for(choices: tuple[tuple[str, tuple[str, ...]], ...]) -> LabelFinder:
    """The index of these choices. Most items of a task have the same ones, and so share it."""
    return LabelFinder(dict(choices))


def _is_text_of(letter: Mention, text: str, start: int, end: int) -> bool:
    """Whether the words are the option that the letter stands for.

    In "The answer is B. Water is wet.", the option's words begin another sentence.
    """
    ends_sentence = text[letter.end : start].endswith(". ") and not _opens_line(text, letter.start)
    if ends_sentence and _GOES_ON.match(text, end):
        return False
    return bool(_LETTER_TO_TEXT.fullmatch(text, letter.end, start))


def _opens_line(text: str, start: int) -> bool:
    return start == 0 or text[start - 1] == "\n"


def _is_heading_of(first: Mention, second: Mention, text: str) -> bool:
    """Tell whether two mentions that disagree are laid out as a field and its value."""
    if first.answer == second.answer or (second.answer is None and not first.affirms):
        return False  # a gloss, as in "Neutral: unclear"
    is_field = _opens_line(text, first.start) and text[first.end : second.start] in (":", ": ")
    return is_field and bool(_VALUE_ENDS.match(text, second.end))


def _is_name(choice: str) -> bool:
    is_capitalised = choice[:1].isupper() and choice.rpartition(" ")[2][:1].isupper()
    return is_capitalised and len(choice) > 1 and not is_label_word(choice)


def _affirms(choice: str) -> bool:
    """Letters and numbers do not: in "B (no)" and "0: false" the rest says what they stand for."""
    return not (is_letter(choice) or is_number(choice) or _NEGATIVE.match(choice))


def _is_common(choice: str, label: str | None) -> bool:
    """Tell whether the text turns up in prose too often for a passing mention to be an answer."""
    if label is None or len(choice) == 1 or is_number(choice) or choice in NUMBER_WORDS:
        return True
    return choice.lower() in ("yes", "no", "true", "false", "neither", "will", "may")
