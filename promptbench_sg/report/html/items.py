"""The item browser's data, with all that repeats stored once. browser.js reads it."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Any

from promptbench_sg.core.messages import Prefix
from promptbench_sg.core.record import Record
from promptbench_sg.report.sheet import Sheet

_DECIMALS = 3


class _Pool:
    """Numbers each distinct value in the order of first use."""

    def __init__(self) -> None:
        self._numbers: dict[Any, int] = {}

    def __call__(self, value: Hashable) -> int:
        return self._numbers.setdefault(value, len(self._numbers))

    def values(self) -> list[Any]:
        return list(self._numbers)


class _Store:
    def __init__(self) -> None:
        self.strings, self.lists, self.prefixes = _Pool(), _Pool(), _Pool()

    def string(self, text: str | float | None) -> int | None:
        if text is None:
            return None
        return self.strings(text if isinstance(text, str) else f"{text:g}")

    def sequence(self, texts: Iterable[str]) -> int:
        return self.lists(tuple(map(self.strings, texts)))

    def text(self, text: str) -> int:
        """Line by line, so that the questions on one passage share it."""
        return self.sequence(text.split("\n"))

    def prefix(self, prefix: Prefix) -> dict[str, Any]:
        return {
            "form": prefix.form,
            "instruction": self.strings(prefix.instruction),
            "shots": [[self.text(body), self.strings(answer)] for body, answer in prefix.shots],
            "separator": prefix.separator,
            "shotSeparator": prefix.shot_separator,
        }

    def answer(self, setting: int, record: Record, correct: bool | None) -> list[Any]:
        """In the order of `readAnswer` in browser.js."""
        question, logprobs = record.question, record.logprobs or {}
        choices = question.choices if question else {}
        fields = [
            setting,
            self.strings(record.status),
            self.string(record.prediction),
            None if correct is None else int(correct),
            self.prefixes(record.prefix) if record.prefix else None,
            self.text(question.text) if question else None,
            record.shots_used,
            self.string(record.reply),
            self.sequence(logprobs) if logprobs else None,
            self.sequence(choices.get(label, "") for label in logprobs) if logprobs else None,
            [_rounded(value) for value in logprobs.values()] or None,
            _rounded(record.confidence),
            self.string(record.error),
        ]
        while fields[-1] is None:
            fields.pop()
        return fields


def item_data(sheet: Sheet) -> dict[str, Any]:
    store = _Store()
    numbers = {setting: n for n, setting in enumerate(sheet.settings)}
    items: dict[Hashable, list[Any]] = {}
    for task, column in enumerate(sheet.tasks):
        for setting, entry in column.entries.items():
            seen: Counter[Hashable] = Counter()
            [result] = entry.results
            answer = result.task.answer
            for record in result.records:
                # Matched by content, as in paired differences; the nth duplicate with the nth.
                identity = record.content or (record.id, record.gold)
                seen[identity] += 1
                key = task, identity, seen[identity]
                if key not in items:
                    golds = record.gold if isinstance(record.gold, tuple) else [record.gold]
                    gold = [store.string(each) for each in golds if each is not None]
                    items[key] = [task, record.id, gold, []]
                items[key][-1].append(
                    store.answer(numbers[setting], record, answer.correct(record))
                )
    prefixes = [store.prefix(prefix) for prefix in store.prefixes.values()]
    return {
        "settings": [setting.name for setting in sheet.settings],
        "tasks": [column.title for column in sheet.tasks],
        "items": list(items.values()),
        "prefixes": prefixes,
        "lists": store.lists.values(),
        "strings": store.strings.values(),
    }


def _rounded(value: float | None) -> float | str | None:
    if value is None:
        return None
    return round(value, _DECIMALS) if math.isfinite(value) else str(value)  # JSON has no infinity
