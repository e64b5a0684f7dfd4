"""A dry run's prices in the terminal."""

from collections.abc import Sequence
from itertools import groupby

from promptbench_sg.core.text import dollars
from promptbench_sg.report.terminal.layout import print_table
from promptbench_sg.runs.quote import Price, Quote, sum_of

_MODELS_IN_FULL = 2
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


def print_quote(quote: Quote, details: bool = False) -> None:
    rows = quote.estimates
    by_model = {model: list(each) for model, each in groupby(rows, lambda row: row.model)}
    if details or len(by_model) <= _MODELS_IN_FULL:
        for model, tasks in by_model.items():
            _print([*tasks, sum_of(tasks)], model)
    if len(by_model) > 1:
        totals = [sum_of(tasks).changed(task=model) for model, tasks in by_model.items()]
        _print([*totals, sum_of(rows)], "All models", first_column="model")
    print("Nothing was sent. Input and output are tokens, estimated from the text's length.")
    if sum_of(rows).cost_usd is None:
        print("For an unknown price, add --price IN,OUT (USD per million tokens).")
    if budget := quote.budget:
        print(_advice(dollars(budget.usd), budget.limit, budget.safe_limit))


def _print(rows: Sequence[Price], title: str, first_column: str = "task") -> None:
    header = [first_column, *(f">{name}" for name in (*_COUNTS.values(), *_COSTS.values()))]
    lines = [
        [
            row.task,
            *(_count(n, getattr(row, n)) for n in _COUNTS),
            *(dollars(getattr(row, n)) for n in _COSTS),
        ]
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
