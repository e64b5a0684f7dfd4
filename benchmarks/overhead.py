"""What the engine itself costs: start-up, and large runs that are all in the cache."""

import json
from collections import Counter
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path
from statistics import median

from bench import Bench, check_same_items, in_child, report_gain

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
    runs = [bench.now.command("--help").seconds for _ in range(9)]
    print(f"pbsg --help: {median(runs):.2f} s (target: under 0.3 s)", flush=True)


def cached_grid(bench: Bench) -> None:
    flags = [*GRID.split(), "--data", _suite(bench, RECORD_ITEMS)]
    runs = _cached(bench, flags, "A cached grid of {:,} generated items", "2.5x")
    run_of = dict(zip(bench.sides, runs, strict=True))
    (now, _), (earlier, _) = bench.in_turns(
        lambda side: (side.command("compare", run_of[side]), run_of[side])
    )
    report_gain("compare on that grid", now, earlier, "2x")


def cached_reasoning(bench: Bench) -> None:
    data = bench.subset({"BoolQ": slice(REASONING_ITEMS)})
    flags = ["-m", "madeup:reasoner", "-t", "boolq", "--template", "reasoning", "--data", data]
    _cached(bench, flags, "A cached run of {:,} replies of 30 kB", "3x", _check_last_lines)


def _check_last_lines(now: Path, earlier: Path) -> int:
    """Each reply ends by declaring its answer. That is the test, as a version may misread it."""
    ours, theirs = (in_child(_readings, run) for run in (now, earlier))
    print(f"Replies read now: {dict(ours)}; by the earlier version: {dict(theirs)}")
    if ours["wrong"]:
        raise SystemExit("This version gave a reply the wrong label.")
    return ours.total()


def _readings(run: Path) -> Counter[str]:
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
        bench.now.run(*flags, "--seeds", seeds)
        timing, run = bench.now.run(*flags, "--seeds", seeds, "--offline")
        with (run / "items.jsonl").open("rb") as file:
            items = sum(1 for _ in file)
        print(f"A cached grid of {items:,} items at 8 shots: {timing} (target: 1 GB)", flush=True)


def _cached(
    bench: Bench,
    flags: list[object],
    name: str,
    target: str,
    check: Callable[[Path, Path], int] = check_same_items,
) -> list[Path]:
    """Both versions replay a cache that the earlier one wrote. Gives their run folders."""
    bench.earlier.run(*flags)
    replay = [*flags, "--offline", "--cache", bench.earlier.cache]
    (now, run), (earlier, old) = bench.in_turns(lambda side: side.run(*replay))
    count = check(run, old)
    report_gain(name.format(count), now, earlier, target, "the answers were checked")
    return [run, old]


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
