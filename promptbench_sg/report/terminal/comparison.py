"""A comparison in the terminal."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from promptbench_sg.compare.cells import CellDifference
from promptbench_sg.compare.differences import Change
from promptbench_sg.compare.findings import Findings
from promptbench_sg.compare.gate import Gate
from promptbench_sg.report.render.terminal import print_table, print_wrapped
from promptbench_sg.report.tables.closer import closer_tables
from promptbench_sg.report.tables.differences import cells_table, effects_table
from promptbench_sg.report.tables.standings import standings_table, tasks_table
from promptbench_sg.runs.verdict import Verdict

_ROWS_SHOWN = 10
_FLIPS_SHOWN = 8
_PAIRS_IN_FULL = 20
_CHANGES_SHOWN = 10


def print_verdict(verdict: Verdict, details: bool) -> None:
    """The sentences come last, where they stay in view."""
    most_rows = None if details or len(verdict.standings) <= _ROWS_SHOWN + 2 else _ROWS_SHOWN
    tables = [standings_table(verdict, most_rows)] if verdict.effects else []
    tables += filter(None, [tasks_table(verdict, most_rows)])
    tables += closer_tables(verdict, details)
    tables += [effects_table(verdict.effects)] if details and verdict.effects else []
    for table in tables:
        print_table(table)
    if verdict.conclusion:
        print_wrapped("\n".join(verdict.conclusion) + "\n")


def print_findings(found: Findings, details: bool) -> None:
    print_verdict(found.verdict, details)
    _print_changes(found.changes, details)
    if found.cells:
        _print_cells(list(found.cells.values()))
    elif found.comparison and not details:
        print("--details has every pair and task, and the items that flipped.")
    if found.gate:
        _print_gate(found.gate)


def _print_gate(gate: Gate) -> None:
    for side, (first, last) in gate.bought.items():
        when = f"at {first}" if first == last else f"between {first} and {last}"
        print_wrapped(f"The replies of {side} were bought {when}.")
    outcome = "passes" if gate.passed else "fails"
    print_wrapped(" ".join([f"--fail-on {gate.fail_on} {outcome}.", *gate.reasons]))


def _print_changes(changes: Iterable[Change], details: bool) -> None:
    for (a, b), group in groupby(changes, lambda each: (each.a, each.b)):
        lines = []
        for each in group:
            if each.is_text:
                lines += [f"{each.what}:", *(f"  {line}" for line in each.changed_lines())]
            else:
                lines.append(f"{each.what}: {each.in_a or 'none'} -> {each.in_b or 'none'}")
        if len(lines) > _CHANGES_SHOWN and not details:
            lines[_CHANGES_SHOWN - 1 :] = ["... and more, under --details"]
        print_wrapped("\n  ".join([f"What differs from {a} to {b}:", *lines]) + "\n")


def _print_cells(rows: Sequence[CellDifference]) -> None:
    clear = [row for row in rows if row.significant]
    are_few = len({(row.a_name, row.b_name) for row in rows}) <= _PAIRS_IN_FULL
    if are_few or clear:
        print_table(cells_table(rows if are_few else clear, len(rows)))
    if are_few:
        print_wrapped("\n".join(row.verdict + _flips(row) for row in rows) + "\n")
    else:
        print("Of the pairs of single settings, --json has all, and --baseline makes them fewer.")
    if len(rows) > 1:
        print_wrapped(f"Clear differences: {len(clear) or 'none'} of {len(rows):,}.")


def _flips(row: CellDifference) -> str:
    sides = ((row.a_name, row.lost), (row.b_name, row.gained))
    return "".join(f"\n  Right in {side} alone: {_some(ids)}" for side, ids in sides if ids)


def _some(ids: Sequence[str]) -> str:
    more = ", ..." if len(ids) > _FLIPS_SHOWN else ""
    return f"{len(ids)} (items {', '.join(ids[:_FLIPS_SHOWN])}{more})"
