"""Find the answer in structured output: a JSON field, an XML tag or a LaTeX box."""

import json
import re

# Most specific first: {"label": "similar", "answer": 4} is answered by "answer".
_NAMES = (
    "finalanswer", "answer", "correctanswer", "label", "score", "similarityscore", "similarity",
    "rating", "choice", "option", "prediction", "verdict", "classification", "class", "category",
    "sentiment", "decision", "relation", "relationship", "entity", "result", "output", "response",
    "value",
)  # fmt: skip

# A pattern rather than json.loads, since models write JSON that is cut off or Python-quoted.
_PAIR = re.compile(
    r"""[{,]\s{0,40}["']?(?P<name>\w[\w ]{0,24})["']?\s{0,4}:\s{0,40}(?:\[\s{0,40})?"""
    r"""(?P<value>"(?:[^"\\]|\\.){0,2000}+"|'[^'\n]{0,2000}+'|[\w.+-]{1,40}+(?=\s{0,40}[,}\]]))"""
    r"""(?P<more_items>\s{0,40},\s{0,40}["']?[\w .]{1,80}+["']?\s{0,40}[,\]])?"""
)
_OBJECT = re.compile(r"""\{\s{0,40}["']?\w[\w ]{0,24}["']?\s{0,4}:""")
_TAGGED = re.compile(r"<(?P<name>[\w -]{1,24})>(?P<value>[^<]{1,2000}+)(?:</(?P=name)>|\Z)", re.I)
_BOXED = re.compile(r"\\boxed\s?\{(?P<value>(?:[^{}]|\{[^{}]{0,400}+\}){1,400}+)\}")
_ALTERNATIVE = re.compile(r"[\s$,/\\()]{0,12}(?:(?:or|and)[\s$\\()]{0,12})?")


def answer_fields(text: str) -> list[str]:
    """Return the values that structured output offers as its answer, the best named first."""
    pairs = list(_PAIR.finditer(text)) if _OBJECT.search(text) else []
    named: dict[str, list[re.Match[str]]] = {}
    for field in [*pairs, *_TAGGED.finditer(text)]:
        named.setdefault(re.sub("[ _-]", "", field["name"].lower()), []).append(field)
    if boxes := list(_BOXED.finditer(text)):
        named["finalanswer"] = boxes
    names = [name for name in _NAMES if name in named]
    if names and names[0].endswith("answer"):
        del names[1:]
    return [_last_value(named[name]) for name in names]


def is_object(text: str) -> bool:
    """Tell whether the text is a JSON object, whose other fields are no answer."""
    return bool(_OBJECT.match(text.strip().removeprefix("```").removeprefix("json").lstrip()))


def _last_value(fields: list[re.Match[str]]) -> str:
    """Return the last field's value, or nothing if it is one of several alternatives."""
    last = fields[-1]
    if len(fields) > 1:
        previous = fields[-2]
        is_adjacent = _ALTERNATIVE.fullmatch(last.string, previous.end(), last.start())
        if is_adjacent and previous["value"] != last["value"]:
            return ""
    if last.re is not _PAIR:
        return last["value"]
    return "" if last["more_items"] else _unquoted(last["value"])


def _unquoted(value: str) -> str:
    if not value.startswith('"'):
        return value.strip("'")
    try:
        return str(json.loads(value, strict=False))
    except ValueError:
        return value[1:-1]
