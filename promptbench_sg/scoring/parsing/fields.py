"""Find the answer in structured output: a JSON field, an XML tag or a LaTeX box."""

import json
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from promptbench_sg.core.notation import last_boxes

_ANSWER_NAMES = ("finalanswer", "answer", "correctanswer")
# Most specific first: {"label": "similar", "answer": 4} is answered by "answer".
_OTHER_NAMES = (
    "label", "score", "similarityscore", "similarity", "rating", "choice", "option", "prediction",
    "verdict", "classification", "class", "category", "sentiment", "decision", "relation",
    "relationship", "entity", "result", "output", "response", "value",
)  # fmt: skip
_NEVER_THE_ANSWER = re.compile(
    "confiden|probab|reason|explan|thought|step|question|input|wrong|incorrect|reject|error|^id$"
)

# A pattern rather than json.loads, since models write JSON that is cut off or Python-quoted.
_NAME = r"\w[\w -]{0,40}"
_PAIR = re.compile(
    rf"""(?:[{{,]\s{{0,40}}|\n[ \t]{{0,40}}(?="))["']?(?P<name>{_NAME})["']?\s{{0,4}}:\s{{0,40}}"""
    r"""(?P<value>"(?:[^"\\]|\\.){0,2000}+"|'[^'\n]{0,2000}+'|\[[^\[\]{}]{0,2000}+\]"""
    r"""|(?:[^"'\[\]{},\n]|,(?=\d)){1,80}+(?=\s{0,40}[,}]))"""
)
_OBJECT = re.compile(rf"""\{{\s{{0,40}}["']?{_NAME}["']?\s{{0,4}}:""")
_TAGGED = re.compile(r"<(?P<name>[\w -]{1,40})>(?P<value>[^<]{1,2000}+)(?:</(?P=name)>|\Z)", re.I)
_DOUBLE_BRACKETS = re.compile(r"\[\[([^\[\]\n]{1,80})\]\]")
_ALTERNATIVE = re.compile(r"[\s$,/\\()]{0,12}(?:(?:or|and)[\s$\\()]{0,12})?")


class Field(NamedTuple):
    value: str
    start: int
    end: int


def answer_fields(
    text: str, key: str, is_answer: Callable[[str], object], names: Sequence[str] = _OTHER_NAMES
) -> list[str]:
    """Return the values that JSON or tags offer as the answer, the best named first.

    `key` is the gold column's name, and `names` are others that an answer may go by. Failing
    those, a JSON field is taken if its value alone `is_answer`.
    """
    pairs = list(_PAIR.finditer(text)) if _OBJECT.search(text) else []
    named: dict[str, list[Field]] = {}
    for found in [*pairs, *_TAGGED.finditer(text)]:
        value = _unquoted(found["value"]) if found.re is _PAIR else found["value"]
        named.setdefault(_plain_name(found["name"]), []).append(Field(value, *found.span()))
    values = {name: _last(fields, text).value for name, fields in named.items()}
    key = _plain_name(key)
    own = [values[key]] if key in values and key != "label" else []
    if answers := [values[name] for name in _ANSWER_NAMES if name in values]:
        return [*own, answers[0]]
    if own:
        return own
    usual = [values[name] for name in names if name in values]
    if "label" in values:
        return usual  # if it holds no answer, another field does not hold the reply's either
    # Only a key in quotes, since the ratio {3:1} is no JSON.
    keys = {_plain_name(x["name"]) for x in pairs if text[x.start("name") - 1] in "\"'"}
    held = {values[x] for x in keys if not _NEVER_THE_ANSWER.search(x) and is_answer(values[x])}
    return [*usual, *held] if len(held) == 1 else usual


def last_box(text: str, is_answer: Callable[[str], object] | None = None) -> Field | None:
    """Return the last `\\boxed{}`, or before that a judge's `[[verdict]]` that `is_answer`."""
    marked = (Field(each[1], *each.span()) for each in _DOUBLE_BRACKETS.finditer(text))
    if is_answer and (verdicts := [each for each in marked if is_answer(each.value)]):
        return _last(verdicts, text)
    boxes = [Field(*box) for box in last_boxes(text)]
    return _last(boxes, text) if boxes else None


def is_object(text: str) -> bool:
    """Tell whether the text is a JSON object, whose other fields are no answer."""
    return bool(_OBJECT.match(text.strip().removeprefix("```").removeprefix("json").lstrip()))


def _plain_name(name: str) -> str:
    return re.sub("[ _-]", "", name.lower())


def _last(fields: list[Field], text: str) -> Field:
    """Return the last field, emptied if it is one of several alternatives."""
    last = fields[-1]
    if len(fields) > 1:
        previous = fields[-2]
        if previous.value != last.value and _ALTERNATIVE.fullmatch(text, previous.end, last.start):
            return last._replace(value="")
    return last


def _unquoted(value: str) -> str:
    if not value.startswith('"'):
        return value.strip().strip("'")
    try:
        # Models leave the backslash of \frac or \times single, which JSON takes for an escape.
        return str(json.loads(re.sub(r"(?<!\\)\\(?=[bft][a-z]{2})", r"\\\\", value), strict=False))
    except ValueError:
        return value[1:-1].replace("\\\\", "\\")
