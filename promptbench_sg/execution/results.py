"""From a unit of work to its jobs, and from those to its result."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from promptbench_sg.core.record import Record
from promptbench_sg.execution.work import Job, ModelWork
from promptbench_sg.planning.material import Item
from promptbench_sg.planning.units import Ask, Unit
from promptbench_sg.runs.result import Result
from promptbench_sg.scoring.decide import decide, evidence


@dataclass(frozen=True)
class Queued:
    unit: Unit
    model: ModelWork
    jobs: Sequence[tuple[Job, Job | None]]
    """For each item: its job, and that of its content-free prompt."""


def queue(unit: Unit, model: ModelWork, task_position: int) -> Queued:
    model.backend.notes += unit.warnings
    jobs = []
    for number, (item, ask) in enumerate(zip(unit.material.items, unit.asks, strict=True)):
        origin = unit.material.task.name, (item.rank, task_position, number)
        job = model.job(ask.request, *origin)
        jobs.append((job, model.job(ask.prior, *origin) if ask.prior else None))
    return Queued(unit, model, jobs)


def result_of(queued: Queued) -> Result:
    unit, material = queued.unit, queued.unit.material
    records = [
        _record(queued, item, ask, *jobs)
        for item, ask, jobs in zip(material.items, unit.asks, queued.jobs, strict=True)
    ]
    decided = decide(records, material.task, unit.cell)
    return Result(unit.cell, material.task, material.split_name, material.partial, decided)


def _record(queued: Queued, item: Item, ask: Ask, job: Job, prior: Job | None) -> Record:
    cell, response = queued.unit.cell, job.response
    keys = (job.key, prior.key) if prior else (job.key,)
    fields: dict[str, Any]
    if response is None or (prior and prior.response is None):
        jobs = [job, prior] if prior else [job]
        error = next((each.error for each in jobs if each.error), None)
        fields = {"error": error or str(queued.model.stopped or "Not sent")}
        fields["keys"] = tuple(each.key for each in jobs if each.response)
    elif response.finish == "too_long":
        fields = {"status": "too_long", "error": response.stop_reason, "keys": keys}
    else:
        fields = evidence(response, ask.question, cell)
        fields.update(status="unparsed", shots_used=response.shots_used, keys=keys)
        fields.update(cost_usd=response.cost_usd, direct_cost_usd=response.direct_cost_usd)
        fields["seconds"] = response.seconds
        if response.input_tokens or response.output_tokens:
            fields["tokens"] = (
                response.input_tokens,
                response.output_tokens,
                response.reasoning_tokens,
            )
        if prior and prior.response:
            fields["prior"] = evidence(prior.response, ask.question, cell)["logprobs"]
    return item.record(prefix=ask.request.prefix, question=ask.question, **fields)
