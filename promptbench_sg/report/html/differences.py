"""The page's table of differences, with a link from each to the items that it counts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from promptbench_sg.core.frozen import Interval
from promptbench_sg.core.text import counted
from promptbench_sg.report.html.links import Links, Selection
from promptbench_sg.report.sheet import Sheet
from promptbench_sg.report.wording import figure
from promptbench_sg.runs.comparison import Compared, Comparison

_FEW_ROWS = 12


@dataclass(frozen=True)
class Gap:
    """Side b minus side a."""

    task: str
    title: str
    a: Selection
    b: Selection
    n: int
    partial: bool
    difference: float | None
    ci95: Interval | None
    p_value: float | None
    is_clear: bool
    verdict: str
    remark: str
    link: str


@dataclass(frozen=True)
class Group:
    title: str
    rows: Sequence[Gap]
    note: str


@dataclass(frozen=True)
class Differences:
    groups: Sequence[Group]
    tasks: Mapping[str, str]
    """Name -> title, with the headline first."""
    warnings: Sequence[str]

    @property
    def are_few(self) -> bool:
        """Then every task is shown at the start, and otherwise only the first."""
        return bool(self.groups) and len(self.groups[0].rows) <= _FEW_ROWS


def differences(sheet: Sheet, compared: Compared, links: Links) -> Differences | None:
    rows = [_of_settings(sheet, row, links) for row in compared.comparisons]
    rows.sort(key=lambda row: (not row.is_clear, -abs(row.difference or 0)))
    note = (
        "Both sides are scored on the same items. A difference is clear where p is below 0.05, "
        f"after correction for {counted(len(rows), 'comparison')}."
    )
    order = [column.name for column in sheet.columns]
    tasks = {row.task: row.title for row in sorted(rows, key=lambda row: order.index(row.task))}
    groups = [Group("", rows, note)] if rows else []
    return Differences(groups, tasks, compared.warnings) if rows or compared.warnings else None


def _of_settings(sheet: Sheet, row: Comparison, links: Links) -> Gap:
    a, b = links.side(row.a, row.a_name), links.side(row.b, row.b_name)
    tasks = links.tasks([row.task], row.task)
    verdict, remark = "No clear difference", f"about {figure(row.detectable)} points would show"
    if row.difference is None:
        verdict, remark = "A score is undefined", ""
    elif row.significant:
        verdict, remark = f"{'B' if row.difference > 0 else 'A'} is better", ""
    return Gap(
        row.task,
        tasks.name,
        a,
        b,
        row.n,
        row.partial,
        row.difference,
        row.ci95,
        row.p_value,
        row.significant,
        verdict,
        remark,
        links.to(task=tasks, a=a, b=b, scored=True),
    )
