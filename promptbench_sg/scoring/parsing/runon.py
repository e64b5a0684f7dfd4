"""Cut off the further examples that a base model invents after it has answered."""

import re
from collections.abc import Iterator
from itertools import islice

from . import cues
from .claims import Force
from .markup import plain
from .mentions import Finder
from .verdict import verdict

_NEXT_EXAMPLE = re.compile(
    r"(?:^[ *#]{0,6}|(?<= )(?=(?-i:[A-Z])))"
    r"(?:(?P<task>passage|question|q|human|user|problem)|premise|sentence|review|text|context|input)"
    r" ?[\dAB]{0,2}\*{0,2}:\Z",
    re.IGNORECASE | re.MULTILINE,
)
_LONGEST_HEADER, _LONGEST_ANSWER = 24, 400  # characters
_FIELD_LINE = re.compile(r"^[\w ]{1,24}:|\?", re.MULTILINE)
_ARGUES = re.compile(r"\b(?:therefore|let's|step|the (?:passage|premise))\b")
_FINAL = re.compile(r"\b(?:final|corrected) answer")
_MOST_HEADERS = 12  # each one tried costs a reading of the text before it


def without_run_on(text: str, finder: Finder) -> str:
    """Return the text up to where a new example starts, if one does."""
    if "\n" not in text and ":" not in text:
        return text
    first_line, _, rest = text.lstrip("\n").partition("\n")
    if rest and _is_followed_by_example(first_line, rest, finder):
        return first_line
    for header in islice(_headers(text), _MOST_HEADERS):
        head, tail = text[: header.start()], text[header.start() :]
        if not head.strip():
            continue
        # A leading space shows a base model going on from "Answer:", whatever it answered.
        goes_on = header["task"] and text.startswith(" ") and head.endswith("\n\n")
        is_done = goes_on or _has_answered(head, finder, new_task=bool(header["task"]))
        if is_done and not _revises(head.lower(), plain(tail).lower()):
            return head
    return text


def _headers(text: str) -> Iterator[re.Match[str]]:
    """Look back from each colon, which is much quicker than trying every word."""
    for colon in re.finditer(":", text):
        if header := _NEXT_EXAMPLE.search(text, max(0, colon.end() - _LONGEST_HEADER), colon.end()):
            yield header


def _has_answered(head: str, finder: Finder, *, new_task: bool) -> bool:
    """Ask for more before a header such as "Premise:", which reasoning also uses to quote."""
    claim = verdict(plain(head), finder)
    if new_task and head.endswith("\n\n") and claim.answer is not None:
        return True
    may_conclude = new_task or "\n" not in head.strip()
    return claim.force >= (Force.CONCLUDED if may_conclude else Force.ALONE)


def _is_followed_by_example(first_line: str, rest: str, finder: Finder) -> bool:
    """Recognise an example by its layout alone, since its passage may have no header."""
    if len(first_line) > _LONGEST_ANSWER:
        return False
    opening = plain(first_line)
    mentions = finder.mentions(opening)
    if not mentions or mentions[0].start > 1 or len(opening) - mentions[-1].end > 1:
        return False
    rest = plain(rest).lower()
    if not _FIELD_LINE.search(rest) or _revises(first_line.lower(), rest):
        return False
    next_line = rest.partition("\n")[0]
    if any(mention.start <= 1 for mention in finder.mentions(next_line)) and "\n" in rest:
        return False  # the options, echoed one a line
    if verdict(opening, finder).force < Force.ALONE or next_line.startswith(("answer", "score")):
        return False
    return first_line.startswith(" ") or not _ARGUES.search(rest)


def _revises(head: str, tail: str) -> bool:
    """Tell whether the tail goes back over the head's answer instead of starting afresh."""
    if _FINAL.search(tail) and not _FINAL.search(head):
        return True
    return any(cues.CORRECTION.match(line) for line in tail.split("\n"))
