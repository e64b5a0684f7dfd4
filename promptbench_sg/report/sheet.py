"""The scores of some runs as settings by tasks: what the tables, charts and page all show."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from promptbench_sg.analysis.spread import Spread
from promptbench_sg.compare.sides import Side, sides_by_cell, without_copies
from promptbench_sg.core.cell import AXES, Cell
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.suites import SUITES, TITLES, suite_tasks
from promptbench_sg.core.text import listed
from promptbench_sg.report import wording
from promptbench_sg.report.entries import Entry, Scored, Setting, levels_of
from promptbench_sg.report.published import human_score
from promptbench_sg.report.sweeps import in_sweep_order
from promptbench_sg.report.table import NOTHING, figure
from promptbench_sg.runs.result import Result, by_cell
from promptbench_sg.runs.run import Run

_ALWAYS_STATED = ("model", "template", "shots", "seed", "sampler", "scoring")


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
    has_changed_items: bool = False
    """It holds a task's items beside their changed forms, for the page's item browser alone."""

    @property
    def key(self) -> tuple[Any, ...]:
        return self.name, self.split, self.suite, self.metrics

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
    def best(self) -> Entry | None:
        """The highest of several scores on the same items, unless another reads the same."""
        if len(self.scored) < 2 or not self.comparable:
            return None
        first, second, *_ = sorted(self.scored, key=lambda entry: -(entry.score or 0.0))
        gave_no_answer = first.unread == first.answered
        return None if first.text == second.text or gave_no_answer else first

    @cached_property
    def n(self) -> int | None:
        """The number of items, or None where it differs between settings."""
        sizes = {entry.n for entry in self.entries.values()}
        return sizes.pop() if len(sizes) == 1 else None

    @property
    def baselines(self) -> list[float]:
        """The majority baselines: several, where the settings saw different items."""
        found = {entry.baseline for entry in self.entries.values()}
        return sorted(value for value in found if value is not None)

    @property
    def baseline_text(self) -> str:
        texts = list(dict.fromkeys(map(figure, self.baselines))) or [NOTHING]
        text = texts[0] if len(texts) == 1 else f"{texts[0]} to {texts[-1]}"
        unsaid = self.baselines and self.partial and not self.all_partial
        return text + (" (partial)" if unsaid else "")

    @property
    def partial(self) -> bool:
        return any(entry.partial for entry in self.entries.values())

    @cached_property
    def all_partial(self) -> bool:
        """Whether every score is partial, so that the heading can say it once."""
        return bool(self.scored) and all(entry.partial for entry in self.scored)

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
        """Whether some model has several scores on one task, so that there is a best to pick."""
        models = ([entry.setting.cell.model for entry in c.scored] for c in self.columns)
        return any(len(set(each)) < len(each) for each in models)

    @cached_property
    def _levels(self) -> dict[str, list[str]]:
        """Each axis's distinct levels. A seed or a sampler counts only where it drew shots."""

        def drew_shots(setting: Setting) -> bool:
            is_a_log = self.runs[setting.run].manifest.logs
            return not is_a_log and any(side.cell.shots for side in setting.sides)

        rows = [(setting.axes(), drew_shots(setting)) for setting in self.settings]
        return {
            name: list(dict.fromkeys(x[name] for x, shots in rows if shots or not axis.needs_shots))
            for name, axis in AXES.items()
        }

    @cached_property
    def varying(self) -> list[str]:
        return [name for name, levels in self._levels.items() if levels[1:]]

    def in_sweep_order(self) -> "Sheet":
        """The sheet with a sweep's settings in its own order, if it has one."""
        if not (settings := in_sweep_order(self.settings, self.full_name)):
            return self
        columns = [
            replace(each, entries={x: each.entries[x] for x in settings if x in each.entries})
            for each in self.columns
        ]
        return Sheet(settings, columns, self.runs)

    def spreads_of(self, run: Run) -> list[Spread]:
        """A run's spreads, by model as the rows are, and then by shots."""
        places = {model: place for place, model in enumerate(self.models)}
        return sorted(
            run.figures.spread, key=lambda x: (places.get(x.setting.model, 0), x.setting.shots)
        )

    def whole(self, setting: Setting) -> Entry:
        """All of a setting's results as one entry with no score, for their counts and cost."""
        return Entry(setting, setting.results, None)

    def versions(self, setting: Setting) -> dict[str, Sequence[str]]:
        """Model -> the versions that its provider reported."""
        known = self.runs[setting.run].manifest.models
        models = (side.cell.model for side in setting.sides)
        return {model: known[model].versions for model in models if model in known}

    def full_name(self, setting: Setting) -> str:
        """A setting's name with its checkpoint and shots, even where they do not set it apart."""
        spec = self.runs[setting.run].manifest.model(model := setting.cell.model)
        if spec and (spec.revision or spec.adapter):
            own = (f",{x}={value}" for x in ("adapter", "revision") if (value := getattr(spec, x)))
            model = f"{spec.provider}:{spec.name}{''.join(own)}"
        return ", ".join(filter(None, [model, setting.cell.shots_in_words]))

    def common(self) -> dict[str, str]:
        """What all settings share, without the defaults that go without saying."""
        usual = levels_of(Cell("", ""))
        shared = {key: levels[0] for key, levels in self._levels.items() if len(levels) == 1}
        return {
            key: value
            for key, value in shared.items()
            if value != NOTHING and (key in _ALWAYS_STATED or value != usual[key])
        }

    def notes(self) -> list[str]:
        entries = [entry for column in self.columns for entry in column.entries.values()]
        applying = {
            wording.PARTIAL: any(entry.partial for entry in entries),
            "Unparsed, refused and truncated replies are scored as wrong.": any(
                entry.unread > entry.counts["too_long"] for entry in entries
            ),
            "Items that are too long for a model are scored as wrong.": any(
                entry.counts["too_long"] for entry in entries
            ),
            "Extracted answers were read from their replies by another model.": any(
                entry.counts["extracted"] for entry in entries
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
    """The runs' scores, by setting and task.

    Without `every_cell`, cells that repeat another are left out, and tuned ones are one row.
    """
    if not runs or not all(run.results for run in runs):
        raise InputError("There are no results to report. Give the folder of a finished run.")
    sides = [each if every_cell else without_copies(each) for each in sides_by_cell(runs)]
    names = Counter(side.name for each in sides for side in each)
    settings = []
    columns: dict[tuple[Any, ...], Column] = {}
    for number, run in enumerate(runs):
        rows = {(row.cell, row.task): row for row in run.figures.results}
        suite_rows: dict[tuple[Cell | None, str], Scored] = {
            **{(row.cell, row.suite): row for row in run.figures.suites},
            **{(None, row.suite): row for row in run.figures.tuned_suites or ()},
        }
        if run.figures.tuning and len(by_cell(run.results)) > 1 and not every_cell:
            found = [_tuned(number, runs)]
        else:
            found = [
                Setting(s.name if names[s.name] == 1 else f"{s.name} [{s.cell.id}]", number, [s])
                for s in sides[number]
            ]
        settings += found
        for setting in found:
            for key, results in scored_on(setting.sides).items():
                column = columns.setdefault(key, Column(*key))
                if column.is_suite:
                    row = suite_rows.get((None if setting.is_tuned else setting.cell, column.name))
                else:
                    row = rows.get((results[0].cell, column.name))
                column.entries[setting] = Entry(setting, results, row)
    ordered = sorted(columns.values(), key=lambda column: not column.is_suite)
    _name(ordered)
    return Sheet(settings, ordered, runs)


def _tuned(number: int, runs: Sequence[Run]) -> Setting:
    winners = sides_by_cell(runs)[number]
    name = f"{listed(list(dict.fromkeys(side.cell.model for side in winners)))}, tuned"
    several = sum(bool(run.figures.tuning) for run in runs) > 1
    return Setting(f"{name} (run {number + 1})" if several else name, number, winners)


def scored_on(sides: Sequence[Side]) -> dict[tuple[Any, ...], list[Result]]:
    """Some sides' results under their columns, and again under each suite that they make up."""
    results = [result for side in sides for result in side.run_of]
    found: dict[tuple[Any, ...], list[Result]] = defaultdict(list)
    for r in results:
        found[r.task.name, r.split, r.task.suite, r.task.metrics].append(r)
    for suite in SUITES:
        tasks = suite_tasks(suite)
        members = [r for r in results if r.task.name in tasks and r.task.suite == suite]
        if len({r.task.name for r in members}) == len(tasks):
            found[suite, members[0].split, suite, ()] = members
    return found


def _name(columns: Sequence[Column]) -> None:
    names = Counter(column.name for column in columns)
    for column in columns:
        title = TITLES.get(column.name, column.name) if column.suite else column.name
        column.title = title if names[column.name] == 1 else f"{title} ({column.split})"
