"""The plain run: every cell on every item, in one round."""

from collections.abc import Iterator, Sequence

from promptbench_sg.planning.units import plan
from promptbench_sg.procedures.base import Account, Round, Rounds, Setup
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.run import Run
from promptbench_sg.runs.summarise import summarise
from promptbench_sg.runs.votes import check_votes, repeats_are_copies, with_votes


class PlainRun:
    def __init__(self, setup: Setup) -> None:
        self._round = Round(plan(setup.materials, setup.backends), last=True)
        self._results: Sequence[Result] = ()
        self._votes = setup.materials[0].experiment.vote
        check_votes(((u.cell, u.material.task.name) for u in self._round.units), self._votes)

    def rounds(self) -> Rounds:
        self._results = with_votes((yield self._round).results, self._votes)

    def worst_case(self) -> Sequence[Round]:
        return [self._round]

    def conclude(self, account: Account) -> Run:
        notes = [*account.notes, *self._about_seeds()]
        return summarise(self._results, account.manifest, account.usage, notes, account.errors)

    def _about_seeds(self) -> Iterator[str]:
        """Release 0.1.0 sent a hosted model one seed with every repeat, under today's keys."""
        for backend in dict.fromkeys(unit.backend for unit in self._round.units):
            spec = backend.spec
            if "seed" in spec.params and spec.temperature and backend.capabilities.takes_messages:
                own = [each for each in self._results if each.cell.model == spec.title]
                if repeats_are_copies(own):
                    yield (
                        f"{spec.title} gave the same replies in every repeat. If release 0.1.0 "
                        "cached them, they all had one seed: ask anew with --cache-tag."
                    )
