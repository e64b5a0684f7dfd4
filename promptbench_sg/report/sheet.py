"""The scores of some runs as settings by tasks: what the tables, charts and page all show."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from promptbench_sg.core.cell import AXES, Cell, differing_axes
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.figures import total
from promptbench_sg.core.suites import SUITES, suite_tasks
from promptbench_sg.report import wording
from promptbench_sg.report.published import human_score
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.run import Run
from promptbench_sg.runs.sides import Side, sides_of, without_twins
from promptbench_sg.runs.summary import ScoreRow, SuiteRow

_ALWAYS_STATED = ("model", "template", "shots", "scoring")
UNREADABLE = ("unparsed", "refused", "truncated")


@dataclass(frozen=True)
class Setting:
    """One cell of one run."""

    name: str
    cell: Cell
    run: int

    def axes(self) -> dict[str, str]:
        axes = {name: self.cell.level(axis) for name, axis in AXES.items()}
        axes["scoring"] = self.cell.scoring or "imported"
        return {key: "none" if value is None else str(value) for key, value in axes.items()}


@dataclass(frozen=True, eq=False)
class Entry:
    """One setting's score on a task or a suite."""

    setting: Setting
    results: Sequence[Result]
    row: ScoreRow | SuiteRow | None
    """None for a suite score that is withheld."""

    @property
    def withheld(self) -> bool:
        return self.row is None

    @property
    def score(self) -> float | None:
        return self.row.score if self.row else None

    @property
    def ci95(self) -> Sequence[float] | None:
        return self.row.ci95 if self.row else None

    @property
    def partial(self) -> bool:
        return bool(self.row and self.row.partial)

    @property
    def baseline(self) -> float | None:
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
        return sum(len(result.scored or result.records) for result in self.results)

    @cached_property
    def counts(self) -> Counter[str]:
        return sum((Counter(result.counts) for result in self.results), Counter())

    @property
    def answered(self) -> int:
        return sum(len(result.records) for result in self.results) - self.counts["failed"]

    @cached_property
    def cost_usd(self) -> float | None:
        costs = [r.cost_usd for each in self.results for r in each.records if r.status != "failed"]
        return total(costs)

    @cached_property
    def items(self) -> int:
        """Equal for entries that were scored on the same items."""
        return hash(frozenset(r.content or r.id for each in self.results for r in each.scored))

    @property
    def text(self) -> str:
        if self.score is not None:
            return wording.figure(self.score)
        if self.withheld:
            return "withheld"
        return "undefined" if any(result.scored for result in self.results) else "no score"

    def flags(self) -> list[str]:
        """What a reader must know wherever the score appears."""
        counts = self.counts
        flags = ["partial"] if self.partial else []
        flags += [
            f"{wording.percent(counts[k], self.answered)} {k}" for k in UNREADABLE if counts[k]
        ]
        return [*flags, f"{counts['failed']:,} failed or not sent"] if counts["failed"] else flags


@dataclass(eq=False)
class Column:
    """A task or a suite on one split."""

    name: str
    split: str
    suite: str | None
    metrics: tuple[str, ...]
    """Empty for a suite."""
    title: str = ""
    entries: dict[Setting, Entry] = field(default_factory=dict)

    @property
    def is_suite(self) -> bool:
        return not self.metrics

    @property
    def scored(self) -> list[Entry]:
        return [entry for entry in self.entries.values() if entry.score is not None]

    @property
    def comparable(self) -> bool:
        return len({entry.items for entry in self.scored}) == 1

    @cached_property
    def leaders(self) -> list[Entry]:
        """The highest scores, where there are several on the same items."""
        if len(self.scored) < 2 or not self.comparable:
            return []
        highest = max(entry.score or 0.0 for entry in self.scored)
        return [entry for entry in self.scored if entry.score == highest]

    @cached_property
    def n(self) -> int | None:
        """None where it differs between settings."""
        sizes = {entry.n for entry in self.entries.values()}
        return sizes.pop() if len(sizes) == 1 else None

    @property
    def baselines(self) -> list[float]:
        """The majority baselines: several, where the settings saw different items."""
        found = {entry.baseline for entry in self.entries.values()}
        return sorted(value for value in found if value is not None)

    @property
    def baseline_text(self) -> str:
        texts = list(dict.fromkeys(map(wording.figure, self.baselines))) or [wording.NOTHING]
        text = texts[0] if len(texts) == 1 else f"{texts[0]} to {texts[-1]}"
        return text + (" (partial)" if self.baselines and self.partial else "")

    @property
    def partial(self) -> bool:
        return any(entry.partial for entry in self.entries.values())

    @cached_property
    def human(self) -> float | None:
        return human_score(self.suite, self.name)


