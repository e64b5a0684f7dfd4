"""Which of an item's options may change places, and a seeded order for them."""

import re
from collections.abc import Sequence

from promptbench_sg.core.hashing import digest

_ABOUT_THE_OTHERS = (
    r"(?i)(?:all|none|both|neither|any|either) (?:\w+ ){0,3}(?:above|below|foregoing|preceding)"
    r"(?: (?:are|is|answers|options|choices)\b.{0,20})?\.?|以上(?:都|皆|均|选项).{0,6}"
    r"|(?:all|none|both|neither) of (?:these|them|the (?:other )?(?:options|answers|choices))"
    r"(?: \w+){0,3}\.?"
)
_LETTER = r"\(?[A-Ha-h]\)?"
_ABOUT_SOME = (
    rf"(?i:(?:both|either|neither|only) )?(?i:(?:options|answers|choices) )?{_LETTER}"
    rf"(?:, ?{_LETTER})*,? (?:and|n?or|&) {_LETTER}(?: only| are \w+|, but not {_LETTER})?\.?"
)


def is_about_the_others(text: str) -> bool:
    """Whether an option refers to the others, as "All of the above" does."""
    return bool(re.fullmatch(_ABOUT_THE_OTHERS, text.strip()))


def movable(texts: Sequence[str]) -> list[int]:
    """The places among which options can be exchanged, without any changing its meaning."""
    end = next((n for n, text in enumerate(texts) if is_about_the_others(text)), len(texts))
    fixed = set()
    for place, text in enumerate(texts):
        if re.fullmatch(_ABOUT_SOME, text.strip()):  # "Both A and B" stays, and so do A and B
            named = {ord(letter) - ord("a") for letter in re.findall(r"\b[a-h]\b", text.lower())}
            fixed |= {place, *named} if max(named) < len(texts) else set()
    return [place for place in range(end) if place not in fixed]


def rearranged(size: int, places: Sequence[int], new_order: Sequence[int]) -> list[int]:
    """0..size-1, with `new_order` standing in `places`."""
    moved = dict(zip(places, new_order, strict=True))
    return [moved.get(place, place) for place in range(size)]


def seeded_order(texts: Sequence[str]) -> list[int]:
    """An order for the options that depends on their texts alone, and not on the file's order."""
    places, seed = movable(texts), digest("options", sorted(texts))
    return rearranged(len(texts), places, sorted(places, key=lambda at: digest(seed, texts[at])))
