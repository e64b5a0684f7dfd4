"""Sending requests one by one, many at a time, within the budget and the rate limits."""

import asyncio
import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import cast

from promptbench_sg.backends.base import Fault
from promptbench_sg.backends.http import HttpBackend
from promptbench_sg.core.experiment import Execution
from promptbench_sg.execution.budget import Budget, charge_for, worst_case
from promptbench_sg.execution.retry import retrying
from promptbench_sg.execution.throttle import Throttle
from promptbench_sg.execution.work import Job, ModelWork, in_step
from promptbench_sg.store.cache import CacheError

_WAITING_PER_SLOT = 4
_ATTEMPTS_AT_A_DEAD_ADDRESS = 3
_ATTEMPTS_THAT_OTHERS_WAIT_FOR = 3
_FEWEST_FAILURES_TO_STOP = 24


def over_http(model: ModelWork) -> HttpBackend:
    """The backend of a model whose transport is `http`."""
    return cast(HttpBackend, model.backend)


def _is_paid(model: ModelWork) -> bool:
    return model.backend.capabilities.billing != "free"


async def send_all(models: Sequence[ModelWork], budget: Budget, how: Execution) -> None:
    """Under a cap, the paid models go in step. Otherwise each goes as fast as it can."""

    def halt_all(error: CacheError) -> None:
        """What cannot be stored must not be bought. Replies on their way are still taken."""
        for model, sender in senders.items():
            model.stop(error)
            sender.halted.set()

    starts = _SharedStarts(models)
    senders = {model: _Sender(model, budget, how, starts, halt_all) for model in models}
    paid = [model for model in models if _is_paid(model) and budget.limit < math.inf]
    groups = [paid, *([model] for model in models if model not in paid)]

    async def dispatch(together: Sequence[ModelWork]) -> None:
        for members in _in_sending_order(together):
            for model, _ in members:
                await senders[model].backlog.acquire()
            going = [(model, job) for model, job in members if not model.stopped]
            amounts = [worst_case(model, job.request) for model, job in going]
            if not await budget.reserve(amounts):
                for model in together:
                    model.stop(budget.reached(sum(amounts)))
                return
            for (model, job), amount in zip(going, amounts, strict=True):
                tasks.create_task(senders[model].run(_InFlight(job, amount, reserved=True)))
            for model in {model for model, _ in members} - {model for model, _ in going}:
                senders[model].backlog.release()

    try:
        async with asyncio.TaskGroup() as tasks:
            for together in groups:
                tasks.create_task(dispatch(together))
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


def _in_sending_order(together: Sequence[ModelWork]) -> Iterable[list[tuple[ModelWork, Job]]]:
    if len(together) == 1 and not _is_paid(together[0]):
        # In plan order, prompts that start alike reach the server's prefix cache together.
        return ([(together[0], job)] for job in together[0].pending())
    return in_step(together)


@dataclass
class _InFlight:
    """One job on its way."""

    job: Job
    worst: float
    reserved: bool
    attempts: int = 0
    answers_at_last_fault: int = 0


class _SharedStarts:
    """Of the requests that have something in common, the first goes alone.

    It puts a shared start in the server's cache. Where two settings of one model ask the very
    same, it puts the reply in ours.
    """

    def __init__(self, models: Sequence[ModelWork]) -> None:
        self._sharers = Counter(
            part for model in models for job in model.pending() for part in self._parts(model, job)
        )
        self._gone: dict[object, asyncio.Event] = {}

    def shares_prefix(self, model: ModelWork, job: Job) -> bool:
        return self._sharers[model, job.request.prefix] > 1

    async def take_turn(self, model: ModelWork, job: Job, leading: list[asyncio.Event]) -> None:
        """Adds to `leading` the events that others now wait for."""
        for part in self._parts(model, job):
            if part in self._gone:
                await self._gone[part].wait()
            elif self._sharers[part] > 1:
                leading.append(self._gone.setdefault(part, asyncio.Event()))

    @staticmethod
    def _parts(model: ModelWork, job: Job) -> list[object]:
        """From the widest to the narrowest, so that no two requests can wait for each other."""
        return [*((model, start) for start in over_http(model).shared_starts(job.request)), job.key]


