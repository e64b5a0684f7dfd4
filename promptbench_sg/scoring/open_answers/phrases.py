"""A free answer in words: the sentence that gives it, or the phrase in that sentence."""

import re

from promptbench_sg.core.short_answers import says_no_answer
from promptbench_sg.scoring.open_answers.quantities import parse_quantity
from promptbench_sg.scoring.open_answers.said import (
    BOLD,
    REASON,
    SENTENCE_END,
    TAKEN_BACK,
    Said,
    said,
    unmarked,
)
from promptbench_sg.scoring.parsing import is_refusal

_INTERJECTION = re.compile(r"(?:sure|certainly|of course|okay|hmm+|\w+ question)[.!]\s+", re.I)
_OPENER = re.compile(
    r"(?:(?:sure|well|so|therefore|thus|hence|okay|hmm+)[,!] )?"
    r"(?:(?:based on|according to|after \w+ing|having) [^,]{1,60}, )?"
    r"(?:I(?: would|'d| will|'ll)? (?:think|believe|say|guess|get|go with)(?: that)? )?"
    r"(?:the result is )?",
    re.IGNORECASE,
)
_IT_IS = re.compile(r"\A(?:it|that|this|he|she|they)(?:'s| is| was| are| were| \w+ be) ", re.I)
_CONCLUSION = re.compile(r"(?:so|therefore|thus|hence)\b,? ", re.IGNORECASE)
_COPULA = re.compile(r" (?:is|are|was|were) (?:(?:[a-z]+(?:ed|en|wn|lt|rn) )?(?:by|in|on|at|as) )?")
_IS_THE_ANSWER = re.compile(r" is (?:the|my) (?:\w+ )?answer$")
_AFTERTHOUGHT = re.compile(r"(?<=\w\w)(?:, not [^,]+| \((?![^()]*\b(?:or|not)\b)[^(),;]+\))$")
_COMPARED = re.compile(r"(.{1,80}?) (?:is|are|was|were) (?:\w+ ){1,2}than .+")
_DOES_NOT_KNOW = re.compile(
    r"I(?:'m| am)? (?:sorry|not sure|unable|can(?:'t|not| not) (?:say|tell|recall|find)"
    r"|do(?:n't| not) (?:know|have (?:\w+ )?(?:access|information)))\b|As an AI\b"
)
_NUMBERED_LIST = re.compile(r"1[.)] .*\n2[.)] ", re.DOTALL)
_ASKS_FOR_A_CLAUSE = re.compile(r"\bwhy\b|\bhow (?:do|did|can)|\bwhat (?:\w+ )?happen", re.I)
_ASKS_FOR_A_NAME = re.compile(r"\b(?:who|whom|whose|which)\b", re.IGNORECASE)
_ROLE = re.compile(r"\A[Tt]he(?: (?!of|in|at|to|from|by|for|and|not)[a-z]+){1,3} (?=[A-Z][^,]*$)")
_SMALL_WORDS = {"the", "a", "an", "of", "in", "on", "at", "by", "to", "is", "are", "was", "were"}
_PRONOUNS = ("It", "He", "She", "They")
_SHORT = 4  # words


def parse_sentence(reply: str, question: str, cut: bool, key: str) -> str | None:
    parts = said(reply, question, cut, key, str.strip)
    sentence = _answering_sentence(parts)
    if not parts.declared and is_refusal(reply):
        return None
    return _trimmed(_without_opener(sentence))


def parse_phrase(reply: str, question: str, cut: bool, key: str) -> str | None:
    parts = said(reply, question, cut, key, str.strip)
    if parts.is_field:
        return _trimmed(unmarked(parts.declared))
    sentence, asking = _answering_sentence(parts), _asking(question)
    if says_no_answer(sentence):
        return _trimmed(sentence)
    if sentence.startswith(("1. ", "1) ")) and _NUMBERED_LIST.search(parts.text):
        return None  # steps, or several answers
    if not parts.declared and (
        _DOES_NOT_KNOW.match(sentence.replace("’", "'")) or is_refusal(reply)
    ):
        return None
    asked = _stems(asking)
    bold = [each for each in BOLD.findall(parts.text) if not _stems(each) <= asked]
    bold = [each for each in bold if each in sentence and not each.endswith(":")]
    if len(bold) == 1 and not parts.declared and not re.search(r"\b(?:not|or)\b", sentence):
        return _trimmed(bold[0])
    whole, sentence = sentence, _without_opener(sentence)
    if _ASKS_FOR_A_CLAUSE.search(asking):
        return _trimmed(sentence)
    is_counted = "how many" in asking.lower() and len(sentence.split()) > _SHORT
    if is_counted and (number := parse_quantity(reply, question, cut, key)):
        return number
    sentence = _IS_THE_ANSWER.sub("", _trimmed(REASON.split(sentence)[0]) or "")
    sentence = _AFTERTHOUGHT.sub("", sentence)
    if (compared := _COMPARED.fullmatch(sentence)) and " or " in asking:
        # Of "Mars is smaller than Venus", only the meaning tells which is larger.
        return _trimmed(compared[1]) if _stems(sentence) <= {*asked, "than"} else None
    if not parts.declared and (phrase := _without_question(sentence, asked)) != sentence:
        sentence = _ROLE.sub("", phrase) if "who" in asked else phrase  # "the artist Ida Lund"
    return _trimmed(sentence) or _trimmed(whole)


