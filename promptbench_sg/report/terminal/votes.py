"""What each vote scores, beside its members."""

from promptbench_sg.core.cell import cell_names
from promptbench_sg.core.figures import mean
from promptbench_sg.report.terminal.layout import points, print_table, span
from promptbench_sg.runs.summary import ScoreRow, SuiteRow, Summary
from promptbench_sg.runs.votes import is_member

_MOST_ROWS = 20


def print_votes(summary: Summary) -> None:
    has_suite = any(row.cell.vote for row in summary.suites)
    rows: list[ScoreRow | SuiteRow] = list(summary.suites if has_suite else summary.results)
    if not (votes := [row for row in rows if row.cell.vote]):
        return
    lines = []
    for name, vote in zip(
        cell_names([row.cell for row in votes]), votes[:_MOST_ROWS], strict=False
    ):
        members = [r.score for r in rows if r.task == vote.task and is_member(r.cell, vote.cell)]
        figures = [points(mean(members) if members else None), points(vote.score), span(vote.ci95)]
        lines.append(
            [name, vote.task, str(len(members)), *figures, "partial" if vote.partial else ""]
        )
    more = f"{len(votes) - _MOST_ROWS} more are under --details. " if votes[_MOST_ROWS:] else ""
    print_table(
        ["setting", "task", ">members", ">their mean", ">vote", ">95% interval", ""],
        lines,
        f"Majority over {', '.join(dict.fromkeys(str(row.cell.vote) for row in votes))}",
        note=f"{more}pbsg compare RUN --by vote tests what a vote adds.",
    )
