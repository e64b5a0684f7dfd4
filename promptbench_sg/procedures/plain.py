"""The plain run: every cell on every item, in one round."""

from collections.abc import Sequence

from promptbench_sg.planning.material import Material
from promptbench_sg.planning.units import plan
from promptbench_sg.procedures.base import Account, Round, Rounds, Setup
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.run import Run
from promptbench_sg.runs.summarise import summarise
from promptbench_sg.runs.votes import check_votes, with_votes


class PlainRun:
    def __init__(self, setup: Setup, changed: Sequence[Material] = ()) -> None:
        """`changed` has the same tasks' items in other forms."""
        self._round = Round(plan([*setup.materials, *changed], setup.backends), last=True)
        self._results: Sequence[Result] = ()
        self._votes = setup.materials[0].experiment.vote
        check_votes(((u.cell, u.material.task.name) for u in self._round.units), self._votes)

    def rounds(self) -> Rounds:
        self._results = with_votes((yield self._round).results, self._votes)

    def worst_case(self) -> Sequence[Round]:
        return [self._round]

    def conclude(self, account: Account) -> Run:
        run = summarise(
            self._results, account.manifest, account.usage, account.notes, account.errors
        )
        if len({result.cell for result in self._results}) == 1 and not run.manifest.options.asked():
            return run
        from promptbench_sg.compare.findings import with_verdict  # a tenth of a cached run

        return with_verdict(run)
