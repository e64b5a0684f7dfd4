"""An event loop on a thread of its own, so that callers may have one running, as notebooks do."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress

_SECONDS_TO_WIND_DOWN = 5


@contextmanager
def in_background(work: Callable[[], Awaitable[None]]) -> Iterator[None]:
    """Runs `work` beside the block, and waits for it. An error or Ctrl-C cancels it."""
    loop = asyncio.new_event_loop()
    task = asyncio.ensure_future(work(), loop=loop)
    finished = threading.Event()

    def run() -> None:
        try:
            loop.run_until_complete(asyncio.wait([task]))
            if strays := asyncio.all_tasks(loop):
                for stray in strays:
                    stray.cancel()
                loop.run_until_complete(asyncio.gather(*strays, return_exceptions=True))
            loop.run_until_complete(loop.shutdown_asyncgens())
            loop.close()
        finally:
            finished.set()

    threading.Thread(target=run, name="pbsg-requests", daemon=True).start()
    try:
        yield
        while not finished.wait(0.2):  # in steps, so that Ctrl-C gets through on Windows too
            pass
    except BaseException:
        with suppress(RuntimeError):  # the loop has closed already
            loop.call_soon_threadsafe(task.cancel)
        finished.wait(_SECONDS_TO_WIND_DOWN)
        raise
    task.result()
