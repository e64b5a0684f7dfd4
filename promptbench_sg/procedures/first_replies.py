"""Noticing that a paid run's replies cannot be read, while there is still money to save."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from heapq import nsmallest

from promptbench_sg.core.record import Record
from promptbench_sg.execution.results import Queued
from promptbench_sg.execution.work import Job
from promptbench_sg.planning.units import Unit
from promptbench_sg.scoring.decide import decide, evidence

_FIRST, _NEARLY_ALL = 10, 9
_WATCHED = 200  # replies come in no fixed order, but the first are to early items
_MOST_WARNINGS = 3
_ADVICE = {
    "truncated": "raise the limit with max_tokens=N after the model's name",
    "refused": "reword the template",
    "unparsed": "look at the template with pbsg prompt, or add --constrain",
}


@dataclass(eq=False)
class _Watched:
    unit: Unit
    records: list[Record] = field(default_factory=list)


class FirstReplies:
    """Reads the first replies that are bought for each cell and task."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._waiting: dict[Job, list[tuple[_Watched, int]]] = defaultdict(list)
        self._warned: set[tuple[str, str, str]] = set()

    def watch(self, units: Sequence[Queued]) -> None:
        for queued in units:
            watched = _Watched(queued.unit)
            to_buy = [(n, job) for n, (job, _) in enumerate(queued.jobs) if job.response is None]
            for position, job in nsmallest(_WATCHED, to_buy, key=lambda pair: pair[1].place):
                self._waiting[job].append((watched, position))
            queued.model.on_reply = self._read

    def _read(self, job: Job) -> None:
        for watched, position in self._waiting.pop(job, ()):
            unit, response = watched.unit, job.response
            if response is None or len(watched.records) == _FIRST:
                continue
            if not (response.cost_usd or unit.backend.capabilities.billing == "paid"):
                continue
            ask, item = unit.asks[position], unit.material.items[position]
            found = evidence(response, ask.question, unit.cell)
            record = item.record(
                status="unparsed", prefix=ask.request.prefix, question=ask.question, **found
            )
            # Calibration needs replies that may not be here yet, and makes none more readable.
            cell = replace(unit.cell, calibration=None, normalization=None)
            watched.records += decide([record], unit.material.task, cell)
            if len(watched.records) == _FIRST:
                self._judge(unit, watched.records)

    def _judge(self, unit: Unit, records: Sequence[Record]) -> None:
        unread = [record for record in records if record.status != "ok"]
        subject = model, task, template = (
            unit.cell.model,
            unit.material.task.name,
            unit.cell.template,
        )
        if len(unread) < _NEARLY_ALL or subject in self._warned:
            return
        self._warned.add(subject)
        if len(self._warned) <= _MOST_WARNINGS:
            statuses = [record.status for record in unread]
            status = max(statuses, key=statuses.count)
            example = unread[statuses.index(status)].reply or ""
            self._warn(
                f"{model} on {task} ({template}): {len(unread)} of the first {_FIRST} replies have "
                f"no readable answer ({status}), such as {example[:80]!r}. The run goes on. To "
                f"save money, press Ctrl-C and {_ADVICE[status]}. The cache keeps the replies."
            )
