"""Reading what the batch APIs send back, which their SDKs do not check."""

import json
from collections.abc import AsyncIterator, Iterator
from typing import Any


def id_of(created: Any) -> str:
    """The SDKs validate nothing, so a reply that is no file or job still gets this far."""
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
    """To the SDKs a garbled page is an empty one, and a job that we overlook is bought twice."""
    async for page in (await request).iter_pages():
        if not isinstance(page.data, list):
            raise TypeError("the reply holds no list")
        for job in page.data:
            yield job
