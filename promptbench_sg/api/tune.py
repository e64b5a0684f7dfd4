"""Choosing a template and shot setting on training items, then reporting it once on validation."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

from promptbench_sg.analysis.metrics import exact_metrics
from promptbench_sg.analysis.race import race, schedule
from promptbench_sg.api.options import Models, Options, Tasks
from promptbench_sg.api.session import Session, saved
from promptbench_sg.api.settings import Settings, settle
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.experiment import Cell
from promptbench_sg.core.figures import mean
from promptbench_sg.execution.outcome import result_of
from promptbench_sg.planning.material import Material
from promptbench_sg.planning.plan import Unit, cells
from promptbench_sg.runs.comparison import cell_names
from promptbench_sg.runs.run import Run, suite_row, whole_suites

HOLDOUT = 500
_FEWEST_ITEMS = 10


class _Stopped(Exception):
    """A round is incomplete, so no winner can be named."""


def tune(
    models: Models, tasks: Tasks, *, holdout: int = HOLDOUT, **options: Unpack[Options]
) -> Run:
    """Race a grid's cells on `holdout` training items, and evaluate each task's winner.

    The run holds the winners' results, and `summary["tuning"]` the races.
    """
    settings = settle({"models": models, "tasks": tasks, **options})
    return saved(tuned_run(settings, holdout), settings.execution.out)


def tuned_run(settings: Settings, holdout: int) -> Run:
    experiment = settings.experiment
    if len(experiment.models) > 1:
        raise InputError("tune finds the best prompt for one model. Run it once for each.")
    if experiment.split == "train" or holdout < _FEWEST_ITEMS:
        raise InputError(f"tune needs {_FEWEST_ITEMS} or more training items, and another split.")
    settings = replace(
        settings, experiment=replace(experiment, template=experiment.template or ("all",))
    )
    with Session(settings).opened() as session:
        races = [_Race(session, material, holdout) for material in session.materials]
        if settings.execution.dry_run:
            for each in races:
                each.plan_dearest()
            run = session.price()
            run.summary.pop("budget", None)  # its limits are those of a plain run
            return run
        units: list[Unit] = []
        try:
            for each in races:
                units += each.run()
                session.execute(keep_loaded=True)
        except _Stopped:
            pass
        run = session.finish(units)
    run.summary["tuning"] = [each.report for each in races]
    run.summary["complete"] = run.complete and len(units) == len(races)
    winners = {result.task.name: result for result in run.results}
    run.summary["tuned_suites"] = [suite_row(*each) for each in whole_suites(winners)]
    used = sorted(key for key, job in session.models[0].jobs.items() if job.response)
    run.record["tuned"] = {"holdout": holdout, "keys": used}
    return run


class _Race:
    def __init__(self, session: Session, material: Material, holdout: int) -> None:
        task, experiment = material.task, material.experiment
        if task.diagnostic or "train" in material.split.shared_with:
            raise InputError(
                f"{task.name} has no training split apart from the items that it is scored on, so "
                "a tuned score would be inflated. For your own data, name both in a task file."
            )
        self._session, self._material = session, material
        self._cells = [cell for cell, *_ in cells(experiment, material, session.models[0].backend)]
        if len(self._cells) < 2:
            raise InputError("tune needs candidates: list several templates, shots or seeds.")
        shots = {shot.cluster for cell in self._cells for shot in self._shared_shots(cell)}
        self._training = Material(
            task,
            replace(experiment, split="train", limit=holdout),
            material.recorded,
            keep=lambda example: example.gold is not None and example.cluster not in shots,
        )
        if len(self._training.items) < _FEWEST_ITEMS:
            raise InputError(f"{task.name} has too few training items left beside the shots.")
        self._names = dict(zip(self._cells, cell_names(self._cells), strict=True))
        self.report: dict[str, Any] = {"task": task.name, "winner": None, "rounds": []}

    def run(self) -> list[Unit]:
        winner = race(self._cells, len(self._training.items), self._score)
        self.report |= {"winner": self._names[winner], "cell": winner.id, "settings": winner.axes()}
        return self._session.plan([self._material], winner.__eq__)

    def plan_dearest(self) -> None:
        """Who survives is not known beforehand, so price it as if the longest prompts did."""
        first = self._training.first(1)
        lengths = {cell: self._length(cell, first) for cell in self._cells}
        dearest = sorted(self._cells, key=lengths.__getitem__, reverse=True)
        for each in schedule(len(dearest), len(self._training.items)):
            self._session.plan(
                [self._training.first(each.items)], dearest[: each.candidates].__contains__
            )
        self._session.plan([self._material], dearest[0].__eq__)

    def _length(self, cell: Cell, first: Material) -> int:
        [unit] = self._session.plan([first], cell.__eq__)
        request = unit.asks[0].job.request
        return len(request.text()) + 16 * (request.max_tokens or 0)  # a reply's token costs more

    def _score(self, alive: Sequence[Cell], count: int) -> Mapping[Cell, float]:
        units = self._session.plan([self._training.first(count)], alive.__contains__)
        self._session.execute(keep_loaded=True)
        results = [result_of(unit) for unit in units]
        # An item that fails for one candidate is left out for all.
        failed = {r.group for each in results for r in each.records if r.status == "failed"}
        usable = [[r for r in each.records if r.group not in failed] for each in results]
        if self._session.models[0].stopped or not usable[0]:
            raise _Stopped
        scores = {
            result.cell: mean(exact_metrics(result.task, records).values())
            for result, records in zip(results, usable, strict=True)
        }
        named = {self._names[cell]: score for cell, score in scores.items()}
        self.report["rounds"].append({"items": len(usable[0]), "scores": named})
        return {cell: -math.inf if score is None else score for cell, score in scores.items()}

    def _shared_shots(self, cell: Cell) -> Sequence[Any]:
        experiment = self._material.experiment
        if not cell.shots or experiment.per_item_shots or cell.sampler == "similar":
            return ()
        pick = self._material.pool.picker(
            cell.shots, cell.sampler, cell.seed, False, experiment.shot_ids
        )
        return pick(self._material.items[0].example)
