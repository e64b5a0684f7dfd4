"""Direct requests: which goes next, and whether the budget allows it."""

import asyncio
import math
from collections.abc import Callable, Iterable, Sequence

from promptbench_sg.core.experiment import Execution
from promptbench_sg.execution.budget import Budget
from promptbench_sg.execution.interruption import Interruption, interrupted
from promptbench_sg.execution.sender import Sender
from promptbench_sg.execution.sending import Sending, Shared
from promptbench_sg.execution.token_limits import TokenLimits
from promptbench_sg.execution.work import Job, ModelWork, in_step
from promptbench_sg.store.claims import Claims

_IN_FLIGHT_ON_A_TIGHT_BUDGET = 16


def _is_paid(model: ModelWork) -> bool:
    return model.backend.capabilities.billing != "free"


async def send_all(
    models: Sequence[ModelWork], budget: Budget, how: Execution, interruption: Interruption
) -> None:
    """Under a cap, the paid models go in step. Otherwise each goes as fast as it can."""
    if not models:
        return
    paid = [model for model in models if _is_paid(model) and budget.limit < math.inf]
    groups = [paid, *([model] for model in models if model not in paid)]
    senders: dict[ModelWork, Sender] = {}

    def halt_all(error: Exception) -> None:
        for sender in senders.values():
            sender.halt(error)

    with (
        Claims.on(models[0].cache.folder) as claims,
        interruption.calling(lambda: halt_all(interrupted())),
    ):
        try:
            async with asyncio.TaskGroup() as tasks:
                for together in groups:
                    own_budget = budget if any(map(_is_paid, together)) else Budget(None)
                    shared = _shared_by(together, own_budget, claims, halt_all)
                    senders |= {model: Sender(model, how, shared) for model in together}
                    tasks.create_task(_dispatch({m: senders[m] for m in together}, shared, tasks))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None


def _shared_by(
    together: Sequence[ModelWork],
    budget: Budget,
    claims: Claims,
    halt_all: Callable[[Exception], None],
) -> Shared:
    limits = TokenLimits(together, budget, batch=False)
    at_once = _IN_FLIGHT_ON_A_TIGHT_BUDGET * len(together)
    return Shared(together, budget, limits, at_once, claims, halt_all)


async def _dispatch(
    senders: dict[ModelWork, Sender], shared: Shared, tasks: asyncio.TaskGroup
) -> None:
    for members in _in_sending_order(list(senders)):
        for model, _ in members:
            await senders[model].backlog.acquire()
        going = [Sending(model, job) for model, job in members if not model.stopped]
        if shared.awaits_a_probe or not await shared.cover(going):
            return
        for sending in going:
            tasks.create_task(senders[sending.model].run(sending))
        for model in {model for model, _ in members} - {each.model for each in going}:
            senders[model].backlog.release()
        await asyncio.sleep(0)  # the first requests leave while the next are still being built


def _in_sending_order(together: Sequence[ModelWork]) -> Iterable[list[tuple[ModelWork, Job]]]:
    if len(together) == 1 and not _is_paid(together[0]):
        # In plan order, prompts that start alike reach the server's prefix cache together.
        return ([(together[0], job)] for job in together[0].pending())
    return in_step(together)
