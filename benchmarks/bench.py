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

HERE = Path(__file__).parent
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
class Bench:
    data: Path
    peer_environment: Path
    scratch: Path

    def subset(self, rows: Mapping[str, slice]) -> Path:
        """A data folder with these validation rows, and the first training rows for shots."""
        folder = self.scratch / "data"
        for task, wanted in rows.items():
            (folder / task).mkdir(parents=True)
            for name, part in (("train.jsonl", slice(8)), ("val.jsonl", wanted)):
                with (self.data / "superglue" / task / name).open() as source:
                    lines = islice(source, part.start, part.stop)
                    (folder / task / name).write_text("".join(lines))
        return folder

    def ours(
        self, *arguments: object, environment: Mapping[str, str] | None = None
    ) -> tuple[Timing, Path]:
        out = Path(tempfile.mkdtemp(dir=self.scratch))
        command = [sys.executable, "-m", "promptbench_sg", "run", *arguments]
        return timed([*command, "--cache", self.scratch / "cache", "--out", out], environment), out

    def warm_up(self, model: str) -> None:
        """So that neither side is timed downloading the model, or in a server's first call."""
        command = [sys.executable, "-m", "promptbench_sg", "run", "-m", model, "-t", "copa,boolq"]
        folders = ["--cache", self.scratch / "warm-cache", "--out", self.scratch / "warm-run"]
        timed([*command, "--data", self.data, "--limit", 1, *folders])

    def peer(
        self, *arguments: object, environment: Mapping[str, str] | None = None
    ) -> tuple[Timing, dict[str, Any]]:
        python, out = self.peer_environment / "bin" / "python", self.scratch / "peer.json"
        if not (self.peer_environment / "bin" / "lm_eval").exists():
            # Its ReCoRD task imports a module that transformers 5 lacks.
            subprocess.run([sys.executable, "-m", "venv", self.peer_environment], check=True)
            subprocess.run([python, "-m", "pip", "install", "-q", *PEER_PACKAGES], check=True)
        timing = timed([python, HERE / "peer.py", *arguments, "--out", out], environment)
        return timing, json.loads(out.read_text())


def report(name: str, ours: Timing, peer: Timing, target: str, agreement: str) -> None:
    ratio = peer.seconds / ours.seconds
    print(f"{name}: {ratio:.1f}x lm-eval's speed (target: {target})")
    print(f"  ours {ours}; lm-eval {peer}; {agreement}", flush=True)
