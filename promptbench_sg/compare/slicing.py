"""Which slice of a column each item belongs to."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from promptbench_sg.core.record import Record
from promptbench_sg.core.task import label_key
from promptbench_sg.runs.selection import GOLD, column_named

OTHER, EMPTY = "(other)", "(empty)"
MOST_SLICES = 50
_FEWEST_ITEMS = 10
_NUMBERS_AS_VALUES = 12
"""A column with no more different numbers than this holds codes or ratings, rather than amounts."""
_RANGES = 5


class Slicing:
    """Numbers are cut into ranges, and rare values are pooled. A list counts under each member."""

    def __init__(self, asked: str, records: Sequence[Record]) -> None:
        known = [name for record in records for name in record.fields or ()]
        self.column = column_named(asked, [*known, GOLD])
        own = (r for r in records if self.column in (r.fields or ()))
        # A run whose file lacks the column may still have the same items.
        self._by_content = {r.content: (r.fields or {})[self.column] for r in own if r.content}
        items = {(r.content, r.id): self._values(r) for r in records}
        counts = Counter(value for values in items.values() for value in values)
        self._slice_of = _ranges(counts) or _common_values(counts, len(items))
        self.names = list(dict.fromkeys(self._slice_of.values()))

    def of(self, record: Record) -> set[str]:
        return {self._slice_of.get(value, OTHER) for value in self._values(record)}

    def _values(self, record: Record) -> list[str]:
        if self.column in (fields := record.fields or {}):
            return _as_texts(fields[self.column])
        if record.content in self._by_content:
            return _as_texts(self._by_content[record.content])
        return _as_texts(record.gold) if self.column == GOLD and not self._by_content else []


def _as_texts(value: Any) -> list[str]:
    members = value if isinstance(value, list | tuple) else [value]
    return [("" if each is None else str(each).strip()) or EMPTY for each in members] or [EMPTY]


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _ranges(counts: Mapping[str, int]) -> dict[str, str]:
    """Value -> its range, of about equally many items each. Empty if the values are no amounts."""
    numbers = sorted((x for x in counts if math.isfinite(_number(x))), key=_number)
    total = sum(counts[each] for each in numbers)
    if len(numbers) <= _NUMBERS_AS_VALUES or len(counts) - len(numbers) > _RANGES:
        return {}
    parts = max(min(_RANGES, total // _FEWEST_ITEMS), 1)
    members: dict[int, list[str]] = defaultdict(list)
    before = 0
    for _, same in groupby(numbers, _number):
        texts = list(same)
        members[before * parts // total] += texts
        before += sum(counts[each] for each in texts)
    ranges = {
        text: texts[0] if _number(texts[0]) == _number(texts[-1]) else f"{texts[0]} to {texts[-1]}"
        for texts in members.values()
        for text in texts
    }
    return ranges | {text: text for text in sorted(counts) if text not in ranges}


def _common_values(counts: Mapping[str, int], items: int) -> dict[str, str]:
    """Value -> its usual spelling, the commonest first. The rare ones go under one name."""
    spellings: dict[str, list[str]] = defaultdict(list)
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        spellings[label_key(text)].append(text)
    sizes = {key: sum(counts[text] for text in texts) for key, texts in spellings.items()}
    fewest = min(_FEWEST_ITEMS, max(items // 20, 2))
    ordered = sorted(sizes, key=lambda key: (-sizes[key], key))
    kept = [key for key in ordered if sizes[key] >= fewest][:MOST_SLICES]
    if all(math.isfinite(_number(key)) for key in kept):
        kept.sort(key=_number)
    named = {text: spellings[key][0] for key in kept for text in spellings[key]}
    return named | {text: OTHER for text in counts if text not in named}
