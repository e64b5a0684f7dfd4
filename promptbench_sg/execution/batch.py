"""The providers' batch APIs: submit, wait, store, and submit again what expired or failed."""

import asyncio
import json
import time
import uuid
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar, cast

from promptbench_sg.backends.base import Fault
from promptbench_sg.backends.hosted import HostedBackend, JobState
from promptbench_sg.core.experiment import Execution
from promptbench_sg.core.messages import Request, Response
from promptbench_sg.execution.budget import Budget, charge_for, worst_case
from promptbench_sg.execution.journal import Submission, exclusive, submissions, was_cancelled
from promptbench_sg.execution.retry import after, retrying
from promptbench_sg.execution.work import Job, ModelWork, in_step

T = TypeVar("T")

FIRST_POLL_SECONDS = 0.2
_LONGEST_POLL_SECONDS = 60.0
_POLL_TIMEOUT_SECONDS = 60.0
_QUEUE_IS_FULL = "token_limit_exceeded", "enqueued token limit"


async def run_batches(models: Sequence[ModelWork], budget: Budget, how: Execution) -> None:
    """Jobs from an earlier run are collected even without `--batch`: they are paid for."""
    batches = {model: BatchJobs(model, budget, how.attempts) for model in models}
    await asyncio.gather(*(each.process([]) for each in batches.values()))
    while how.batch and (wave := _next_wave(batches, budget)):
        await asyncio.gather(*(batches[model].process(jobs) for model, jobs in wave.items()))


def _next_wave(batches: dict[ModelWork, "BatchJobs"], budget: Budget) -> dict[ModelWork, list[Job]]:
    """As much as the budget can cover at its worst. What the wave leaves over pays for the next."""
    wave: dict[ModelWork, list[Job]] = {}
    needed = 0.0
    for members in in_step(list(batches)):
        needed += sum(worst_case(model, job.request, batch=True) for model, job in members)
        if not budget.fits(needed):
            for model in () if wave else batches:
                model.stop(budget.reached(needed))
            break
        if any(len(wave.get(model, ())) >= batches[model].queue_room for model, _ in members):
            break
        for model, job in members:
            wave.setdefault(model, []).append(job)
    return wave


