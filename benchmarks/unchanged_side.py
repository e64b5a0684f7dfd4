"""One side of unchanged.py: records the scenarios under whichever code is on the path."""

import json
import shutil
import sys
import time
from pathlib import Path

from helpers.released import scenarios
from helpers.released.differences import differences
from helpers.released.recorder import Recorder, recording

import promptbench_sg

BUNDLE = "all.jsonl.gz"


def record(pbsg: Recorder, scenario: str) -> None:
    getattr(scenarios, scenario)(pbsg)
    pbsg(f"cache export {BUNDLE}")


def replay(pbsg: Recorder) -> list[str]:
    """Opens and repeats the run folders that are here. Gives what did not come out the same."""
    problems = []
    pbsg(f"cache import {BUNDLE} --cache imported")
    for folder in sorted(path.parent for path in Path().glob("*/run.json")):
        stored = json.loads((folder / "summary.json").read_text())
        manifest = json.loads((folder / "run.json").read_text())
        run = pbsg.python(f"load_run {folder}", lambda at=folder: promptbench_sg.load_run(at))
        if run is None or run.summary != stored:
            problems.append(f"{folder} does not open as it was stored")
        by_function = any("parser" in step for step in manifest.get("rescored", ()))
        if not stored["complete"] or by_function or "experiment" not in manifest:
            continue
        for source, option in (("cache", ""), ("bundle", "--cache imported")):
            step = pbsg(f"run {folder} --offline {option} --out {source}/{folder} --json")
            where = f"{folder}, from the {source}"
            if step["status"] or step["asked"] or step["json"]["usage"]["requests"]:
                problems.append(f"{where}: status {step['status']}, {len(step['asked'])} requests")
                continue
            for part in ("results", "suites"):
                found = differences(stored[part], step["json"][part], (part,), additions=True)
                problems += [f"{where}: {path} was {old}, is {new}" for path, old, new in found][:1]
    return problems


def main(side: str, code: str, keep: str, port: str, *names: str) -> None:
    """Both sides work at one path, since run folders hold absolute ones."""
    assert Path(promptbench_sg.__file__).is_relative_to(code), promptbench_sg.__file__
    work, results = Path(keep, "work"), Path(keep, side)
    for name in names:
        started = time.process_time()
        stored = Path(keep, "old", name)
        shutil.rmtree(work / name, ignore_errors=True)
        with recording(work, name, int(port)) as fresh:
            record(fresh, name)
        shutil.rmtree(results / name, ignore_errors=True)
        shutil.move(work / name, results / name)
        shutil.copytree(stored, work / name)
        with recording(work, name, int(port)) as again:
            problems = replay(again)
        steps = fresh.steps | {f"stored: {step}": found for step, found in again.steps.items()}
        (results / f"{name}.json").write_text(json.dumps({"steps": steps, "problems": problems}))
        seconds = time.process_time() - started
        print(f"{side} {name}: {len(steps)} steps, {seconds:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    main(*sys.argv[1:])
