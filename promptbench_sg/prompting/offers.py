"""Whether the answers that a template's wording asks for are its choices.

If they are not, a model does as it is told and scores nothing.
"""

import re
from collections.abc import Iterator, Sequence

from promptbench_sg.core.messages import Question

_USUAL_ANSWERS = frozenset(
    """yes no maybe true false neither correct incorrect right wrong positive negative neutral
    same different valid invalid acceptable unacceptable agree disagree entailment contradiction
    unknown unsure unclear inconclusive good bad y n a b c d e 0 1 2 3 4 5""".split()  # noqa: SIM905
)
_QUOTES = r"""["'`*“”‘’]*"""
_WORD = rf"{_QUOTES}(?:not[ _-])?\w+(?:-\w+)*{_QUOTES}"
_BETWEEN = r"(?:,? or |, | ?[/|] ?)"
_LIST = re.compile(
    r"(?<!\w)(?!(?:answer|word|only|alone),)"
    rf"{_WORD}(?:{_BETWEEN}{_WORD}){{0,30}}(?:,? or | ?[/|] ?){_WORD}"
)
_REQUEST = (
    r"\b(?:(?:answer|reply|respond|say|output|write|return)"
    r"(?: (?:with|only|just|either|exactly|simply|using|by|me))*"
    r"|(?:one|single)[ -]word(?: answer| only| alone)?|one of|where x is)[:,]? \(?"
)
_ENDS_IN_A_REQUEST = re.compile(rf"{_REQUEST}$")
_ONE_REQUESTED = re.compile(rf"(?:{_REQUEST}|\botherwise,? )({_WORD})(?= if | when | for |\.|$)")
_LETTER_REQUESTED = re.compile(rf"{_REQUEST}(?:the|its|a|one) (?:single )?letter\b")
_ENUMERATOR = re.compile(r"(?<!\w)\(?[a-e]\) (?=\w)")
_STARTS_A_SENTENCE = re.compile(r"(?:^|[.?!:] )[(\[]?$")
_FORBIDDEN = re.compile(r"\b(?:do not|don't|never)\b[^.;\n]*")
_LISTED_OPTIONS = re.compile(r"\b(?:options|choices|labels):((?:\s+(?:[-*] )?\w+,?)+)\.?$", re.M)
_SENTENCE_ENDS = re.compile(r" ?(?:[.?!:)\]]|$|and nothing|only|alone)")


def mismatch(wording: str, question: Question) -> str | None:
    """A warning if the prompt offers other answers than its choices.

    `wording` is the instruction and the body, without the item's own text.
    """
    text = _plainly(wording)
    names = {label: _names(label, question) for label in question.choices}
    known = set().union(*names.values())
    all_named = all(any(_mentions(text, name) for name in each) for each in names.values())
    shown = ", ".join(map(repr, list(question.choices.values())[:8]))
    for line in text.splitlines():
        for words, is_requested in _offers(line):
            # "A yes/no question. True or False?" describes the question with one pair of words.
            is_the_offer = is_requested or not all_named or known & set(words)
            if is_the_offer and set(words) - known:
                return f"it asks for {_listed(words)}, but its choices are {shown}"
            missing = [question.choices[x] for x in names if not names[x] & set(words)]
            if len(words) > 1 and missing and not all_named:
                return f"it asks for {_listed(words)}, and never offers the choice {missing[0]!r}"
        are_letters = all(len(choice.strip(" ().")) <= 2 for choice in question.choices.values())
        if _LETTER_REQUESTED.search(line) and not are_letters:
            return f"it asks for a letter, but its choices are {shown}"
    return None


def _plainly(wording: str) -> str:
    """The wording in lower case, with each list of answers as "a or b", and nothing it forbids."""
    text = re.sub(r"[ \t]+", " ", wording.casefold()).replace("-or-", " or ")
    return _LISTED_OPTIONS.sub(_as_request, _ENUMERATOR.sub("", _FORBIDDEN.sub("", text)))


def _as_request(listed: re.Match[str]) -> str:
    words = re.findall(r"\w+", listed[1])
    are_answers = len(words) > 1 and _USUAL_ANSWERS.issuperset(words)
    return f"answer {' or '.join(words)}." if are_answers else listed[0]


def _offers(line: str) -> Iterator[tuple[list[str], bool]]:
    """Each list of answers, and whether the wording says outright to reply with them."""
    for found in _LIST.finditer(line):
        words = [_bare(word) for word in re.split(_BETWEEN, found[0])]
        # A list's pattern also takes in what comes before it, as in "Well, yes or no?".
        start = max((n + 1 for n, w in enumerate(words) if w not in _USUAL_ANSWERS), default=0)
        before = line[max(found.start() - 60, 0) : found.start()]
        all_usual, ends = start == 0, bool(_SENTENCE_ENDS.match(line, found.end()))
        if _ENDS_IN_A_REQUEST.search(before) and (all_usual or ends):
            yield words, True
        elif all_usual and ends and _STARTS_A_SENTENCE.search(before):
            yield words, True  # a sentence of its own: "Yes or no?"
        elif len(words) - start >= 2 and (ends or (all_usual and len(words[0]) > 1)):
            yield words[start:], False  # but not "Sentence 1 or 2 may be short"
    for found in _ONE_REQUESTED.finditer(line):
        if (word := _bare(found[1])) in _USUAL_ANSWERS:
            yield [word], True


def _names(label: str, question: Question) -> set[str]:
    return {
        _bare(text.casefold())
        for text in (question.choices[label], question.aliases.get(label))
        if text
    }


def _bare(word: str) -> str:
    return word.strip(" \"'`*“”‘’.()").replace("_", " ")


def _mentions(text: str, name: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text.replace("_", " ")))


def _listed(words: Sequence[str]) -> str:
    return " or ".join(map(repr, words))
