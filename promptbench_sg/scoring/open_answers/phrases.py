"""A free answer in words: the sentence that gives it, or the phrase in that sentence."""

import re

from promptbench_sg.core.short_answers import says_no_answer
from promptbench_sg.scoring.open_answers.asking import asking_sentence, asks_when, stems
from promptbench_sg.scoring.open_answers.names_and_dates import ROLE, name_or_date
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
    r"(?:the (?:passage|text|context) [a-z]+s that )?"
    r"(?:I(?: would|'d| will|'ll)? (?:think|believe|say|guess|get|go with)(?: that)? )?"
    r"(?:the result is )?",
    re.IGNORECASE,
)
_IT_IS = re.compile(r"\A(?:it|that|this|he|she|they)(?:'s| is| was| are| were| \w+ be) ", re.I)
_CONCLUSION = re.compile(r"(?:so|therefore|thus|hence)\b,? ", re.IGNORECASE)
_COPULA = re.compile(
    r" (?:is|are|was|were) "
    r"(?:(?:[a-z]+(?:ed|en|wn|lt|rn|ld|nd|de) )?(?:by|in|on|at|as) |(?:call|nam)ed )?"
)
_IS_THE_ANSWER = re.compile(r" is (?:the|my) (?:\w+ )?answer$")
_AFTERTHOUGHT = re.compile(
    r"""(?<=\w[\w"”])(?:, not [^,]+| \((?![^()]*\b(?:or|not)\b)[^(),;]+\)"""
    r"|, (?:due to|from) (?!.*\b(?:is|are|was|were|or|not|but)\b)[^,]+)$"
)
_COMPARED = re.compile(r"(.{1,80}?) (?:is|are|was|were) (?:\w+ ){1,2}than .+")
_DOES_NOT_KNOW = re.compile(
    r"I(?:'m| am)? (?:sorry|not sure|unable|can(?:'t|not| not) (?:say|tell|recall|find)"
    r"|do(?:n't| not) (?:know|have (?:\w+ )?(?:access|information)))\b|As an AI\b"
)
_NUMBERED_LIST = re.compile(r"1[.)] .*\n2[.)] ", re.DOTALL)
_ASKS_FOR_A_CLAUSE = re.compile(r"\bwhy\b|\bhow (?:do|did|can)|\bwhat (?:\w+ )?happen", re.I)
_ASKS_FOR_A_NAME = re.compile(r"\b(?:who|whom|whose|which)\b", re.IGNORECASE)
_ROLE = re.compile(rf"\A{ROLE}(?=[A-Z][^,]*$)")
_PLACE_ADDED = re.compile(r"([^,]+? (?:is|was) the (\w+ \w+)) (?:on|in) [\w ]{1,30}")
_PARTICIPLE_ADDED = re.compile(r"([^,]+? (?:is|was) [^,]+), [a-z]+ing (?:an?|the|about|over) [^,]+")
_PLACE_OR_TIME = re.compile(r"\A(?:In|On|At) (?=the |[A-Z\d])")
_LEAD_IN = re.compile(r"([^:]{1,80}): (?=\S)")
_EMOJI = re.compile("(?<=\\S) [\U0001f000-\U0001faff✅✔✓✨\ufe0f]{1,8}$")
_PRONOUNS = ("It", "He", "She", "They")
_SHORT = 4  # words


def parse_sentence(reply: str, question: str, cut: bool, key: str) -> str | None:
    parts = said(reply, question, cut, key, str.strip)
    sentence = _answering_sentence(parts, question)
    if not parts.declared and is_refusal(reply) and not _is_title(reply):
        return None
    return _trimmed(_without_opener(sentence))


def parse_phrase(reply: str, question: str, cut: bool, key: str) -> str | None:
    parts = said(reply, question, cut, key, str.strip)
    if parts.is_field:
        return _trimmed(unmarked(parts.declared))
    sentence, asking = _answering_sentence(parts, question), asking_sentence(question)
    if says_no_answer(sentence):
        return _trimmed(sentence)
    if sentence.startswith(("1. ", "1) ")) and _NUMBERED_LIST.search(parts.text):
        return None  # steps, or several answers
    declines = _DOES_NOT_KNOW.match(sentence.replace("’", "'")) or is_refusal(reply)
    if declines and not parts.declared and not _is_title(reply):
        return None
    asked = stems(asking)
    bold = [each for each in BOLD.findall(parts.text) if not stems(each) <= asked]
    bold = [each for each in bold if each in sentence and not each.endswith(":")]
    if len(bold) == 1 and not parts.declared and not re.search(r"\b(?:not|or)\b", sentence):
        return _trimmed(_AFTERTHOUGHT.sub("", bold[0]))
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
        return _trimmed(compared[1]) if stems(sentence) <= {*asked, "than"} else None
    if not parts.declared and (found := name_or_date(sentence, asking)):
        return _trimmed(found)
    core = _without_detail(sentence, asking)
    if not parts.declared and (phrase := _without_question(core, asked)) != core:
        sentence = _ROLE.sub("", phrase) if "who" in asked else phrase  # "the artist Ida Lund"
    return _trimmed(_without_frame(sentence, asking)) or _trimmed(whole)


