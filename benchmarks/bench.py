"""What the benchmarks share: whole processes, timed from outside."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import islice
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import made_up

from promptbench_sg import load_run

HERE = Path(__file__).parent
ROOT = HERE.parent
TOLERANCE = 1e-3
SMOKE_ROWS = 2
ROUNDS = 5
PEER_PACKAGES = ("torch==2.13.0", "lm-eval[api,hf]==0.4.13", "transformers<5")


@dataclass(frozen=True)
class Timing:
    seconds: float
    gigabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.gigabytes:.2f} GB"


def timed(command: Sequence[object], environment: Mapping[str, str] | None = None) -> Timing:
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)),
            stdout=log,
            stderr=log,
            env={**os.environ, **(environment or {})},
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            raise SystemExit(f"{command} failed:\n{log.read().decode()[-3000:]}")
    return Timing(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9)


def in_child(work: Callable[..., Any], *arguments: object) -> Any:
    """A process's peak memory starts from its parent's, so this one must stay small."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


@dataclass(frozen=True)
class Version:
    """One version of the product, run from its source with this environment's packages."""

    path: str
    cache: Path

    def python(self, *arguments: object, environment: Mapping[str, str] | None = None) -> Timing:
        variables = {**(environment or {}), "PYTHONPATH": self.path}
        return timed([sys.executable, "-P", *arguments], variables)

    def command(self, *arguments: object, environment: Mapping[str, str] | None = None) -> Timing:
        return self.python("-m", "promptbench_sg", *arguments, environment=environment)

    def run(
        self, *arguments: object, environment: Mapping[str, str] | None = None
    ) -> tuple[Timing, Path]:
        out = Path(tempfile.mkdtemp(dir=self.cache.parent))
        cache = [] if "--cache" in arguments else ["--cache", self.cache]
        return self.command("run", *arguments, *cache, "--out", out, environment=environment), out


class Bench:
    """One job's folders and contestants. With `smoke`, the job is cut to a few rows."""

    def __init__(self, data: Path, earlier: Path, peer: Path, scratch: Path, smoke: bool) -> None:
        self.data, self.scratch, self.smoke, self._peer = data, scratch, smoke, peer
        plugin = made_up.install(scratch)
        self.now = Version(f"{ROOT}{os.pathsep}{plugin}", scratch / "cache")
        self.earlier = Version(f"{earlier}{os.pathsep}{plugin}", scratch / "earlier-cache")
        self.sides = self.now, self.earlier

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

    def in_turns(self, work: Callable[[Version], tuple[Timing, Path]]) -> list[tuple[Timing, Path]]:
        """Each version's median run. They take turns, so that a slow spell falls on both."""
        rounds = [list(map(work, self.sides)) for _ in range(1 if self.smoke else ROUNDS)]
        return [
            sorted(runs, key=lambda run: run[0].seconds)[len(runs) // 2]
            for runs in zip(*rounds, strict=True)
        ]

    def empty_cache(self) -> list[object]:
        return ["--cache", tempfile.mkdtemp(dir=self.scratch)]

    def one_item(
        self, side: Version, model: str, environment: Mapping[str, str] | None = None
    ) -> Timing:
        """Nearly all start-up. It also keeps a download or a server's first call out of a job."""
        flags = ["-t", "copa", "--data", self.data, "--limit", 1, *self.empty_cache()]
        return side.run("-m", model, *flags, environment=environment)[0]

    def peer(
        self, *arguments: object, environment: Mapping[str, str] | None = None
    ) -> tuple[Timing, dict[str, Any]]:
        python, out = self._peer / "bin" / "python", self.scratch / "peer.json"
        if not (self._peer / "bin" / "lm_eval").exists():
            # Its ReCoRD task imports a module that transformers 5 lacks.
            subprocess.run([sys.executable, "-m", "venv", self._peer], check=True)
            subprocess.run([python, "-m", "pip", "install", "-q", *PEER_PACKAGES], check=True)
        timing = timed([python, HERE / "peer.py", *arguments, "--out", out], environment)
        return timing, json.loads(out.read_text())


def check_same_items(now: Path, earlier: Path) -> int:
    """That the two versions gave the same answers. Gives their number."""
    return in_child(_same_items, now, earlier)


def _same_items(now: Path, earlier: Path) -> int:
    ours, theirs = (load_run(run).items() for run in (now, earlier))
    for new, old in zip(ours, theirs, strict=True):
        if scores := old.get("logprobs"):
            same = all(abs(new["logprobs"][label] - scores[label]) <= TOLERANCE for label in scores)
        else:
            same = (new["reply"], new["prediction"]) == (old["reply"], old["prediction"])
        if not same:
            raise SystemExit(f"The two versions differ on item {new['id']} of {new['task']}.")
    return len(ours)


def report_gain(name: str, now: Timing, earlier: Timing, target: str, agreement: str = "") -> None:
    aim = f" (target: {target})" if target else ""
    print(f"{name}: {earlier.seconds / now.seconds:.2f}x the earlier version's speed{aim}")
    print("; ".join(filter(None, [f"  now {now}", f"earlier {earlier}", agreement])), flush=True)


def report_lead(name: str, now: Timing, earlier: Timing, peer: Timing, target: str) -> None:
    aim = f"; target: {target}" if target else ""
    print(
        f"{name}: {peer.seconds / now.seconds:.1f}x lm-eval's speed (the earlier version "
        f"{peer.seconds / earlier.seconds:.1f}x{aim})\n  lm-eval {peer}",
        flush=True,
    )
