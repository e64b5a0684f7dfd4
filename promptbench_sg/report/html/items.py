"""The item browser's data, with all that repeats stored once. scripts/data.js reads it."""

import json
import math
from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from promptbench_sg.compare.closer_look import CloserLook
from promptbench_sg.compare.suspects import suspect_labels
from promptbench_sg.core.answers import Answer, Number
from promptbench_sg.core.cell import Cell
from promptbench_sg.core.collector import collector_paused
from promptbench_sg.core.messages import Prefix
from promptbench_sg.core.open_answers import Text
from promptbench_sg.core.record import Gold, Prediction, Record
from promptbench_sg.core.short_answers import tokens
from promptbench_sg.core.task import Task
from promptbench_sg.report.html.closer import SliceNames, slice_names, thresholds_by_result
from promptbench_sg.report.html.links import Links, well_formed
from promptbench_sg.report.sheet import Column, Sheet
from promptbench_sg.runs.result import Result
from promptbench_sg.scoring.ranking import adjusted_logprobs, deciding_shares

_STATED = "Probability that the endpoint states"
_DECIMALS = 3
_PARTS_OF_A_SHARE = 1000


class _Pool:
    """Numbers each distinct value in the order of first use."""

    def __init__(self) -> None:
        self._numbers: dict[Any, int] = {}

    def __call__(self, value: Hashable) -> int:
        return self._numbers.setdefault(value, len(self._numbers))

    def all(self) -> list[Any]:
        return list(self._numbers)


class _Store:
    def __init__(self, thresholds: Mapping[Result, float]) -> None:
        self._thresholds = thresholds
        self.strings, self.lists, self.values = _Pool(), _Pool(), _Pool()
        self.prefixes, self.groups = _Pool(), _Pool()
        self._texts: dict[str, int] = {}

    def string(self, text: str | None) -> int | None:
        return None if text is None else self.strings(text)

    def value(self, value: Gold | Prediction, kind: Answer) -> int | None:
        """A gold or a prediction: its wording, its labels, and what the scorer sees of it."""
        if value is None:
            return None
        worded = kind.worded(value)
        labels = value if isinstance(value, tuple) else [worded]
        seen = " ".join(tokens(worded)) if isinstance(kind, Text) else worded
        return self.values(
            (self.strings(worded), self.sequence(map(well_formed, labels)), self.strings(seen))
        )

    def sequence(self, texts: Iterable[str]) -> int:
        return self.lists(tuple(map(self.strings, texts)))

    def text(self, text: str) -> int:
        """Line by line, so that the questions on one passage share it."""
        if text not in self._texts:
            self._texts[text] = self.sequence(text.split("\n"))
        return self._texts[text]

    def prefix(self, prefix: Prefix) -> dict[str, Any]:
        return {
            "form": prefix.form,
            "instruction": self.strings(prefix.instruction),
            "shots": [[self.text(body), self.strings(answer)] for body, answer in prefix.shots],
            "separator": prefix.separator,
            "shotSeparator": prefix.shot_separator,
        }

    def answers(self, setting: int, result: Result, stated: bool) -> Iterator[list[Any]]:
        """One for each record, in the order of `readAnswer`."""
        scored, kind = {record.id for record in result.scored}, result.task.answer
        threshold = self._thresholds.get(result, math.inf)
        all_shares = deciding_shares(result.records, result.cell)
        for record, shares in zip(result.records, all_shares, strict=True):
            asked = record.question.text if record.question else _item_text(record, result.task)
            is_sure = record.confidence is not None and record.confidence >= threshold
            fields = [
                setting,
                self.strings(record.status),
                self.string(_outcome(record, kind)),
                int(record.id in scored),
                self.value(record.prediction, kind),
                self.prefixes(record.prefix) if record.prefix else None,
                self.text(asked) if asked or record.question else None,
                self.string(record.reply),
                record.shots_used,
                self.ranking(record, result.cell, shares, stated),
                self.string(record.error),
                self.string(_origin(record)),
                self.string(record.reasoning),
                int(bool(record.extracted_by)) or None,
                self.value(record.gold, kind) if record.original else None,
                int(is_sure and record.status == "ok" and record.id in scored) or None,
            ]
            while fields[-1] is None:
                fields.pop()
            yield fields

    def ranking(
        self, record: Record, cell: Cell, shares: Mapping[str, float], stated: bool
    ) -> list[Any] | None:
        """Each step from the model's figures to the shares that decided, as `rankingView` reads."""
        if not record.logprobs:
            return None
        labels = list(record.logprobs)
        columns: dict[str, Mapping[str, float | None]] = {"Log-prob.": record.logprobs}
        if stated:
            logs = record.logprobs.items()
            columns = {_STATED: {x: None if log is None else math.exp(log) for x, log in logs}}
        if heading := _adjustment(cell):
            columns[heading] = adjusted_logprobs(record, cell)
        choices = record.question.choices if record.question else {}
        return [
            self.sequence(columns),
            self.sequence(labels),
            self.sequence(choices.get(label, "") for label in labels),
            [
                round(shares[x] * _PARTS_OF_A_SHARE) if _is_finite(shares.get(x)) else None
                for x in labels
            ],
            *([_rounded(column.get(label)) for label in labels] for column in columns.values()),
        ]


