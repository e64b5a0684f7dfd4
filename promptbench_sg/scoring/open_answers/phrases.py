"""A short free answer, out of a sentence around it."""

import re

from promptbench_sg.scoring.open_answers.said import said, unmarked
from promptbench_sg.scoring.parsing import is_refusal

# A full stop after an initial or a title ends no sentence.
SENTENCE_END = re.compile(
    r"(?<!\b[A-Z])(?<!\b(?:Mr|Dr|St|Jr|vs|Mt))(?<!\bMrs)[.!?]\s+(?=[A-Z*])|\n|。"
)
REASON = re.compile(r",? (?:because|since)\b|, (?:which|as|so) | [-–—] ")
BOLD = re.compile(r"\*\*([^*\n]{1,200})\*\*")
_INTERJECTION = re.compile(r"(?:sure|certainly|of course|okay|hmm+|good question)[.!]\s+", re.I)
_OPENER = re.compile(
    r"(?:(?:sure|well|so|therefore|thus|hence|okay|hmm+)[,!] )?"
    r"(?:(?:based on|according to|after \w+ing|having) [^,]{1,60}, )?"
    r"(?:I(?: would|'d| will|'ll)? (?:think|believe|say|guess|go with)(?: that)? )?"
    r"(?:(?:it|that|this|he|she|they)(?:'s| is| was| are| were| would be| must be) )?",
    re.IGNORECASE,
)
_CONCLUSION = re.compile(r"(?:so|therefore|thus|hence)\b,? ", re.IGNORECASE)
_COPULA = re.compile(r" (?:is|are|was|were) (?:(?:[a-z]+(?:ed|en|wn|lt|rn) )?(?:by|in|on|at|as) )?")
_IS_THE_ANSWER = re.compile(r" is (?:the|my) (?:\w+ )?answer$")
_DOES_NOT_KNOW = re.compile(
    r"I(?:'m| am)? (?:sorry|not sure|unable|can(?:'t|not| not)|do(?:n't| not) (?:know|have))\b"
)
_SMALL_WORDS = {"the", "a", "an", "of", "in", "on", "at", "by", "to", "is", "are", "was", "were"}


def parse_phrase(reply: str, question: str, *, cut: bool = False) -> str | None:
    parts = said(reply, question, cut)
    lines = [line for line in _without_interjection(parts.text).split("\n") if line.strip()]
    while len(lines) > 1 and lines[0].rstrip().endswith(":"):
        del lines[0]
    sentences = list(filter(None, SENTENCE_END.split(parts.declared or "\n".join(lines))))
    if not sentences or (parts.unfinished and (len(sentences) == 1 or len(sentences[0]) > 60)):
        return None
    concludes = not parts.declared and _CONCLUSION.match(sentences[-1])
    sentence = sentences[-1][concludes.end() :] if concludes else sentences[0]
    if _DOES_NOT_KNOW.match(sentence.replace("’", "'")) or is_refusal(reply):
        return None
    asked = _asked_words(question)
    bold = [each for each in BOLD.findall(parts.text) if not _words(each) <= asked]
    bold = [each for each in bold if each in sentence and not each.endswith(":")]
    if len(bold) == 1 and not parts.declared and not re.search(r"\b(?:not|or)\b", sentence):
        return _trimmed(bold[0])
    sentence = _trimmed(REASON.split(sentence)[0]) or ""
    sentence = _IS_THE_ANSWER.sub("", _OPENER.sub("", sentence, count=1))
    return _trimmed(sentence if parts.declared else _without_question(sentence, asked))


def _without_interjection(text: str) -> str:
    opening = _INTERJECTION.match(text)
    return unmarked(text[opening.end() :] if opening else text)


def _trimmed(text: str) -> str | None:
    bare = text.strip().removesuffix(".").strip('"“” ').removesuffix(".")
    return bare or text.strip() or None


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold())) - _SMALL_WORDS


def _asked_words(question: str) -> set[str]:
    """Those of the question itself, and not of a passage, which also holds the answer."""
    sentences = re.split(r"(?<=[.?!])\s|\n", question[-4_000:])
    asking = [each for each in sentences if each.endswith("?")]
    return _words(asking[-1] if asking else " ".join(sentences[-2:]))


def _without_question(sentence: str, asked: set[str]) -> str:
    """A sentence such as "The capital of France is Paris" adds one word to its question."""

    def restates(text: str) -> bool:
        return len(_words(text) & asked) * 2 > len(_words(text))

    for copula in reversed(list(_COPULA.finditer(sentence))):
        before, after = sentence[: copula.start()], sentence[copula.end() :]
        if restates(before) != restates(after):
            return after if restates(before) else before
        if re.match(r"(?i)(?:the|its|his|her|their|my) ", before) and not restates(after):
            return after
    words = sentence.split()
    new = [at for at, word in enumerate(words) if not _words(word) <= asked]
    if new and len(_words(" ".join(words[: new[0]] + words[new[-1] + 1 :]))) >= 2:
        return " ".join(words[new[0] : new[-1] + 1])
    return sentence