class BatchJobs:
    """One model's batch jobs."""

    def __init__(self, model: ModelWork, budget: Budget, attempts: int) -> None:
        self._model, self._cache = model, model.cache
        self._backend = cast(HostedBackend, model.backend)
        self._budget, self._attempts = budget, attempts
        self._identity = dict(model.backend.identity())
        self._failures: Counter[str] = Counter()
        self._shots: dict[str, int] = {}
        self._seen_jobs: set[str] = set()
        self.queue_room = len(model.jobs)

    async def process(self, jobs: Sequence[Job]) -> None:
        """Submit those that no open job covers, then collect every open job that this run needs."""
        try:
            async with exclusive(self._cache, self._identity):
                for submission in self._open():
                    await self._confirm(submission)
                covered = {key for submission in self._open() for key in submission.rows}
                fresh = [j for j in jobs if j.key not in covered and not self._model.look_up(j)]
                for part in self._split(fresh):
                    await self._submit(part)
        except Fault as fault:
            self._model.stop(fault)
        for submission in self._open():
            try:
                await self._collect(submission)
            except Fault as fault:
                if submission.job_ids:
                    advice = "Its batch job stays on record, until collected or pbsg batch forget"
                    self._model.stop(Fault("halt", f"{fault}. {advice}"))
                self._count_as_billed(submission)
        for job in jobs:
            self._model.look_up(job)  # another process may have collected it
        self._model.activity = ""

    def _open(self) -> list[Submission]:
        ours = (each for each in submissions(self._cache) if each.identity == self._identity)
        return [each for each in ours if not self._model.jobs.keys().isdisjoint(each.rows)]

    def _request(self, job: Job) -> Request:
        return job.request.with_shots(self._shots.get(job.key, len(job.request.prefix.shots)))

    def _split(self, jobs: Sequence[Job]) -> Iterator[dict[Job, bytes]]:
        sharers = Counter(job.request.prefix for job in jobs)
        part: dict[Job, bytes] = {}
        size = 0
        for job in jobs:
            shared = sharers[job.request.prefix] > 1
            row = json.dumps(self._backend.batch_row(job.key, self._request(job), shared)).encode()
            full = len(part) >= self._backend.batch_max_requests
            if part and (full or size + len(row) >= self._backend.batch_max_bytes):
                yield part
                part, size = {}, 0
            part[job] = row
            size += len(row) + 1
        if part:
            yield part

    async def _submit(self, part: dict[Job, bytes]) -> None:
        rows = {job.key: (job.profile, len(self._request(job).prefix.shots)) for job in part}
        table = {**self._backend.spec.to_table(), "base_url": self._backend.public_url}
        submission = Submission(uuid.uuid4().hex, self._identity, table, rows, time.time())
        submission.save(self._cache)
        in_doubt = False

        async def attempt() -> None:
            nonlocal in_doubt
            # A submission whose reply was lost may have gone through all the same.
            if in_doubt and await self._find(submission):
                return
            try:
                with self._backend.faults():
                    job_id = await self._backend.submit_job(list(part.values()), submission.token)
            except Fault as fault:
                in_doubt = fault.kind == "passing"
                raise
            submission.job_ids = [job_id]

        try:
            await self._call(attempt)
        except Fault:
            if not in_doubt:
                submission.forget(self._cache)
            raise
        submission.save(self._cache)

    async def _confirm(self, submission: Submission) -> None:
        """For a process that died between submitting and hearing back."""
        if not submission.job_ids:
            found = await self._call(partial(self._find, submission))
            (submission.save if found else submission.forget)(self._cache)

    async def _find(self, submission: Submission) -> bool:
        # Another model's guess may well be this job, so only the sure ones are ruled out.
        taken = (each.job_ids for each in submissions(self._cache) if not each.guessed)
        others = self._seen_jobs.union(*taken)
        found = await self._backend.find_jobs(submission.token, len(submission.rows), submission.at)
        submission.job_ids = [job_id for job_id in found if job_id not in others]
        submission.guessed = bool(submission.job_ids) and not self._backend.labels_jobs
        return bool(submission.job_ids)

    async def _collect(self, submission: Submission) -> None:
        if not submission.job_ids:
            raise Fault("halt", "The provider did not say whether it took the batch job")
        faults: dict[str, Fault] = {}
        for job_id in submission.job_ids:
            state = await self._wait_for(job_id)
            await self._call(partial(self._store_rows, submission, state, faults))
            self._seen_jobs.add(job_id)
        cancelled_meanwhile = was_cancelled(self._cache, submission) and not submission.cancelled
        submission.forget(self._cache)
        if cancelled_meanwhile:
            self._model.stop(Fault("halt", "Its batch job was cancelled"))
        elif whole := faults.get(""):
            if len(submission.rows) > 1 and any(s in str(whole).lower() for s in _QUEUE_IS_FULL):
                self.queue_room = len(submission.rows) // 2
            else:
                self._model.stop(Fault("halt", f"Its batch job failed: {whole}"))
        else:
            absent = Fault("passing", "The batch job gave no result for it")
            jobs = filter(None, map(self._model.jobs.get, submission.rows))
            missing = [job for job in jobs if not self._model.look_up(job)]
            # All are made first, since adapting to one row's fault changes the next body.
            bodies = [self._backend.body(self._request(job), shared=True) for job in missing]
            for job, sent in zip(missing, bodies, strict=True):
                self._row_failed(job, faults.get(job.key, absent), sent)

    async def _wait_for(self, job_id: str) -> JobState:
        async def poll() -> JobState:
            async with asyncio.timeout(self._backend.spec.timeout or _POLL_TIMEOUT_SECONDS):
                return await self._backend.job_state(job_id)

        pause = FIRST_POLL_SECONDS
        while not (state := await self._call(poll)).ended:
            self._model.activity = f"batch job {job_id}: {state.status}"
            await asyncio.sleep(pause)
            pause = min(pause * 1.3, _LONGEST_POLL_SECONDS)
        return state

    async def _store_rows(
        self, submission: Submission, state: JobState, faults: dict[str, Fault]
    ) -> None:
        async for key, answer in self._backend.job_results(state):
            if key and (key not in submission.rows or self._is_answered(key, submission)):
                continue
            job = self._model.jobs.get(key)
            worst = worst_case(self._model, job.request, batch=True) if job else 0.0
            try:
                response = self._read(answer, job)
            except Fault as fault:
                faults[key] = fault
                if not isinstance(answer, Fault):  # it succeeded, and so was billed
                    self._model.possibly_billed += worst
                    self._budget.spent += worst
                continue
            profile, shots = submission.rows[key]
            stored = self._model.store(
                key, profile, replace(response, shots_used=shots), batch=True
            )
            self._budget.spent += charge_for(stored, self._model, worst)

    def _is_answered(self, key: str, submission: Submission) -> bool:
        cached = self._cache.get(key)
        return bool(cached and not cached.has_fewer_shots_than(submission.rows[key][1]))

    def _read(self, answer: Any, job: Job | None) -> Response:
        with self._backend.faults():
            if isinstance(answer, Fault):
                raise answer
            return self._backend.read(answer, job.request if job else None)

    def _row_failed(self, job: Job, fault: Fault, sent: Mapping[str, Any]) -> None:
        request = self._request(job)
        if fault.kind == "too_long" and request.can_lose_a_shot():
            self._shots[job.key] = len(request.prefix.shots) - 1
            return
        self._failures[job.key] += 1
        worth_another = fault.retryable or self._backend.adapt(fault, sent)
        if not worth_another or self._failures[job.key] >= self._attempts:
            self._model.fail(job, fault)

    def _count_as_billed(self, submission: Submission) -> None:
        jobs = (self._model.jobs.get(key) for key in submission.rows)
        worst = sum(worst_case(self._model, j.request, True) for j in jobs if j and not j.response)
        self._model.possibly_billed += worst
        self._budget.spent += worst

    async def _call(self, action: Callable[[], Awaitable[T]]) -> T:
        async def attempt() -> T:
            with self._backend.faults():
                return await action()

        return await retrying(attempt, after(self._attempts))
