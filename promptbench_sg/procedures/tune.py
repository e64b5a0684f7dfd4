"""Choosing a prompt on training items, then testing it once, on others, against the first one."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from promptbench_sg.compare.gains import gains
from promptbench_sg.core.cell import Cell
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.experiment import Tuning, absolute_name
from promptbench_sg.core.model_spec import ModelSpec
from promptbench_sg.planning.material import Material
from promptbench_sg.planning.parts import FEWEST_ITEMS
from promptbench_sg.procedures.base import Account, Round, Rounds, Settings, Setup
from promptbench_sg.procedures.task_race import TaskRace
from promptbench_sg.runs.manifest import Tuned
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.run import Run
from promptbench_sg.runs.summarise import summarise


def tunable(settings: Settings) -> Settings:
    """The settings as `tune` takes them: with every template, unless some are named."""
    experiment, tuning = settings.experiment, settings.tuning or Tuning()
    if len(experiment.models) > 1:
        raise InputError("tune finds the best prompt for one model. Run it once for each.")
    if experiment.split == "train" or tuning.holdout < FEWEST_ITEMS:
        raise InputError(f"tune needs {FEWEST_ITEMS} or more training items, and another split.")
    if experiment.until_clear:
        raise InputError("--until-clear is for run. tune drops its losers by itself.")
    if experiment.vote:
        raise InputError("tune keeps one setting a task, so there is nothing to --vote over.")
    draws_for_each_item = experiment.per_item_shots or "similar" in experiment.sampler
    if draws_for_each_item and isinstance(experiment.rationales, ModelSpec):
        raise InputError(
            "tune has a model write rationales only for shots that all items share. Leave out "
            "--per-item-shots and --sampler similar, or take --rationales from a file."
        )
    templates = experiment.template or ("all",)
    return replace(settings, experiment=replace(experiment, template=templates))


class Tune:
    def __init__(self, setup: Setup, settings: Settings) -> None:
        [backend] = setup.backends
        self._tuning = tuning = settings.tuning or Tuning()
        self._offline = settings.execution.offline
        repeated = settings.repeated.tuned
        self._has_start = has_start = not repeated or repeated.has_start or bool(tuning.propose)
        self._keeps_ties = not repeated or repeated.keeps_ties
        proposer = setup.backend_for(tuning.propose) if tuning.propose else None
        if proposer:
            proposer.check_method("generate", False)
        raced = [each for each in setup.materials if not each.task.diagnostic]
        self._diagnostics = _diagnostics_by_task(setup.materials)
        self._races = [
            TaskRace(
                _with_own_template(each) if has_start else each,
                backend,
                tuning,
                proposer,
                self._keeps_ties,
            )
            for each in raced
        ]
        self._winners: list[Result] = []
        self._starts: list[Result] = []

    def rounds(self) -> Rounds:
        for race in self._races:
            winner = yield from race.rounds()
            if winner is None:
                return
            diagnostics = self._diagnostics[race.report.task]
            self._winners += (yield race.final(winner, diagnostics)).results
        # Last, so that a budget goes to the winners first.
        self._starts += (yield self._round_of_starts()).results

    def worst_case(self) -> Sequence[Round]:
        races = (race.dearest_rounds(self._diagnostics[race.report.task]) for race in self._races)
        return [*chain.from_iterable(races), self._round_of_starts()]

    def _round_of_starts(self) -> Round:
        tested = [race for race in self._races if self._has_start and race.has_gold]
        return Round([unit for race in tested for unit in race.final(race.start).units], last=True)

    def conclude(self, account: Account) -> Run:
        tuning, races = self._tuning, self._races
        tuned = Tuned(
            tuning.holdout,
            tuple(account.keys),
            has_start=self._has_start,
            keeps_ties=self._keeps_ties,
            propose=tuning.propose.to_table() if tuning.propose else None,
            proposals=tuning.proposals if tuning.propose else None,
            proposed={
                task: tuple(race.proposed)
                for race in races
                for task in self._tasks_of(race)
                if race.proposed
            },
        )
        notes = [*account.notes, *(text for race in races for text in _notes(race))]
        errors, starts = account.errors, self._starts
        all_tested = not any(each.counts["failed"] for each in starts)
        if self._offline and not (all_tested or tuning.propose or self._lacks_a_winners_reply()):
            # The winners are whole without them, and an early cache never held them.
            notes.append("The cache lacks the starting prompt's replies, so no gain was tested.")
            errors, starts, all_tested = (), [], True
        run = summarise(
            self._winners,
            account.manifest.changed(tuned=tuned),
            account.usage,
            notes,
            errors,
            tuning=tuple(race.report for race in races),
        )
        names: dict[tuple[str, Cell], str] = {
            (race.report.task, cell): name for race in races for cell, name in race.names().items()
        }
        found = gains(starts, run, names)
        return run.amended(gains=found or None, complete=run.complete and all_tested)

    def _tasks_of(self, race: TaskRace) -> list[str]:
        return [race.report.task, *(x.task.name for x in self._diagnostics[race.report.task])]

    def _lacks_a_winners_reply(self) -> bool:
        return any(each.counts["failed"] for each in self._winners)


def _diagnostics_by_task(materials: Sequence[Material]) -> dict[str, list[Material]]:
    """A diagnostic has no training items, so it takes the winner of its shots' task."""
    found: dict[str, list[Material]] = {x.task.name: [] for x in materials if not x.task.diagnostic}
    for material in (each for each in materials if each.task.diagnostic):
        task = material.task
        if task.shots_from not in found:
            raise InputError(
                f"{task.name} has no training split, so a score tuned on it would be inflated."
                + (
                    f" Add {task.shots_from}, whose winner it then takes."
                    if task.shots_from
                    else ""
                )
            )
        found[task.shots_from].append(material)
    return found


def _with_own_template(material: Material) -> Material:
    """The template that a task file names is the one to beat, so `all` includes it here."""
    experiment, own = material.experiment, material.task.template
    if not own or "all" not in experiment.template:
        return material
    templates = (*experiment.template, absolute_name(own))
    return replace(material, experiment=replace(experiment, template=templates))


def _notes(race: TaskRace) -> Sequence[str]:
    notes = list(race.proposing.notes) if race.proposing else []
    if race.report.cell and not race.report.winner:
        notes.append(
            f"{race.report.task}: no candidate scored above 0, so none won. pbsg show RUN has the "
            "replies to the one that was evaluated."
        )
    return notes
