"""The part of a reply that holds its answer."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from promptbench_sg.scoring.parsing.fields import answer_fields, is_object, last_box
from promptbench_sg.scoring.parsing.language import THE_ANSWER_IS
from promptbench_sg.scoring.parsing.traces import spoken

# A full stop after an initial or an abbreviation ends no sentence.
SENTENCE_END = re.compile(
    r"(?<!\b[A-Zv])(?<!\b(?:Mr|Ms|Dr|St|Jr|Sr|vs|Mt|Ft|Lt|Co))(?<!\b(?:Mrs|Gen|Rev|Inc|Col))"
    r"(?<!\bProf)[.!?]\s+(?=[A-Z*])|\n|。"
)
REASON = re.compile(
    r",? (?:because|since(?! \d{4}))\b|, (?:which|as|so) |(?<=\w\w) [–—] |(?<=[a-z]{3}) - "
)
BOLD = re.compile(r"\*\*([^*\n]{1,200})\*\*")

_CHARACTERS_READ, _SEARCHED_FOR_FIELDS = 4_000, 12_000
_FIELD_NAMES = ("label", "labels", "answers", "result", "prediction")
_CUE = re.compile(
    r"(?:\b(?<!wrong )(?<!incorrect )(?:answers?|labels?|final result|(?<=\Athe )result)[*_ ]{0,4}"
    r"(?:(?:is|are|was|would be|should be)\b *:?|[:=：])|\bresult[*_ ]{0,4}:"
    rf"|\[answer\]|^#### (?=[-$\d])|(?:{THE_ANSWER_IS}) *[:：]?)[*_]{{0,2}}\s*+(?=\S)",
    re.IGNORECASE | re.MULTILINE,
)
_SUPPOSED = re.compile(r"\b(?:if|unless|otherwise)\b[^.\n]*\Z", re.IGNORECASE)
TAKEN_BACK = re.compile(r"\b(?:wait|oops|actually|my mistake|scratch that)[,.!:]", re.IGNORECASE)
_MARKUP = re.compile(r"(?<![\w)])\*\*|\*\*(?![\w(])|__|`+|\\[()\[\]!]")
_CAPTION = re.compile(r"^(\w[\w ]{0,30}):", re.MULTILINE)
_ANOTHER_QUESTION = re.compile(r"\n\n\w{1,12} ?[:：][^\n]{0,400}[?？] *(?:\n|\Z)")


@dataclass(frozen=True)
class Said:
    text: str
    """The reply without its traces, and without further examples that the model made up."""
    declared: str = ""
    """What stands in its JSON or its box, or all that follows its last "Answer:". Often empty."""
    is_field: bool = False
    """`declared` is the answer and nothing else."""
    unfinished: bool = False


def said(
    reply: str, question: str, cut: bool, key: str, is_answer: Callable[[str], object]
) -> Said:
    """The part of a reply that holds its answer.

    `is_answer` tells whether a JSON field under any other name than `key` could be it.
    """
    text = _before_next_example(spoken(reply).strip(), question)[-_SEARCHED_FOR_FIELDS:]
    unfinished = cut and reply.rstrip().endswith(text[-40:])
    values = answer_fields(text, key, is_answer, _FIELD_NAMES)
    if not values and (box := last_box(text)):
        values = [box.value]
    if values:
        return Said(values[0].strip(), values[0].strip(), is_field=True)
    if is_object(text) and re.search("[\"'] ?:", text):
        return Said("")  # JSON with no answer in it, unlike the set {x: x > 0}
    text = text[-_CHARACTERS_READ:]
    cues = list(_CUE.finditer(text))
    stated = [x for x in cues if not _SUPPOSED.search(text, max(x.start() - 200, 0), x.start())]
    if not (cues := stated or cues):
        return Said(text, unfinished=unfinished)
    declared = text[cues[-1].end() :]
    if correction := TAKEN_BACK.search(declared, 1):
        return Said(declared[correction.end() :].strip(), unfinished=unfinished)
    return Said(text, declared, unfinished=unfinished and "\n" not in declared)


def unmarked(text: str) -> str:
    """The text without Markdown, and without the LaTeX around plain words and numbers."""
    text = re.sub(r"\\(?:text|mathrm|textbf|mathbf)\{([^{}]*)\}", r"\1", text)
    text = re.sub(r"(?<![\\\w])\$\$?(\S(?:[^$\n]*[^\s$\\])?)\$\$?(?!\w)", r"\1", text)
    return _MARKUP.sub("", text).replace("\\$", "$").replace("\\%", "%").strip()


def _before_next_example(text: str, question: str) -> str:
    """A base model goes on with another item, which opens as the question did or asks anew."""
    if caption := _CAPTION.match(question):
        text = text.partition(f"\n{caption[0]}")[0].strip()
    asked = _ANOTHER_QUESTION.search(text)
    if asked and _CUE.search(text, 0, asked.start()) and "final" not in text[asked.end() :].lower():
        return text[: asked.start()]
    return text
