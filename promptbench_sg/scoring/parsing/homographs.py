"""Tell a label from an ordinary word spelled like it: "A storm", "no permit", "tell us"."""

import re

# None of these can come after the article "a" or the determiner "no".
_NOT_A_NOUN = re.compile(
    r" (?:is|was|has|does|would|seems|makes|fits|describes|explains|best(?= \w+s\b)|because"
    r"|since|as|and|or|but|over|based|for|in|on|to|the|it|there|they|i|not|no"
    r"|this|s?he|according|explanation(?=:))\b(?!-)",
    re.IGNORECASE,
)
_WORD_FOLLOWS = re.compile(r"[ -]\w")
_HAN = re.compile("[\u3400-\u9fff]")
_GLUED_BEFORE = re.compile(r"(?:\w[.'&-])\Z")
_GLUED_AFTER = re.compile(r"[.'&-]\w|[+#]")
_SENTENCE_START = re.compile(r"(?:\A|[^\w ]|\bis) ?\Z")
_NAMED_OPTION = re.compile(r"\b(?:option|choice|answer) \Z", re.IGNORECASE)
_OFFERS_LETTER = re.compile(r"(?:\A|\n|\()\W*\Z|\b(?:answer|option)\b", re.IGNORECASE)
_NUMBERED_THING = re.compile(
    r"\b(?:sentence|step|speaker|question|statement|vitamin) #?\Z", re.IGNORECASE
)
# An option's text can be one of the very words that introduce the answer.
_INTRODUCES_ANSWER = re.compile(
    r"(?:(?:correct|best) )?(?:answer|option)(?: is\b|:| (?-i:[A-Z])\b)"
    r"|(?:say|think|choose) (?:the answer|(?-i:[A-Z])\b)",
    re.IGNORECASE,
)
_IDIOM = re.compile(
    r"same (?:words?|time)\b|different word(?:s|ing)\b|positive that\b|no\. \d\d? (?-i:[A-Z])"
    r"|neither (?!because|since|is the)\w|(?:true|false) (?:story|positives?|negatives?)\b"
    r"|(?:both|none|maybe|partially) (?!are\b)\w",
    re.IGNORECASE,
)
# "No, I can't help" and "Yes, I'm ready" answer the user, not the question.
_SMALL_TALK = re.compile(
    r"(?:yes|no)(?:[ ,.!:-]{1,3}(?:(?:i'm )?sorry|but|of course)){0,3}[ ,.!:-]{1,3}"
    r"(?:please (?:share|provide)|thank you|go ahead|as an ai|let me (?:take a look|help)"
    r"|that(?:'s| is) (?:not something i|an? \w+ question)"
    r"|i(?:'m| am|'d| will)? (?:understand(?! that)|ready|(?:be )?(?:happy|glad) to|not sure"
    r"|rather not|do not (?:know|have)|(?:can(?: not|(?! say| tell))|not|unable to|not able to)"
    r" (?:help(?! but)|assist|answer|provide|do that|determine|say(?! that| so)|tell(?! that))))\b",
    re.IGNORECASE,
)
_OPERATOR_AFTER = re.compile(r"\(\w{1,2}\W| ?[=+^×÷≈]| ?[/<>x] ?[\d(]")
_OPERATOR_BEFORE = re.compile(r"(?:[+^×÷√∫°] ?\(?|\b\w\(|[\d)] ?[/x] ?)\Z")
_VALUE_BEFORE = re.compile(r"(?:\d ?|\b\w{1,2}\)? ?= ?-?)\Z")  # "5 A" and "x = A"
_LEGEND = re.compile(r" ?= ?[a-z]{3,}(?!\()", re.IGNORECASE)  # "0 = negative"
_WORKED_PARTS = re.compile(r"\(?a\) .{300}", re.DOTALL)  # a question answered part by part
_NUMBER = re.compile(r"-?\d*[.,]?\d+")
_FUNCTION_WORDS = frozenset({"us", "will", "may", "it", "who", "in"})


def is_letter(text: str) -> bool:
    """Tell whether the text could be an option's letter, from A to ZZ."""
    return text.isascii() and text.isalpha() and (len(text) == 1 or text.isupper()) and not text[2:]


def is_number(text: str) -> bool:
    """Tell whether the text is a number in digits, with a decimal point or comma if any."""
    return len(text) < 40 and bool(_NUMBER.fullmatch(text))


def is_before_noun(text: str, end: int) -> bool:
    """Tell whether the word that ends here seems to go with a noun: "A storm", "3 dogs"."""
    return bool(_WORD_FOLLOWS.match(text, end)) and not _NOT_A_NOUN.match(text, end)


def is_in_formula(text: str, start: int, end: int, choice: str) -> bool:
    """Tell whether a letter is a variable or a unit, or a number is a term of a calculation."""
    before = text[max(0, start - 20) : start]
    if _NAMED_OPTION.search(before):
        return False
    if is_letter(choice) and _VALUE_BEFORE.search(before):
        return True
    if _LEGEND.match(text, end):
        return False
    return bool(_OPERATOR_AFTER.match(text, end) or _OPERATOR_BEFORE.search(before))


def is_ordinary_word(text: str, start: int, end: int, choice: str) -> bool:
    """Tell whether text[start:end], which is spelled like `choice`, is only part of the prose."""
    word, before = text[start:end], text[max(0, start - 20) : start]
    word_follows = bool(_WORD_FOLLOWS.match(text, end))
    if not before.endswith((": ", ":\n", " is ")) and _SMALL_TALK.match(text, start):
        return True
    if " " not in word and _INTRODUCES_ANSWER.match(text, start):
        return True
    if is_letter(choice) or is_number(word):
        if _NAMED_OPTION.search(before) and not word.islower():
            return False
        if _GLUED_BEFORE.search(before) or _GLUED_AFTER.match(text, end):
            return True
        if _NUMBERED_THING.search(before) or (word.islower() and _WORKED_PARTS.match(text)):
            return True
    if (
        is_letter(choice)
        and word.islower()
        and word != choice
        and not _OFFERS_LETTER.search(before)
    ):
        return True  # "the function is f"
    if word.lower() in _FUNCTION_WORDS and word != choice:
        return word_follows or not _SENTENCE_START.search(before)
    if len(word) == 1 and _HAN.match(word):
        return before.endswith("答案") or bool(_HAN.match(text, end))
    if word == "I":
        return word_follows and not text.startswith((" is ", " because "), end)
    if (word in ("A", "a", "i") or word.lower() == "no") and is_before_noun(text, end):
        return True
    idiom = _IDIOM.match(text, start)
    return idiom is not None and idiom.end() > end and " " not in word
