"""What the benchmarks share: whole processes, timed from outside."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import made_up

HERE = Path(__file__).parent
ROOT = HERE.parent
TOLERANCE = 1e-3
SMOKE_ROWS = 2
ROUNDS = 5
PEER_PACKAGES = ("torch==2.13.0", "lm-eval[api,hf]==0.4.13", "transformers<5")
INSPECT_PACKAGES = ("inspect-ai", "openai")


@dataclass(frozen=True)
class Timing:
    seconds: float
    gigabytes: float
    cpu_seconds: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.gigabytes:.2f} GB"


def timed(command: Sequence[object], environment: Mapping[str, str] | None = None) -> Timing:
    with tempfile.TemporaryFile() as log, tempfile.NamedTemporaryFile("r") as figures:
        words = [sys.executable, "-IS", HERE / "stopwatch.py", figures.name, *command]
        variables = {**os.environ, **(environment or {})}
        if subprocess.run(list(map(str, words)), stdout=log, stderr=log, env=variables).returncode:
            log.seek(0)
            raise SystemExit(f"{command} failed:\n{log.read().decode()[-3000:]}")
        return Timing(*map(float, figures.read().split()))


class Bench:
    """One job's folders and contestants. With `smoke`, the job is cut to a few rows."""

    def __init__(self, data: Path, peer: Path, scratch: Path, smoke: bool) -> None:
        self.data, self.scratch, self.smoke, self._peer = data, scratch, smoke, peer
        self.cache = scratch / "cache"
        self._path = f"{ROOT}{os.pathsep}{made_up.install(scratch)}"

    def python(self, *arguments: object, environment: Mapping[str, str] | None = None) -> Timing:
        """With this checkout on its path."""
        variables = {**(environment or {}), "PYTHONPATH": self._path}
        return timed([sys.executable, "-P", *arguments], variables)

    def command(self, *arguments: object, environment: Mapping[str, str] | None = None) -> Timing:
        return self.python("-m", "promptbench_sg", *arguments, environment=environment)

    def run(
        self, *arguments: object, environment: Mapping[str, str] | None = None
    ) -> tuple[Timing, Path]:
        out = Path(tempfile.mkdtemp(dir=self.scratch))
        cache = [] if "--cache" in arguments else ["--cache", self.cache]
        return self.command("run", *arguments, *cache, "--out", out, environment=environment), out

    def sized(self, rows: int) -> int:
        return min(rows, SMOKE_ROWS) if self.smoke else rows

    def subset(self, rows: Mapping[str, slice]) -> Path:
        """A data folder with these validation rows, and the first training rows for shots."""
        folder = self.scratch / "data"
        for task, wanted in rows.items():
            (folder / task).mkdir(parents=True)
            validation = slice(SMOKE_ROWS) if self.smoke else wanted
            for name, part in (("train.jsonl", slice(8)), ("val.jsonl", validation)):
                with (self.data / "superglue" / task / name).open() as source:
                    lines = islice(source, part.start, part.stop)
                    (folder / task / name).write_text("".join(lines))
        return folder

    def median(self, work: Callable[[], tuple[Timing, Path]]) -> tuple[Timing, Path]:
        runs = [work() for _ in range(1 if self.smoke else ROUNDS)]
        return sorted(runs, key=lambda run: run[0].seconds)[len(runs) // 2]

    def empty_cache(self) -> list[object]:
        return ["--cache", tempfile.mkdtemp(dir=self.scratch)]

    def one_item(self, model: str, environment: Mapping[str, str] | None = None) -> Timing:
        """Nearly all start-up. It also keeps a download or a server's first call out of a job."""
        flags = ["-t", "copa", "--data", self.data, "--limit", 1, *self.empty_cache()]
        return self.run("-m", model, *flags, environment=environment)[0]

    def peer(
        self, *arguments: object, environment: Mapping[str, str] | None = None
    ) -> tuple[Timing, dict[str, Any]]:
        """lm-eval's. Its ReCoRD task imports a module that transformers 5 lacks."""
        python, out = self._installed("lm_eval", PEER_PACKAGES), self.scratch / "peer.json"
        timing = timed([python, HERE / "peer.py", *arguments, "--out", out], environment)
        return timing, json.loads(out.read_text())

    def inspect(self, *arguments: object, environment: Mapping[str, str] | None = None) -> Timing:
        python = self._installed("inspect", INSPECT_PACKAGES)
        return timed([python, HERE / "peer_inspect.py", *arguments], environment)

    def _installed(self, program: str, packages: Sequence[str]) -> Path:
        """The peers' Python, once it has the packages that bring this program."""
        python = self._peer / "bin" / "python"
        if not python.with_name(program).exists():
            subprocess.run([sys.executable, "-m", "venv", self._peer], check=True)
            subprocess.run([python, "-m", "pip", "install", "-q", *packages], check=True)
        return python


def report_lead(name: str, ours: Timing, peer: Timing) -> None:
    print(f"{name}: {peer.seconds / ours.seconds:.1f}x lm-eval's speed")
    print(f"  here {ours}; lm-eval {peer}", flush=True)
