"""One model's direct requests, from their turn to go until their replies are stored."""

import asyncio
import math
import time
from typing import cast

from promptbench_sg.backends.base import Fault
from promptbench_sg.backends.hosted import HostedBackend
from promptbench_sg.backends.http import HttpBackend
from promptbench_sg.core.experiment import Execution
from promptbench_sg.core.messages import Request, Response
from promptbench_sg.execution import clock
from promptbench_sg.execution.retry import seconds_before_retry
from promptbench_sg.execution.sending import Sending, Shared
from promptbench_sg.execution.shared_starts import SharedStarts
from promptbench_sg.execution.token_limits import was_cut
from promptbench_sg.execution.work import Job, ModelWork
from promptbench_sg.store.cache import CacheError

_WAITING_PER_SLOT = 4
_ATTEMPTS_AT_A_DEAD_ADDRESS = 3
_FEWEST_FAILURES_TO_STOP = 24
_SECONDS_BETWEEN_LOOKS_AT_A_CLAIM = 0.1
_SECONDS_TO_LEARN_A_COST = 60
_SECONDS_TO_SEND_THE_FIRST = 0.1


def over_http(model: ModelWork) -> HttpBackend:
    """The backend of a model whose transport is `http`."""
    return cast(HttpBackend, model.backend)