class _Sender:
    """One model's requests."""

    def __init__(
        self,
        model: ModelWork,
        budget: Budget,
        how: Execution,
        starts: _SharedStarts,
        halt_all: Callable[[CacheError], None],
    ) -> None:
        self._starts, self._halt_all = starts, halt_all
        self._model, self._backend, self._budget, self._how = model, over_http(model), budget, how
        bounds = filter(None, [how.concurrency, model.backend.spec.concurrency])
        width = min(bounds, default=self._backend.default_concurrency)
        self.backlog = asyncio.Semaphore(width * _WAITING_PER_SLOT)
        self._slots = asyncio.Semaphore(width)
        self._throttle = Throttle()
        self._failures_to_stop = max(2 * width, _FEWEST_FAILURES_TO_STOP)
        self._failures_in_a_row = 0
        self.halted = asyncio.Event()

    async def run(self, flight: _InFlight) -> None:
        leading: list[asyncio.Event] = []
        try:
            await self._starts.take_turn(self._model, flight.job, leading)
            async with self._slots:
                await retrying(
                    lambda: self._attempt(flight, leading),
                    give_up=lambda fault: self._give_up(flight, fault),
                    interrupt=self.halted,
                )
        except Fault as fault:
            self._fail(flight.job, fault)
        except CacheError as error:
            self._halt_all(error)
        finally:
            _release(leading)
            self._settle(flight, 0.0)
            self.backlog.release()

    async def _attempt(self, flight: _InFlight, leading: list[asyncio.Event]) -> None:
        model, job = self._model, flight.job
        if not flight.reserved or flight.attempts >= _ATTEMPTS_THAT_OTHERS_WAIT_FOR:
            _release(leading)
        if not flight.reserved:
            await self._reserve_again(flight)
        if self.halted.is_set():
            return
        epoch = await self._throttle.wait()
        # Another process may have bought it since the plan was made.
        if self.halted.is_set() or model.look_up(job):
            return
        try:
            response = await self._backend.send(job.request, self._starts.shares_prefix(model, job))
        except Fault as fault:
            if fault.kind == "limited":
                self._throttle.refused(epoch, fault.retry_after)
            if fault.maybe_billed:
                model.possibly_billed += flight.worst
                self._settle(flight, flight.worst)
            raise
        self._failures_in_a_row = 0
        self._settle(
            flight, charge_for(model.store(job.key, job.profile, response), model, flight.worst)
        )

    async def _reserve_again(self, flight: _InFlight) -> None:
        if not self._budget.fits(flight.worst):
            # The money may be held by requests that are waiting for this very slot.
            self._slots.release()
            flight.reserved = await self._budget.reserve([flight.worst])
            await self._slots.acquire()
        else:
            flight.reserved = await self._budget.reserve([flight.worst])
        if not flight.reserved:
            raise Fault("item", "The budget has no room for another attempt")

    def _settle(self, flight: _InFlight, cost: float) -> None:
        if flight.reserved:
            flight.reserved = False
            self._budget.settle(flight.worst, cost)

    def _give_up(self, flight: _InFlight, fault: Fault) -> bool:
        answers = len(self._model.bought)
        # Being turned away while others get through is queueing, not failing.
        if fault.kind != "limited" or answers == flight.answers_at_last_fault:
            flight.attempts += 1
        flight.answers_at_last_fault = answers
        never_reached = fault.kind == "unreachable" and not answers
        return flight.attempts >= min(
            self._how.attempts, _ATTEMPTS_AT_A_DEAD_ADDRESS if never_reached else math.inf
        )

    def _fail(self, job: Job, fault: Fault) -> None:
        model = self._model
        # A rerun starts with the items that were refused before, and must get past them.
        never_answered = not (model.bought or model.cached)
        self._failures_in_a_row += fault.retryable or (fault.kind == "item" and never_answered)
        if fault.kind == "unreachable":
            fault = Fault("halt" if model.bought else "setup", str(fault))
        elif self._failures_in_a_row >= self._failures_to_stop:
            fault = Fault("halt", f"{self._failures_in_a_row} requests in a row failed: {fault}")
        if model.fail(job, fault):
            self.halted.set()


def _release(events: Iterable[asyncio.Event]) -> None:
    for event in events:
        event.set()
