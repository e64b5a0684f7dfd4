"""Choosing a template and shot setting on training items, then reporting it once on validation."""

import math
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import replace

from promptbench_sg.analysis.metrics import exact_metrics
from promptbench_sg.analysis.race import Halving, schedule
from promptbench_sg.backends.base import Backend
from promptbench_sg.core.cell import Cell, cell_names
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.experiment import Experiment, Tuning
from promptbench_sg.core.figures import mean
from promptbench_sg.core.task import Example
from promptbench_sg.planning.grid import pairings
from promptbench_sg.planning.material import Material
from promptbench_sg.planning.units import plan
from promptbench_sg.procedures.base import Account, Outcome, Round, Rounds, Setup
from promptbench_sg.runs.manifest import Tuned
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.run import Run
from promptbench_sg.runs.summarise import summarise
from promptbench_sg.runs.summary import Race, RaceRound

_FEWEST_ITEMS = 10
_CHARACTERS_A_REPLY_TOKEN_COSTS = 16


def tunable(experiment: Experiment, tuning: Tuning) -> Experiment:
    """The experiment as `tune` takes it: with every template, unless some are named."""
    if len(experiment.models) > 1:
        raise InputError("tune finds the best prompt for one model. Run it once for each.")
    if experiment.split == "train" or tuning.holdout < _FEWEST_ITEMS:
        raise InputError(f"tune needs {_FEWEST_ITEMS} or more training items, and another split.")
    return replace(experiment, template=experiment.template or ("all",))


class Tune:
    def __init__(self, setup: Setup, tuning: Tuning) -> None:
        [backend] = setup.backends
        self._tuning = tuning
        self._races = [_TaskRace(each, backend, tuning.holdout) for each in setup.materials]
        self._results: list[Result] = []

    def rounds(self) -> Rounds:
        for race in self._races:
            winner = yield from race.rounds()
            if winner is None:
                return
            self._results += (yield race.final(winner)).results

    def worst_case(self) -> Sequence[Round]:
        return [each for race in self._races for each in race.dearest_rounds()]

    def conclude(self, account: Account) -> Run:
        tuned = Tuned(self._tuning.holdout, tuple(account.keys))
        return summarise(
            self._results,
            account.manifest.changed(tuned=tuned),
            account.usage,
            account.notes,
            account.errors,
            tuning=tuple(race.report for race in self._races),
        )


class _TaskRace:
    def __init__(self, material: Material, backend: Backend, holdout: int) -> None:
        task = material.task
        if task.diagnostic or "train" in material.split.shared_with:
            raise InputError(
                f"{task.name} has no training split apart from the items that it is scored on, so "
                "a tuned score would be inflated. For your own data, name both in a task file."
            )
        self._material, self._backend = material, backend
        self._cells = [pairing.cell for pairing in pairings(material, backend)]
        if len(self._cells) < 2:
            raise InputError("tune needs candidates: list several templates, shots or seeds.")
        shots = {shot.cluster for cell in self._cells for shot in self._shared_shots(cell)}
        self._training = Material(
            task,
            replace(material.experiment, split="train", limit=holdout),
            material.recorded,
            keep=lambda example: example.gold is not None and example.cluster not in shots,
        )
        if len(self._training.items) < _FEWEST_ITEMS:
            raise InputError(f"{task.name} has too few training items left beside the shots.")
        self._names = dict(zip(self._cells, cell_names(self._cells), strict=True))
        self.report = Race(task.name, None, ())

    def rounds(self) -> Generator[Round, Outcome, Cell | None]:
        """Gives the winner, or None if a round was left incomplete."""
        race = Halving(self._cells, len(self._training.items))
        for alive, count in race.stages():
            outcome = yield self._round(self._training.first(count), alive)
            if outcome.stopped or not (scores := self._scores(outcome.results)):
                return None
            race.rank(scores)
        winner = race.leader
        self.report = self.report.changed(
            winner=self._names[winner], cell=winner.id, settings=winner.axes()
        )
        return winner

    def final(self, winner: Cell) -> Round:
        return self._round(self._material, [winner])

    def dearest_rounds(self) -> Iterator[Round]:
        """Who survives is not known beforehand, so price it as if the longest prompts did."""
        lengths = {}
        for unit in self._round(self._training.first(1), self._cells).units:
            request = unit.asks[0].request
            reply = _CHARACTERS_A_REPLY_TOKEN_COSTS * (request.max_tokens or 0)
            lengths[unit.cell] = len(request.text()) + reply
        dearest = sorted(self._cells, key=lengths.__getitem__, reverse=True)
        for stage in schedule(len(dearest), len(self._training.items)):
            yield self._round(self._training.first(stage.items), dearest[: stage.candidates])
        yield self.final(dearest[0])

    def _round(self, material: Material, cells: Sequence[Cell]) -> Round:
        return Round(plan([material], [self._backend], cells.__contains__))

    def _scores(self, results: Sequence[Result]) -> Mapping[Cell, float]:
        # An item that fails for one candidate is left out for all.
        failed = {r.group for each in results for r in each.records if r.status == "failed"}
        usable = [[r for r in each.records if r.group not in failed] for each in results]
        if not usable[0]:
            return {}
        scores = {
            result.cell: mean(exact_metrics(result.task, records).values())
            for result, records in zip(results, usable, strict=True)
        }
        named = {self._names[cell]: score for cell, score in scores.items()}
        rounds = (*self.report.rounds, RaceRound(len(usable[0]), named))
        self.report = self.report.changed(rounds=rounds)
        return {cell: -math.inf if score is None else score for cell, score in scores.items()}

    def _shared_shots(self, cell: Cell) -> Sequence[Example]:
        if self._material.experiment.per_item_shots or cell.sampler == "similar":
            return ()
        return self._material.shot_picker(cell)(self._material.items[0].example)
