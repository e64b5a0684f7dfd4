"""Asking the models that answer inside this process: `hf:` models, and plugins."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from promptbench_sg.backends.base import Fault
from promptbench_sg.core.errors import InputError
from promptbench_sg.execution.interruption import Interruption
from promptbench_sg.execution.money.budget import Budget
from promptbench_sg.execution.work import Job, ModelWork, in_step


@contextmanager
def stopping_on_faults(model: ModelWork) -> Iterator[None]:
    try:
        yield
    except (Fault, InputError) as error:
        model.stop(error)
    finally:
        model.activity = ""


def start(model: ModelWork, interruption: Interruption) -> None:
    """Loads the model, or starts its server."""
    model.activity = "loading"
    with interruption.at_once():
        if not model.stopped:
            model.backend.start()
    model.activity = ""


def ask(model: ModelWork, jobs: Sequence[Job]) -> float:
    """Asks for the jobs, and gives what they cost. A reply with no price is taken at its worst."""
    if model.stopped:
        return 0.0
    spent = 0.0
    # A plugin may have any number in flight, but only its next reply can be waited for.
    model.in_flight = 0 if model.is_free else min(model.at_once, len(jobs))
    try:
        for index, outcome in model.backend.respond([job.request for job in jobs]):
            job = jobs[index]
            if isinstance(outcome, Fault):
                model.fail(job, outcome)
            else:
                cost = model.store(job.key, job.profile, outcome).cost_usd
                if cost is None:
                    cost = model.bill.worst_case(job.request)
                    model.bill.possibly_billed += cost
                spent += cost
            if model.stopped and not model.backend.wind_down():
                break
    except KeyboardInterrupt:
        model.bill.abandoned += model.in_flight
        raise
    finally:
        model.in_flight = 0
    return spent


def ask_under_cap(
    models: Sequence[ModelWork], budget: Budget, keep_loaded: bool, interruption: Interruption
) -> None:
    """Asks plugins, which may cost anything or nothing, within the budget.

    A first reply tells which. A free model then finishes in its turn, and the others go in step.
    """
    paid = []
    for model in models:
        with stopping_on_faults(model):
            start(model, interruption)
            while model.pending() and not model.has_bought:
                _ask_next([model], budget, items=1)
            if model.bill.spent:
                paid.append(model)
                continue
            if model.pending():
                budget.spent += ask(model, model.pending())
        if not keep_loaded:
            model.backend.release()
    # Replies cannot be recalled once asked for, so the portions start small.
    items = 1
    while any(model.pending() for model in paid):
        _ask_next(paid, budget, items)
        items *= 2


def _ask_next(models: Sequence[ModelWork], budget: Budget, items: int) -> None:
    """Asks each model for up to `items` more, as far as the budget covers them at their worst."""
    portion: dict[ModelWork, list[Job]] = defaultdict(list)
    needed = 0.0
    for _, members in zip(range(items), in_step(models), strict=False):
        needed += sum(max(m.bill.worst_case(job.request), m.bill.dearest) for m, job in members)
        if not budget.fits(needed) or budget.spent > budget.limit:
            for model in () if portion else models:
                model.stop(budget.reached(needed))
            break
        for model, job in members:
            portion[model].append(job)
    for model, jobs in portion.items():
        with stopping_on_faults(model):
            budget.spent += ask(model, jobs)
        if budget.spent > budget.limit and model.bill.spent:
            model.backend.notes.append(
                f"{model.title} reported a higher cost than could be foreseen, so the budget of "
                f"${budget.limit:g} was passed."
            )
