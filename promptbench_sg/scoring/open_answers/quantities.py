"""The number that a reply gives as its result."""

import re

from promptbench_sg.core.short_answers import NUMBER, NUMBER_WORDS, as_number
from promptbench_sg.scoring.open_answers.phrases import BOLD, REASON, SENTENCE_END
from promptbench_sg.scoring.open_answers.said import said, unmarked

_DIGITS = re.compile(rf"(?<![\w.,]){NUMBER}|(?<=,){NUMBER}")
_IN_WORDS = re.compile(r"\b[a-z]+(?:-[a-z]+)?\b", re.IGNORECASE)
_ALTERNATIVES = re.compile(r"\d%?,? or \$?-?\d|between \$?\d[\d.,]* and \$?\d|\d to \$?\d")
_DENIED = re.compile(rf"(?:\bnot|n't|rather than|instead of) {NUMBER}")
_LARGE = {"thousand": 10**3, "million": 10**6, "billion": 10**9}


def parse_quantity(reply: str, question: str, *, cut: bool = False) -> str | None:
    """The declared answer, or else a first line that is only a number, or else the last result."""
    parts = said(reply.replace("−", "-"), question, cut)
    text = unmarked(parts.text)
    first_line, _, rest = text.partition("\n")
    alone = as_number(first_line) is not None
    if alone and not parts.declared and (rest or not parts.unfinished):
        return first_line.strip().removesuffix(".")
    if parts.unfinished:
        return None
    declared = SENTENCE_END.split(parts.declared)[0]
    if _numbers(declared):
        return _result(declared, question, first=True)
    sentences = [each for each in SENTENCE_END.split(text) if _DIGITS.search(each)]
    last = sentences[-1] if sentences else text
    bold = [each for each in map(unmarked, BOLD.findall(parts.text)) if _numbers(each)]
    if len(bold) == 1 and not re.match(r"(?i)step|\d+\. ", bold[0]) and "=" not in last:
        return _result(bold[0], question, first=True)
    return _result(last, question, first=False)


def _result(sentence: str, question: str, first: bool) -> str | None:
    sentence = _DENIED.sub("", sentence)
    # What stands in brackets, or after "because", is the working.
    for shorter in (re.sub(r" \([^()]*\)", "", sentence), REASON.split(sentence)[0]):
        if len(shorter) < len(sentence) and _numbers(shorter) and ", so " not in sentence:
            sentence = shorter
    if "=" in sentence and _numbers(sentence.rpartition("=")[2]):
        sentence, first = sentence.rpartition("=")[2], first or ", so " not in sentence
    numbers = _numbers(sentence)
    if not numbers or _ALTERNATIVES.search(sentence):
        return None
    if first:
        return numbers[0]
    given = set(map(as_number, _numbers(question[-4_000:])))
    return ([each for each in numbers if as_number(each) not in given] or numbers)[-1]


def _numbers(text: str) -> list[str]:
    """Words count only where there are no digits, since "one" is often no number."""
    found = []
    for number in _DIGITS.finditer(text):
        scale = re.match(r" (thousand|million|billion)\b", text[number.end() : number.end() + 10])
        value = as_number(number[0])
        written = re.sub("[$€£¥]", "", number[0])
        found.append(str(value * _LARGE[scale[1]]) if scale and value else written)
    if found or re.search(r"\b(?:hundred|thousand|[mb]illion|half)\b", text):
        return found
    words = [word.lower() for word in _IN_WORDS.findall(text) if word.lower() in NUMBER_WORDS]
    return [str(NUMBER_WORDS[word]) for word in words] if len(set(words)) == 1 else []
