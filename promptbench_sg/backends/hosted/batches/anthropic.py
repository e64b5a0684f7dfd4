"""Anthropic's Message Batches: a job is one request that holds all its rows."""

import json
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

from promptbench_sg.backends.base import Fault
from promptbench_sg.backends.hosted.batches.base import BatchApi, JobState, id_of, listed, rows_in
from promptbench_sg.backends.hosted.faults import classify

_CLOCK_SKEW_SECONDS = 300


class AnthropicBatches(BatchApi):
    max_rows = 100_000
    max_bytes = 240_000_000
    labels_jobs = False

    @property
    def _jobs(self) -> Any:
        return self.transport.client.messages.batches

    def row(self, key: str, body: Mapping[str, Any]) -> dict[str, Any]:
        return {"custom_id": key, "params": body}

    async def submit(self, rows: Sequence[bytes], token: str) -> str:
        return id_of(await self._jobs.create(requests=list(map(json.loads, rows))))

    async def find(self, token: str, size: int, since: float) -> list[str]:
        """The recent jobs of that size. Reading a stranger's is harmless, as rows join by key."""
        found = []
        async for job in listed(self._jobs.list(limit=100)):
            if job.created_at.timestamp() < since - _CLOCK_SKEW_SECONDS:
                break
            if sum(job.request_counts.to_dict().values()) == size:
                found.append(job.id)
        return found

    async def state(self, job_id: str) -> JobState:
        job = await self._jobs.retrieve(job_id)
        return JobState(job.processing_status, job.processing_status == "ended", job)

    async def results(self, state: JobState) -> AsyncIterator[tuple[str, Any]]:
        stream = await self._jobs.results(state.details.id)
        for row in rows_in(await stream.http_response.aread()):
            key, result = row["custom_id"], row["result"]
            if result["type"] == "succeeded":
                yield key, result["message"]
            elif result["type"] == "errored":
                yield key, classify(200, result)
            else:
                yield key, Fault("passing", f"The batch job was {result['type']}")

    async def cancel(self, job_id: str) -> None:
        await self._jobs.cancel(job_id)
