"""`--until-clear`: buying items in rounds, and stopping once it is known which level is best."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from promptbench_sg.analysis.stopping import Stratum
from promptbench_sg.compare.findings import with_verdict
from promptbench_sg.compare.pairing import headline
from promptbench_sg.compare.sides import axis_within
from promptbench_sg.compare.stopping import Sequential
from promptbench_sg.core.cell import Cell
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.experiment import Experiment
from promptbench_sg.core.task import Task
from promptbench_sg.planning.material import Material
from promptbench_sg.planning.units import Unit, plan
from promptbench_sg.procedures.base import Account, Outcome, Round, Rounds, Setup
from promptbench_sg.runs.manifest import Looks, Manifest
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.run import Run
from promptbench_sg.runs.summarise import summarise
from promptbench_sg.runs.verdict import Why

_ITEMS_TO_PRICE = 30


class UntilClear:
    def __init__(self, setup: Setup, repeated: Manifest) -> None:
        self._setup = setup
        experiment = setup.materials[0].experiment
        for material in setup.materials if any(experiment.shots) else ():
            _ = material.pool  # here, so that every round shares it and the run records its file
        samples = plan([each.first(_ITEMS_TO_PRICE) for each in setup.materials], setup.backends)
        if not axis_within((unit.cell, unit.material.task.name) for unit in samples):
            raise InputError(
                "--until-clear needs something to compare: several models, templates or settings."
            )
        if "batch" in experiment.calibrate:
            raise InputError(
                "--until-clear cannot go with --calibrate batch, whose answers change as items "
                "are added."
            )
        weights = headline(each.task for each in setup.materials)[1]
        strata = {
            m.task.name: _stratum(m, weights.get(m.task.name, 0.0), samples)
            for m in setup.materials
        }
        self._comparison = Sequential(strata, Manifest(experiment=experiment))
        self._results: dict[tuple[Cell, str], Result] = {}
        self._cut_short = False
        self._units = [(unit.cell, unit.material.task.name) for unit in samples]
        self._recorded = _as_recorded(repeated, experiment, len(samples))

    def rounds(self) -> Rounds:
        if self._recorded:
            self._keep((yield self._recorded_round(self._recorded)))
            return
        materials = self._setup.materials
        for sizes in self._comparison.rounds():
            some = [each.first(sizes[each.task.name]) for each in materials]
            self._keep((yield Round(plan(some, self._setup.backends, self._comparison.is_in))))
            self._comparison.look(list(self._results.values()))
            if self._cut_short:
                return

    def _keep(self, outcome: Outcome) -> None:
        self._results |= {(each.cell, each.task.name): each for each in outcome.results}
        self._cut_short = outcome.stopped

    def _recorded_round(self, looks: Looks) -> Round:
        materials = {each.task.name: each for each in self._setup.materials}
        units: list[Unit] = []
        for (cell, task), count in zip(self._units, looks.reached, strict=True):
            units += plan([materials[task].first(count)], self._setup.backends, cell.__eq__)
        return Round(units, last=True)

    def worst_case(self) -> Sequence[Round]:
        return [Round(plan(self._setup.materials, self._setup.backends))]

    def conclude(self, account: Account) -> Run:
        cause: Why = "budget" if account.budget_reached else "failed"
        results = list(self._results.values())
        looks = self._recorded or self._comparison.looks(
            results, cause if self._cut_short else None
        )
        manifest = account.manifest.changed(looks=looks)
        return with_verdict(
            summarise(results, manifest, account.usage, account.notes, account.errors)
        )


def _as_recorded(repeated: Manifest, experiment: Experiment, results: int) -> Looks | None:
    """A run that came to its own end is repeated on the very items that it had.

    So its replies suffice, even if a later release would have gone on for longer.
    """
    looks = repeated.looks
    if (
        not looks
        or len(looks.reached) != results
        or (looks.stopped and looks.stopped.share is None)
    ):
        return None
    return looks if _decides(repeated.options) == _decides(experiment) else None


def _stratum(material: Material, weight: float, samples: Sequence[Unit]) -> Stratum:
    """An item's price goes by its prompts' length, so that the rounds never depend on the bill."""
    name = material.task.name
    if all(item.example.gold is None for item in material.items):
        raise InputError(f"--until-clear needs gold labels, and {name} has none in this split.")
    asks = [ask for unit in samples if unit.material.task.name == name for ask in unit.asks]
    length = fmean(ask.request.prefix.size + len(ask.request.question) for ask in asks)
    return Stratum(weight, len(material.items), price=max(length, 1.0))


def _decides(experiment: Experiment) -> object:
    """What decides its rounds. A pack has other paths and addresses than its run had."""
    models = [model.identity() for model in experiment.models]
    files = (*experiment.tasks, *experiment.template)
    names = [x.name if isinstance(x, Task) else Path(x).stem for x in files]
    others = replace(experiment, models=(), tasks=(), template=(), data=None, rationales=None)
    return models, names, replace(others, slice=(), precision=None, cascade=False)
