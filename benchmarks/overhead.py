"""What the engine itself costs: start-up, and a large grid that is all in the cache."""

import json
import random
import sys
from itertools import cycle, islice
from pathlib import Path
from statistics import median

from bench import Bench, in_child, timed

from promptbench_sg.api.settings import settle
from promptbench_sg.core.messages import Response
from promptbench_sg.planning.units import plan
from promptbench_sg.procedures.session import opened
from promptbench_sg.store.cache import Cache
from promptbench_sg.store.keys import Profiles, cache_key

FOLDERS = ("BoolQ", "CB", "COPA", "MultiRC", "ReCoRD", "RTE", "WiC", "WSC")
RECORD_ITEMS = 10_707  # which makes 20,000 in all
GRID = {
    "tasks": "superglue",
    "template": "classic,cloze,instruct,lettered,question",
    "shots": "8",
    "seeds": "0,1",
}
MODEL = "hf:made/up"


def start_up(_: Bench) -> None:
    runs = [timed([sys.executable, "-m", "promptbench_sg", "--help"]).seconds for _ in range(9)]
    print(f"pbsg --help: {median(runs):.2f} s (target: under 0.3 s)", flush=True)


def cached_grid(bench: Bench) -> None:
    """The scores are made up, and ReCoRD's passages are repeated with a number added."""
    data = bench.subset(dict.fromkeys(FOLDERS, slice(None)))
    _stretch(data / "ReCoRD" / "val.jsonl")
    for seeds in ("0", GRID["seeds"]):
        grid = {**GRID, "seeds": seeds, "data": data}
        items = in_child(_fill_cache, {**grid, "cache": bench.scratch / "cache"})
        flags = [word for name, value in grid.items() for word in (f"--{name}", value)]
        timing, _ = bench.ours("-m", MODEL, *flags, "--offline")
        print(f"A cached grid of {items:,} items at 8 shots: {timing} (target: 1 GB)", flush=True)


def _stretch(path: Path) -> None:
    rows = islice(cycle(path.read_text().splitlines()), RECORD_ITEMS)
    with path.open("w") as file:
        for number, row in enumerate(map(json.loads, rows)):
            row["idx"] = row["qas"][0]["idx"] = number
            row["passage"]["text"] += f" ({number})"
            file.write(json.dumps(row) + "\n")


def _fill_cache(options: dict[str, object]) -> int:
    draw = random.Random(0).random
    settings = settle({"models": MODEL, "offline": True, **options})
    with opened(settings) as session, Cache(settings.execution.cache) as cache:
        units = plan(session.setup.materials, session.setup.backends)
        profiles = Profiles(session.setup.backends[0], None)
        with cache.transaction():
            for request in (ask.request for unit in units for ask in unit.asks):
                scores = tuple(-9 * draw() for _ in request.choices)
                response = Response(logprobs=scores, token_counts=(1,) * len(scores), cost_usd=0.0)
                profile = profiles.of(request)
                cache.put(cache_key(profile, request), profile, response)
    return sum(len(unit.asks) for unit in units)
