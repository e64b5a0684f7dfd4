"""Carrying out one study, as a user would."""

import re
import zlib
from collections.abc import Iterator
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from io import StringIO
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from promptbench_sg import compare, evaluate, rescore, run_experiment
from promptbench_sg.cli import run_command
from studies.designs import FAMILIES
from studies.world import World

QUIETLY = {"progress": False, "cache": "cache"}
_FORECAST = re.compile(r"(--limit (?P<limit>\d+))? would settle it with .*? (?P<chance>\d+)%")


@contextmanager
def drawn(family: str, trial: int) -> Iterator[tuple[World, dict[str, Any]]]:
    """A world in a folder of its own, and the options of its run."""
    seed = zlib.crc32(family.encode()), trial
    world = World(FAMILIES[family](np.random.default_rng(seed)), seed)
    with TemporaryDirectory() as folder, chdir(folder):
        yield world, {**world.write_files(), **world.design.options, **QUIETLY}


def verdict(world: World, options: dict[str, Any]) -> dict[str, Any]:
    """The JSON at the end of the design's route."""
    first, *others = models = world.names
    asked = {name: options[name] for name in ("margin", "slice") if name in options}
    match world.design.route:
        case "several runs":
            return compare([evaluate(model, **options) for model in models], **asked)
        case "gate":
            runs = [evaluate(model, **options) for model in models]
            return compare(runs, fail_on="unproven", **asked)
        case "add-model" if others[1:] or "until_clear" not in options:
            evaluate(others, out="earlier", **options)
            return run_experiment("earlier", add_model=first, **QUIETLY).summary
        case "forecast":
            few = evaluate(models, **options).summary
            if not (said := _FORECAST.search(" ".join(few["conclusion"]))):
                return few
            more = evaluate(models, **options | {"limit": said["limit"]}).summary
            return few | {"forecast": int(said["chance"]), "settled": bool(more["best"])}
        case "rescore":
            return rescore(evaluate(models, **options)).summary
        case "pack":
            evaluate(models, out="earlier", **options)
            with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
                run_command(["pack", "earlier", "-o", "pack.zip", "--cache", "cache"])
            return run_experiment("pack.zip", **QUIETLY).summary
    return evaluate(models, **options).summary