def parse_quantity_or_phrase(reply: str, question: str, cut: bool, key: str) -> str | None:
    """A long reply with several numbers and no clear result gives neither."""
    phrase, number = (parse(reply, question, cut, key) for parse in (parse_phrase, parse_quantity))
    if phrase is None:
        return number
    if verdict := re.match(r"(?i)(yes|no)[,.!] ", phrase):
        return verdict[1]
    has_digits = bool(re.search(r"\d", phrase))
    if says_no_answer(phrase) or (_ASKS_FOR_A_NAME.search(_asking(question)) and not has_digits):
        return phrase
    is_plain = len(phrase.split()) <= _SHORT or not re.search(r"\d", reply)
    return number or (phrase if is_plain else None)


def _answering_sentence(parts: Said) -> str:
    """The declared one, or a last one that concludes, or else the first. Empty if there is none."""
    if parts.is_field:
        return parts.declared
    opening = _INTERJECTION.match(parts.text)
    text = unmarked(parts.declared or parts.text[opening.end() if opening else 0 :])
    lines = [line for line in text.split("\n") if line.strip()]
    while len(lines) > 1 and lines[0].rstrip().endswith(":"):
        del lines[0]
    sentences = list(filter(None, SENTENCE_END.split("\n".join(lines))))
    if not sentences or (parts.unfinished and (len(sentences) == 1 or len(sentences[0]) > 60)):
        return ""
    if not parts.declared and (concludes := _CONCLUSION.match(sentences[-1])):
        return sentences[-1][concludes.end() :]
    if _NUMBERED_LIST.match("\n".join(lines)):
        return lines[0]
    return "" if not parts.declared and _is_taken_back(text, sentences) else sentences[0]


def _is_taken_back(text: str, sentences: list[str]) -> bool:
    """Whether the first sentence is only asked, or the second opens with a correction."""
    if len(sentences) < 2:
        return False
    return text.startswith(f"{sentences[0]}?") or bool(TAKEN_BACK.match(sentences[1]))


def _without_opener(sentence: str) -> str:
    return _IT_IS.sub("", _OPENER.sub("", sentence, count=1)) or sentence


def _trimmed(text: str) -> str | None:
    bare = text.strip().removesuffix(".").strip('"“” ').removesuffix(".")
    return bare or text.strip() or None


def _stems(text: str) -> set[str]:
    """Cut short, so that "painted" restates "painting"."""
    words = (word for word in re.findall(r"\w+", text.casefold()) if word not in _SMALL_WORDS)
    return {re.sub(r"(?<=\w{3})(?:ed|ing|e?s|e)$", "", word)[:5] for word in words}


def _asking(question: str) -> str:
    """The question itself, without a passage, which also holds the answer."""
    sentences = re.split(r"(?<=[.?!])\s|\n", question[-4_000:])
    asking = [each for each in sentences if each.endswith("?")]
    return asking[-1] if asking else " ".join(sentences[-2:])


def _without_question(sentence: str, asked: set[str]) -> str:
    """A sentence such as "The capital of France is Paris" adds one word to its question.

    A part is dropped only if it has no name, number or denial that the question lacks.
    """

    def adds_nothing(text: str) -> bool:
        telling = re.findall(r"(?<=\s)[A-Z]\w+|\d+|\b(?:not|never|no)\b", text)
        return _stems(" ".join(telling)) <= asked

    def restates(text: str) -> bool:
        return len(_stems(text) & asked) * 2 >= len(_stems(text)) > 0

    for copula in reversed(list(_COPULA.finditer(sentence))):
        before, after = sentence[: copula.start()], sentence[copula.end() :]
        introduces = restates(before) or re.match(r"(?i)(?:the|its|his|her|their|my) ", before)
        if restates(after) and not restates(before) and adds_nothing(f" {after}"):
            return before
        if introduces and not restates(after) and adds_nothing(before):
            return after
    words = sentence.split()
    new = [at for at, word in enumerate(words) if not _stems(word) <= asked]
    if new[1:] and new[0] == 0 and new[1] > 1 and words[0] in _PRONOUNS:
        del new[0]  # "It ended in May", where the question has "end"
    kept = " ".join(words[new[0] : new[-1] + 1]) if new else sentence
    return (
        kept if len(_stems(sentence) - _stems(kept)) >= 2 and not _stems(kept) & asked else sentence
    )
