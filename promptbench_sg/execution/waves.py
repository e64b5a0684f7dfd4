"""Which rows go into the next batch jobs: as many as the budget and the providers' queues allow."""

import asyncio
import math
from collections.abc import Sequence

from promptbench_sg.core.experiment import Execution
from promptbench_sg.execution.batch import BatchJobs
from promptbench_sg.execution.budget import Budget
from promptbench_sg.execution.charges import Attempt
from promptbench_sg.execution.interruption import Interruption
from promptbench_sg.execution.token_limits import TokenLimits
from promptbench_sg.execution.work import Job, ModelWork, in_step

_WAVES_ON_A_TIGHT_BUDGET = 3


async def run_batches(
    models: Sequence[ModelWork], budget: Budget, how: Execution, interruption: Interruption
) -> None:
    """Jobs from an earlier run are collected even without `--batch`: they are paid for."""
    limits, halted = TokenLimits(models, budget, batch=True), asyncio.Event()
    batches = {model: BatchJobs(model, budget, limits, how, halted) for model in models}
    with interruption.calling(halted.set):
        await asyncio.gather(*(each.process({}) for each in batches.values()))
        size = math.ceil(_pending(models) / _WAVES_ON_A_TIGHT_BUDGET)
        while how.batch and (wave := _next_wave(batches, budget, limits, size)):
            await asyncio.gather(*(batches[model].process(rows) for model, rows in wave.items()))


def _pending(models: Sequence[ModelWork]) -> int:
    return sum(len(model.pending()) for model in models)


def _next_wave(
    batches: dict[ModelWork, BatchJobs], budget: Budget, limits: TokenLimits, size: int
) -> dict[ModelWork, dict[Job, Attempt]]:
    """What the budget covers at its worst. What the wave leaves over pays for the next."""
    models = list(batches)
    if any(model.cuts.suspects for model in models):
        return {}  # a server may be cutting prompts, which a probe is to settle first
    pending = _pending(models)
    at_once = pending if pending < 1.5 * size else max(size, len(models))
    wave: dict[ModelWork, dict[Job, Attempt]] = {}
    needed = 0.0
    for members in in_step(models):
        attempts = {(model, job): limits.attempt(model, job, at_once) for model, job in members}
        needed += sum(attempt.to_set_aside for attempt in attempts.values())
        spare = max(limits.spare(job, attempt) for (_, job), attempt in attempts.items())
        if not budget.fits(needed + spare):
            for model in () if wave else models:
                model.stop(budget.reached(needed + spare))
            break
        if any(len(wave.get(model, ())) >= batches[model].queue.room for model, _ in members):
            break
        for (model, job), attempt in attempts.items():
            wave.setdefault(model, {})[job] = attempt
    return wave
