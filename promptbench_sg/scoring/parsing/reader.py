"""The steps of reading a reply that is more than a bare answer, in order."""

import re

from . import cues
from .claims import Force
from .fields import answer_fields, is_object
from .markup import plain
from .mentions import Answer, Finder
from .runon import without_run_on
from .traces import spoken
from .verdict import verdict

# In characters. Answers are not in the middle of a long reply, and mostly in its last lines.
_READ_WHOLE, _OPENING, _CLOSING, _LAST_LINES = 12_000, 1500, 2500, 300
_BREAK = re.compile(r"\n|[.!?] ")
_QUOTED_SUBJECT = re.compile(r'["“]\w[^"“”\n]{8,400}+["”](?= is )')


def read(reply: str, finder: Finder, *, cut: bool) -> Answer | None:
    """Return the answer the reply gives, or None."""
    text = spoken(reply)
    if not text:
        return None
    if (answer := finder.bare(text)) is not None:
        return answer
    text = without_run_on(_ends(text), finder)
    cut = cut and reply.endswith(text[-40:])  # otherwise only the discarded part was cut off
    values = answer_fields(text)
    if not values and not is_object(text):
        declared = None if cut else _declared_last(text, finder)
        return _read_prose(text, finder, cut=cut) if declared is None else declared
    for value in (_correction_after_fields(text), *values):
        if value and (answer := _read_prose(value, finder, cut=False)) is not None:
            return answer
    return None


def _declared_last(text: str, finder: Finder) -> Answer | None:
    """Return the answer that a long reply declares at its end, which settles what came before."""
    if len(text) <= _OPENING:
        return None
    claim = verdict(plain(_last(text, _LAST_LINES)), finder)
    return claim.answer if claim.force is Force.DECLARED else None


def _read_prose(text: str, finder: Finder, *, cut: bool) -> Answer | None:
    if (answer := finder.bare(text)) is not None:
        return answer
    return verdict(plain(_without_quoted_input(text, finder)), finder, cut=cut).answer


def _without_quoted_input(text: str, finder: Finder) -> str:
    """Keep the "not" of '"not bad at all" is positive' from negating the answer."""
    return _QUOTED_SUBJECT.sub(
        lambda quote: quote[0] if finder.mentions(plain(quote[0])) else "this", text
    )


def _correction_after_fields(text: str) -> str:
    end = max(text.rfind("}"), text.rfind(">"))
    tail = text[end + 1 :].strip()
    return tail if end >= 0 and cues.CORRECTION.search(tail.lower()) else ""


def _ends(text: str) -> str:
    if len(text) <= _READ_WHOLE:
        return text
    return f"{text[:_OPENING].rpartition(' ')[0]} ...\n{_last(text, _CLOSING)}"


def _last(text: str, length: int) -> str:
    """Return the whole sentences among the last characters, if any start there."""
    start = _BREAK.search(text, len(text) - length, len(text.rstrip()))
    return text[start.end() :] if start else text[-length:]
