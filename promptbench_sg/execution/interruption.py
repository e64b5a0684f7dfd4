"""Ctrl-C while models are being asked.

A request in flight is billed whether or not its reply is read. So the first Ctrl-C only stops the
sending, and KeyboardInterrupt is raised once those replies are stored. A second raises it at once.
"""

import asyncio
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from queue import SimpleQueue

from promptbench_sg.backends.base import Fault
from promptbench_sg.core import terminal
from promptbench_sg.core.text import counted
from promptbench_sg.execution.work import ModelWork

# A wrapper such as `timeout` passes one signal on twice, which must not count as two.
_SECONDS_OF_ONE_SIGNAL = 0.05


def interrupted() -> Fault:
    return Fault("halt", "The run was interrupted")


class _BrokeIn(KeyboardInterrupt):
    """The first Ctrl-C, where nothing is lost by leaving at once."""


class Interruption:
    def __init__(self, models: Sequence[ModelWork]) -> None:
        self._models = models
        self._requested = self._announced = self._may_break_in = False
        self._listeners: list[Callable[[], object]] = []
        self._to_announce: SimpleQueue[bool] = SimpleQueue()

    @contextmanager
    def deferred(self) -> Iterator[None]:
        """Handles the signals that would raise KeyboardInterrupt, and leaves a caller's own be."""
        on_main_thread = threading.current_thread() is threading.main_thread()
        ours = [
            number
            for number in (signal.SIGINT, signal.SIGTERM)
            if on_main_thread and signal.getsignal(number) is signal.default_int_handler
        ]
        threading.Thread(target=self._announce, daemon=True).start()
        try:
            for number in ours:
                signal.signal(number, self._on_signal)
            yield
        finally:
            for number in ours:
                signal.signal(number, signal.default_int_handler)
            self._to_announce.put(False)
        if self._requested:
            raise KeyboardInterrupt

    @contextmanager
    def at_once(self) -> Iterator[None]:
        """A block that the first Ctrl-C ends, for slow but free work on the main thread."""
        with suppress(_BrokeIn):
            try:
                self._may_break_in = True
                yield
            finally:
                self._may_break_in = False

    @contextmanager
    def calling(self, stop_sending: Callable[[], object]) -> Iterator[None]:
        """The first Ctrl-C within the block has the running event loop call `stop_sending`."""
        loop = asyncio.get_running_loop()

        def listener() -> None:
            with suppress(RuntimeError):  # the loop has just closed
                loop.call_soon_threadsafe(stop_sending)

        self._listeners.append(listener)
        try:
            if self._requested:
                stop_sending()
            yield
        finally:
            self._listeners.remove(listener)

    def _on_signal(self, *_: object) -> None:
        if self._announced:
            raise KeyboardInterrupt
        if self._requested:
            return
        self._requested = True
        for model in self._models:
            model.stop(interrupted())
        for listener in list(self._listeners):
            listener()
        self._to_announce.put(True)
        if self._may_break_in:
            raise _BrokeIn

    def _announce(self) -> None:
        """Says that we are waiting. It has its own thread, as a signal's handler may not print."""
        if not self._to_announce.get():
            return
        time.sleep(_SECONDS_OF_ONE_SIGNAL)
        self._announced = True
        in_flight = sum(model.in_flight for model in self._models)
        if in_flight and self._to_announce.empty():
            terminal.say(
                f"\nNothing more is sent. Waiting for {counted(in_flight, 'request')} in flight, "
                "whose replies will be kept. Press Ctrl-C again to leave at once."
            )
