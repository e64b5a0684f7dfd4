"""Which rows go into the next batch jobs: as many as the budget and the providers' queues allow."""

import asyncio
import math
from collections.abc import Sequence

from promptbench_sg.core.experiment import Execution
from promptbench_sg.execution.batch.runner import BatchRunner
from promptbench_sg.execution.interruption import Interruption
from promptbench_sg.execution.money.budget import Budget
from promptbench_sg.execution.money.charges import Attempt
from promptbench_sg.execution.money.token_limits import TokenLimits
from promptbench_sg.execution.work import Job, ModelWork, in_step

_JOBS_ON_A_TIGHT_BUDGET = 3


async def run_batches(
    models: Sequence[ModelWork], budget: Budget, how: Execution, interruption: Interruption
) -> None:
    """Collects the open jobs of earlier runs, which are paid for, and under `--batch` adds more."""
    limits = TokenLimits({model.bill: model.exchanges() for model in models}, budget, batch=True)
    halted = asyncio.Event()
    runners = {model: BatchRunner(model, budget, limits, how, halted) for model in models}
    with interruption.calling(halted.set):
        await asyncio.gather(*(each.process({}) for each in runners.values()))
        size = math.ceil(_pending(models) / _JOBS_ON_A_TIGHT_BUDGET)
        while how.batch and (chosen := _next_rows(runners, budget, limits, size)):
            await asyncio.gather(*(runners[model].process(rows) for model, rows in chosen.items()))


def _pending(models: Sequence[ModelWork]) -> int:
    return sum(len(model.pending()) for model in models)


def _next_rows(
    runners: dict[ModelWork, BatchRunner], budget: Budget, limits: TokenLimits, size: int
) -> dict[ModelWork, dict[Job, Attempt]]:
    """The rows that the budget covers at their worst. What they leave over pays for the next."""
    models = list(runners)
    if any(model.awaits_a_probe for model in models):
        return {}
    pending = _pending(models)
    at_once = pending if pending < 1.5 * size else max(size, len(models))
    chosen: dict[ModelWork, dict[Job, Attempt]] = {}
    needed = 0.0
    for members in in_step(models):
        attempts = [limits.attempt(model.bill, job.request, at_once) for model, job in members]
        needed += sum(attempt.to_set_aside for attempt in attempts)
        spare = max(map(limits.spare, attempts))
        if not budget.fits(needed + spare):
            for model in () if chosen else models:
                model.stop(budget.reached(needed + spare))
            break
        if any(len(chosen.get(model, ())) >= runners[model].queue.room for model, _ in members):
            break
        for (model, job), attempt in zip(members, attempts, strict=True):
            chosen.setdefault(model, {})[job] = attempt
    return chosen
