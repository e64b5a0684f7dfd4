"""Batch jobs on record in the cache, from before they are submitted until their rows are stored."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import filelock
import msgspec

from promptbench_sg.core.hashing import digest
from promptbench_sg.store.cache import Cache

_KIND = "job"


@dataclass
class Submission:
    """One batch job, as the cache has it on record."""

    token: str
    identity: dict[str, Any]
    """The model, as cache keys name it."""
    model: dict[str, Any]
    """How to reach it, as an experiment file has it."""
    rows: dict[str, tuple[str, int]]
    """Cache key -> (profile, shots sent)."""
    at: float
    job_ids: list[str] = field(default_factory=list)
    """Empty until the provider has answered. Several, if we can only narrow it down to those."""
    guessed: bool = False
    cancelled: bool = False
    limits: dict[str, int] = field(default_factory=dict)
    """Cache key -> token limit, for the rows that were sent with a lower one than their own."""
    with_more_room: list[str] = field(default_factory=list)
    """The keys of the rows that had more than the usual room."""

    def save(self, cache: Cache) -> None:
        cache.set_note(_KIND, self.token, vars(self))

    def is_on_record(self, cache: Cache) -> bool:
        return cache.note(_KIND, self.token) is not None

    def forget(self, cache: Cache) -> None:
        cache.set_note(_KIND, self.token, None)


def submissions(cache: Cache) -> list[Submission]:
    """Oldest first. A damaged record counts as absent, as a damaged reply does."""
    found = []
    for note in cache.notes(_KIND).values():
        with suppress(msgspec.ValidationError):
            found.append(msgspec.convert(note, Submission))
    return sorted(found, key=lambda each: each.at)


def was_cancelled(cache: Cache, submission: Submission) -> bool:
    return bool((cache.note(_KIND, submission.token) or {}).get("cancelled"))


@asynccontextmanager
async def exclusive(cache: Cache, identity: object) -> AsyncIterator[None]:
    """Lets one process at a time submit or collect a model's rows. The lock dies with it."""
    lock = filelock.FileLock(cache.folder / f"batch-{digest(identity, length=12)}.lock")
    while True:
        try:
            lock.acquire(blocking=False)
            break
        except filelock.Timeout:
            await asyncio.sleep(0.1)
    try:
        yield
    finally:
        lock.release()
