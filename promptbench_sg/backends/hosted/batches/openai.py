"""OpenAI's Batch API: a job is a file of requests, and its results are files too."""

from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from promptbench_sg.backends.base import Fault
from promptbench_sg.backends.hosted.batches.base import BatchApi, JobState, id_of, listed, rows_in
from promptbench_sg.backends.hosted.faults import classify
from promptbench_sg.backends.hosted.transport import Transport

_CLOCK_SKEW_SECONDS = 3600


class OpenAIBatches(BatchApi):
    max_rows = 50_000
    max_bytes = 190_000_000
    labels_jobs = True

    def __init__(self, transport: Transport, path: str) -> None:
        """`path` is that of a direct request in the rows' format."""
        super().__init__(transport)
        self.max_bytes = transport.credentials.provider.batch_bytes or self.max_bytes
        self._endpoint = f"/v1{path}"
        self._uploads: dict[str, str] = {}
        """A submission's token -> its file, so that another attempt uploads no second copy."""

    @property
    def _client(self) -> Any:
        return self.transport.client

    def row(self, key: str, body: Mapping[str, Any]) -> dict[str, Any]:
        return {"custom_id": key, "method": "POST", "url": self._endpoint, "body": body}

    async def submit(self, rows: Sequence[bytes], token: str) -> str:
        if token not in self._uploads:
            self._uploads[token] = await self._upload(b"\n".join(rows) + b"\n", token)
        try:
            with self.transport.faults():
                job = await self._client.batches.create(
                    input_file_id=self._uploads[token],
                    endpoint=self._endpoint,
                    completion_window="24h",
                    **self._label(token),
                )
        except Fault as fault:
            if fault.kind != "passing":  # otherwise the job may exist, and need its file
                with suppress(Fault):
                    await self._delete_file(self._uploads.pop(token))
            raise
        return id_of(job)

    async def _upload(self, content: bytes, token: str) -> str:
        file = f"{token}.jsonl", content
        return id_of(await self._client.files.create(file=file, purpose="batch"))

    def _label(self, token: str) -> Mapping[str, Any]:
        return {"metadata": {"pbsg": token}}

    def _is_labelled(self, job: Any, token: str) -> bool:
        return (job.metadata or {}).get("pbsg") == token

    async def find(self, token: str, size: int, since: float) -> list[str]:
        async for job in listed(self._client.batches.list(limit=100)):
            if self._is_labelled(job, token):
                return [job.id]
            if job.created_at < since - _CLOCK_SKEW_SECONDS:
                break
        return []

    async def state(self, job_id: str) -> JobState:
        job = await self._client.batches.retrieve(job_id)
        return JobState(
            job.status, job.status in ("completed", "failed", "expired", "cancelled"), job
        )

    async def results(self, state: JobState) -> AsyncIterator[tuple[str, Any]]:
        job = state.details
        if job.status == "failed" and job.errors and job.errors.data:
            yield "", classify(200, job.errors.data[0].to_dict())
        for file_id in filter(None, (job.output_file_id, job.error_file_id)):
            for row in await self._rows_of(file_id):
                reply = row.get("response") or {}
                if reply.get("status_code") == 200:
                    yield row["custom_id"], reply.get("body")
                else:
                    problem = row.get("error") or reply.get("body")
                    yield row["custom_id"], classify(reply.get("status_code") or 200, problem)

    async def _rows_of(self, file_id: str) -> Iterator[Any]:
        return rows_in((await self._client.files.content(file_id)).content)

    async def cancel(self, job_id: str) -> None:
        await self._client.batches.cancel(job_id)

    async def delete_files(self, state: JobState) -> None:
        job = state.details
        for file_id in filter(None, (job.input_file_id, job.output_file_id, job.error_file_id)):
            await self._delete_file(file_id)

    async def _delete_file(self, file_id: str) -> None:
        from openai import NotFoundError

        with self.transport.faults(), suppress(NotFoundError):
            await self._client.files.delete(file_id)
