"""Of the requests that start alike, the first goes ahead to fill the server's prompt cache."""

import asyncio
from collections import Counter

from promptbench_sg.backends.hosted.http import HttpBackend
from promptbench_sg.execution.waiting import clock
from promptbench_sg.execution.work import Job

# A server caches a prompt once it has read it, so the others need not wait for the reply.
_HEAD_START_SECONDS = 5.0


class HeadStart:
    """What one request has over the others that start as it does. They wait until it ends."""

    def __init__(self) -> None:
        self.events: list[asyncio.Event] = []

    def begin(self) -> None:
        if self.events:
            clock.call_later(_HEAD_START_SECONDS, self.end)

    def end(self) -> None:
        while self.events:
            self.events.pop().set()


class SharedStarts:
    def __init__(self, backend: HttpBackend, jobs: list[Job]) -> None:
        self._backend = backend
        self._prefixes = Counter(job.request.prefix for job in jobs)
        self._sharers = Counter(each for job in jobs for each in backend.shared_starts(job.request))
        self._gone: dict[object, asyncio.Event] = {}

    def shares_prefix(self, job: Job) -> bool:
        return self._prefixes[job.request.prefix] > 1

    async def take_turn(self, job: Job, head_start: HeadStart) -> None:
        # They come from the widest to the narrowest, so no two requests can wait for each other.
        for start in self._backend.shared_starts(job.request):
            if start in self._gone:
                await self._gone[start].wait()
            elif self._sharers[start] > 1:
                head_start.events.append(self._gone.setdefault(start, asyncio.Event()))
