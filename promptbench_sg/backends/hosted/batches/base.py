"""What execution asks of a provider's batch API."""

import json
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from promptbench_sg.backends.hosted.transport import Transport


@dataclass(frozen=True)
class JobState:
    status: str
    ended: bool
    details: Any = None
    """The provider's own description, for reading the results."""


class BatchApi:
    """A provider's batch jobs. It carries a wire format's bodies and replies, and reads neither."""

    max_rows: ClassVar[int]
    max_bytes: int
    labels_jobs: ClassVar[bool]
    """Whether a job can carry our token, so that `find` is sure of it."""
    takes_schemas: ClassVar[bool] = True

    def __init__(self, transport: Transport) -> None:
        self.transport = transport

    def row(self, key: str, body: Mapping[str, Any]) -> dict[str, Any]:
        """One request, under its cache key."""
        raise NotImplementedError

    async def submit(self, rows: Sequence[bytes], token: str) -> str:
        """Gives the new job's id."""
        raise NotImplementedError

    async def find(self, token: str, size: int, since: float) -> list[str]:
        """Jobs that may be the one whose submission was cut off before its id came back."""
        raise NotImplementedError

    async def state(self, job_id: str) -> JobState:
        raise NotImplementedError

    def results(self, state: JobState) -> AsyncIterator[tuple[str, Any]]:
        """(cache key, the reply's JSON or a Fault) for each row of an ended job.

        A fault of the job as a whole comes under the empty key.
        """
        raise NotImplementedError

    async def cancel(self, job_id: str) -> None:
        raise NotImplementedError

    async def delete_files(self, state: JobState) -> None:
        """Removes what an ended job keeps in the account's storage, once its rows are stored."""


def id_of(created: Any) -> str:
    """The id of a new file or job. The SDKs validate nothing, so there may be none."""
    if not isinstance(created.id, str):
        raise TypeError("the reply holds no id")
    return created.id


def rows_in(content: bytes) -> Iterator[Any]:
    """The lines of a job's results. A damaged one is reported last, since the rest are paid for."""
    damage = None
    for line in filter(bytes.strip, content.splitlines()):
        try:
            yield json.loads(line)
        except ValueError as error:
            damage = error
    if damage:
        raise damage


async def listed(request: Any) -> AsyncIterator[Any]:
    """The jobs on every page of a list.

    To the SDKs a garbled page is an empty one, and a job that we overlook is bought twice.
    """
    async for page in (await request).iter_pages():
        if not isinstance(page.data, list):
            raise TypeError("the reply holds no list")
        for job in page.data:
            yield job
