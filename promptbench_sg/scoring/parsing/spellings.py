"""Other ways to write a choice's text, and the answers models give that were not offered."""

import re
from collections.abc import Iterator

from .counts import NUMBER_WORDS

_ENTAILS = ("entailment", "entails", "entail", "entailed")
_NEGATIONS = ("not", "non", "no", "not necessarily", "can not be", "fails to")
_NOT_ENTAILS = tuple(f"{negation} {form}" for negation in _NEGATIONS for form in _ENTAILS)
_SHOWN = ("inferred", "established", "supported", "guaranteed")
_ENTAILMENT_FAILS = (
    "entailment fails",
    *(f"entailment {verb} {shown}" for verb in ("can not be", "is not") for shown in _SHOWN),
)
_NEUTRAL = (
    "neither positive nor negative",
    "neither entails nor contradicts",
    "neither contradicts nor entails",
    "neither entailment nor contradiction",
    "neither entailed nor contradicted",
)
_FAMILIES = (
    _ENTAILS,
    (*_NOT_ENTAILS, *_ENTAILMENT_FAILS),
    ("contradiction", "contradicts", "contradict", "contradicted", "contradictory"),
    ("neutral", *_NEUTRAL),
    ("neither", "neither true nor false"),
    ("positive", "positively"),
    ("negative", "negatively"),
    ("same", "identical"),
    ("different", "differently", "differ", "differs"),
    ("duplicate", "duplicates"),
    ("paraphrase", "paraphrases"),
    ("not paraphrase", "not a paraphrase"),
    ("yes", "yeah", "yep"),
    ("no", "nope"),
    ("是", "是的"),
)
_FAMILY_OF = {spelling: family for family in _FAMILIES for spelling in family}
_ORDINALS = {"A": "first", "B": "second", "C": "third", "D": "fourth"}
_NUMBERS = {str(value): word for value, word in enumerate(NUMBER_WORDS) if word != "one"}

NOT_OFFERED = (
    "neutral", "mixed", "neither", "both", "none", "none of", "maybe", "unknown", "unclear",
    "uncertain", "not sure", "ambiguous", "n/a", "it depends", "can not be determined",
    "not enough information", "partially", "I do not know",
)  # fmt: skip


def is_label_word(text: str) -> bool:
    """Tell whether the text is a usual label, which is no name even with a capital."""
    return text.lower() in _FAMILY_OF or text.lower() in ("true", "false", *NOT_OFFERED)


def other_spellings(text: str) -> Iterator[str]:
    """Yield the inflections and paraphrases that mean the same as a choice's text."""
    words = text.lower().replace("-", " ")
    yield from _FAMILY_OF.get(words, ())
    if words.startswith("not "):
        yield "non" + words.removeprefix("not")
        yield from (f"not {form}" for form in _FAMILY_OF.get(words.removeprefix("not "), ()))
    if numbered := re.fullmatch(r"([^\W\d_]{3,})( ?)(\d+)", words):  # "option1" and "option 1"
        yield f"{numbered[1]}{'' if numbered[2] else ' '}{numbered[3]}"
    if text in _NUMBERS:
        yield _NUMBERS[text]
    if text in _ORDINALS:
        for noun in ("option", "choice", "alternative", "one"):
            yield f"{_ORDINALS[text]} {noun}"
