"""Progress on standard error: live bars on a terminal, an occasional plain line elsewhere."""

import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, NamedTuple

from promptbench_sg.core.text import dollars

_SECONDS_BETWEEN_LINES = 30


class Tally(NamedTuple):
    model: str
    total: int
    cached: int
    answered: int
    failed: int
    spent: float
    activity: str

    @property
    def done(self) -> int:
        return min(self.cached + self.answered + self.failed, self.total)


class _Clock:
    """Rates count from a model's first answer, so that loading it does not skew them."""

    def __init__(self) -> None:
        self._starts: dict[str, tuple[float, int]] = {}
        self._ends: dict[str, float] = {}

    def describe(self, tally: Tally) -> str:
        parts = [f"{tally.done:,}/{tally.total:,} done", f"{tally.cached:,} cached"]
        if tally.failed:
            parts.append(f"{tally.failed:,} failed")
        if tally.spent:
            parts.append(dollars(tally.spent))
        now = time.monotonic()
        if tally.done == tally.total:
            now = self._ends.setdefault(tally.model, now)
        if tally.answered:
            start, before = self._starts.setdefault(tally.model, (now, tally.answered))
            if tally.answered > before and now > start:
                rate = (tally.answered - before) / (now - start)
                left = timedelta(seconds=round((tally.total - tally.done) / rate))
                parts += [f"{rate:.1f}/s", f"{left} left"]
        return ", ".join([*parts, *filter(None, [tally.activity])])


@contextmanager
def showing_progress(tallies: Callable[[], Sequence[Tally]], shown: bool) -> Iterator[None]:
    if not shown:
        yield
        return
    display = _bars if sys.stderr.isatty() or "ipykernel" in sys.modules else _lines
    with display(tallies, _Clock()):
        yield


@contextmanager
def _bars(tallies: Callable[[], Sequence[Tally]], clock: _Clock) -> Iterator[None]:
    from rich.console import Console
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    def draw() -> Any:
        table = Table.grid()
        for tally in tallies():
            line = Table.grid(padding=(0, 2))
            line.add_row(
                ProgressBar(tally.total, tally.done, width=12), Text(clock.describe(tally))
            )
            table.add_row(Text(tally.model, "bold"))
            table.add_row(line)
        return table

    with Live(console=Console(stderr=True), get_renderable=draw, transient=True):
        yield


@contextmanager
def _lines(tallies: Callable[[], Sequence[Tally]], clock: _Clock) -> Iterator[None]:
    over = threading.Event()

    def report() -> None:
        seconds = 0
        while not over.wait(1):
            seconds += 1
            for tally in tallies():
                line = f"{tally.model}: {clock.describe(tally)}"
                if seconds % _SECONDS_BETWEEN_LINES == 0 and tally.done < tally.total:
                    print(line, file=sys.stderr)

    threading.Thread(target=report, daemon=True).start()
    try:
        yield
    finally:
        over.set()
