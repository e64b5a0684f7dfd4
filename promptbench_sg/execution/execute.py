"""Getting the responses that the cache lacks. Only this step talks to a model."""

from collections.abc import Sequence
from contextlib import AsyncExitStack, nullcontext
from functools import partial

from promptbench_sg.backends.base import Fault
from promptbench_sg.backends.http import HttpBackend
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.experiment import Execution
from promptbench_sg.execution.background import in_background
from promptbench_sg.execution.budget import Budget
from promptbench_sg.execution.direct import send_all
from promptbench_sg.execution.work import ModelWork
from promptbench_sg.store.cache import CacheError

_CHANGE_THE_PRICE = {
    "cache_control",
    "inference_geo",
    "prediction",
    "service_tier",
    "speed",
    "tools",
    "web_search_options",
}


def execute(models: Sequence[ModelWork], budget: Budget, how: Execution, keep: bool) -> None:
    """Remote models run together, while local ones take turns. `keep` leaves those loaded."""
    models = [model for model in models if model.pending()]
    for model in models:
        model.backend.check_ready()
        if how.budget is not None:
            check_priced(model)
    for model in models:
        for profile, settings in model.profiles.settings.items():
            model.cache.set_note("profile", profile, settings)
    remote = [m for m in models if isinstance(m.backend, HttpBackend) and not m.backend.on_demand]
    with in_background(partial(_over_http, remote, budget, how)) if remote else nullcontext():
        for model in [model for model in models if model not in remote]:
            try:
                model.activity = "loading"
                model.backend.start()
                if isinstance(model.backend, HttpBackend):
                    model.activity = ""
                    with in_background(partial(_over_http, [model], Budget(None), how)):
                        pass
                else:
                    _in_process(model)
            except (Fault, InputError) as error:
                model.stop(error)
            finally:
                model.activity = ""
                if not keep:
                    model.backend.release()


def check_priced(model: ModelWork) -> None:
    if model.tariff is None:
        raise InputError(
            f"The price of {model.title} is unknown, so --budget cannot be kept. Give it with "
            "--price IN,OUT (USD per million tokens), or ,price_in=X,price_out=Y after the model."
        )
    if changing := sorted(_CHANGE_THE_PRICE & model.backend.spec.params.keys()):
        raise InputError(
            f"{model.title}: {changing[0]} changes the price, so --budget cannot be kept."
        )


def _in_process(model: ModelWork) -> None:
    jobs = model.pending()
    for index, outcome in model.backend.respond([job.request for job in jobs]):
        model.activity = ""
        if isinstance(outcome, Fault):
            model.fail(jobs[index], outcome)
        else:
            model.store(jobs[index].key, jobs[index].profile, outcome)
        if model.stopped:
            return


async def _over_http(models: Sequence[ModelWork], budget: Budget, how: Execution) -> None:
    cache = models[0].cache
    hosted = [model for model in models if model.backend.hosted]
    try:
        async with AsyncExitStack() as clients:
            for model in models:
                assert isinstance(model.backend, HttpBackend)
                await clients.enter_async_context(model.backend.connected())
            if hosted and (how.batch or cache.notes("job")):
                from promptbench_sg.execution.batch import run_batches

                await run_batches(hosted, budget, how)
            await send_all([m for m in models if not (how.batch and m in hosted)], budget, how)
    except CacheError as error:
        for model in models:
            model.stop(error)
    finally:
        cache.close()
