"""The page's tables of differences, with a link from each to the items that it counts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from promptbench_sg.core.text import counted
from promptbench_sg.report.html.contest import Contest
from promptbench_sg.report.html.links import Links, Selection
from promptbench_sg.report.wording import figure
from promptbench_sg.runs.cell_comparison import Comparison
from promptbench_sg.runs.verdict import MEAN, Effect

_FEW_ROWS = 12
_VERDICTS = {
    "better": "B is better",
    "worse": "A is better",
    "equivalent": "Within the margin",
    "unclear": "No clear difference",
}
_UNDEFINED = "A score is undefined"


@dataclass(frozen=True)
class Gap:
    """Side b minus side a."""

    figures: Effect | Comparison
    tasks: Selection
    sides: Sequence[tuple[str, Selection]]
    """Each with its name."""
    outcome: str
    remark: str
    link: str

    @property
    def title(self) -> str:
        return "Mean of tasks" if self.figures.task == MEAN else self.tasks.name

    @property
    def verdict(self) -> str:
        return _UNDEFINED if self.figures.difference is None else _VERDICTS[self.outcome]


@dataclass(frozen=True)
class Group:
    key: str
    title: str
    rows: Sequence[Gap]
    note: str


@dataclass(frozen=True)
class Differences:
    groups: Sequence[Group]
    """The first is shown, and the others open on demand."""

    @property
    def tasks(self) -> Mapping[str, str]:
        """Name -> title, with the headline first."""
        return {row.figures.task: row.title for group in self.groups for row in group.rows}

    @property
    def are_few(self) -> bool:
        """Then every task is shown at the start, and otherwise only the first."""
        return len(self.groups[0].rows) <= _FEW_ROWS


def differences(
    contests: Sequence[Contest], comparisons: Sequence[Comparison], links: Links
) -> Differences | None:
    groups = [
        Group(
            f"by {contest.by}",
            f"By {contest.by}",
            list(_effects(contest)),
            "Both sides are scored on the same items. Intervals and p-values are corrected for "
            "the number of pairs: on the headline score by itself, and on the tasks together.",
        )
        for contest in contests
    ]
    if comparisons:
        rows = [_of_settings(row, links) for row in comparisons]
        rows.sort(key=lambda row: not row.tasks.is_pooled)
        note = (
            "Both sides are scored on the same items. Intervals and p-values are corrected for "
            f"{counted(len(rows), 'comparison')}."
        )
        groups.append(Group("single settings", "Between single settings", rows, note))
    return Differences(groups) if groups else None


def _effects(contest: Contest) -> Iterator[Gap]:
    for row in contest.compared.effects:
        remark = ""
        if row.prompts > 1 and row.b_leads_on is not None:
            remark = f"B leads on {row.b_leads_on} of {row.prompts} prompts"
        sides = [(contest.title(level), contest.sides[level]) for level in (row.a, row.b)]
        link = contest.link(row.task, row.n, row.a, row.b)
        yield Gap(row, contest.tasks(row.task), sides, row.outcome, remark, link)


def _of_settings(row: Comparison, links: Links) -> Gap:
    a, b = links.side(row.a, row.a_name), links.side(row.b, row.b_name)
    tasks = links.tasks([row.task], row.task)
    outcome, remark = "unclear", ""
    if row.significant:
        outcome = "better" if (row.difference or 0) > 0 else "worse"
    elif row.detectable is not None:
        remark = f"about {figure(row.detectable)} points would show"
    link = links.to(task=tasks, a=a, b=b, scored=True)
    return Gap(row, tasks, [(row.a_name, a), (row.b_name, b)], outcome, remark, link)
