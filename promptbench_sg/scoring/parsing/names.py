"""Tell a name from a longer one that contains it: "New York" from "New York Post"."""

import re

# Capitalised neighbours that leave a name meaning the same thing.
_TITLES = (
    "mr|mrs|ms|miss|dr|prof|professor|sir|dame|lord|lady|president|minister|chancellor|premier"
    "|senator|sen|rep|representative|congress(?:wo)?man|governor|gov|mayor|secretary|ambassador"
    "|judge|justice|king|queen|prince|princess|pope|bishop|father|rev|reverend|general|gen|colonel"
    "|captain|sergeant|officer|detective|chief|coach|manager|chairman|director|ceo|leader"
    "|actor|actress|singer|author|star|striker|defender|midfielder|goalkeeper|champion|boss"
)
_PROSE = (
    r"an?|the|i|it|its|this|that|he|she|they|we|is|was|be|and|or|but|so|not|no|yes|as|because|since"
    r"|answer|option|choice|label|entity|placeholder|category|topic|class|explanation|reason\w*"
)
_OPENERS = (
    r"\w{3,}ly|maybe|perhaps|therefore|thus|hence|then|both|either|neither|only|choose|pick|select"
    r"|if|while|although|though|when|in|on|at|to|for|from|with|about|like|say|just|sure|well"
)
_HARMLESS_BEFORE = re.compile(rf"(?:{_TITLES}|{_PROSE}|{_OPENERS})(?:'s)?|\w+'s", re.IGNORECASE)
_HARMLESS_AFTER = re.compile(rf"{_PROSE}|inc|corp|ltd|plc|fc", re.IGNORECASE)
_JOINT = r"(?: | of (?:the )?| & |-)"
_WORD_BEFORE = re.compile(rf"(?<![\w'])([\w']+)({_JOINT}|(?<=\b[SMF]t)\. )\Z")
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