def item_data(sheet: Sheet, links: Links, closer: CloserLook) -> dict[str, Any]:
    store, slices = _Store(thresholds_by_result(closer)), slice_names(closer.slices)
    with collector_paused():
        items = [row for n in range(len(sheet.tasks)) for row in _items(store, sheet, n, slices)]
    prefixes = [store.prefix(prefix) for prefix in store.prefixes.all()]
    return {
        "settings": [{"name": each.name, "axes": each.axes()} for each in sheet.settings],
        "selections": [[each.key, each.places] for each in links.selections],
        "tasks": [
            {
                "key": links.key_of(each),
                "title": each.title,
                "apart": each.has_changed_items,
                "farOff": _far_off(each),
            }
            for each in sheet.tasks
        ],
        "taskSets": [[each.key, each.places] for each in links.task_sets],
        "items": items,
        "prefixes": prefixes,
        "values": store.values.all(),
        "lists": store.lists.all(),
        "strings": store.strings.all(),
    }


def _items(store: _Store, sheet: Sheet, task: int, slices: SliceNames) -> list[list[Any]]:
    """A task's items, each with every setting's answer to it, as `readItems` reads them."""
    firsts: list[Record] = []
    answers: dict[int, list[list[Any]]] = defaultdict(list)
    entries = sheet.tasks[task].entries
    for number, setting in enumerate(sheet.settings):
        for result in entries[setting].results if setting in entries else ():
            places = _places(result.records, firsts)
            stated = result.cell.model in sheet.runs[setting.run].manifest.stating_probabilities()
            for place, answer in zip(places, store.answers(number, result, stated), strict=True):
                answers[place].append(answer)
    results = [result for entry in entries.values() for result in entry.results]
    judged = [] if sheet.tasks[task].has_changed_items else results
    suspects = {(each.record.id, each.record.content) for each in suspect_labels(judged)}

    def categories(record: Record) -> int | None:
        names = [
            *record.categories,
            *slices.get((results[0].task.name, record.id, record.content), ()),
        ]
        return store.sequence(map(well_formed, names)) if names else None

    return [
        [
            task,
            record.id,
            store.value(record.gold, results[0].task.answer),
            store.groups((task, record.group)) if record.group else None,
            categories(record),
            int((record.id, record.content) in suspects),
            answers[place],
        ]
        for place, record in enumerate(firsts)
    ]


def _places(records: Sequence[Record], firsts: list[Record]) -> list[int]:
    """Where each record's item is in `firsts`, to which new items are added.

    As in paired differences, items go by their content, and copies of one by their ids if they can.
    """

    def content(record: Record) -> Hashable:
        return record.content or (record.id, record.gold)

    by_id = {(content(record), record.id): place for place, record in enumerate(firsts)}
    exact = [by_id.pop((content(record), record.id), None) for record in records]
    spare: dict[Hashable, deque[int]] = defaultdict(deque)
    for (same, _), unused in by_id.items():
        spare[same].append(unused)
    places = []
    for record, place in zip(records, exact, strict=True):
        if place is None and spare[content(record)]:
            place = spare[content(record)].popleft()
        elif place is None:
            place = len(firsts)
            firsts.append(record)
        places.append(place)
    return places


def _item_text(record: Record, task: Task) -> str:
    """An item that has no prompt, as its columns. Hidden ones stay off the page."""
    fields = record.fields or {}
    shown = task.layout.fields if task.layout else fields if task.suite else ()
    return "\n".join(
        f"{name}: {x if isinstance(x, str) else json.dumps(x, ensure_ascii=False, default=str)}"
        for name, x in fields.items()
        if name in shown
    )


def _outcome(record: Record, kind: Answer) -> str | None:
    """The word for an answer, as `pbsg show` judges it. None with no gold, or no reply yet."""
    if record.gold is None or record.status == "failed":
        return None
    if isinstance(kind, Number):
        return "far off" if kind.is_wrong(record) else "close"
    return "right" if kind.correct(record) else "wrong"


def _far_off(column: Column) -> float | None:
    """The distance from the gold beyond which a rating counts as wrong."""
    kinds = (result.task.answer for entry in column.entries.values() for result in entry.results)
    return next((kind.far_off for kind in kinds if isinstance(kind, Number)), None)


def _origin(record: Record) -> str | None:
    """A sentence on where the answer comes from, if not from the reply alone."""
    sentences = []
    if record.votes:
        votes = ", ".join(f"{count} for {answer}" for answer, count in record.votes.items())
        sentences.append(f"Votes: {votes}. The prompt and the reply are one voter's.")
    elif record.confidence is not None and not record.logprobs:
        sentences.append(f"Confidence: {record.confidence:.{_DECIMALS}f}.")
    if record.extracted_by:
        sentences.append(f"{record.extracted_by} read the answer from the reply.")
    return " ".join(sentences) or None


def _adjustment(cell: Cell) -> str:
    """The heading of the adjusted log-probabilities. Empty where they are the raw ones."""
    steps = ["less the prior"] if cell.calibration in ("contextual", "pmi") else []
    if cell.normalization:
        steps.append(f"per {'character' if cell.normalization == 'char' else cell.normalization}")
    return ", ".join(steps).capitalize()


def _is_finite(value: float | None) -> bool:
    return value is not None and math.isfinite(value)


def _rounded(value: float | None) -> float | str | None:
    if value is None:
        return None
    return round(value, _DECIMALS) if math.isfinite(value) else str(value)  # JSON has no infinity
