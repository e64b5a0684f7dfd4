"""A dry run's prices in the terminal."""

from collections.abc import Mapping
from typing import Any

from promptbench_sg.report.grid import dollars, print_table

_COUNTS = {
    "requests": "requests",
    "cache_hits": "cached",
    "input_tokens": "tokens in",
    "output_tokens": "out",
}
_COSTS = {
    "cost_usd": "expected",
    "max_cost_usd": "at worst",
    "batch_cost_usd": "--batch",
    "batch_max_cost_usd": "at worst",
}


def print_estimate(summary: Mapping[str, Any]) -> None:
    rows = summary["estimates"]
    total: dict[str, Any] = {
        name: None if any(row[name] is None for row in rows) else sum(row[name] for row in rows)
        for name in (*_COUNTS, *_COSTS)
    }
    print_table(
        ["model", "task", *(f">{title}" for title in (*_COUNTS.values(), *_COSTS.values()))],
        [
            [
                row["model"],
                row["task"],
                *(f"{row[n]:,}" for n in _COUNTS),
                *(dollars(row[n]) for n in _COSTS),
            ]
            for row in (*rows, {"model": "total", "task": "", **total})
        ],
        note="Nothing was sent. Tokens are estimated from the text's length.",
        total=True,
    )
    if total["cost_usd"] is None:
        print("For an unknown price, add --price IN,OUT (USD per million tokens).")
    if budget := summary.get("budget"):
        print(_advice(dollars(budget["usd"]), budget["limit"], budget["safe_limit"]))


def _advice(budget: str, limit: int | None, safe_limit: int | None) -> str:
    if safe_limit is None:
        return f"The whole run fits in {budget}, even at worst."
    if limit == 0:
        return f"{budget} is too little for even one item of each task."
    likely = "The whole run" if limit is None else f"--limit {limit}"
    sure = f" --limit {safe_limit} is sure to." if safe_limit else ""
    return f"{likely} should fit in {budget}.{sure}"
