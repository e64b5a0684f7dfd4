"""One model's direct requests, from their turn to go until their replies are stored."""

import asyncio
import math
import time
from functools import partial

from tenacity import RetryCallState

from promptbench_sg.backends.base import Fault
from promptbench_sg.backends.hosted.http import HttpBackend
from promptbench_sg.core.experiment import Execution
from promptbench_sg.core.messages import Request, Response
from promptbench_sg.execution.direct.sending import Group, Sending
from promptbench_sg.execution.direct.shared_starts import SharedStarts
from promptbench_sg.execution.money.token_limits import was_cut_short
from promptbench_sg.execution.waiting import clock
from promptbench_sg.execution.waiting.retrying import back_off, fault_in, retrying
from promptbench_sg.execution.work import ModelWork
from promptbench_sg.store.cache import CacheError

_WAITING_PER_SLOT = 4
_ATTEMPTS_AT_A_DEAD_ADDRESS = 3
_FEWEST_FAILURES_TO_STOP = 24
_SECONDS_BETWEEN_LOOKS_AT_A_CLAIM = 0.1
_SECONDS_BETWEEN_LOOKS_AT_OTHERS = 0.05
_TOO_MANY_FILES = (
    "Fewer requests were in flight than asked for, as more would be too many open files. Raise "
    "the limit with ulimit -n."
)


