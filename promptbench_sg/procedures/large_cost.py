"""The question that a terminal asks before a run with no cap spends a large sum."""

from collections.abc import Callable, Sequence
from functools import cache

from promptbench_sg.core import terminal
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.experiment import Execution
from promptbench_sg.core.text import dollars
from promptbench_sg.execution.work import ModelWork
from promptbench_sg.runs.quote import Quote

ASK_ABOVE_USD = 5.0


class LargeCost:
    """Asks at most once in a run. `quote_all_rounds` makes a dry run of the whole procedure."""

    def __init__(self, how: Execution, quote_all_rounds: Callable[[], Quote]) -> None:
        self._how, self._quote_all_rounds = how, cache(quote_all_rounds)
        self._agreed = False

    def confirm(self, models: Sequence[ModelWork], only_round: bool) -> None:
        """Raises InputError unless the pending requests, and the rounds to come, may be bought."""
        if self._agreed or self._how.budget is not None or not terminal.can_ask():
            return
        if all(model.is_free for model in models):
            return
        from promptbench_sg.execution.quoting import quote

        # Only the queued round knows of cached replies that have turned out to be stale.
        queued = quote(models, self._how, ())
        costs = _expected_costs(queued)
        if not only_round:
            costs = max(costs, _expected_costs(self._quote_all_rounds()), key=_known_sum)
        if _known_sum(costs) <= ASK_ABOVE_USD:
            return
        is_firm = only_round and not any(each.cost_range_usd for each in queued.estimates)
        amount = f"{'about' if is_firm else 'up to about'} {dollars(_known_sum(costs))}"
        unknown = ", beside the models whose price is unknown" if None in costs else ""
        if not terminal.confirmed(
            f"This run has no cap, and is expected to cost {amount}{unknown}. Go on?"
        ):
            raise InputError(
                "The cost was not agreed to. --dry-run shows what it is made of, --limit lowers "
                "it, and --budget caps it."
            )
        self._agreed = True


def _expected_costs(quote: Quote) -> list[float | None]:
    """Each estimate's cost, at the high end where there is a range."""
    ranges = (each.range_of(quote.batch) for each in quote.estimates)
    return [each[1] if each else None for each in ranges]


def _known_sum(costs: Sequence[float | None]) -> float:
    return sum(filter(None, costs))
