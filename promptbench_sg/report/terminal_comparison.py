"""Paired differences in the terminal."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from promptbench_sg.report.grid import points, print_table, span

_FLIPS_SHOWN = 8


def print_comparisons(found: Mapping[str, Any]) -> None:
    everything = found["comparisons"]
    for (a, b), group in groupby(everything, key=lambda row: (row["a_name"], row["b_name"])):
        rows = list(group)
        notes = [row["verdict"] + _flips(row) for row in rows]
        print_table(
            ["task", ">n", ">a", ">b", ">difference", ">95% interval", ">p", ">detectable"],
            [
                [
                    row["task"] + " (partial)" * row["partial"],
                    f"{row['n']:,}",
                    points(row["a_score"]),
                    points(row["b_score"]),
                    points(row["difference"], signed=True),
                    span(row["ci95"]),
                    _p(row["p_value"]),
                    points(row["detectable"]),
                ]
                for row in rows
            ],
            f"a: {a}\nb: {b}",
            "\n".join(notes),
        )
    if len(everything) > 1:
        print(f"p-values are Holm-corrected over {len(everything)} comparisons; intervals are not.")


def _p(value: float | None) -> str:
    return "-" if value is None else "<0.001" if value < 0.001 else f"{value:.3f}"


def _flips(row: Mapping[str, Any]) -> str:
    sides = (("a", row["lost"]), ("b", row["gained"]))
    return "".join(f"\n  Right in {side} alone: {_some(ids)}" for side, ids in sides if ids)


def _some(ids: Sequence[str]) -> str:
    return (
        f"{len(ids)} (items {', '.join(ids[:_FLIPS_SHOWN])}{', ...' * (len(ids) > _FLIPS_SHOWN)})"
    )
