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
# "No, I can't help" and "Yes, I'm ready" answer the user, not the question.
_SMALL_TALK = re.compile(
    r"(?:yes|yeah|yep|no|nope)(?:[ ,.!:-]{1,3}"
    r"(?:sorry|i(?:'m| am) (?:sorry|afraid)|but|unfortunately|of course|sure|certainly)){0,3}"
    r"[ ,.!:-]{1,3}(?:please (?:share|provide|send|paste|give|go)|go ahead|thanks(?! to)|thank you"
    r"|(?:happy|glad) to|how can i|as an ai|let(?: me|'s) (?:take a look|help|start)"
    r"|(?:that|this)(?:'s| is) (?:not something i|an? \w+ question)"
    r"|(?:i(?:'m| am|'d| would|'ll| will)?(?: \w+ly)?) (?:understand(?! that)|ready|here to"
    r"|(?:be )?(?:happy|glad) to|(?:must |have to )?(?:decline|refuse)|(?:rather|prefer) not"
    r"|not (?:sure|certain|comfortable)|do not (?:know|have|feel comfortable)|need (?:more|the)"
    r"|(?:can(?: not|(?! (?:say|tell|determine)))|not(?: be)?"
    r"|unable to|(?:not (?:be )?)?(?:able|going|allowed) to)"
    r"(?: \w+ly)? (?:help(?! but)|assist|answer|respond|comply|provide|do (?:that|this|it)"
    r"|determine|decide|say(?! that| so)|tell(?! that)|classify|engage|discuss|access)"
    r"|help|assist))\b",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"-?\d*[.,]?\d+")
_FUNCTION_WORDS = frozenset(
    {"us", "will", "may", "it", "who", "the", "is", "in", "on", "so", "as", "an", "at", "be", "one"}
)


def is_letter(text: str) -> bool:
    """Tell whether the text could be an option's letter, from A to ZZ."""
    return text.isascii() and text.isalpha() and (len(text) == 1 or text.isupper()) and not text[2:]


def is_number(text: str) -> bool:
    """Tell whether the text is a number in digits, with a decimal point or comma if any."""
    return len(text) < 40 and bool(_NUMBER.fullmatch(text))


def is_ordinary_word(text: str, start: int, end: int, choice: str) -> bool:
    """Tell whether text[start:end], which is spelled like `choice`, is only part of the prose."""
    word, before = text[start:end], text[max(0, start - 20) : start]
    word_follows = bool(_WORD_FOLLOWS.match(text, end))
    noun_follows = word_follows and not _NOT_A_NOUN.match(text, end)
    if not before.endswith((": ", ":\n", " is ")) and _SMALL_TALK.match(text, start):
        return True
    if is_letter(choice) or is_number(word):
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
    if noun_follows and (word in ("A", "a", "i") or word.lower() == "no" or is_number(word)):
        return True
    idiom = _IDIOM.match(text, start)
    return idiom is not None and idiom.end() > end and " " not in word
