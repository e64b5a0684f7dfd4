"""The standings, and the sentences that go with them."""

from collections.abc import Sequence

from promptbench_sg.core.suites import TITLES
from promptbench_sg.core.text import dollars
from promptbench_sg.report.terminal.layout import p_value, points, print_table, print_wrapped, span
from promptbench_sg.report.wording import figure
from promptbench_sg.runs.conclusion import headline_title, level_title
from promptbench_sg.runs.verdict import Effect, Standing

_MOST_TASKS_ACROSS = 10


def print_standings(
    standings: Sequence[Standing], effects: Sequence[Effect], conclusion: Sequence[str]
) -> None:
    by, top = effects[0].by, standings[0]
    rows = [
        [
            level_title(by, each.level),
            points(each.score),
            span(each.ci95),
            "-".join(map(str, dict.fromkeys(each.ranks))),
            dollars(each.cost_usd),
            ", ".join([*([f"{each.n:,} items"] if each.n != top.n else []), *_unread(each)]),
        ]
        for each in standings
    ]
    header = [by, ">score", ">95% interval", ">rank", ">cost", ""]
    print_table(header, rows, f"Standings on {headline_title(top)}, {top.n:,} items")
    print_wrapped("\n".join(conclusion) + "\n")
    if len(top.tasks) > 1:
        _print_tasks(by, standings)


def _unread(standing: Standing) -> list[str]:
    shares = standing.unread.items()
    return [f"{share:.0%} {kind}" if share >= 0.01 else f"<1% {kind}" for kind, share in shares]


def _print_tasks(by: str, standings: Sequence[Standing]) -> None:
    tasks = list(standings[0].tasks)
    table = [
        [by, *(TITLES.get(task, task) for task in tasks)],
        *([level_title(by, s.level), *(figure(s.tasks.get(t)) for t in tasks)] for s in standings),
    ]
    if len(tasks) > max(_MOST_TASKS_ACROSS, len(standings)):
        table = [list(column) for column in zip(*table, strict=True)]
        table[0][0] = "task"
    [corner, *names], *rows = table
    print_table([corner, *(f">{name}" for name in names)], rows)


def print_effects(effects: Sequence[Effect]) -> None:
    rows = [
        [
            level_title(each.by, each.a),
            level_title(each.by, each.b),
            f"{each.task} (partial)" if each.partial else each.task,
            points(each.difference, signed=True),
            span(each.ci95),
            p_value(each.p_value),
            f"{'-' if each.b_leads_on is None else each.b_leads_on} of {each.prompts}",
            each.outcome,
        ]
        for each in effects
    ]
    header = ["a", "b", "task", ">difference", ">95% interval", ">p", ">b leads on", "b is"]
    note = "The headline rows are corrected among themselves, and so are the rows of the tasks."
    print_table(header, rows, "Effects, pooled over prompts", note)
