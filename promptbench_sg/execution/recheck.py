"""Cached replies that a short context cramped, which a longer one makes stale.

A server's context is no part of a key: most replies do not depend on it, and an API does not tell
it. So such a request goes out again with its earlier reply, which stands unless more now fits.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import msgspec

from promptbench_sg.core.errors import InputError
from promptbench_sg.execution.work import Job, ModelWork

_TRIALS = 3


def recheck(model: ModelWork, send: Callable[[ModelWork], None]) -> None:
    """Makes the stale ones pending. `send` asks for a model's pending requests directly."""
    cramped = [
        job
        for job in model.jobs.values()
        if job.cached and job.response and not job.request.earlier
        if model.backend.may_fit_more(job.request, job.response)
    ]
    for job in cramped:
        job.request = replace(job.request, earlier=job.response)
    if cramped and model.backend.capabilities.billing != "free":
        # A refusal costs nothing, and if the shortest are refused, the others would be too.
        cramped.sort(key=lambda job: _tokens_with_one_more_shot(model, job))
        if model.stopped or not _any_fits(model, cramped[:_TRIALS], send):
            return
        del cramped[:_TRIALS]
    for job in cramped:
        model.reopen(job)


def _tokens_with_one_more_shot(model: ModelWork, job: Job) -> float:
    assert job.response
    shot = job.request.prefix.shots[job.response.shots_used or 0]
    return job.response.input_tokens + len("".join(shot).encode()) * model.backend.tokens_per_byte


def _any_fits(model: ModelWork, jobs: list[Job], send: Callable[[ModelWork], None]) -> bool:
    """Apart from the model's own work: with no key, server or budget, the run is still whole."""
    trial = ModelWork(model.backend, model.cache, model.profiles)
    trial.jobs = {
        job.key: msgspec.structs.replace(job, response=None, cached=False, scored=False)
        for job in jobs
    }
    try:
        with suppress(InputError):
            send(trial)
    finally:
        model.add_spending(trial)
    for job in jobs:
        if (tried := trial.jobs[job.key]).response and not tried.cached:
            model.reopen(job)
            model.answer(job, tried.response, tried.bought_at)
    return bool(trial.bought) and not model.stopped
