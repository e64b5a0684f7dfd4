"""`--until-clear`: buying items in rounds, and stopping once it is known which level is best."""

from collections.abc import Sequence
from statistics import fmean

from promptbench_sg.analysis.stopping import Stratum
from promptbench_sg.core.cell import AXES, Cell
from promptbench_sg.core.errors import InputError
from promptbench_sg.planning.material import Material
from promptbench_sg.planning.units import Unit, plan
from promptbench_sg.procedures.base import Account, Round, Rounds, Setup
from promptbench_sg.runs.levels import Source, factor_within, headline, level_name, levels_of
from promptbench_sg.runs.manifest import Manifest
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.run import Run
from promptbench_sg.runs.sequential import Sequential
from promptbench_sg.runs.summarise import summarise
from promptbench_sg.runs.verdict import Why

_ITEMS_TO_PRICE = 30


class UntilClear:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        experiment = setup.materials[0].experiment
        for material in setup.materials if any(experiment.shots) else ():
            _ = material.pool  # here, so that every round shares it and the run records its file
        samples = plan([each.first(_ITEMS_TO_PRICE) for each in setup.materials], setup.backends)
        by = factor_within((unit.cell, unit.material.task.name) for unit in samples)
        if by is None:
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
        levels = list(dict.fromkeys(level_name(AXES[by], unit.cell) for unit in samples))
        self._comparison = Sequential(by, levels, strata, experiment.margin)
        self._results: dict[tuple[Cell, str], Result] = {}
        self._cut_short = False

    def rounds(self) -> Rounds:
        materials = self._setup.materials
        data = Manifest(
            experiment={"limit": materials[0].experiment.limit},
            data={each.task.name: each.data_files() for each in materials},
        )
        for sizes in self._comparison.rounds():
            some = [each.first(sizes[each.task.name]) for each in materials]
            outcome = yield Round(plan(some, self._setup.backends, self._comparison.is_in))
            self._results |= {(each.cell, each.task.name): each for each in outcome.results}
            self._comparison.look(Source("", outcome.results, data))
            if outcome.stopped:
                self._cut_short = True
                return

    def worst_case(self) -> Sequence[Round]:
        return [Round(plan(self._setup.materials, self._setup.backends))]

    def conclude(self, account: Account) -> Run:
        cause: Why = "budget" if account.budget_reached else "failed"
        verdict, stopped = self._comparison.verdict(cause if self._cut_short else None)
        results = list(self._results.values())
        if verdict:
            levels = levels_of([Source("", results, account.manifest)], verdict.effects[0].by)
            versions = {level.name: level.versions for level in levels}
            standings = (s.changed(versions=versions.get(s.level, ())) for s in verdict.standings)
            verdict = verdict.changed(standings=tuple(standings))
        return summarise(
            results,
            account.manifest,
            account.usage,
            account.notes,
            account.errors,
            verdict=verdict,
            stopped=stopped,
        )


def _stratum(material: Material, weight: float, samples: Sequence[Unit]) -> Stratum:
    """An item's price goes by its prompts' length, so that the rounds never depend on the bill."""
    name = material.task.name
    if all(item.example.gold is None for item in material.items):
        raise InputError(f"--until-clear needs gold labels, and {name} has none in this split.")
    asks = [ask for unit in samples if unit.material.task.name == name for ask in unit.asks]
    length = fmean(ask.request.prefix.size + len(ask.request.question) for ask in asks)
    return Stratum(weight, len(material.items), price=max(length, 1.0))
