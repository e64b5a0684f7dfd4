"""OpenAI's Batch API: a job is a file of requests, and its results are files too."""

from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from promptbench_sg.backends.base import Fault
from promptbench_sg.backends.faults import classify
from promptbench_sg.backends.hosted import (
    HostedBackend,
    JobState,
    id_of,
    listed,
    outcome_of,
    rows_in,
)
from promptbench_sg.core.messages import Request

_ENDPOINT = "/v1/chat/completions"
_CLOCK_SKEW_SECONDS = 3600


class OpenAIBatches(HostedBackend):
    batch_max_requests = 50_000
    batch_max_bytes = 190_000_000
    labels_jobs = True

    @cached_property
    def _uploads(self) -> dict[str, str]:
        """A submission's token -> its file, so that another attempt uploads no second copy."""
        return {}

    def batch_row(
        self, key: str, request: Request, shared: bool, limit: int | None = None
    ) -> dict[str, Any]:
        body = self.limited_body(request, shared, limit)
        return {"custom_id": key, "method": "POST", "url": _ENDPOINT, "body": body}

    async def submit_job(self, rows: Sequence[bytes], token: str) -> str:
        if token not in self._uploads:
            upload = f"{token}.jsonl", b"\n".join(rows) + b"\n"
            self._uploads[token] = id_of(
                await self.client.files.create(file=upload, purpose="batch")
            )
        try:
            with self.faults():
                job = await self.client.batches.create(
                    input_file_id=self._uploads[token],
                    endpoint=_ENDPOINT,
                    completion_window="24h",
                    metadata={"pbsg": token},
                )
        except Fault as fault:
            if fault.kind != "passing":  # otherwise the job may exist, and need its file
                with suppress(Fault):
                    await self._delete_file(self._uploads.pop(token))
            raise
        return id_of(job)

    async def find_jobs(self, token: str, size: int, since: float) -> list[str]:
        async for job in listed(self.client.batches.list(limit=100)):
            if (job.metadata or {}).get("pbsg") == token:
                return [job.id]
            if job.created_at < since - _CLOCK_SKEW_SECONDS:
                break
        return []

    async def job_state(self, job_id: str) -> JobState:
        job = await self.client.batches.retrieve(job_id)
        return JobState(
            job.status, job.status in ("completed", "failed", "expired", "cancelled"), job
        )

    async def job_results(self, state: JobState) -> AsyncIterator[tuple[str, Any]]:
        job = state.details
        if job.status == "failed" and job.errors and job.errors.data:
            yield "", classify(200, job.errors.data[0].to_dict())
        for file_id in filter(None, (job.output_file_id, job.error_file_id)):
            file = await self.client.files.content(file_id)
            for row in rows_in(file.content):
                reply = row.get("response") or {}
                if reply.get("status_code") == 200:
                    yield row["custom_id"], reply.get("body")
                else:
                    problem = row.get("error") or reply.get("body")
                    fault = classify(reply.get("status_code") or 200, problem)
                    yield row["custom_id"], outcome_of(fault)

    async def cancel_job(self, job_id: str) -> None:
        await self.client.batches.cancel(job_id)

    async def delete_job_files(self, state: JobState) -> None:
        job = state.details
        for file_id in filter(None, (job.input_file_id, job.output_file_id, job.error_file_id)):
            await self._delete_file(file_id)

    async def _delete_file(self, file_id: str) -> None:
        from openai import NotFoundError

        with self.faults(), suppress(NotFoundError):
            await self.client.files.delete(file_id)
