"""Tell a name from a longer one that contains it: "New York" from "New York Post"."""

import re

# Capitalised neighbours that leave a name meaning the same thing.
TITLES = (
    "mr|mrs|ms|dr|professor|sir|lord|president|minister|chancellor|senator|governor|mayor|secretary"
    "|judge|king|queen|prince|princess|pope|general|captain|coach|manager|ceo|striker|defender"
)
_PROSE = "the|it|this|because|answer|option|explanation"
_OPENERS = r"\w{3,}ly|so|therefore|not|in"
_HARMLESS_BEFORE = re.compile(rf"{TITLES}|{_PROSE}|{_OPENERS}|\w+'s", re.IGNORECASE)
_HARMLESS_AFTER = re.compile(rf"{_PROSE}|inc|fc", re.IGNORECASE)
_JOINT = r"(?: | of (?:the )?| & |-)"
_WORD_BEFORE = re.compile(rf"(?<![\w'])([\w']+)({_JOINT})\Z")
_WORD_AFTER = re.compile(rf"{_JOINT}(\w+)")


def is_in_longer_name(text: str, start: int, end: int) -> bool:
    """Tell whether the name at text[start:end] runs into another capitalised word."""
    after = _WORD_AFTER.match(text, end)
    if after and after[1][0].isupper() and not _HARMLESS_AFTER.fullmatch(after[1]):
        return True
    before = _WORD_BEFORE.search(text[max(0, start - 40) : start])
    if before is None or not before[1][0].isupper():
        return False
    # "President Obama" is Obama, but "President of France" is not France.
    return before[2] != " " or not _HARMLESS_BEFORE.fullmatch(before[1])
