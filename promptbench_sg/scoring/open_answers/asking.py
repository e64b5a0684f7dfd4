"""What a question asks, and how far a reply says it again.

The sentence that answers a question mostly repeats its words, and a remark beside it does not.
"""

import re

_SMALL_WORDS = {"the", "a", "an", "of", "in", "on", "at", "by", "to", "is", "are", "was", "were"}
_ONLY_ASKS = re.compile(
    r"\AQ(?:uestion)?:|\b(?:wh(?:at|ich) year|wh(?:at|ich|en|o)|how (?:many|much)|how"
    r"|do|does|did|will|there|ha(?:s|ve|d))\b",
    re.IGNORECASE,
)
_ASKS_FOR_A_YEAR = re.compile(r"\b(?:what|which) (?:\w+ ){0,3}year\b", re.IGNORECASE)
_ASKS_WHEN = re.compile(r"(?:\A|[:,] )when\b", re.IGNORECASE)


def asking_sentence(question: str) -> str:
    """The question itself, without a passage, which also holds the answer."""
    sentences = re.split(r"(?<=[.?!])\s|\n", question[-4_000:])
    asking = [each for each in sentences if each.endswith("?")]
    return asking[-1] if asking else " ".join(sentences[-2:])


def stems(text: str) -> set[str]:
    """The words cut short, so that "painted" restates "painting"."""
    words = (word for word in re.findall(r"\w+", text.casefold()) if word not in _SMALL_WORDS)
    return {re.sub(r"(?<=\w{3})(?:ed|ing|e?s|e)$", "", word)[:5] for word in words}


def asks_for_a_year(asking: str) -> bool:
    return bool(_ASKS_FOR_A_YEAR.search(asking))


def asks_when(asking: str) -> bool:
    return asks_for_a_year(asking) or bool(_ASKS_WHEN.search(asking))


def share_repeated(asking: str, text: str) -> float:
    """The share of the question's words that the text has."""
    asked = _topic(asking)
    return len(asked & _topic(text)) / max(len(asked), 1)


def only_repeats(asking: str, text: str) -> bool:
    """Whether the text has most of the question's words, and at most one of its own."""
    return share_repeated(asking, text) > 1 / 2 and len(_topic(text) - stems(asking)) <= 1


def _topic(text: str) -> set[str]:
    return stems(re.sub(r"\d+", " ", _ONLY_ASKS.sub(" ", text)))
