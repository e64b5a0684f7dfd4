"""Paired differences in the terminal."""

from collections.abc import Sequence
from itertools import groupby

from promptbench_sg.report.terminal.layout import p_value, points, print_table, print_wrapped, span
from promptbench_sg.report.terminal.standings import print_effects, print_standings
from promptbench_sg.runs.cell_comparison import Comparison
from promptbench_sg.runs.comparison import Compared
from promptbench_sg.runs.differences import Difference

_FLIPS_SHOWN = 8
_PAIRS_IN_FULL = 20
_DIFFERENCES_SHOWN = 10


def print_compared(found: Compared, details: bool) -> None:
    if found.effects:
        print_standings(found.standings, found.effects, found.conclusion)
        _print_differences(found.differences, details)
    if found.effects and details:
        print_effects(found.effects)
    if found.comparisons:
        _print_comparisons(found.comparisons)
    elif not details:
        print("--details has every pair and task, and the items that flipped.")
    if gate := found.gate:
        outcome = "passes" if gate.passed else "fails"
        print_wrapped(" ".join([f"--fail-on {gate.fail_on} {outcome}.", *gate.reasons]))


def _print_differences(differences: Sequence[Difference], details: bool) -> None:
    for (a, b), group in groupby(differences, lambda each: (each.a, each.b)):
        lines = []
        for each in group:
            if each.is_text:
                lines += [f"{each.what}:", *(f"  {line}" for line in each.changed_lines())]
            else:
                lines.append(f"{each.what}: {each.in_a or 'none'} -> {each.in_b or 'none'}")
        if len(lines) > _DIFFERENCES_SHOWN and not details:
            lines[_DIFFERENCES_SHOWN - 1 :] = ["... and more, under --details"]
        print_wrapped("\n  ".join([f"What differs from {a} to {b}:", *lines]) + "\n")


def _print_comparisons(everything: Sequence[Comparison]) -> None:
    pairs = [list(rows) for _, rows in groupby(everything, lambda r: (r.a_name, r.b_name))]
    clear = [row for row in everything if row.significant]
    if len(pairs) > _PAIRS_IN_FULL:
        for row in clear:
            print_wrapped(f"{row.verdict} p {p_value(row.p_value)}")
        print("Of the single cells' pairs, --json has all, and --baseline makes them fewer.")
    else:
        for rows in pairs:
            _print_pair(rows)
    if len(everything) > 1:
        print_wrapped(
            f"Clear differences: {len(clear) or 'none'} of {len(everything):,}. The p-values and "
            "intervals are corrected for that many tests."
        )


def _print_pair(rows: Sequence[Comparison]) -> None:
    a, b = rows[0].a_name, rows[0].b_name
    notes = [row.verdict + _flips(row) for row in rows]
    print_table(
        ["task", ">n", ">a", ">b", ">difference", ">95% interval", ">p", ">detectable"],
        [
            [
                row.task + (" (partial)" if row.partial else ""),
                f"{row.n:,}",
                points(row.a_score),
                points(row.b_score),
                points(row.difference, signed=True),
                span(row.ci95),
                p_value(row.p_value),
                points(row.detectable),
            ]
            for row in rows
        ],
        f"a: {a}\nb: {b}",
        "\n".join(notes),
    )


def _flips(row: Comparison) -> str:
    sides = (("a", row.lost), ("b", row.gained))
    return "".join(f"\n  Right in {side} alone: {_some(ids)}" for side, ids in sides if ids)


def _some(ids: Sequence[str]) -> str:
    more = ", ..." if len(ids) > _FLIPS_SHOWN else ""
    return f"{len(ids)} (items {', '.join(ids[:_FLIPS_SHOWN])}{more})"
