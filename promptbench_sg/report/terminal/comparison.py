"""Paired differences in the terminal."""

from collections.abc import Sequence
from itertools import groupby

from promptbench_sg.report.terminal.layout import points, print_table, print_wrapped, span
from promptbench_sg.runs.comparison import Compared, Comparison

_FLIPS_SHOWN = 8
_PAIRS_IN_FULL = 20


def print_comparisons(found: Compared) -> None:
    everything = found.comparisons
    pairs = [list(rows) for _, rows in groupby(everything, lambda r: (r.a_name, r.b_name))]
    clear = [row for row in everything if row.significant]
    if len(pairs) > _PAIRS_IN_FULL:
        print_wrapped("".join(f"{row.verdict} p {_p(row.p_value)}\n" for row in clear))
        print("Only clear differences are listed. --json has all, and --baseline makes them fewer.")
    else:
        for rows in pairs:
            _print_pair(rows)
    if len(everything) > 1:
        print_wrapped(
            f"Clear differences: {len(clear) or 'none'} of {len(everything):,}. The p-values are "
            "Holm-corrected over them all; the intervals are not."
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
                _p(row.p_value),
                points(row.detectable),
            ]
            for row in rows
        ],
        f"a: {a}\nb: {b}",
        "\n".join(notes),
    )


def _p(value: float | None) -> str:
    return "-" if value is None else "<0.001" if value < 0.001 else f"{value:.3f}"


def _flips(row: Comparison) -> str:
    sides = (("a", row.lost), ("b", row.gained))
    return "".join(f"\n  Right in {side} alone: {_some(ids)}" for side, ids in sides if ids)


def _some(ids: Sequence[str]) -> str:
    more = ", ..." if len(ids) > _FLIPS_SHOWN else ""
    return f"{len(ids)} (items {', '.join(ids[:_FLIPS_SHOWN])}{more})"
