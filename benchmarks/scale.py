"""Large jobs: the work for each request, a task of many classes, and a million rows."""

import csv
import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

from bench import HERE, Bench, Timing

IN_FLIGHT = 64
MODEL = "openai:gpt-6-luna"
FEW, MANY, MANY_FOR_A_PEER, ROUNDS = 200, 8_200, 1_200, 3
ITEMS, CLASSES = 16_000, 1_000
ROWS = (100_000, 1_000_000)


def _text(number: int) -> str:
    return (
        f"Parcel {number} left the depot on Monday, and has not been seen since the strike began."
    )


@contextmanager
def instant_server() -> Iterator[dict[str, str]]:
    """Gives the variables that lead a client to it."""
    command = [sys.executable, HERE / "instant_server.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield {"OPENAI_BASE_URL": server.stdout.readline().strip(), "OPENAI_API_KEY": "none"}
        finally:
            server.terminate()


def _calls_made(variables: dict[str, str]) -> int:
    connection = HTTPConnection(urlsplit(variables["OPENAI_BASE_URL"]).netloc)
    connection.request("GET", "/v1/calls")
    return int(connection.getresponse().read())


def _boolq(bench: Bench, count: int) -> Path:
    """The validation file of a made-up BoolQ, whose data folder is two levels up."""
    folder = bench.scratch / str(count) / "BoolQ"
    folder.mkdir(parents=True, exist_ok=True)
    for name, size in (("train.jsonl", 2), ("val.jsonl", count)):
        rows = (
            {"idx": n, "passage": _text(n), "question": "is it late", "label": n % 2 == 0}
            for n in range(size)
        )
        (folder / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder / "val.jsonl"


def work_for_each_request(bench: Bench) -> None:
    """The CPU time of a large job less that of a small one, so that start-up does not count."""
    with instant_server() as variables:
        ours = ["--concurrency", IN_FLIGHT, "--budget", 1000]

        def bare(way: str, file: Path) -> Timing:
            return bench.python(HERE / "bare_loops.py", way, file, IN_FLIGHT, environment=variables)

        def run(file: Path) -> tuple[Timing, Path]:
            flags = ["-m", MODEL, "-t", "boolq", "--data", file.parents[1], *ours]
            return bench.run(*flags, *bench.empty_cache(), environment=variables)

        def predict(file: Path) -> Timing:
            flags = [evaluated, file, "-o", bench.scratch / "out.csv", *ours]
            return bench.command("predict", *flags, *bench.empty_cache(), environment=variables)

        def lm_eval(file: Path) -> Timing:
            url = f"{variables['OPENAI_BASE_URL']}/chat/completions"
            flags = ["--model-args", f"model=local,base_url={url},num_concurrent={IN_FLIGHT}"]
            flags += ["--model", "local-chat-completions", "--generate", "--no-index"]
            flags += ["--tasks", "boolq", "--data", file.parents[1]]
            cache = bench.empty_cache()[1]
            return bench.peer(*flags, "--cache", f"{cache}/replies", environment=variables)[0]

        def inspect(file: Path) -> Timing:
            return bench.inspect(file, IN_FLIGHT, bench.scratch / "logs", environment=variables)

        def further(client: Callable[[Path], Timing], many: int) -> float:
            sizes, seconds = (2, 4) if bench.smoke else (FEW, many), []
            for size in sizes:
                _calls_made(variables)
                seconds.append(client(_boolq(bench, size)).cpu_seconds)
                if (made := _calls_made(variables)) != size:
                    raise SystemExit(f"A client made {made} calls for {size} items.")
            return 1000 * (seconds[1] - seconds[0]) / (sizes[1] - sizes[0])

        evaluated = run(_boolq(bench, 2))[1]
        clients = {
            "A bare loop on the SDK's raw post": partial(bare, "raw"),
            "pbsg run": lambda file: run(file)[0],
            "pbsg predict": predict,
            "A bare loop on the SDK's typed call": partial(bare, "typed"),
            "aiohttp alone": partial(bare, "aiohttp"),
        }
        # They take turns, so that a slow spell of the machine falls on all of them.
        rounds = [
            [further(client, MANY) for client in clients.values()]
            for _ in range(1 if bench.smoke else ROUNDS)
        ]
        times = dict(zip(clients, map(median, zip(*rounds, strict=True)), strict=True))
        for name, peer in (("lm-eval", lm_eval), ("Inspect", inspect)):
            peer(_boolq(bench, 2))  # the first start compiles its code
            times[name] = further(peer, MANY_FOR_A_PEER)
    raw = next(iter(times.values()))
    print("CPU time for each further request (target for pbsg: at most 1.5x the raw loop)")
    for name, milliseconds in times.items():
        print(f"  {name}: {milliseconds:.2f} ms, {milliseconds / raw:.2f}x", flush=True)


def _write_rows(path: Path, header: list[str], rows: Iterator[list[object]]) -> Path:
    with path.open("w", newline="") as file:
        csv.writer(file).writerow(header)
        csv.writer(file).writerows(rows)
    return path


def many_classes(bench: Bench) -> None:
    items, classes = (40, 4) if bench.smoke else (ITEMS, CLASSES)
    names = ["".join(chr(ord("a") + int(digit)) for digit in f"{n:03}") for n in range(classes)]
    rows = ([_text(n)[:70], f"topic_{names[n % classes]}"] for n in range(items))
    file = _write_rows(bench.scratch / "topics.csv", ["text", "label"], rows)
    timing, run = bench.run("-m", "madeup:a", "-t", file, "--answer", "class")
    megabytes = sum(each.stat().st_size for each in run.iterdir()) / 1e6
    print(
        f"{items:,} items of {classes:,} classes, from {file.stat().st_size / 1e6:.1f} MB: {timing}"
    )
    print(f"  its folder has {megabytes:.0f} MB (target: under 40)")
    print(f"  showing one item: {bench.command('show', run, '--id', 7)} (target: under 0.3 GB)")


def million_rows(bench: Bench) -> None:
    """With a model that answers at once in the process, so that all the time is our own."""
    labelled = ([_text(-n), ("yes", "no")[n % 2]] for n in range(1, 41))
    task = _write_rows(bench.scratch / "late.csv", ["text", "label"], labelled)
    _, run = bench.run("-m", "madeup:a", "-t", task, "--shots", 3)
    for size in map(bench.sized, ROWS):
        rows = ([n, _text(n), ("web", "voice")[n % 2]] for n in range(size))
        file = _write_rows(bench.scratch / "new.csv", ["id", "text", "channel"], rows)
        out = bench.scratch / "out.csv"
        timing = bench.command("predict", run, file, "-o", out, *bench.empty_cache())
        with out.open() as written:
            if sum(line.endswith(",ok\n") for line in written) != size:
                raise SystemExit("Some rows have no label.")
        print(f"predict on {size:,} rows: {timing}, {timing.cpu_seconds:.0f} s of CPU", flush=True)
