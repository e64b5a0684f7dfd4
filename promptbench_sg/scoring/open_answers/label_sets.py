"""The labels that a reply says apply."""

import re
from collections.abc import Mapping
from functools import lru_cache

from promptbench_sg.core.open_answers import NO_LABELS
from promptbench_sg.scoring.open_answers.said import said, unmarked

_LIST_MARK = re.compile(r"^[ \t]*(?:[-*•]|\d{1,2}[.)])[ \t]+(?=\S)", re.MULTILINE)
_JOINS = re.compile(r"""(?:[\s,;|/+&.\[\]{}()"'“”]|\band\b)*+""")
_CLAUSE_END = re.compile(
    r"[.;!?](?:\s|$)|\n|\b(?:but|only|just|rather(?! than)|however)\b|, (?=it )"
)
_DENIAL = re.compile(r"\b(?:not|no|neither|without|never|rather than|instead of)\b|n['’]t\b")
_DENIED_AFTER = re.compile(
    r"""["']?(?: ?[:=] ?(?:no|false|0|absent)\b| (?:does|do|is|are)(?: not|n['’]t)\b)"""
)
_NOTHING = re.compile(rf"\b(?:{NO_LABELS}|no labels?|nothing|neither)\b|^\[\s*\]$")


def parse_labels(
    reply: str, choices: Mapping[str, str], question: str, *, cut: bool = False
) -> tuple[str, ...] | None:
    """In the order of `choices`. Empty if it says that none applies, and None if unread."""
    parts = said(reply, question, cut)
    finder, by_name = _finder(tuple(choices.items()))
    whole = _folded(_LIST_MARK.sub("", unmarked(parts.text)))
    lines = list(filter(str.strip, whole.split("\n")))
    is_list = [bool(finder.search(x) and _JOINS.fullmatch(finder.sub("", x))) for x in lines]
    start = is_list.index(True) if True in is_list else len(lines)
    end = is_list.index(False, start) if False in is_list[start:] else len(lines)
    declared = _folded(_LIST_MARK.sub("", parts.declared))
    if parts.unfinished and (declared or end == len(lines)):
        return None
    if start < end and (not declared or declared in lines[start:end]):
        text = "\n".join(lines[start:end])  # what stands around a bare list is its explanation
    elif finder.search(declared) or _NOTHING.match(declared):
        text = re.split(r"\. |,? (?:because|since) ", declared)[0]
    else:
        text = whole
    named = {by_name[each[0]] for each in finder.finditer(text) if not _is_denied(each, finder)}
    if named or _NOTHING.search(text):
        return tuple(label for label in choices if label in named)
    return None


def _folded(text: str) -> str:
    """A capital that stands alone keeps its case, so that the label A is not the article."""
    text = re.sub(r"\w\w+", lambda word: word[0].casefold(), text)
    return re.sub(r"(?<=[^\W\d])[_-](?=\w)|[ \t]+", " ", text)


@lru_cache(maxsize=16)
def _finder(choices: tuple[tuple[str, str], ...]) -> tuple[re.Pattern[str], dict[str, str]]:
    by_name = {_folded(text.strip()): label for label, text in choices}
    names = "|".join(map(re.escape, sorted(by_name, key=len, reverse=True)))
    letter = r"[^\W\u3040-\u30ff\u3400-\u9fff]"  # ideographs have no spaces between words
    return re.compile(rf"(?<!{letter})(?<!\d\.)(?:{names})(?!{letter}|\.\d)"), by_name


def _is_denied(mention: re.Match[str], finder: re.Pattern[str]) -> bool:
    before = mention.string[max(0, mention.start() - 120) : mention.start()]
    clause = _CLAUSE_END.split(finder.sub("", before).replace("not only", ""))[-1]
    return bool(_DENIAL.search(clause) or _DENIED_AFTER.match(mention.string, mention.end()))