class Sender:
    def __init__(self, model: ModelWork, how: Execution, shared: Shared) -> None:
        self._model, self._backend, self._how, self._shared = model, over_http(model), how, shared
        bounds = filter(None, [how.concurrency, model.backend.spec.concurrency])
        width = min(bounds, default=self._backend.default_concurrency)
        self.backlog = asyncio.Semaphore(width * _WAITING_PER_SLOT)
        self._slots = asyncio.Semaphore(width)
        self._starts = SharedStarts(self._backend, model.pending())
        model.link.begin_round()
        self._throttle, self._availability = model.link.throttle, model.link.availability
        self._failures_in_a_row = 0
        self._failures_to_stop = max(2 * width, _FEWEST_FAILURES_TO_STOP)
        self._halted = asyncio.Event()
        self._first_is_back: asyncio.Event | None = None
        # The table of prices is slow to load, so that is done while the first requests are out.
        clock.call_later(_SECONDS_TO_SEND_THE_FIRST, lambda: model.tariff)

    def halt(self, reason: Exception) -> None:
        """Nothing more is sent. Replies that are on their way are still taken."""
        self._model.stop(reason)
        self._model.activity = ""
        self._halted.set()
        self._availability.stop_waiting()

    def _is_halted(self) -> bool:
        """A reply of another version also holds back the requests that have their money."""
        if self._model.versions.others and self._model.stopped and not self._halted.is_set():
            self.halt(self._model.stopped)
        return self._halted.is_set() or self._shared.awaits_a_probe

    async def run(self, sending: Sending) -> None:
        model, job = self._model, sending.job
        try:
            await self._starts.take_turn(job, sending.lead)
            await self._wait_to_learn_the_cost(sending)
            while not (job.response or job.error or self._is_halted()):
                if sending.set_aside is None:
                    sending.lead.end()  # those who wait for it may hold the money that it needs
                    if not await self._shared.cover([sending], retry=True):
                        break
                async with self._slots:
                    pause = await self._take_turn(sending)
                if pause:
                    await clock.sleep(pause, unless=self._halted)
        except Fault as fault:
            if model.fail(job, fault := self._final(fault)):
                self.halt(fault)
        except CacheError as error:
            self._shared.halt_all(error)  # what cannot be stored must not be bought
        finally:
            sending.lead.end()
            self._shared.uncover(sending)
            self._end_the_wait_for_a_cost()
            self.backlog.release()

    async def _wait_to_learn_the_cost(self, sending: Sending) -> None:
        """Where a request has no worst case, one reply shows what to set aside for the others."""
        model = self._model
        if model.backend.capabilities.limit_holds or model.bought or self._how.budget is None:
            return
        if self._first_is_back is None:
            self._first_is_back = asyncio.Event()
        else:
            await clock.sleep(_SECONDS_TO_LEARN_A_COST, unless=self._first_is_back)

    def _end_the_wait_for_a_cost(self) -> None:
        if self._first_is_back:
            self._first_is_back.set()

    async def _take_turn(self, sending: Sending) -> float:
        """One attempt at most. Gives the seconds to wait before the next, without a slot."""
        claims, job = self._shared.claims, sending.job
        await self._availability.wait()
        claimed = claims.take(job.key)
        try:
            # Another process may have bought it since the plan was made.
            if self._model.look_up(job) or self._is_halted():
                return 0
            if not claimed and not self._claim_has_lapsed(sending):
                return _SECONDS_BETWEEN_LOOKS_AT_A_CLAIM
            sending.found_claimed_at = math.inf
            await self._attempt(sending)
            return 0
        except Fault as fault:
            pause = self._pause_after(sending, fault)
            if fault.kind != "limited" and self._availability.has_answered:
                return pause  # whether other items fail too shows what is wrong
        finally:
            if claimed:
                claims.release(job.key)
        await clock.sleep(pause, unless=self._halted)  # in its slot, so that no more press in
        return 0

    def _claim_has_lapsed(self, sending: Sending) -> bool:
        """A process that is suspended keeps its locks, but no attempt outlasts its timeout."""
        if sending.found_claimed_at == math.inf:
            sending.found_claimed_at = clock.now()
            sending.lead.under_way()
        return clock.now() - sending.found_claimed_at > self._backend.timeout(sending.job.request)

    async def _attempt(self, sending: Sending) -> None:
        shared, model, job, attempt = self._shared, self._model, sending.job, sending.attempt
        epoch = await self._throttle.wait(unless=self._halted)
        request = model.to_send(job)
        if self._is_halted():
            return
        if not shared.still_covers(sending):
            shared.uncover(sending)
            return
        sending.lead.under_way()
        sent_at, started = clock.now(), time.monotonic()
        try:
            response = await self._send(job, request, attempt.limit)
        except asyncio.CancelledError:
            model.abandoned += 1
            attempt.doubt(shared.budget, attempt.to_set_aside)
            raise
        except Fault as fault:
            if fault.kind == "limited":
                self._throttle.refused(epoch, fault.retry_after, self._backend.allowances)
            attempt.charge_failure(shared.budget, fault, time.monotonic() - started)
            if not was_cut(fault, attempt.limit):
                if fault.maybe_billed:
                    shared.uncover(sending)
                raise
            self._drop_cut(sending)
            return
        self._failures_in_a_row = 0
        self._throttle.learn(self._backend.allowances)
        if self._availability.outage:
            model.activity = ""
        self._availability.answered(sent_at)
        if was_cut(response, attempt.limit):
            attempt.charge(shared.budget, model.discard(response))
            self._drop_cut(sending)
        else:
            attempt.charge(shared.budget, model.store(job.key, job.profile, response))
            shared.limits.answered(model, job, response)
            shared.uncover(sending)  # if its prompt was cut, it needs money for another attempt

    async def _send(self, job: Job, request: Request, limit: int | None) -> Response:
        shared = self._starts.shares_prefix(job)
        self._model.in_flight += 1
        try:
            if limit:
                return await cast(HostedBackend, self._backend).send(request, shared, limit)
            return await self._backend.send(request, shared)
        finally:
            self._model.in_flight -= 1
            self._end_the_wait_for_a_cost()

    def _drop_cut(self, sending: Sending) -> None:
        assert sending.attempt.limit
        self._shared.limits.cut(self._model, sending.job, sending.attempt.limit)
        self._shared.uncover(sending)

    def _pause_after(self, sending: Sending, fault: Fault) -> float:
        """Raises the fault if the request is not to be tried again."""
        availability = self._availability
        if not fault.retryable:
            raise fault
        sending.failures += 1
        sending.first_failed_at = min(sending.first_failed_at, clock.now())
        # Being turned away while others are let in is queueing, and no sign of an outage.
        queueing = fault.kind == "limited" and self._model.in_flight
        if not (queueing or self._halted.is_set()):
            availability.failed(sending.job.key, fault, sending.first_failed_at, self._how.patience)
        if availability.outage:
            self._model.activity = availability.outage.describe()
            return seconds_before_retry(fault, failures=1)
        if fault.kind != "limited":
            sending.attempts_used += 1
        never_reached = fault.kind == "unreachable" and not availability.has_answered
        if sending.attempts_used >= min(
            self._how.attempts, _ATTEMPTS_AT_A_DEAD_ADDRESS if never_reached else math.inf
        ):
            raise fault
        return seconds_before_retry(fault, sending.failures)

    def _final(self, fault: Fault) -> Fault:
        """What a request's last fault means for its model."""
        model = self._model
        # A rerun starts with the items that were refused before, and must get past them.
        never_answered = not (model.bought or model.cached)
        self._failures_in_a_row += fault.retryable or (fault.kind == "item" and never_answered)
        if fault.kind == "unreachable":
            return Fault("halt" if model.bought else "setup", str(fault))
        if self._failures_in_a_row >= self._failures_to_stop:
            return Fault("halt", f"{self._failures_in_a_row} requests in a row failed: {fault}")
        return fault
