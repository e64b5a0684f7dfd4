"""Finding past runs, and naming new ones."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from itertools import count
from pathlib import Path

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.frozen import Frozen
from promptbench_sg.core.suites import SUITES, suite_tasks
from promptbench_sg.runs.edits import edits_between, items_of
from promptbench_sg.runs.manifest import Manifest, manifest_from
from promptbench_sg.runs.summary import Summary, summary_from
from promptbench_sg.store import folder

LATEST, PREVIOUS = "latest", "previous"
USUAL_FOLDER = Path("runs")
_NAMES_IN_A_FOLDER_NAME = 2
_LONGEST_NAME = 24


class Listed(Frozen, frozen=True):
    run: str
    created: str | None
    models: tuple[str, ...]
    tasks: tuple[str, ...]
    score: float | None
    """The top of its standings, or its only score."""
    best: str | None
    """Whose score that is, where there are several."""
    partial: bool
    complete: bool
    cost_usd: float | None
    """What the run spent."""
    note: str | None
    edits: tuple[str, ...] = ()
    """Since the last run on the same tasks."""
    best_so_far: bool = False
    """It has the top score of several complete runs on the same items."""


def run_folders(place: Path | None = None) -> list[Path]:
    """The last saved first. Without a place: those under runs/, and those in this folder."""
    if place and not place.is_dir():
        raise InputError(f"{place} is not a folder.")
    places = [place] if place else [USUAL_FOLDER, Path()]
    found = (each for one in places for each in one.glob(f"[!.]*/{folder.MANIFEST}"))
    return [each.parent for each in sorted(found, key=lambda each: -each.stat().st_mtime_ns)]


def resolved(path: Path) -> Path:
    """The folder that a run's name stands for.

    `latest` is the newest run and `previous` the one before. `DIR/latest` looks in DIR.
    """
    if path.name not in (LATEST, PREVIOUS) or path.exists():
        return path
    place = path.parent if len(path.parts) > 1 else None
    if not (found := run_folders(place)[path.name == PREVIOUS :]):
        raise InputError(
            f"There is no run in {place or 'runs/ or this folder'} to be the {path.name} one."
        )
    return found[0]


def catalogue(place: Path | None, problems: list[str]) -> list[Listed]:
    """The newest first. No items are read, so it is quick however large the runs are."""
    found: list[Listed] = []
    last_on: dict[tuple[str, ...], Manifest] = {}
    rivals: dict[object, list[int]] = defaultdict(list)
    for path in reversed(run_folders(place)):
        try:
            summary, manifest = figures_in(path)
        except InputError as error:
            problems.append(str(error))
            continue
        each = _listed(path, summary, manifest)
        if manifest.experiment:  # predictions from elsewhere have no settings to edit
            if earlier := last_on.get(each.tasks):
                each = each.changed(edits=tuple(edits_between(earlier, manifest)))
            last_on[each.tasks] = manifest
        if each.complete and each.score is not None and not manifest.looks:
            rivals[items_of(manifest)].append(len(found))
        found.append(each)
    for best in (max(x, key=lambda n: found[n].score or 0.0) for x in rivals.values() if x[1:]):
        found[best] = found[best].changed(best_so_far=True)
    return found[::-1]


def figures_in(path: Path) -> tuple[Summary, Manifest]:
    stored = folder.read_figures(path)
    summary = summary_from(stored.summary, stored.cells, path / folder.SUMMARY)
    return summary, manifest_from(stored.manifest, path)


def _listed(path: Path, summary: Summary, manifest: Manifest) -> Listed:
    rows, score, best = summary.results, None, None
    overall = summary.tuned_suites or summary.suites
    if standings := summary.verdict.standings:
        score, best = standings[0].score, standings[0].level
    elif scores := [each.score for each in overall or rows if each.score is not None]:
        score = sum(scores) / len(scores)
    return Listed(
        str(path),
        manifest.created,
        tuple(dict.fromkeys(row.cell.model for row in rows)),
        tuple(_with_suites(list(dict.fromkeys(row.task for row in rows)))),
        score,
        best,
        partial=any(row.partial for row in rows),
        complete=summary.complete,
        cost_usd=summary.usage.dollars(),
        note=manifest.note,
    )


def _with_suites(tasks: list[str]) -> list[str]:
    for suite in SUITES:
        if set(members := suite_tasks(suite)) <= set(tasks):
            tasks = [suite, *(task for task in tasks if task not in members)]
    return tasks


def new_folder(*kinds_of_name: Sequence[str]) -> Path:
    """Such as runs/2026-03-01-142501-gpt-6-luna-superglue-3fa. The end keeps processes apart."""
    stamp, process = f"{datetime.now():%Y-%m-%d-%H%M%S}", f"{os.getpid() % 4096:03x}"
    name = "-".join(filter(None, [stamp, *map(_in_brief, kinds_of_name), process]))
    paths = (USUAL_FOLDER / (name + "+" * n) for n in count())
    return next(path for path in paths if not path.exists())


def _in_brief(names: Sequence[str]) -> str:
    words = [re.sub(r"[^\w.]+", "-", name).strip("-.")[:_LONGEST_NAME] for name in names]
    if len(words) > _NAMES_IN_A_FOLDER_NAME:
        words[1:] = [f"{len(words) - 1}-more"]
    return "+".join(words).encode()[:80].decode(errors="ignore")
