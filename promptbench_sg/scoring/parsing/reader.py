"""The steps of reading a reply that is more than a bare answer, in order."""

from .fields import answer_fields, is_object
from .markup import plain
from .mentions import Answer, Finder
from .runon import without_run_on
from .traces import spoken
from .verdict import verdict

_EDGE = 6000  # characters read at each end of a long reply: answers are not in the middle


def read(reply: str, finder: Finder, *, cut: bool) -> Answer | None:
    """Return the answer the reply gives, or None."""
    text = spoken(reply)
    if not text:
        return None
    if (answer := finder.bare(text)) is not None:
        return answer
    text = without_run_on(_ends(text), finder) if "\n" in text or ":" in text else _ends(text)
    values = answer_fields(text)
    for value in values:
        if (answer := _read_prose(value, finder, cut=False)) is not None:
            return answer
    if values or is_object(text):
        return None
    return _read_prose(text, finder, cut=cut and reply.endswith(text[-20:]))


def _read_prose(text: str, finder: Finder, *, cut: bool) -> Answer | None:
    answer = finder.bare(text)
    return verdict(plain(text), finder, cut=cut).answer if answer is None else answer


def _ends(text: str) -> str:
    return text if len(text) <= 2 * _EDGE else f"{text[:_EDGE]} ... {text[-_EDGE:]}"
