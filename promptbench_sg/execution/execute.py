"""Getting the responses that the cache lacks. Only this step talks to a model."""

import math
from collections.abc import Sequence
from contextlib import AsyncExitStack, nullcontext
from dataclasses import replace
from functools import partial

from promptbench_sg.backends.hosted.http import HttpBackend
from promptbench_sg.core.experiment import Execution
from promptbench_sg.execution.background import in_background
from promptbench_sg.execution.direct.dispatch import send_all
from promptbench_sg.execution.in_process import ask, ask_under_cap, start, stopping_on_faults
from promptbench_sg.execution.interruption import Interruption
from promptbench_sg.execution.money.budget import Budget
from promptbench_sg.execution.money.pricing import check_priced
from promptbench_sg.execution.probe import judge_refusals
from promptbench_sg.execution.work import ModelWork
from promptbench_sg.store.cache import CacheError


def execute(
    models: Sequence[ModelWork], budget: Budget, how: Execution, more_to_come: bool
) -> None:
    """Asks for the models' pending requests. Remote models run together, and local ones in turn."""
    # A model can stay loaded for the next round only if no other needs the hardware.
    keep_loaded = more_to_come and sum(model.backend.takes_turns for model in models) == 1
    models = [model for model in models if model.pending()]
    for model in models:
        model.cache.check_writable()  # what cannot be stored must not be bought
        model.backend.check_ready()
        model.at_once = model.backend.allow_at_once(how.concurrency)
        tariff = model.bill.tariff  # slow to load, which later would pass for the model's latency
        if how.budget is not None:
            check_priced(model.backend, tariff)
    for model in models:
        for profile, settings in model.profiles.settings.items():
            model.cache.set_note("profile", profile, settings)
    interruption = Interruption(models)
    with interruption.deferred():
        _ask_all(models, budget, how, keep_loaded, interruption)
    if any(model.refusals.suspected for model in models):  # the sending has paused for these
        directly = replace(how, batch=False)
        for model in models:
            judge_refusals(model, lambda trial: execute([trial], budget, directly, True))
        execute(models, budget, how, more_to_come)


def _ask_all(
    models: Sequence[ModelWork],
    budget: Budget,
    how: Execution,
    keep_loaded: bool,
    interruption: Interruption,
) -> None:
    remote = [model for model in models if not model.backend.takes_turns]
    local = [model for model in models if model.backend.takes_turns]
    capped = budget.limit < math.inf
    metered = [model for model in local if capped and not model.is_free]
    sending = partial(_over_http, remote, budget, how, interruption)
    with in_background(sending) if remote else nullcontext():
        for model in local:
            if model not in metered and not model.stopped:
                _take_turn(model, how, keep_loaded, interruption)
    for model in remote:
        if model.bill.overrun and budget.spent > budget.limit:
            model.backend.notes.append(
                f"The budget of ${budget.limit:g} was passed, by requests to {model.title} that "
                "were already on their way."
            )
    # Only now, as the budget serves one thread.
    ask_under_cap(metered, budget, keep_loaded, interruption)


def _take_turn(
    model: ModelWork, how: Execution, keep_loaded: bool, interruption: Interruption
) -> None:
    with stopping_on_faults(model):
        start(model, interruption)
        if model.backend.capabilities.transport == "http":
            how = replace(how, patience=0)  # a server that we started does not come back by itself
            with in_background(partial(_over_http, [model], Budget(None), how, interruption)):
                pass
        elif model.is_free:
            with interruption.at_once():
                ask(model, model.pending())
                if cut := [job for job in model.pending() if job.request.more_room]:
                    ask(model, cut)
        else:
            ask(model, model.pending())
    if not keep_loaded:
        model.backend.release()


async def _over_http(
    models: Sequence[ModelWork], budget: Budget, how: Execution, interruption: Interruption
) -> None:
    cache = models[0].cache
    batched = [model for model in models if model.backend.capabilities.batch]
    backends = {m: m.backend for m in models if isinstance(m.backend, HttpBackend)}
    try:
        async with AsyncExitStack() as clients:
            for backend in backends.values():
                await clients.enter_async_context(backend.transport.connected())
            if batched and (how.batch or cache.notes("job")):
                from promptbench_sg.execution.batch.schedule import run_batches

                await run_batches(batched, budget, how, interruption)
            direct = {m: each for m, each in backends.items() if not (how.batch and m in batched)}
            await send_all(direct, budget, how, interruption)
    except CacheError as error:
        for model in models:
            model.stop(error)
    finally:
        cache.close()