def parse_quantity_or_phrase(reply: str, question: str, cut: bool, key: str) -> str | None:
    """A long reply with several numbers and no clear result gives neither."""
    phrase, number = (parse(reply, question, cut, key) for parse in (parse_phrase, parse_quantity))
    if phrase is None:
        return number
    if verdict := re.match(r"(?i)(yes|no)[,.!] ", phrase):
        return verdict[1]
    has_digits = bool(re.search(r"\d", phrase))
    if says_no_answer(phrase) or (
        _ASKS_FOR_A_NAME.search(asking_sentence(question)) and not has_digits
    ):
        return phrase
    is_plain = len(phrase.split()) <= _SHORT or not re.search(r"\d", reply)
    return number or (phrase if is_plain else None)


def _answering_sentence(parts: Said, question: str) -> str:
    """The declared one, or a last one that concludes, or else the first. Empty if there is none."""
    if parts.is_field:
        return parts.declared
    opening = _INTERJECTION.match(parts.text)
    text = unmarked(parts.declared or parts.text[opening.end() if opening else 0 :])
    lines = [line for line in text.split("\n") if line.strip()]
    while len(lines) > 1 and _only_introduces(lines[0].strip(), question):
        del lines[0]
    if lines and not parts.declared:
        lines[0] = _without_lead_in(lines[0], question)
    sentences = list(filter(None, SENTENCE_END.split("\n".join(lines))))
    if not sentences or (parts.unfinished and (len(sentences) == 1 or len(sentences[0]) > 60)):
        return ""
    if not parts.declared and (concludes := _CONCLUSION.match(sentences[-1])):
        return sentences[-1][concludes.end() :]
    if _NUMBERED_LIST.match("\n".join(lines)):
        return lines[0]
    return "" if not parts.declared and _is_taken_back(text, sentences) else sentences[0]


def _only_introduces(line: str, question: str) -> bool:
    is_restated = line.endswith("?") and " " in line and asking_sentence(question).endswith(line)
    return is_restated or line.endswith(":")


def _without_lead_in(line: str, question: str) -> str:
    """What follows "The corrected sentence is:", or a caption in the question's own words."""
    lead = _LEAD_IN.match(line)
    if (
        lead is None
        or SENTENCE_END.search(lead[1])
        or re.search(r"\b(?:not|wrong|incorrect)\b", lead[1])
    ):
        return line
    is_caption = stems(lead[1]) <= stems(question[-4_000:])
    return line[lead.end() :] if is_caption or lead[1].endswith(" is") else line


def _is_title(reply: str) -> bool:
    """Whether it is capitalised like "I Can't Help Myself", which is a song and no refusal."""
    return not re.search(r"(?<!\S)[a-z]{4}", reply) and bool(re.search(r" [A-Z][a-z]", reply))


def _without_frame(phrase: str, asking: str) -> str:
    """The phrase without what its question implies: "In Paris", "330 metres tall"."""
    if asks_when(asking) or "where" in asking.lower():
        return _PLACE_OR_TIME.sub("", phrase)
    measure = re.search(r"\bhow( \w+)", asking.lower())
    return phrase.removesuffix(measure[1]) if measure and phrase[:1].isdigit() else phrase


def _is_taken_back(text: str, sentences: list[str]) -> bool:
    """Whether the first sentence is only asked, or the second opens with a correction."""
    if len(sentences) < 2:
        return False
    return text.startswith(f"{sentences[0]}?") or bool(TAKEN_BACK.match(sentences[1]))


def _without_opener(sentence: str) -> str:
    return _IT_IS.sub("", _OPENER.sub("", sentence, count=1)) or sentence


def _trimmed(text: str) -> str | None:
    bare = _EMOJI.sub("", text.strip()).removesuffix(".").strip('"“” ').removesuffix(".")
    return bare or text.strip() or None


def _without_detail(sentence: str, asking: str) -> str:
    """Without the close of "X is the largest sea on Earth", or of "..., covering a third"."""
    found = _PLACE_ADDED.fullmatch(sentence)
    if found and "where" not in asking.lower() and stems(found[2]) <= stems(asking):
        return found[1]
    found = _PARTICIPLE_ADDED.fullmatch(sentence)
    return found[1] if found else sentence


def _without_question(sentence: str, asked: set[str]) -> str:
    """A sentence such as "The capital of France is Paris" adds one word to its question.

    A part is dropped only if it has no name, number or denial that the question lacks.
    """

    def adds_nothing(text: str) -> bool:
        telling = re.findall(r"(?<=\s)[A-Z]\w+|\d+|\b(?:not|never|no)\b", text)
        return stems(" ".join(telling)) <= asked

    def restates(text: str) -> bool:
        return len(stems(text) & asked) * 2 >= len(stems(text)) > 0

    for copula in reversed(list(_COPULA.finditer(sentence))):
        before, after = sentence[: copula.start()], sentence[copula.end() :]
        introduces = restates(before) or re.match(r"(?i)(?:the|its|his|her|their|my) ", before)
        if restates(after) and not restates(before) and adds_nothing(f" {after}"):
            return before
        if introduces and not restates(after) and adds_nothing(before):
            return after
    words = sentence.split()
    new = [at for at, word in enumerate(words) if not stems(word) <= asked]
    if new[1:] and new[0] == 0 and new[1] > 1 and words[0] in _PRONOUNS:
        del new[0]  # "It ended in May", where the question has "end"
    kept = " ".join(words[new[0] : new[-1] + 1]) if new else sentence
    return kept if len(stems(sentence) - stems(kept)) >= 2 and not stems(kept) & asked else sentence
