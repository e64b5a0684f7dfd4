"""One request that shows whether a server cuts a prompt or refuses all, and what follows."""

import math
import random
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from promptbench_sg.backends.hosted.caveats import LOW_COUNT
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.messages import Request, Response
from promptbench_sg.execution.work import Job, ModelWork
from promptbench_sg.store.cache import Cache

Send = Callable[[ModelWork], None]
"""Asks for a model's pending requests directly."""
_FEWEST_LEFT_TO_PROBE = 20  # a refusal is free, and a probe that is answered is not


def probe(model: ModelWork, requests: Iterable[Request], send: Send) -> Response | None:
    """Sends the longest with a random number before it, so that none of it can be cached.

    The reply is paid for and not kept. None if there was none.
    """
    request = max(requests, key=lambda each: each.size)
    instruction = f"{random.SystemRandom().randrange(10**8, 10**9)}\n{request.prefix.instruction}"
    request = replace(request, prefix=replace(request.prefix, instruction=instruction))
    return _tried(model, request, send).response


def _tried(model: ModelWork, request: Request, send: Send) -> Job:
    from tempfile import TemporaryDirectory

    with TemporaryDirectory() as folder, Cache(Path(folder)) as scratch:
        trial = ModelWork(model.backend, scratch, model.profiles)
        job = trial.job(replace(request, earlier=None), "", (0, 0, 0), scored=False)
        try:
            with suppress(InputError):
                send(trial)
        finally:
            trial.bill.write_off(trial.bill.bought)
            model.bill.add(trial.bill)
    return job


def judge_suspects(model: ModelWork, send: Send) -> None:
    """Keeps the new replies with a low count, or else has all that were cut asked for again."""
    cuts, suspects = model.cuts, model.take_suspects()
    if not suspects:
        return
    if cuts.limit is None:
        sent = [job.request.as_sent_for(response) for job, response in suspects]
        found = None if model.stopped else probe(model, sent, send)
        if found is None:
            cuts.limit = cuts.evident_limit((job.request, each) for job, each in suspects)
            cuts.read_whole = math.inf  # or every later reply would stop the sending again
        elif LOW_COUNT in found.caveats:
            cuts.limit = found.input_tokens
        else:
            cuts.read_whole = max(cuts.read_whole, found.input_tokens)
    for job, response in model.drop_replies_cut_by(cuts):
        model.shorten(job, job.request.as_sent_for(response), cuts.too_long())
    for job, response in suspects:
        if job.response is response:
            model.amend(job, cuts.screened(job.request, response))


def judge_refusals(model: ModelWork, send: Send) -> None:
    """Stops the model if it now refuses even the shortest request that it has answered before."""
    refusals = model.refusals
    while refusals.suspected:
        profile, fault = refusals.suspected.popitem()
        refusals.cleared.add(profile)
        answered = [
            job.request.as_sent_for(job.response)
            for job in model.jobs.values()
            if job.profile == profile and job.response and job.response.finish != "too_long"
        ]
        shortest = min(answered, key=lambda each: each.size, default=None)
        is_worth_it = len(model.pending()) >= _FEWEST_LEFT_TO_PROBE
        if shortest and is_worth_it and _tried(model, shortest, send).error:
            model.stop(fault)
