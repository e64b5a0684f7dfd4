"""The rates by which older cached replies are told to come from a batch job.

The table of prices takes a third of a cached run to load, so the cache remembers them.
"""

from contextlib import suppress
from functools import cached_property

import msgspec

from promptbench_sg.core.hashing import digest
from promptbench_sg.core.messages import Response
from promptbench_sg.execution.money.bill import Bill
from promptbench_sg.execution.money.pricing import Rates
from promptbench_sg.store.cache import Cache


class RememberedRates:
    def __init__(self, bill: Bill, cache: Cache) -> None:
        self._bill, self._cache = bill, cache

    def by_tokens(self, response: Response, batch: bool) -> float | None:
        return self._rates[batch].cost(response) if self._rates else None

    @cached_property
    def _rates(self) -> tuple[Rates, Rates] | None:
        """The standard ones, and those of a batch job."""
        backend, spec = self._bill.backend, self._bill.backend.spec
        name = digest(backend.identity(), spec.like, spec.price_in, spec.price_out, length=32)
        with suppress(msgspec.ValidationError):
            return msgspec.convert(self._cache.note("rates", name), tuple[Rates, Rates])
        if not (tariff := self._bill.tariff):
            return None
        rates = tariff.rates_now(batch=False), tariff.rates_now(batch=True)
        self._cache.remember("rates", name, msgspec.to_builtins(rates))
        return rates
