"""Tell a label from an ordinary word spelled like it: "A storm", "no permit", "tell us"."""

import re

# None of these can come after the article "a" or the determiner "no".
_NOT_A_NOUN = re.compile(
    r" (?:is|was|are|has|does|would|could|should|might|seems|sounds|appears|makes|fits|provides"
    r"|describes|explains|follows|gives|offers|suggests|implies|best(?= \w+s\b)|because|since|as"
    r"|and|or|nor|but|so|if|than|vs|versus|over|based|according|given|due|for|from|in|on|to|with"
    r"|here|though|although|however|the|an?|it|its|this|that|these|they|there|he|she|we|you|i"
    r"|not|no|yes|both|explanation(?=:)|reason(?=:)|reasoning(?=:))\b(?!-)",
    re.IGNORECASE,
)
_WORD_FOLLOWS = re.compile(r"[ -]\w")
_HAN = re.compile("[\u3400-\u9fff]")
_GLUED_BEFORE = re.compile(r"(?:\w[.'&-])\Z")
_GLUED_AFTER = re.compile(r"[.'&-]\w|[+#]")
_SENTENCE_START = re.compile(r"(?:\A|[\n.!?:;(),-]|[^\w\s]|\b(?:is|be|was)) ?\Z")
_NAMED_OPTION = re.compile(r"\b(?:option|choice|letter|answer|alternative) \Z", re.IGNORECASE)
_NUMBERED_THING = re.compile(
    r"\b(?:sentence|step|speaker|person|question|paragraph|line|text|example|plan|vitamin) #?\Z",
    re.IGNORECASE,
)
_IDIOM = re.compile(
    r"same (?:(?:target )?words?|time|spelling|part of speech)\b|different (?:words|wording)\b"
    r"|positive that\b|no\. \d\d?(?: (?-i:[A-Z])|,)"
    r"|neither (?!because|since|as\b|is (?:the )?(?:correct|right|best|answer))\w"
    r"|(?:true|false) (?:story|positives?|negatives?|alarm|name|identity|nature)\b"
    r"|(?:both|none|maybe|partially|partly|sometimes) (?!are\b|could\b|equally\b)\w",
    re.IGNORECASE,
)
_FUNCTION_WORDS = frozenset(
    {"us", "will", "may", "it", "who", "the", "is", "in", "on", "so", "as", "an", "at", "be", "one"}
)


def is_letter(text: str) -> bool:
    """Tell whether the text could be an option's letter, from A to ZZ."""
    return text.isascii() and text.isalpha() and (len(text) == 1 or text.isupper()) and not text[2:]


def is_ordinary_word(text: str, start: int, end: int, choice: str) -> bool:
    """Tell whether text[start:end], which is spelled like `choice`, is only part of the prose."""
    word, before = text[start:end], text[max(0, start - 20) : start]
    word_follows = bool(_WORD_FOLLOWS.match(text, end))
    noun_follows = word_follows and not _NOT_A_NOUN.match(text, end)
    if is_letter(choice) or word.isdecimal():
        if _NAMED_OPTION.search(before) and not word.islower():
            return False
        if _GLUED_BEFORE.search(before) or _GLUED_AFTER.match(text, end):
            return True
        if _NUMBERED_THING.search(before):
            return True
    if word.lower() in _FUNCTION_WORDS and word != choice:
        return word_follows or not _SENTENCE_START.search(before)
    if len(word) == 1 and _HAN.match(word):
        return before.endswith("答案") or bool(_HAN.match(text, end))
    if word == "I":
        return word_follows and not text.startswith((" is ", " because "), end)
    if noun_follows and (word in ("A", "a", "i") or word.lower() == "no" or word.isdecimal()):
        return True
    idiom = _IDIOM.match(text, start)
    return idiom is not None and idiom.end() > end and " " not in word
