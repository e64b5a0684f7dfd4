"""When two short free answers are the same, and how much they overlap."""

import re
import unicodedata
from collections import Counter
from fractions import Fraction
from functools import lru_cache

NUMBER = (
    r"(?:(?<![\w)])-)?[$€£¥]?(?:\d{1,20}/[1-9]\d{0,19}|\d{1,3}(?:,\d{3}){1,12}(?:\.\d{1,30})?"
    r"|(?:\d{1,40}(?:\.\d{1,30})?|(?<![\w.])\.\d{1,30})(?:[eE][-+]?\d{1,3})?)(?!\d)"
)
_UNITS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen"
_WORDS = [*_UNITS.split(), "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"]
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
NUMBER_WORDS = {word: value for value, word in enumerate(_WORDS)} | {
    f"{ten}-{_WORDS[unit]}" if unit else ten: 10 * tens + unit
    for tens, ten in enumerate(_TENS, 2)
    for unit in range(10)
}
_IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff"  # written without spaces, so each is a word
_TOKEN = rf"({NUMBER})|[{_IDEOGRAPHS}]|[^\s\d+*/=<>^#{_IDEOGRAPHS}-]+|[\d+*/=<>^#]"
_ARTICLES = {"a", "an", "the"}


def as_number(text: str) -> Fraction | None:
    """`1,250.0`, `$1250` and `2500/2` are one number. So are `twelve` and `12`."""
    text = _folded(text).strip().removesuffix(".").rstrip("% ")
    if text in NUMBER_WORDS:
        return Fraction(NUMBER_WORDS[text])
    if re.fullmatch(r"-?\d{1,3}(?:[ .'’]\d{3}){1,12},\d{1,30}|-?\d{1,30},(?:\d\d?|\d{4,30})", text):
        text = re.sub(r"[ .'’]", "", text).replace(",", ".")  # a decimal comma
    elif re.fullmatch(r"-?\d{1,3}(?:[ '’]\d{3}){1,12}(?:\.\d{1,30})?", text):
        text = re.sub(r"[ '’]", "", text)
    if re.fullmatch(rf"\+?{NUMBER}", text):
        return Fraction(re.sub(r"[$€£¥,]", "", text))
    return None


def same_answer(given: str, gold: str) -> bool:
    """A number may have words such as its unit after it, if the gold has none."""
    if (value := as_number(gold)) is None:
        return tokens(given) == tokens(gold)
    first, *rest = given.split() or [""]
    is_unit = len(rest) <= 2 and all(word.isalpha() and not _scales(word) for word in rest)
    return value == as_number(given) or (is_unit and value == as_number(first))


def token_f1(given: str, gold: str) -> float:
    if same_answer(given, gold):
        return 1.0
    shared = (Counter(tokens(given)) & Counter(tokens(gold))).total()
    return 2 * shared / (len(tokens(given)) + len(tokens(gold))) if shared else 0.0


@lru_cache(maxsize=1 << 16)
def tokens(text: str) -> tuple[str, ...]:
    """Without case, articles or punctuation. Numbers go by value, and signs such as + stay."""
    text = _folded(text)
    if not any(map(str.isalnum, text)):  # the answer is its punctuation, as in "] )"
        return tuple("".join(text.split()))
    found = (
        str(as_number(token[0])) if token[1] else _without_punctuation(token[0])
        for token in re.finditer(_TOKEN, re.sub(r"[,;:_](?!\d)", " ", text))
    )
    words = [str(NUMBER_WORDS.get(word, word)) for word in found if word]
    # The last word is no article: "vitamin A".
    return (*(word for word in words[:-1] if word not in _ARTICLES), *words[-1:])


def _folded(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).casefold()
    return text.replace("−", "-").replace("–", "-").replace("⁄", "/")


def _without_punctuation(word: str) -> str:
    return "".join(each for each in word if unicodedata.category(each)[0] != "P")


def _scales(word: str) -> bool:
    word = word.casefold()
    return word.endswith(("illion", "hundred", "thousand", "dozen")) or word in (
        "or",
        *NUMBER_WORDS,
    )
