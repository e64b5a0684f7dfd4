"""The steps of reading a reply that is more than a bare answer, in order."""

import re

from . import cues
from .claims import Force
from .fields import Field, answer_fields, is_object, last_box
from .markup import plain
from .mentions import Answer, Finder
from .runon import without_run_on
from .traces import spoken
from .verdict import verdict

# In characters. Answers are not in the middle of a long reply, and mostly in its last lines.
_READ_WHOLE, _OPENING, _CLOSING, _LAST_LINES = 12_000, 1500, 2500, 300
_NOUNS_READ = 10
_BREAK = re.compile(r"\n|[.!?] ")
_QUOTED_SUBJECT = re.compile(r'["“]\w[^"“”\n]{8,400}+["”](?= is )')
_NAMES_AN_OPTION = re.compile(r"\(?[A-Z]\)?")
_ONLY_DECLARES = re.compile(r"\s*(?:the )?answer(?: is:?|:) ", re.IGNORECASE)


def read(reply: str, finder: Finder, *, cut: bool, key: str) -> Answer | None:
    """Return the answer the reply gives, or None."""
    text = spoken(reply)
    if not text:
        return None
    for bare in (text, _ONLY_DECLARES.sub("", text, count=1)):
        if (answer := finder.bare(bare)) is not None:
            return answer
    text = without_run_on(_ends(text), finder)
    cut = cut and reply.endswith(text[-40:])  # otherwise only the discarded part was cut off
    values = answer_fields(text, key, lambda value: _bare_field(value, finder) is not None)
    if not values and (box := last_box(text, finder.bare)):
        return _read_boxed(text, box, finder, cut=cut)
    if not values and not is_object(text):
        text = _with_plain_noun(text, key, finder)
        declared = None if cut else _declared_last(text, finder)
        return _read_prose(text, finder, cut=cut) if declared is None else declared
    for value in (_correction_after_fields(text), *values):
        answer = _read_prose(value, finder, cut=False) if value and not _is_list(value) else None
        if answer is not None:
            return answer
    return None


def _with_plain_noun(text: str, key: str, finder: Finder) -> str:
    """After a label, the gold column's name only says "category", as in "High priority"."""

    def noun(found: re.Match[str]) -> str:
        start = max(found.start() - 80, 0)
        before, both = (plain(text[start:end]) for end in (found.start(), found.end()))
        ends = [each.end for each in finder.mentions(both)]
        return " category" if ends[-1:] == [len(before)] else found[0]

    name = re.escape(key.replace("_", " "))
    return re.sub(rf"(?i) {name}\b", noun, text, count=_NOUNS_READ) if key else text


def _is_list(value: str) -> bool:
    return value.startswith("[") and bool(re.search(r"""["'\d]\s*,\s*["'\d]""", value))


def _bare_field(value: str, finder: Finder) -> Answer | None:
    """Return the answer if a field holds that alone, however it spells it."""
    text = plain(value).strip("[]")
    whole = [each.answer for each in finder.mentions(text) if each.end - each.start == len(text)]
    return whole[0] if whole else finder.bare(value)


def _read_boxed(text: str, box: Field, finder: Finder, *, cut: bool) -> Answer | None:
    """A box holds the answer, unless it is the result of some working, such as a judge's own."""
    correction = _correction_after_fields(text)
    if correction and (answer := _read_prose(correction, finder, cut=False)) is not None:
        return answer
    later = verdict(plain(_last(text[box.end :], _CLOSING)), finder, cut=cut)
    declared = later.answer if later.force is Force.DECLARED else None
    if (boxed := _read_prose(box.value, finder, cut=False)) is not None:
        return boxed if declared in (None, boxed) else None
    if declared is not None or not box.value or _NAMES_AN_OPTION.fullmatch(plain(box.value)):
        return declared
    claim = verdict(plain(text), finder, cut=cut)
    return claim.answer if claim.force >= Force.CONCLUDED else None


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
    if len(text) <= length:
        return text
    start = _BREAK.search(text, len(text) - length, len(text.rstrip()))
    return text[start.end() :] if start else text[-length:]
