"""A dry run's prices in the terminal."""

from itertools import groupby

from promptbench_sg.core.text import dollars, printable_line
from promptbench_sg.report.render.terminal import print_table
from promptbench_sg.report.tables.prices import price_tables
from promptbench_sg.runs.quote import Quote, sum_of


def print_quote(quote: Quote, details: bool = False) -> None:
    for table in price_tables(quote, details):
        print_table(table)
    print("Nothing was sent. Input and output are tokens, estimated from the text's length.")
    for model, prices in groupby(quote.estimates, lambda price: printable_line(price.model)):
        whole = sum_of(list(prices))
        if whole.replies_measured:
            print(f"For {model}, they go by the real lengths of its cached replies.")
        if whole.prompt_cache_saving_usd:
            print(
                f"For {model}, the price counts on the provider's prompt cache. Without that, it "
                f"is {dollars(whole.prompt_cache_saving_usd)} more."
            )
    if sum_of(quote.estimates).cost_usd is None:
        print("For an unknown price, add --price IN,OUT (USD per million tokens).")
    if budget := quote.budget:
        print(_advice(dollars(budget.usd), budget.limit, budget.safe_limit))


def _advice(budget: str, limit: int | None, safe_limit: int | None) -> str:
    if safe_limit is None:
        return f"The whole run fits in {budget}, even at worst."
    if limit == 0:
        return f"{budget} is too little for even one item of each task."
    likely = "The whole run" if limit is None else f"--limit {limit}"
    sure = f" --limit {safe_limit} is sure to." if safe_limit else ""
    return f"{likely} should fit in {budget}.{sure}"
