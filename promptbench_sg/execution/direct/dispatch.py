"""Which direct request goes next, and whether the budget allows it."""

import asyncio
import math
from collections.abc import Iterable, Mapping, Sequence

from promptbench_sg.backends.hosted.http import HttpBackend
from promptbench_sg.core.experiment import Execution
from promptbench_sg.execution.direct.sender import Sender
from promptbench_sg.execution.direct.sending import Group, Sending
from promptbench_sg.execution.direct.turnstile import Turnstile
from promptbench_sg.execution.interruption import Interruption, interrupted
from promptbench_sg.execution.money.budget import Budget
from promptbench_sg.execution.money.token_limits import TokenLimits
from promptbench_sg.execution.work import Job, ModelWork, in_step
from promptbench_sg.store.claims import Claims

_IN_FLIGHT_ON_A_TIGHT_BUDGET = 16
_STARTED_TOGETHER = 8  # a turn of the event loop costs the same for one request as for several


async def send_all(
    backends: Mapping[ModelWork, HttpBackend],
    budget: Budget,
    how: Execution,
    interruption: Interruption,
) -> None:
    """Sends the models' pending requests. Under a cap the paid ones go in step, or else apart."""
    if not (models := list(backends)):
        return
    paid = [model for model in models if not model.is_free and budget.limit < math.inf]
    in_groups = [paid, *([model] for model in models if model not in paid)]
    senders: dict[ModelWork, Sender] = {}
    turnstile = Turnstile()

    def halt_all(error: Exception) -> None:
        for sender in senders.values():
            sender.halt(error)

    with (
        Claims.on(models[0].cache.folder) as claims,
        interruption.calling(lambda: halt_all(interrupted())),
    ):
        try:
            async with asyncio.TaskGroup() as tasks:
                for members in filter(None, in_groups):
                    own_budget = Budget(None) if members[0].is_free else budget
                    exchanges = {model.bill: model.exchanges() for model in members}
                    limits = TokenLimits(exchanges, own_budget, batch=False)
                    at_once = _IN_FLIGHT_ON_A_TIGHT_BUDGET * len(members)
                    group = Group(members, own_budget, limits, at_once, claims, turnstile, halt_all)
                    senders |= {m: Sender(m, backends[m], how, group) for m in members}
                    tasks.create_task(_dispatch(group, senders, tasks))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None


async def _dispatch(
    group: Group, senders: Mapping[ModelWork, Sender], tasks: asyncio.TaskGroup
) -> None:
    for count, members in enumerate(_in_sending_order(group.models)):
        for model, _ in members:
            await senders[model].backlog.acquire()
        going = [Sending(model, job) for model, job in members if not model.stopped]
        if group.awaits_a_probe or not await group.set_aside(going):
            return
        for sending in going:
            tasks.create_task(senders[sending.model].run(sending))
        for model in {model for model, _ in members} - {each.model for each in going}:
            senders[model].backlog.release()
        if count % _STARTED_TOGETHER == 0:
            await asyncio.sleep(0)  # the first requests leave while the next are being built


def _in_sending_order(models: Sequence[ModelWork]) -> Iterable[list[tuple[ModelWork, Job]]]:
    if models[0].is_free:
        # In plan order, prompts that start alike reach the server's prefix cache together.
        return ([(model, job)] for model in models for job in model.pending())
    return in_step(models)
