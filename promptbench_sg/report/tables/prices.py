"""A dry run's prices."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from promptbench_sg.core.text import dollars
from promptbench_sg.core.text import price as rough
from promptbench_sg.report.table import Table, tokens
from promptbench_sg.runs.quote import Price, Quote, sum_of

_MODELS_IN_FULL = 2
_HEADER = (">requests", ">cached", ">input", ">output", ">expected", ">worst", ">--batch", ">worst")


def price_tables(quote: Quote, details: bool = False) -> Iterator[Table]:
    """One for each model, and one for all of them."""
    rows = quote.estimates
    by_model = {model: list(each) for model, each in groupby(rows, lambda row: row.model)}
    if details or len(by_model) <= _MODELS_IN_FULL:
        yield from (_table("task", tasks, model) for model, tasks in by_model.items())
    if len(by_model) > 1:
        totals = [sum_of(tasks).changed(task=model) for model, tasks in by_model.items()]
        yield _table("model", totals, "All models")


def _table(first_column: str, prices: Sequence[Price], title: str) -> Table:
    rows, foot = map(_texts, prices), [_texts(sum_of(prices))]
    return Table.of_texts([first_column, *_HEADER], rows, title, foot=foot)


def _texts(price: Price) -> list[str]:
    return [
        price.task,
        *(f"{count:,}" for count in (price.requests, price.cache_hits)),
        *map(tokens, (price.input_tokens, price.output_tokens)),
        _expected(price.cost_usd, price.cost_range_usd),
        dollars(price.max_cost_usd),
        _expected(price.batch_cost_usd, price.batch_cost_range_usd),
        dollars(price.batch_max_cost_usd),
    ]


def _expected(cost: float | None, spread: tuple[float, float] | None) -> str:
    return "–".join(map(rough, spread)) if spread else dollars(cost)
