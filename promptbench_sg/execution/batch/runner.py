"""One model's batch jobs: submit, wait, store, and leave pending what expired or failed."""

import asyncio
import json
import math
import time
import uuid
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from promptbench_sg.backends.base import Fault
from promptbench_sg.backends.hosted.backend import HostedBackend
from promptbench_sg.backends.hosted.batches.base import JobState
from promptbench_sg.backends.hosted.http import TOKEN_LIMITS
from promptbench_sg.core.experiment import Execution
from promptbench_sg.core.messages import Request, Response
from promptbench_sg.execution.batch.calls import BatchCalls
from promptbench_sg.execution.batch.journal import Submission, exclusive, submissions, was_cancelled
from promptbench_sg.execution.batch.queue import BatchQueue
from promptbench_sg.execution.money.budget import Budget
from promptbench_sg.execution.money.charges import Attempt
from promptbench_sg.execution.money.token_limits import TokenLimits, was_cut_short
from promptbench_sg.execution.work import Job, ModelWork


class BatchRunner:
    def __init__(
        self,
        model: ModelWork,
        budget: Budget,
        limits: TokenLimits,
        how: Execution,
        halted: asyncio.Event,
    ) -> None:
        backend = model.backend
        assert isinstance(backend, HostedBackend) and backend.batches
        self._model, self._cache = model, model.cache
        self._backend, self._api = backend, backend.batches
        self._budget, self._limits, self._how = budget, limits, how
        self._calls = BatchCalls(model, self._api, how, halted)
        self._identity = dict(backend.identity())
        self._failures: Counter[str] = Counter()
        self._sent: dict[Job, Request] = {}
        self._seen_jobs: set[str] = set()
        self._submitted: set[Job] = set()
        self.queue = BatchQueue(self._calls)

    async def process(self, rows: Mapping[Job, Attempt]) -> None:
        """Submits the rows that no open job has, and collects every open job that the run needs."""
        try:
            await self._submit_fresh(rows)
        except Fault as fault:
            self._model.stop(fault)
        opened = self._open()
        for submission in opened:
            try:
                await self._collect(submission)
            except Fault as fault:
                if not submission.is_on_record(self._cache):
                    continue  # another process collected it
                if submission.job_ids:
                    advice = "Its batch job stays on record, until collected or pbsg batch forget"
                    self._model.stop(Fault("halt", f"{fault}. {advice}"))
                self._count_as_billed(submission)
        self._take_what_others_collected([*rows, *(j for s in opened for j in self._jobs_in(s))])
        self._model.activity = ""

    def _take_what_others_collected(self, jobs: Sequence[Job]) -> None:
        """Looks them up. The other process reports their cost, but our cap counts what we sent."""
        for job in jobs:
            if not job.response and self._model.look_up(job) and job in self._submitted:
                self._budget.spent += (job.response and job.response.cost_usd) or 0.0

    def _jobs_in(self, submission: Submission) -> list[Job]:
        """The rows of a submission that this run needs."""
        return list(filter(None, map(self._model.jobs.get, submission.rows)))

    async def _submit_fresh(self, rows: Mapping[Job, Attempt]) -> None:
        async with exclusive(self._cache, self._identity):
            for submission in self._open():
                await self._confirm(submission)
            covered = {key for submission in self._open() for key in submission.rows}
            limits = {
                job: attempt.limit
                for job, attempt in rows.items()
                if job.key not in covered and not self._model.look_up(job) and self._fit(job)
            }
            for part in self._split(limits):
                try:
                    await self._submit(part, limits)
                except Fault as fault:
                    if not fault.queue_full:
                        raise
                    await self.queue.refused(len(part), fault)
                    return

    def _open(self) -> list[Submission]:
        ours = (each for each in submissions(self._cache) if each.identity == self._identity)
        return [each for each in ours if not self._model.jobs.keys().isdisjoint(each.rows)]

    def _fit(self, job: Job) -> bool:
        try:
            self._sent[job] = self._model.to_send(job)
        except Fault as fault:
            self._model.fail(job, fault)
        return not (job.response or job.error)

    def _request(self, job: Job) -> Request:
        return self._sent.get(job, job.request)

    def _split(self, limits: Mapping[Job, int | None]) -> Iterator[dict[Job, bytes]]:
        sharers = Counter(job.request.prefix for job in limits)
        part: dict[Job, bytes] = {}
        size = 0
        for job, limit in limits.items():
            request, shared = self._request(job), sharers[job.request.prefix] > 1
            body = self._backend.limited_body(request, shared, limit)
            row = json.dumps(self._api.row(job.key, body)).encode()
            if part and (len(part) >= self._api.max_rows or size + len(row) >= self._api.max_bytes):
                yield part
                part, size = {}, 0
            part[job] = row
            size += len(row) + 1
        if part:
            yield part

    async def _submit(self, part: dict[Job, bytes], limits: Mapping[Job, int | None]) -> None:
        rows = {job.key: (job.profile, len(self._request(job).prefix.shots)) for job in part}
        table = {**self._backend.spec.to_table(), "base_url": self._backend.credentials.public_url}
        submission = Submission(uuid.uuid4().hex, self._identity, table, rows, time.time())
        submission.limits = {job.key: limit for job in part if (limit := limits[job])}
        submission.with_more_room = [job.key for job in part if self._request(job).more_room]
        submission.save(self._cache)
        may_exist = False

        async def attempt() -> None:
            nonlocal may_exist
            # A submission whose reply was lost may have gone through all the same.
            if may_exist and await self._find(submission):
                return
            try:
                with self._api.transport.faults():
                    job_id = await self._api.submit(list(part.values()), submission.token)
            except Fault as fault:
                may_exist = fault.kind == "passing" and not fault.queue_full
                raise
            submission.job_ids = [job_id]

        try:
            await self._calls.call(attempt)
        except Fault:
            if not may_exist:
                submission.forget(self._cache)
            raise
        submission.save(self._cache)
        self._submitted.update(part)

    async def _confirm(self, submission: Submission) -> None:
        """Looks for the job of a process that died between submitting and hearing back."""
        if not submission.job_ids:
            found = await self._calls.call(partial(self._find, submission))
            (submission.save if found else submission.forget)(self._cache)

    async def _find(self, submission: Submission) -> bool:
        # Another model's guess may well be this job, so only the sure ones are ruled out.
        taken = (each.job_ids for each in submissions(self._cache) if not each.guessed)
        others = self._seen_jobs.union(*taken)
        found = await self._api.find(submission.token, len(submission.rows), submission.at)
        submission.job_ids = [job_id for job_id in found if job_id not in others]
        submission.guessed = bool(submission.job_ids) and not self._api.labels_jobs
        return bool(submission.job_ids)

    async def _collect(self, submission: Submission) -> None:
        if not submission.job_ids:
            raise Fault("halt", "The provider did not say whether it took the batch job")
        states = [await self._calls.wait_for(job_id) for job_id in submission.job_ids]
        self._seen_jobs.update(submission.job_ids)
        unanswered: dict[str, Fault | None] = {}
        # The process that stores a job's rows reports their cost, so just one may.
        async with exclusive(self._cache, self._identity):
            if not submission.is_on_record(self._cache):
                return
            for state in states:
                await self._calls.call(partial(self._store_rows, submission, state, unanswered))
            cancelled = was_cancelled(self._cache, submission)
            submission.forget(self._cache)
        for state in () if submission.guessed else states:
            await self._delete_files(state)
        if cancelled and not submission.cancelled:  # while this run was waiting for it
            self._model.stop(Fault("halt", "Its batch job was cancelled"))
        elif whole := unanswered.get(""):
            await self._job_failed(submission, whole)
        else:
            self.queue.took_a_job()
            self._rows_failed(submission, unanswered)

    async def _delete_files(self, state: JobState) -> None:
        """Deletes a job's files, even after Ctrl-C, as no later run will. No outage is awaited."""
        calls = replace(self._calls, how=replace(self._how, patience=0), halted=asyncio.Event())
        try:
            await calls.call(partial(self._api.delete_files, state))
        except Fault as fault:
            self._backend.notes.append(
                f"{self._model.title}: a batch job's files could not be deleted from your "
                f"account. {str(fault).rstrip('.')}."
            )

    async def _job_failed(self, submission: Submission, fault: Fault) -> None:
        try:
            if not fault.queue_full:
                raise Fault("halt", f"Its batch job failed: {fault}")
            await self.queue.refused(len(submission.rows), fault)
        except Fault as lasting:
            self._model.stop(lasting)

    def _rows_failed(self, submission: Submission, unanswered: Mapping[str, Fault | None]) -> None:
        absent = Fault("passing", "The batch job gave no result for it")
        missing = [job for job in self._jobs_in(submission) if not self._model.look_up(job)]
        # All are made first, since adapting to one row's fault changes the next body.
        bodies = [self._backend.body(self._request(job), shared=True) for job in missing]
        for job, sent in zip(missing, bodies, strict=True):
            if fault := unanswered.get(job.key, absent):
                self._row_failed(job, fault, sent)

    async def _store_rows(
        self, submission: Submission, state: JobState, unanswered: dict[str, Fault | None]
    ) -> None:
        """Stores a job's replies. `unanswered` gets each other row's fault, or None if cut."""
        roomy = set(submission.with_more_room)
        async for key, answer in self._api.results(state):
            if key and (key not in submission.rows or self._is_answered(key, submission, roomy)):
                continue
            if key in unanswered and not submission.guessed:
                continue  # it was counted before the download broke off
            job = self._model.jobs.get(key)
            sent = job.request.with_shots(submission.rows[key][1]) if job else None
            outcome = self._read(answer, sent and replace(sent, more_room=key in roomy))
            limit = self._limit_of(submission, key, outcome)
            attempt = Attempt(self._model.bill, job.request if job else None, True, limit)
            cut = was_cut_short(outcome, limit)
            if isinstance(outcome, Fault):
                unanswered[key] = outcome
                if outcome.usage:
                    attempt.charge_failure(self._budget, outcome)
                elif not isinstance(answer, Fault):  # it succeeded, and so was billed
                    attempt.charge_unknown(self._budget, attempt.worst)
            elif cut:
                attempt.charge(self._budget, self._model.bill.discard(outcome, batch=True))
            else:
                profile, shots = submission.rows[key]
                outcome = replace(outcome, shots_used=shots)
                attempt.charge(self._budget, self._model.store(key, profile, outcome, batch=True))
                if job and job.response:
                    self._limits.answered(attempt, outcome)
                elif job:
                    unanswered[key] = None
            if cut:
                unanswered[key] = None
                if job and limit:
                    self._limits.cut_short(attempt)

    def _limit_of(self, submission: Submission, key: str, outcome: Response | Fault) -> int | None:
        """The row's lower token limit. A job that we only guess to be ours may have had any."""
        job = self._model.jobs.get(key)
        if submission.guessed and isinstance(outcome, Response) and outcome.finish == "length":
            full = self._backend.token_limit(job.request) if job else math.inf
            return max(outcome.output_tokens, 1) if outcome.output_tokens < full else None
        return submission.limits.get(key)

    def _is_answered(self, key: str, submission: Submission, roomy: set[str]) -> bool:
        cached, job = self._cache.get(key), self._model.jobs.get(key)
        if cached and not job and key in roomy and cached.finish == "length":
            return False
        if not cached or (job and not job.response and cached == job.stored):
            return False
        return not cached.has_fewer_shots_than(submission.rows[key][1])

    def _read(self, answer: Any, request: Request | None) -> Response | Fault:
        try:
            with self._api.transport.faults():
                return self._backend.read(answer, request)
        except Fault as fault:
            return fault

    def _row_failed(self, job: Job, fault: Fault, sent: Mapping[str, Any]) -> None:
        of_the_room = fault.kind == "too_long" or fault.param in TOKEN_LIMITS
        if of_the_room and job.request.more_room and job.stored and not fault.retryable:
            self._model.settle_for_cut_reply(job)
            return
        if fault.kind == "too_long":
            self._model.shorten(job, self._request(job), fault)
            return
        if not fault.retryable and self._backend.adapt(fault, sent):
            return
        self._failures[job.key] += 1
        if not fault.retryable or self._failures[job.key] >= self._how.attempts:
            self._model.fail(job, fault)

    def _count_as_billed(self, submission: Submission) -> None:
        for job in self._jobs_in(submission):
            if not job.response:
                limit = submission.limits.get(job.key)
                attempt = Attempt(self._model.bill, job.request, True, limit)
                attempt.charge_unknown(self._budget, attempt.worst)
