"""The page's slices, thresholds and changed items, and the items that their figures lead to."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from promptbench_sg.compare.closer_look import CloserLook
from promptbench_sg.compare.robustness import Carried, OnBothForms
from promptbench_sg.compare.sides import Side
from promptbench_sg.compare.slices import Sliced
from promptbench_sg.core.suites import TITLES
from promptbench_sg.report.entries import Entry, Setting
from promptbench_sg.report.html.links import Links
from promptbench_sg.report.html.targets import Targets
from promptbench_sg.report.sheet import Column, Sheet
from promptbench_sg.report.table import Link, Table
from promptbench_sg.report.tables.closer import robustness_table, slice_tables, thresholds_table
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.verdict import Verdict, level_title

SliceNames = Mapping[tuple[str, str, str], Sequence[str]]
"""An item's task, id and content -> the slices that it is in, as the item browser names them."""


def with_changed_items(sheet: Sheet, on_both_forms: Sequence[OnBothForms]) -> Sheet:
    """The sheet for the item browser, with each task's changed pairs as a task of their own."""
    setting_of = {result: each for each in sheet.settings for result in each.results}
    settings: dict[tuple[Setting, str], Setting] = {}
    columns: dict[str, Column] = {}
    for each in on_both_forms:
        for before, (after, run) in zip(
            each.originals.run_of, each.changed.run_of.items(), strict=False
        ):
            if not (original := setting_of.get(each.wholes[before])):
                continue
            task, name = before.task, f"{original.name}, {each.input}"
            key, title = (
                f"{x}, {each.input}" for x in (task.name, TITLES.get(task.name, task.name))
            )
            column = columns.setdefault(key, Column(key, before.split, None, task.metrics, title))
            column.has_changed_items = True
            changed = settings.setdefault(
                (original, each.input), Setting(name, original.run, [Side(name)])
            )
            changed.sides[0].add(after, run)
            column.entries[original] = Entry(original, [before], None)
            column.entries[changed] = Entry(changed, [after], None)
    return Sheet(
        [*sheet.settings, *settings.values()], [*sheet.columns, *columns.values()], sheet.runs
    )


def slice_names(slices: Sequence[Sliced]) -> SliceNames:
    names: dict[tuple[str, str, str], dict[str, None]] = defaultdict(dict)
    for each in slices:
        for result in each.wholes:
            for record in result.records:
                names[result.task.name, record.id, record.content][_name(each)] = None
    return {item: list(each) for item, each in names.items()}


def thresholds_by_result(closer: CloserLook) -> dict[Result, float]:
    """The confidence from which each result's answers are accepted, where there is one."""
    sides = {side.name: side for side in closer.sides}
    return {
        result: each.threshold
        for each in closer.thresholds
        if each.threshold is not None
        for result in sides[each.level].results[each.task]
    }


def _name(each: Sliced) -> str:
    return f"{each.column}: {each.value}"


class CloserTargets:
    """Where the links in the tables of slices, thresholds and changed items lead."""

    def __init__(self, closer: CloserLook, links: Links) -> None:
        self._closer, self._links = closer, links
        self._of_slices = {(x.column, x.value): self._of_slice(x) for x in closer.slices}
        self._carried = {
            (x.figures.task, x.figures.level, x.figures.input): x for x in closer.carried
        }

    def model(self, side: str | None) -> str:
        models = {cell.model for x in self._closer.sides if x.name == side for cell in x.cells}
        return models.pop() if len(models) == 1 else ""

    def address(self, link: Link) -> str:
        if link.slice:
            return self._of_slices[link.slice].address(link)
        if link.input:
            return self._to_pairs(self._carried[link.task, link.a, link.input])
        return self._to_accepted(link)

    def _to_accepted(self, link: Link) -> str:
        links = self._links
        side = next(each for each in self._closer.sides if each.name == link.a)
        name = level_title(self._closer.by, side.name)
        a = links.settings(links.settings_of(side.results[link.task]), name)
        return links.to(task=links.tasks([link.task], link.task), a=a, only=link.status)

    def _of_slice(self, each: Sliced) -> Targets:
        self._links.stand_for(each.wholes)
        pairs = (x for pair in each.comparison.headlines for x in (pair, pair.reversed()))
        bases = {row.level: basis for row, basis in each.rows}
        return Targets(self._links, self._closer.by, bases, pairs, category=_name(each))

    def _to_pairs(self, row: Carried) -> str:
        links, each = self._links, row.both_forms
        links.stand_for({result: each.wholes[result] for result in each.originals.run_of})
        a = links.settings(links.settings_of(each.originals.run_of), each.side.name)
        b = links.settings(
            links.settings_of(each.changed.run_of), f"{each.side.name}, {each.input}"
        )
        names = [f"{task}, {each.input}" for task in row.pair.weights]
        tasks = links.tasks(names, f"{row.figures.task}, {each.input}")
        return links.to(task=tasks, a=a, b=b, scored=True)


def closer_tables(verdict: Verdict) -> Iterator[tuple[str, str, Table]]:
    """The tables of slices, thresholds and changed items, each with its id and heading."""
    for number, table in enumerate(slice_tables(verdict, details=True)):
        yield (
            "slices" + f"-{number + 1}" * bool(number),
            table.title.partition(" (partial)")[0],
            table,
        )
    if thresholds := thresholds_table(verdict):
        yield "thresholds", "Thresholds", thresholds
    if changed := robustness_table(verdict, details=True):
        yield "changed", "Changed items", changed
