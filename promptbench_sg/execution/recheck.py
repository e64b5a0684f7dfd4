"""Cached replies that a short context cramped, which a longer one makes stale.

A server's context is no part of a key: most replies do not depend on it, and an API does not tell
it. So such a request goes out again with its earlier reply, which stands unless more now fits.
"""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import msgspec

from promptbench_sg.backends.hosted.caveats import LOW_COUNT
from promptbench_sg.core.errors import InputError
from promptbench_sg.execution.cut_prompts import limit_behind
from promptbench_sg.execution.probe import Send, probe
from promptbench_sg.execution.work import Job, ModelWork

_TRIALS = 3


def recheck(model: ModelWork, send: Send) -> None:
    """Makes the stale ones pending."""
    cramped = [
        job
        for job in model.jobs.values()
        if job.cached and job.response and not job.request.earlier
        if model.backend.may_fit_more(job.request, job.response)
    ]
    if not cramped or model.stopped:
        return
    for job in cramped:
        job.request = replace(job.request, earlier=job.response)
    limits = {
        job: limit for job in cramped if (limit := job.response and limit_behind(job.response))
    }
    refused = [job for job in cramped if job not in limits]
    for job in (*_past_cuts(model, limits, send), *_past_refusals(model, refused, send)):
        model.reopen(job)


def _past_cuts(model: ModelWork, limits: Mapping[Job, int], send: Send) -> list[Job]:
    """The jobs whose server now reads more than the limit at which it cut them.

    That costs a probe.
    """
    cuts = model.cuts
    if limits and cuts.limit is None:
        if not (found := probe(model, (job.request for job in limits), send)):
            return []
        if LOW_COUNT in found.caveats:
            cuts.limit = found.input_tokens
        elif found.input_tokens <= max(limits.values()):
            cuts.limit = max(limits.values())
    return [job for job, limit in limits.items() if limit < (cuts.limit or math.inf)]


def _past_refusals(model: ModelWork, jobs: list[Job], send: Send) -> list[Job]:
    """A refusal costs nothing, and if the shortest are refused, the others would be too."""
    if not jobs or model.backend.capabilities.knows_context:
        return jobs
    jobs.sort(key=lambda job: _tokens_with_one_more_shot(model, job))
    return jobs[_TRIALS:] if _any_fits(model, jobs[:_TRIALS], send) else []


def _tokens_with_one_more_shot(model: ModelWork, job: Job) -> float:
    assert job.response
    if job.response.finish == "too_long":
        return job.request.with_shots(0).expected_tokens(model.backend.tokens_per_byte)
    shot = job.request.prefix.shots[job.response.shots_used or 0]
    return job.response.input_tokens + len("".join(shot).encode()) * model.backend.tokens_per_byte


def _any_fits(model: ModelWork, jobs: list[Job], send: Send) -> bool:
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
        model.bill.add(trial.bill)
    for job in jobs:
        if (tried := trial.jobs[job.key]).response and not tried.cached:
            model.reopen(job)
            job.stored = tried.stored
            model.answer(job, tried.response, tried.bought_at)
    return bool(trial.bill.bought) and not model.stopped
