"""When two short free answers are the same, and how much they overlap."""

import re
import unicodedata
from collections import Counter
from functools import lru_cache

from promptbench_sg.core.notation import is_formula
from promptbench_sg.core.quantities import (
    NUMBER,
    NUMBER_WORDS,
    as_number,
    as_quantity,
    with_plain_numbers,
)

UNANSWERABLE = "unanswerable"
"""The gold of a question that has no answer, and how a prompt asks to be told so."""
ARTICLES = {"a", "an", "the"}
IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff"
"""They are written without spaces, so each is a word."""

_TOKEN = (
    rf"({NUMBER})|([+=<>^]|(?<=[a-z])(?:[#*]|-(?![\s\w-])|-$))"  # C#, A* and B-
    rf"|[{IDEOGRAPHS}]|[^\s\d+*/=<>^#{IDEOGRAPHS}-]+|\d"
)
_NO_ANSWER = (
    r"\b(?:unanswerable|not answerable|no answer\b|(?:insufficient|not (?:have |give |provide )?"
    r"(?:enough|sufficient)|no) (?:information|data|details?|context)"
    r"|(?:can ?not|unable to|impossible to|not possible to|no way to)(?: be)?(?: \w+ly)? "
    r"(?:determin|answer|calculat|comput|know|tell|say\b|solve)"
    r"|(?:passage|context|text|problem|question|it) does not "
    r"(?:\w+ly )?(?:say|state|specify|mention|tell)"
    r"|not (?:\w+ly )?(?:stated|specified|mentioned|(?:given|provided|found) in the "
    r"(?:passage|context|text)))"
)


def caseless(text: str) -> str:
    """Turkish has an i with a dot and one without, and `casefold` pairs them up wrongly."""
    return text.casefold().replace("i\u0307", "i").replace("ı", "i")


def says_no_answer(text: str) -> bool:
    """Whether it says, in English, that the question cannot be answered."""
    spelt_out = re.sub(r"n['’]t\b", " not", re.sub(r"can['’]t", "cannot", text.casefold()))
    return bool(re.search(_NO_ANSWER, spelt_out))


def same_answer(given: str, gold: str) -> bool:
    """A number may have words such as its unit after it, if the gold has none."""
    if gold == UNANSWERABLE:
        return says_no_answer(given)
    if (value := as_quantity(gold)) is None:
        return any(tokens(spelt(given)) == tokens(spelt(gold)) for spelt in (str, _joined_initials))
    first, *rest = with_plain_numbers(given).split() or [""]
    is_unit = len(rest) <= 2 and all(word.isalpha() and not _scales(word) for word in rest)
    return value == as_quantity(given) or (is_unit and value == as_number(first))


def is_cut_from(gold: str, phrase: str, reply: str) -> bool:
    """Whether the phrase, wherever it stands in the reply, is a part of the gold said in full."""
    if not set(tokens(phrase)) <= set(tokens(gold)):
        return False
    whole, part, said = (f" {'  '.join(tokens(text))} " for text in (gold, phrase, reply))
    return 0 < said.count(part) == said.count(whole) * whole.count(part)


def token_f1(given: str, gold: str) -> float:
    if same_answer(given, gold):
        return 1.0
    shared = (Counter(tokens(given)) & Counter(tokens(gold))).total()
    return 2 * shared / (len(tokens(given)) + len(tokens(gold))) if shared else 0.0


@lru_cache(maxsize=1 << 12)
def tokens(text: str) -> tuple[str, ...]:
    """The words without case, articles or punctuation.

    Numbers go by value, and signs such as + stay.
    """
    text = caseless(with_plain_numbers(text)).strip()
    # In "] )" and in "2(x+1)", the punctuation is the answer.
    if not any(map(str.isalnum, text)) or is_formula(text.removesuffix(".")):
        return tuple(re.findall(r"\d+(?:\.\d+)?|\S", text.removesuffix(".") or text))
    found = (
        str(as_number(token[0])) if token[1] else token[2] or _without_punctuation(token[0])
        for token in re.finditer(_TOKEN, re.sub(r"[,;:_](?!\d)|\.$", " ", text).rstrip())
    )
    words = [str(NUMBER_WORDS.get(word, word)) for word in found if word]
    # The last word is no article: "vitamin A".
    return (*(word for word in words[:-1] if word not in ARTICLES), *words[-1:])


def _joined_initials(text: str) -> str:
    return re.sub(r"(?<=\b[A-Z]\.) (?=[A-Z]\.)", "", text)


def _without_punctuation(word: str) -> str:
    return "".join(each for each in word if unicodedata.category(each)[0] != "P")


def _scales(word: str) -> bool:
    word = word.casefold()
    return word.endswith(("illion", "hundred", "thousand", "dozen")) or word in (
        "or",
        *NUMBER_WORDS,
    )
