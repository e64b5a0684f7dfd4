"""What the engine itself costs: start-up, and large runs that are all in the cache."""

import json
from collections import Counter
from itertools import cycle, islice
from pathlib import Path
from statistics import median

from bench import Bench, Timing

from promptbench_sg import load_run

FOLDERS = ("BoolQ", "CB", "COPA", "MultiRC", "ReCoRD", "RTE", "WiC", "WSC")
REASONING_ITEMS = 200
# ReCoRD is stretched so that the suite has 9,500 items in one job, and 20,000 in the other.
RECORD_ITEMS, RECORD_ITEMS_OF_THE_LARGE_GRID = 207, 10_707
GRID = "-m madeup:a -m madeup:b -t superglue --template classic,instruct,question"
LARGE_GRID = (
    "-m madeup:a -t superglue --template classic,cloze,instruct,lettered,question --shots 8 "
    "--scoring logit"
)


def start_up(bench: Bench) -> None:
    runs = [bench.command("--help").seconds for _ in range(9)]
    print(f"pbsg --help: {median(runs):.2f} s (target: under 0.3 s)", flush=True)


def cached_grid(bench: Bench) -> None:
    flags = [*GRID.split(), "--data", _suite(bench, RECORD_ITEMS)]
    timing, run = _cached(bench, flags)
    print(f"A cached grid of {_items_in(run):,} generated items: {timing}")
    timing, _ = bench.median(lambda: (bench.command("compare", run), run))
    print(f"compare on that grid: {timing}", flush=True)


def cached_reasoning(bench: Bench) -> None:
    data = bench.subset({"BoolQ": slice(REASONING_ITEMS)})
    flags = ["-m", "madeup:reasoner", "-t", "boolq", "--template", "reasoning", "--data", data]
    timing, run = _cached(bench, flags)
    readings = _readings(run)
    print(f"A cached run of {readings.total():,} replies of 30 kB: {timing}; {dict(readings)}")
    if readings["wrong"]:
        raise SystemExit("A reply was given the wrong label.")


def _readings(run: Path) -> Counter[str]:
    """Each reply ends by declaring its answer."""
    labels = {"yes": "true", "no": "false"}
    return Counter(
        {None: "unread", labels[item["reply"].split()[-1]]: "right"}.get(
            item["prediction"], "wrong"
        )
        for item in load_run(run).items()
    )


def large_grid(bench: Bench) -> None:
    flags = [*LARGE_GRID.split(), "--data", _suite(bench, RECORD_ITEMS_OF_THE_LARGE_GRID)]
    for seeds in ("0", "0,1"):
        bench.run(*flags, "--seeds", seeds)
        timing, run = bench.run(*flags, "--seeds", seeds, "--offline")
        items = _items_in(run)
        print(f"A cached grid of {items:,} items at 8 shots: {timing} (target: 1 GB)", flush=True)


def _items_in(run: Path) -> int:
    with (run / "items.jsonl").open("rb") as file:
        return sum(1 for _ in file)


def _cached(bench: Bench, flags: list[object]) -> tuple[Timing, Path]:
    bench.run(*flags)
    return bench.median(lambda: bench.run(*flags, "--offline"))


def _suite(bench: Bench, record_items: int) -> Path:
    """SuperGLUE's validation sets. ReCoRD's passages are repeated, with a number added."""
    data = bench.subset(dict.fromkeys(FOLDERS, slice(None)))
    path = data / "ReCoRD" / "val.jsonl"
    rows = islice(cycle(path.read_text().splitlines()), bench.sized(record_items))
    with path.open("w") as file:
        for number, row in enumerate(map(json.loads, rows)):
            row["qas"] = row["qas"][:1]
            row["idx"] = row["qas"][0]["idx"] = number
            row["passage"]["text"] += f" ({number})"
            file.write(json.dumps(row) + "\n")
    return data