class Sender:
    """A request holds one of its slots while it is in flight."""

    def __init__(
        self, model: ModelWork, backend: HttpBackend, how: Execution, group: Group
    ) -> None:
        self._model, self._backend, self._how, self._group = model, backend, how, group
        jobs = model.pending()
        bounds = filter(None, [how.concurrency, backend.spec.concurrency])
        slots = min(bounds, default=backend.named.concurrency)
        if (most := backend.transport.most_connections()) < min(slots, len(jobs)):
            backend.notes.append(_TOO_MANY_FILES)
            slots = most
        self.backlog = asyncio.Semaphore(slots * _WAITING_PER_SLOT)
        self._slots = asyncio.Semaphore(slots)
        self._starts = SharedStarts(backend, jobs)
        self._throttle, self._availability = model.throttle, model.availability
        self._throttle.begin_round()
        self._availability.begin_round()
        self._failures_in_a_row = 0
        self._failures_to_stop = max(2 * slots, _FEWEST_FAILURES_TO_STOP)
        self._halted = asyncio.Event()

    def halt(self, reason: Exception) -> None:
        """Sends nothing more. Replies that are on their way are still taken."""
        self._model.stop(reason)
        self._model.activity = ""
        self._halted.set()
        self._availability.stop_waiting()

    def _is_halted(self) -> bool:
        """Whether even the requests that have their money are to be held back."""
        if self._model.versions.others and self._model.stopped and not self._halted.is_set():
            self.halt(self._model.stopped)
        return self._halted.is_set() or self._group.awaits_a_probe

    async def run(self, sending: Sending) -> None:
        """Sees one request through, until it is answered, has failed, or is held back."""
        try:
            await self._starts.take_turn(sending.job, sending.head_start)
            try:
                await self._until_answered(sending)
            except Fault as fault:
                await self._retry(sending, fault)
        except Fault as fault:
            await self._see_how_others_fare(sending, fault)
            if self._model.fail(sending.job, fault := self._final(fault)):
                self.halt(fault)
        except CacheError as error:
            self._group.halt_all(error)  # what cannot be stored must not be bought
        finally:
            self._leave_slot(sending)
            sending.head_start.end()
            self._group.give_back(sending)
            self.backlog.release()

    async def _retry(self, sending: Sending, first: Fault) -> None:
        """tenacity's loop is dear to set up, so it starts only at a request's first fault."""
        unseen = [first]

        async def attempt() -> None:
            if unseen:
                raise unseen.pop()
            await self._until_answered(sending)

        await retrying(
            lambda fault: fault.retryable,
            after=partial(self._note_failure, sending),
            stop=partial(self._is_out_of_attempts, sending),
            wait=self._wait_after,
            sleep=partial(self._sleep, sending),
        )(attempt)

    async def _see_how_others_fare(self, sending: Sending, fault: Fault) -> None:
        """A refusal comes quicker than a reply. Its slot is held, so no more are sent meanwhile."""
        model = self._model
        while model.is_in_doubt(sending.job, fault) and model.in_flight and not model.stopped:
            await clock.sleep(_SECONDS_BETWEEN_LOOKS_AT_OTHERS, unless=self._halted)

    async def _until_answered(self, sending: Sending) -> None:
        """Takes turns until the job is settled. A fault is raised with the slot still held."""
        job = sending.job
        while not (job.response or job.error or self._is_halted()):
            if sending.set_aside is None:
                sending.head_start.end()  # those who wait for it may hold the money that it needs
                if not await self._group.set_aside([sending], retry=True):
                    return
            sending.has_slot = await self._slots.acquire()
            claimed_elsewhere = await self._take_turn(sending)
            self._leave_slot(sending)
            if claimed_elsewhere:
                await clock.sleep(_SECONDS_BETWEEN_LOOKS_AT_A_CLAIM, unless=self._halted)

    def _leave_slot(self, sending: Sending) -> None:
        if sending.has_slot:
            sending.has_slot = False
            self._slots.release()

    async def _take_turn(self, sending: Sending) -> bool:
        """Makes one attempt at most. True if it made none, as another process has the request."""
        claims, job = self._group.claims, sending.job
        await self._availability.wait()
        claimed = claims.take(job.key)
        try:
            # Another process may have bought it since the plan was made.
            if self._model.look_up(job) or self._is_halted():
                return False
            if not claimed and not self._claim_has_lapsed(sending):
                return True
            sending.found_claimed_at = math.inf
            await self._attempt(sending)
            return False
        finally:
            if claimed:
                claims.release(job.key)

    def _claim_has_lapsed(self, sending: Sending) -> bool:
        """Whether it has outlasted any attempt. A process that is suspended keeps its locks."""
        if sending.found_claimed_at == math.inf:
            sending.found_claimed_at = clock.now()
            sending.head_start.begin()
        return clock.now() - sending.found_claimed_at > self._backend.timeout(sending.job.request)

    async def _attempt(self, sending: Sending) -> None:
        group, model, job, attempt = self._group, self._model, sending.job, sending.attempt
        epoch = await self._throttle.wait(unless=self._halted)
        await group.turnstile.wait()
        if self._is_halted():
            return
        if not group.still_covers(sending):
            group.give_back(sending)
            return
        request = model.to_send(job)
        sending.head_start.begin()
        allowances = self._backend.transport.allowances
        sent_at, started = clock.now(), time.monotonic()
        try:
            response = await self._send(sending, request)
        except Fault as fault:
            if fault.kind == "limited":
                self._throttle.refused(epoch, fault.retry_after, allowances)
            attempt.charge_failure(group.budget, fault, time.monotonic() - started)
            if not was_cut_short(fault, attempt.limit):
                if fault.maybe_billed:
                    group.give_back(sending)
                raise
            group.limits.cut_short(attempt)
        else:
            self._failures_in_a_row = 0
            self._throttle.learn(allowances)
            if self._availability.outage:
                model.activity = ""
            self._availability.answered(sent_at)
            if was_cut_short(response, attempt.limit):
                attempt.charge(group.budget, model.bill.discard(response))
                group.limits.cut_short(attempt)
            else:
                attempt.charge(group.budget, model.store(job.key, job.profile, response))
                group.limits.answered(attempt, response)
        group.give_back(sending)

    async def _send(self, sending: Sending, request: Request) -> Response:
        model, attempt = self._model, sending.attempt
        model.in_flight += 1
        try:
            shared = self._starts.shares_prefix(sending.job)
            return await self._backend.send(request, shared, attempt.limit)
        except asyncio.CancelledError:
            model.bill.abandoned += 1
            attempt.charge_unknown(self._group.budget, attempt.to_set_aside)
            raise
        finally:
            model.in_flight -= 1

    def _note_failure(self, sending: Sending, state: RetryCallState) -> None:
        """Record a fault that is worth retrying. In the end, it raises one that stops the model."""
        availability, fault = self._availability, fault_in(state)
        sending.first_failed_at = min(sending.first_failed_at, clock.now())
        # Being turned away while others are let in is queueing, and no sign of an outage.
        queueing = fault.kind == "limited" and self._model.in_flight
        if not (queueing or self._halted.is_set()):
            availability.failed(sending.job.key, fault, sending.first_failed_at, self._how.patience)
        if availability.outage:
            self._model.activity = availability.outage.describe()
        elif fault.kind != "limited":
            sending.attempts_used += 1
        # Whether other items fail too shows what is wrong. Under a rate limit, none may press in.
        if fault.kind != "limited" and availability.has_answered:
            self._leave_slot(sending)

    def _is_out_of_attempts(self, sending: Sending, state: RetryCallState) -> bool:
        availability, most = self._availability, self._how.attempts
        if fault_in(state).kind == "unreachable" and not availability.has_answered:
            most = min(most, _ATTEMPTS_AT_A_DEAD_ADDRESS)
        return sending.attempts_used >= most and not availability.outage

    def _wait_after(self, state: RetryCallState) -> float:
        """The back-off. It stays short in an outage, which spaces out the tries by itself."""
        if self._availability.outage:
            return back_off(state, longest=clock.SHORTEST_WAIT_SECONDS)
        return back_off(state)

    async def _sleep(self, sending: Sending, seconds: float) -> None:
        await clock.sleep(seconds, unless=self._halted)
        self._leave_slot(sending)

    def _final(self, fault: Fault) -> Fault:
        """What a request's last fault means for its model."""
        # A rerun starts with the items that were refused before, and must get past them.
        never_answered = not self._model.has_replies
        self._failures_in_a_row += fault.retryable or (fault.kind == "item" and never_answered)
        if fault.kind == "unreachable":
            return Fault("halt" if self._model.has_bought else "setup", str(fault))
        if self._failures_in_a_row >= self._failures_to_stop:
            return Fault("halt", f"{self._failures_in_a_row} requests in a row failed: {fault}")
        return fault
