"""Sending requests one by one, many at a time, within the budget and the rate limits."""

import asyncio
import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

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


async def send_all(models: Sequence[ModelWork], budget: Budget, how: Execution) -> None:
    """Under a cap, the paid models go in step. Otherwise each goes as fast as it can."""

    def halt_all(error: CacheError) -> None:
        """What cannot be stored must not be bought. Replies on their way are still taken."""
        for model, lane in lanes.items():
            model.stop(error)
            lane.halted.set()

    leads = _Leads(models)
    lanes = {model: _Lane(model, budget, how, leads, halt_all) for model in models}
    paid = [model for model in models if model.backend.hosted and budget.limit < math.inf]
    teams = [paid, *([model] for model in models if model not in paid)]

    async def dispatch(team: Sequence[ModelWork]) -> None:
        for members in _rounds(team):
            for model, _ in members:
                await lanes[model].backlog.acquire()
            going = [(model, job) for model, job in members if not model.stopped]
            amounts = [worst_case(model, job.request) for model, job in going]
            if not await budget.reserve(amounts):
                for model in team:
                    model.stop(budget.reached(sum(amounts)))
                return
            for (model, job), amount in zip(going, amounts, strict=True):
                group.create_task(lanes[model].run(_Trip(job, amount, reserved=True)))
            for model in {model for model, _ in members} - {model for model, _ in going}:
                lanes[model].backlog.release()

    try:
        async with asyncio.TaskGroup() as group:
            for team in teams:
                group.create_task(dispatch(team))
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


def _rounds(team: Sequence[ModelWork]) -> Iterable[list[tuple[ModelWork, Job]]]:
    if len(team) == 1 and not team[0].backend.hosted:
        # In plan order, prompts that start alike reach the server's prefix cache together.
        return ([(team[0], job)] for job in team[0].pending())
    return in_step(team)


@dataclass
class _Trip:
    """One job on its way."""

    job: Job
    worst: float
    reserved: bool
    attempts: int = 0
    answers_at_last_fault: int = 0


class _Leads:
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
        assert isinstance(model.backend, HttpBackend)
        return [*((model, start) for start in model.backend.shared_starts(job.request)), job.key]


class _Lane:
    """One model's requests."""

    def __init__(
        self,
        model: ModelWork,
        budget: Budget,
        how: Execution,
        leads: _Leads,
        halt_all: Callable[[CacheError], None],
    ) -> None:
        self._leads, self._halt_all = leads, halt_all
        assert isinstance(model.backend, HttpBackend)
        self._model, self._backend, self._budget, self._how = model, model.backend, budget, how
        bounds = filter(None, [how.concurrency, model.backend.spec.concurrency])
        width = min(bounds, default=model.backend.default_concurrency)
        self.backlog = asyncio.Semaphore(width * _WAITING_PER_SLOT)
        self._slots = asyncio.Semaphore(width)
        self._throttle = Throttle()
        self._failures_to_stop = max(2 * width, _FEWEST_FAILURES_TO_STOP)
        self._failures_in_a_row = 0
        self.halted = asyncio.Event()

    async def run(self, trip: _Trip) -> None:
        leading: list[asyncio.Event] = []
        try:
            await self._leads.take_turn(self._model, trip.job, leading)
            async with self._slots:
                await retrying(
                    lambda: self._attempt(trip, leading),
                    give_up=lambda fault: self._give_up(trip, fault),
                    interrupt=self.halted,
                )
        except Fault as fault:
            self._fail(trip.job, fault)
        except CacheError as error:
            self._halt_all(error)
        finally:
            _release(leading)
            self._settle(trip, 0.0)
            self.backlog.release()

    async def _attempt(self, trip: _Trip, leading: list[asyncio.Event]) -> None:
        model, job = self._model, trip.job
        if not trip.reserved or trip.attempts >= _ATTEMPTS_THAT_OTHERS_WAIT_FOR:
            _release(leading)
        if not trip.reserved:
            await self._reserve_again(trip)
        if self.halted.is_set():
            return
        epoch = await self._throttle.wait()
        # Another process may have bought it since the plan was made.
        if self.halted.is_set() or model.look_up(job):
            return
        try:
            response = await self._backend.send(job.request, self._leads.shares_prefix(model, job))
        except Fault as fault:
            if fault.kind == "limited":
                self._throttle.refused(epoch, fault.retry_after)
            if fault.maybe_billed:
                model.possibly_billed += trip.worst
                self._settle(trip, trip.worst)
            raise
        self._failures_in_a_row = 0
        self._settle(
            trip, charge_for(model.store(job.key, job.profile, response), model, trip.worst)
        )

    async def _reserve_again(self, trip: _Trip) -> None:
        if not self._budget.fits(trip.worst):
            # The money may be held by requests that are waiting for this very slot.
            self._slots.release()
            trip.reserved = await self._budget.reserve([trip.worst])
            await self._slots.acquire()
        else:
            trip.reserved = await self._budget.reserve([trip.worst])
        if not trip.reserved:
            raise Fault("item", "The budget has no room for another attempt")

    def _settle(self, trip: _Trip, cost: float) -> None:
        if trip.reserved:
            trip.reserved = False
            self._budget.settle(trip.worst, cost)

    def _give_up(self, trip: _Trip, fault: Fault) -> bool:
        answers = len(self._model.bought)
        # Being turned away while others get through is queueing, not failing.
        if fault.kind != "limited" or answers == trip.answers_at_last_fault:
            trip.attempts += 1
        trip.answers_at_last_fault = answers
        never_reached = fault.kind == "unreachable" and not answers
        return trip.attempts >= min(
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
