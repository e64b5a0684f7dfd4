"""A report's rows, and each row's score on one task or suite."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from promptbench_sg.compare.sides import Side
from promptbench_sg.core.cell import AXES, Cell
from promptbench_sg.core.frozen import Interval
from promptbench_sg.report.table import NOTHING, figure, percent
from promptbench_sg.runs.costs import spent_on
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.summary import ScoreRow, SuiteRow, TunedSuite
from promptbench_sg.runs.verdict import Standing

UNREADABLE = ("unparsed", "refused", "truncated", "too_long")


Scored = ScoreRow | SuiteRow | TunedSuite | Standing


def levels_of(cell: Cell) -> dict[str, str]:
    """Each axis's level as text. What an import does not say of its prompts is a dash."""
    levels = {
        name: "none" if (level := cell.level(axis)) is None else str(axis.shorten(level))
        for name, axis in AXES.items()
    }
    unknown = [] if cell.shots_in_words else ["shots", "seed", "sampler"]
    if cell.scoring is None and cell.template == "none":
        unknown += ["template", "form"]
    return levels | dict.fromkeys(unknown, NOTHING) | {"scoring": cell.scoring or "imported"}


@dataclass(frozen=True, eq=False)
class Setting:
    """A row: one cell of one run, a tuned run's winners, or several settings pooled."""

    name: str
    run: int
    sides: Sequence[Side]
    members: Sequence["Setting"] = ()
    """The settings that it pools."""

    @property
    def cell(self) -> Cell:
        return self.sides[0].cell

    @property
    def is_tuned(self) -> bool:
        """Whether its tasks were run with different cells."""
        return len(self.sides) > 1 and not self.members

    @property
    def results(self) -> list[Result]:
        return [result for side in self.sides for result in side.run_of]

    def as_side(self) -> Side:
        whole = Side(self.name)
        for side in self.sides:
            for result, run in side.run_of.items():
                whole.add(result, run)
        return whole

    def axes(self) -> dict[str, str]:
        each = [levels_of(side.cell) for side in self.sides]
        found = {name: list(dict.fromkeys(levels[name] for levels in each)) for name in AXES}
        return {
            name: "tuned" if self.is_tuned and len(levels) > 1 else ", ".join(levels)
            for name, levels in found.items()
        }


@dataclass(frozen=True, eq=False)
class Entry:
    """One setting's score on a task or a suite."""

    setting: Setting
    results: Sequence[Result]
    row: Scored | None
    """None for a suite score that is withheld."""
    parts: Sequence["Entry"] = ()
    """The entries that it pools."""

    @property
    def withheld(self) -> bool:
        return self.row is None and any(result.scored for result in self.results)

    @property
    def score(self) -> float | None:
        return self.row.score if self.row else None

    @property
    def ci95(self) -> Interval | None:
        return self.row.ci95 if self.row else None

    @property
    def partial(self) -> bool:
        return bool(self.row and self.row.partial)

    @property
    def baseline(self) -> float | None:
        if self.parts:
            return self.parts[0].baseline
        return self.row.baseline if isinstance(self.row, ScoreRow) else None

    @property
    def metrics(self) -> Mapping[str, float | None]:
        return self.row.metrics if isinstance(self.row, ScoreRow) else {}

    @property
    def categories(self) -> Mapping[str, Mapping[str, Any]]:
        return self.row.categories if isinstance(self.row, ScoreRow) else {}

    @cached_property
    def n(self) -> int:
        """The items behind the score, or all of them where there is none."""
        if isinstance(self.row, Standing):
            return self.row.n
        by_task = {result.task.name: result for result in self.results}
        return sum(len(result.scored or result.records) for result in by_task.values())

    @cached_property
    def counts(self) -> Counter[str]:
        return sum((Counter(result.counts) for result in self.results), Counter())

    @property
    def answered(self) -> int:
        return sum(len(result.records) for result in self.results) - self.counts["failed"]

    @cached_property
    def cost_usd(self) -> float | None:
        return spent_on(record for each in self.results for record in each.records)

    @cached_property
    def items(self) -> int:
        """Equal for entries that were scored on the same items."""
        return hash(frozenset(r.content or r.id for each in self.results for r in each.scored))

    @property
    def text(self) -> str:
        if self.score is not None:
            return figure(self.score)
        if self.withheld:
            return "withheld"
        return "undefined" if any(result.scored for result in self.results) else "no score"

    @property
    def unread(self) -> int:
        """How many replies gave no answer."""
        return sum(self.counts[kind] for kind in UNREADABLE)

    def problems(self) -> dict[str, str]:
        """Each kind of reply that is counted apart, and how many of it there are."""
        counts, kinds = self.counts, (*UNREADABLE, "extracted")
        found = {
            k: f"{percent(counts[k], self.answered)} {k.replace('_', ' ')}"
            for k in kinds
            if counts[k]
        }
        if counts["failed"]:
            found["failed"] = f"{counts['failed']:,} failed or not sent"
        return found

    def flags(self) -> list[str]:
        """What a reader must know wherever the score appears."""
        return [*(["partial"] if self.partial else []), *self.problems().values()]