@dataclass(frozen=True)
class Sheet:
    settings: Sequence[Setting]
    columns: Sequence[Column]
    runs: Sequence[Run]

    @property
    def tasks(self) -> list[Column]:
        return [column for column in self.columns if not column.is_suite]

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(setting.cell.model for setting in self.settings))

    @property
    def is_grid(self) -> bool:
        """Some model has several scores on one task, so there is a best one to pick."""
        models = ([entry.setting.cell.model for entry in c.scored] for c in self.columns)
        return any(len(set(each)) < len(each) for each in models)

    @cached_property
    def varying(self) -> list[str]:
        return [axis.name for axis in differing_axes([each.cell for each in self.settings])]

    def common(self) -> dict[str, str]:
        """What all settings share, without the defaults that go without saying."""
        first = self.settings[0]
        usual = Setting("", Cell("", ""), 0).axes()
        has_shots = any(setting.cell.shots for setting in self.settings)
        stated = (*_ALWAYS_STATED, "seed", "sampler") if has_shots else _ALWAYS_STATED
        return {
            key: value
            for key, value in first.axes().items()
            if key not in self.varying and (key in stated or value != usual[key])
        }

    def notes(self) -> list[str]:
        entries = [entry for column in self.columns for entry in column.entries.values()]
        applying = {
            wording.PARTIAL: any(entry.partial for entry in entries),
            "Unparsed, refused and truncated replies are scored as wrong.": any(
                entry.counts[kind] for entry in entries for kind in UNREADABLE
            ),
            "Items with no reply are left out, and the suite score is withheld.": any(
                entry.counts["failed"] for entry in entries
            ),
            "No score: the items have no gold labels, or every request failed.": any(
                entry.text == "no score" for entry in entries
            ),
            "Replies were read by a custom parser.": any(
                step.has_own_parser for run in self.runs for step in run.manifest.rescored
            ),
            "Each task's setting was chosen on training items.": any(
                run.manifest.tuned for run in self.runs
            ),
            wording.HUMAN: any(column.human is not None for column in self.columns),
            wording.OPTIMISTIC: self.is_grid,
        }
        return [note for note, applies in applying.items() if applies]


def sheet_of(runs: Sequence[Run], every_cell: bool = False) -> Sheet:
    if not runs or not all(run.results for run in runs):
        raise InputError("There are no results to report. Give the folder of a finished run.")
    sides = [each if every_cell else without_twins(each) for each in sides_of(runs)]
    names = Counter(side.name for each in sides for side in each)
    settings = []
    columns: dict[tuple[Any, ...], Column] = {}
    for number, run in enumerate(runs):
        rows = {(row.cell, row.task): row for row in run.figures.results}
        suite_rows = {(row.cell, row.suite): row for row in run.figures.suites}
        for side in sides[number]:
            cell = side.cell
            name = side.name if names[side.name] == 1 else f"{side.name} [{cell.id}]"
            settings.append(setting := Setting(name, cell, number))
            for key, results in _scored_on(side).items():
                column = columns.setdefault(key, Column(*key))
                row = (suite_rows if column.is_suite else rows).get((cell, column.name))
                column.entries[setting] = Entry(setting, results, row)
    ordered = sorted(columns.values(), key=lambda column: not column.is_suite)
    _name(ordered)
    return Sheet(settings, ordered, runs)


def _scored_on(side: Side) -> dict[tuple[Any, ...], list[Result]]:
    """A side's results under their columns, and again under each suite that they make up."""
    found: dict[tuple[Any, ...], list[Result]] = {
        (name, r.split, r.task.suite, r.task.metrics): [r] for name, r in side.results.items()
    }
    for suite in SUITES:
        tasks = suite_tasks(suite)
        members = [r for name, r in side.results.items() if name in tasks and r.task.suite == suite]
        if len(members) == len(tasks):
            found[suite, members[0].split, suite, ()] = members
    return found


def _name(columns: Sequence[Column]) -> None:
    names = Counter(column.name for column in columns)
    for column in columns:
        title = wording.TITLES.get(column.name, column.name) if column.suite else column.name
        column.title = title if names[column.name] == 1 else f"{title} ({column.split})"
