"""A dry run's prices in the terminal."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from promptbench_sg.report.terminal.layout import dollars, print_table

_COUNTS = {
    "requests": "requests",
    "cache_hits": "cached",
    "input_tokens": "input",
    "output_tokens": "output",
}
_COSTS = {
    "cost_usd": "expected",
    "max_cost_usd": "worst",
    "batch_cost_usd": "--batch",
    "batch_max_cost_usd": "worst",
}


def print_estimate(summary: Mapping[str, Any]) -> None:
    rows = summary["estimates"]
    by_model = {model: list(each) for model, each in groupby(rows, lambda row: row["model"])}
    for model, tasks in by_model.items():
        _print([*tasks, _total(tasks)], model)
    if len(by_model) > 1:
        _print([_total(rows)], "All models")
    print("Nothing was sent. Input and output are tokens, estimated from the text's length.")
    if _total(rows)["cost_usd"] is None:
        print("For an unknown price, add --price IN,OUT (USD per million tokens).")
    if budget := summary.get("budget"):
        print(_advice(dollars(budget["usd"]), budget["limit"], budget["safe_limit"]))


def _total(rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    columns = {name: [row[name] for row in rows] for name in (*_COUNTS, *_COSTS)}
    return {"task": "total"} | {n: None if None in c else sum(c) for n, c in columns.items()}


def _print(rows: Sequence[Mapping[str, Any]], title: str) -> None:
    header = ["task", *(f">{name}" for name in (*_COUNTS.values(), *_COSTS.values()))]
    lines = [
        [row["task"], *(_count(n, row[n]) for n in _COUNTS), *(dollars(row[n]) for n in _COSTS)]
        for row in rows
    ]
    print_table(header, lines, title, total=True)


def _count(name: str, value: int) -> str:
    """Tokens are only estimates, and in full would not fit 80 columns."""
    if not name.endswith("tokens") or value < 100_000:
        return f"{value:,}"
    return f"{value / 1e6:.1f}M" if value >= 1e6 else f"{value / 1e3:.0f}k"


def _advice(budget: str, limit: int | None, safe_limit: int | None) -> str:
    if safe_limit is None:
        return f"The whole run fits in {budget}, even at worst."
    if limit == 0:
        return f"{budget} is too little for even one item of each task."
    likely = "The whole run" if limit is None else f"--limit {limit}"
    sure = f" --limit {safe_limit} is sure to." if safe_limit else ""
    return f"{likely} should fit in {budget}.{sure}"
