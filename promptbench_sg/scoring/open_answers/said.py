"""The part of a reply that holds its answer."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass

from promptbench_sg.scoring.parsing.traces import spoken

_CHARACTERS_READ = 4_000
_CUE = re.compile(
    r"(?:\b(?:answers?|result|labels?)\b[*_ ]{0,4}"
    r"(?:(?:is|are|was|would be|should be)\b *:?|[:=：])"
    r"|<answer>|\[answer\]|^#### (?=[-$\d]))[*_]{0,2}\s*+(?P<answer>.+)",
    re.IGNORECASE | re.MULTILINE,
)
_BOXED = re.compile(r"\\boxed\{((?:[^{}]|\{[^{}]{0,200}\}){1,300})\}")
_MARKUP = re.compile(
    r"\*\*|__|`+|</answer>.*|\\(?:text|mathrm)\{|\\[()\[\]!,]|(?<=\d)\{(?=,)|(?<=,)\}"
)
_CAPTION = re.compile(r"^(\w[\w ]{0,30}):", re.MULTILINE)


@dataclass(frozen=True)
class Said:
    text: str
    """The reply without its traces, and without further examples that the model made up."""
    declared: str
    """What follows its last "Answer:", or stands in its box or its JSON. Often empty."""
    unfinished: bool


def said(reply: str, question: str, cut: bool) -> Said:
    whole = spoken(reply).strip()
    text = _before_next_example(whole, question)
    unfinished = cut and reply.rstrip().endswith(text[-40:])
    text = text[-_CHARACTERS_READ:]
    if inside := _json_answer(text):
        return Said(inside, inside, False)
    if boxes := _BOXED.findall(text):
        return Said(text, unmarked(boxes[-1]), False)
    cues = list(_CUE.finditer(text))
    if not cues:
        return Said(text, "", unfinished)
    return Said(text, unmarked(cues[-1]["answer"]), unfinished and cues[-1].end() == len(text))


def unmarked(text: str) -> str:
    text = re.sub(r"\\[dt]?frac\{(\d+)\}\{(\d+)\}", r"\1/\2", text)
    return _MARKUP.sub("", text).replace("\\$", "$").replace("\\%", "%").strip()


def _before_next_example(text: str, question: str) -> str:
    """A base model goes on with another item, which opens as the question did."""
    caption = _CAPTION.match(question)
    return text.partition(f"\n{caption[0]}")[0].strip() if caption else text


def _json_answer(text: str) -> str:
    with suppress(ValueError, RecursionError):
        value = json.loads(text.strip("`").removeprefix("json"))
        if isinstance(value, dict):
            named = [each for key, each in value.items() if re.search("(?i)answer|label", key)]
            value = next(reversed(named or (list(value.values()) if len(value) == 1 else [])), None)
            if isinstance(value, str | int | float | list) and not isinstance(value, bool):
                return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return ""
