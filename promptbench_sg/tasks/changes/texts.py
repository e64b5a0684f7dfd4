"""Which of an item's text may be changed, and which words must stay as they are."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from promptbench_sg.core.task import Example, Task

_WORDS_OF_A_NAME = 3
"""A column that is no longer than this, beside longer ones, is a name or a category."""
_OF_BENCHMARKS = {
    "wic": (("sentence1", "sentence2"), ("word", "word1", "word2")),
    "wsc": (("marked_text",), ("span1_text", "span2_text")),
    "record": (("passage", "query"), ("entities",)),
}
"""Task -> the fields to change, and those that point into them."""
_MARKERS = re.compile(r"@placeholder|@highlight|\*\w+\*|_{2,}")


@dataclass(frozen=True)
class Text:
    """One field of an item."""

    field: str
    text: str
    pointed_to: tuple[str, ...]
    """What the task asks about, or offers as a choice."""
    answers: tuple[str, ...]
    """The free answers that stand in it. They must stay too, but are never told to a model."""


def texts_of(task: Task, example: Example, identifiers: Sequence[str]) -> list[Text]:
    fields = example.fields
    if task.suite and task.name in _OF_BENCHMARKS:
        changing, pointing = _OF_BENCHMARKS[task.name]
    else:
        every = [x for x in task.text_fields or fields if isinstance(fields[x], str)]
        every = [x for x in every if x not in (*identifiers, "system")]
        long = tuple(x for x in every if task.suite or len(fields[x].split()) > _WORDS_OF_A_NAME)
        changing = long or tuple(every)
        pointing = () if task.suite else tuple(x for x in (*every, "options") if x not in changing)
    phrases = [phrase for name in pointing for phrase in _phrases(fields.get(name))]
    golds = _phrases(example.gold) if task.kind and task.kind != "labels" else []
    return [
        Text(
            name,
            text,
            _standing_in(text, [*phrases, *_MARKERS.findall(text)]),
            _standing_in(text, golds),
        )
        for name in changing
        if (text := fields[name]).strip()
    ]


def _phrases(value: object) -> list[str]:
    members = value.values() if isinstance(value, Mapping) else value
    if isinstance(members, str) or members is None:
        return [members] if members else []
    return [x for x in members if isinstance(x, str)] if isinstance(members, Iterable) else []


def _standing_in(text: str, phrases: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(x for x in phrases if x.strip() and x.casefold() in text.casefold()))


def with_texts(task: Task, example: Example, texts: Mapping[str, str]) -> Example:
    """The item with other texts. `texts` has the new text of each field that changes."""
    if not (task.suite and "marked_text" in texts):
        return replace(example, fields={**example.fields, **texts})
    before, _, rest = texts["marked_text"].partition("*")
    plain = {"text": before + rest.replace("*", "", 1)}
    place = {"span2_index": len(f"{before}*".split()) - 1}
    return replace(example, fields={**example.fields, **texts, **plain}, hidden=place)
