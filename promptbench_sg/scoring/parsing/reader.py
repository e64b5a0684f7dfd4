"""The steps of reading a reply that is more than a bare answer, in order."""

import re

from . import cues
from .fields import answer_fields, is_object
from .markup import plain
from .mentions import Answer, Finder
from .runon import without_run_on
from .traces import spoken
from .verdict import verdict

_EDGE = 6000  # characters read at each end of a long reply: answers are not in the middle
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
        return _read_prose(text, finder, cut=cut)
    for value in (_correction_after_fields(text), *values):
        if value and (answer := _read_prose(value, finder, cut=False)) is not None:
            return answer
    return None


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
    return text if len(text) <= 2 * _EDGE else f"{text[:_EDGE]} ... {text[-_EDGE:]}"
