"""Older replies from batch jobs get their direct price, from a table that is loaded only once."""

import pytest
from helpers.hosted import GPT, evaluate

from promptbench_sg.execution.money import bill
from promptbench_sg.store.cache import Cache


def test_a_second_cached_run_needs_no_table_of_prices(provider, monkeypatch):
    prices = [item["direct_cost_usd"] for item in evaluate(GPT, 2, batch=True).items()]
    with Cache() as cache:
        for key, entry in list(cache.entries()):
            del entry["response"]["direct_cost_usd"]
            cache.set_entry(key, entry)
    for _ in range(2):
        again = evaluate(GPT, offline=True).items()
        assert [item["direct_cost_usd"] for item in again] == pytest.approx(prices)
        monkeypatch.setattr(bill, "tariff_for", lambda backend: pytest.fail("it was loaded"))
