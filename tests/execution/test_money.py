"""Prices, the dry run and the cap, each held against the server's own bill."""

import random

import genai_prices
import pytest
from helpers.hosted import (
    CLAUDE,
    GPT,
    answered,
    assert_all_answered,
    bought_again,
    by_item,
    command,
    errors,
    evaluate,
    in_both_modes,
    number,
    write_items,
)
from scripted import Mishap, Reply

from promptbench_sg.backends.registry import create_backend
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.messages import Response
from promptbench_sg.core.model_spec import parse_model
from promptbench_sg.execution.money.pricing import tariff_for

THINKERS = ["openai:gpt-6.2-sol", "anthropic:claude-opus-5-5"]


@pytest.mark.parametrize("model", [GPT, CLAUDE, *THINKERS, "openai:gpt-5.5", "openai:gpt-4.1"])
@in_both_modes
def test_costs_equal_the_price_librarys_own_calculation(model, batch):
    tariff = tariff_for(create_backend(parse_model(model)))
    provider, _, name = model.partition(":")
    context = {"processing": "batch"} if batch else {}
    for size in (50, 100_000, 100_001, 272_000, 272_001):
        tokens = {"input_tokens": size, "output_tokens": 70}
        tokens |= {"cache_read_tokens": size // 2, "cache_write_tokens": size // 5}
        usage = genai_prices.Usage(**tokens)
        theirs = genai_prices.calc_price(usage, name, provider_id=provider, price_context=context)
        assert tariff.cost(Response(**tokens), batch) == pytest.approx(float(theirs.total_price))


@in_both_modes
def test_what_is_spent_and_saved_equals_the_servers_bill(provider, batch):
    write_items(4, shot_words=500)
    models = [GPT, CLAUDE, *THINKERS]
    usage = evaluate(models, shots=3, batch=batch).summary["usage"]
    assert usage["cost_usd"] == pytest.approx(provider.bill)
    assert min(usage[f"{kind}_tokens"] for kind in ("cache_read", "cache_write", "reasoning")) > 0
    again = evaluate(models, shots=3, budget=0).summary["usage"]
    assert (again["cost_usd"], again["saved_usd"]) == (0, pytest.approx(provider.bill))


def test_a_given_price_is_used(provider):
    run = evaluate("openai:llama-9", 3, price="1,5", budget=1)
    assert run.summary["usage"]["cost_usd"] == pytest.approx(provider.bill)


def test_an_unknown_price_is_never_zero_and_refuses_a_budget(provider, pbsg):
    write_items(2)
    assert "unknown" in pbsg(f"{command('openai:llama-9')} --dry-run").out
    with pytest.raises(InputError, match="--price"):
        evaluate([GPT, "openai:llama-9"], budget=1)
    assert provider.calls == []
    assert evaluate([GPT, "openai:llama-9"]).summary["usage"]["cost_usd"] is None


def test_a_parameter_that_changes_the_price_refuses_a_budget(provider):
    with pytest.raises(InputError, match="tools changes the price"):
        evaluate(f"{GPT},param.tools=[]", 1, budget=1)


def of_any_length(call):
    draw = random.Random(call.model + call.question)
    return Reply(
        by_item(call), output_tokens=draw.choice([call.limit, draw.randint(1, call.limit)])
    )


@in_both_modes
def test_the_bill_stays_under_the_cap_with_the_models_on_the_same_items(provider, batch):
    provider.reply, provider.bytes_per_token = of_any_length, 1
    provider.delay = lambda call: 0.05 if call.api == "openai" else 0
    cap = 10 if batch else 20
    run = evaluate(THINKERS, 160, budget=cap, concurrency=64, batch=batch)
    assert cap - 0.5 < provider.bill <= cap
    assert f"budget of ${cap} is reached" in errors(run)
    kept = answered(run, THINKERS[0])
    assert kept == answered(run, THINKERS[1])
    assert evaluate(THINKERS, limit=len(kept), offline=True).complete

    assert_all_answered(evaluate(THINKERS, budget=20, batch=batch), 160)
    assert bought_again(provider) == 0


def test_the_cap_holds_with_64_in_flight_and_every_reply_at_its_limit(provider):
    provider.reply = lambda call: Reply(output_tokens=call.limit)
    provider.held = lambda: provider.most_in_flight < 64
    evaluate(THINKERS[0], 100, budget=6, concurrency=64)
    assert provider.most_in_flight == 64
    assert 5.8 < provider.bill <= 6


@pytest.mark.parametrize("kind", ["stall", "drop", "broken json"])
def test_attempts_that_are_lost_but_billed_count_against_the_cap(provider, kind):
    lost = Mishap(instead=kind, billed=True)
    provider.reply = lambda call: lost if number(call) % 3 == 0 else by_item(call)
    write_items(40, shot_words=500)
    run = evaluate(THINKERS, shots=2, budget=4, concurrency=64, timeout=0.3)
    usage = run.summary["usage"]
    assert provider.bill <= usage["cost_usd"] + usage["possibly_billed_usd"] <= 4
    assert usage["possibly_billed_usd"] > 2


@in_both_modes
def test_a_budget_too_small_for_one_request_sends_none(provider, batch):
    run = evaluate(THINKERS, 3, budget=0.01, batch=batch)
    assert "could cost up to" in errors(run)
    assert provider.calls == []


def test_a_model_with_all_its_answers_is_not_reported_as_stopped(provider):
    provider.reply = lambda call: Reply(output_tokens=call.limit)
    evaluate(THINKERS[0], 4)
    evaluate(GPT, limit=3)
    run = evaluate([THINKERS[0], GPT, THINKERS[1]], budget=0.02)
    assert [error.split()[0] for error in run.summary["errors"]] == [GPT, THINKERS[1]]


@in_both_modes
def test_a_dry_run_needs_no_key_and_foresees_the_bill(provider, monkeypatch, batch):
    write_items(20, shot_words=500)
    options = {"models": [GPT, "anthropic:claude-sonnet-5-5"], "shots": 3, "batch": batch}
    with monkeypatch.context() as patch:
        patch.delenv("OPENAI_API_KEY")
        patch.delenv("ANTHROPIC_API_KEY")
        foreseen = evaluate(**options, dry_run=True).summary["usage"]
    assert provider.calls == []
    evaluate(**options)
    assert foreseen["requests"] == len(provider.calls)
    assert foreseen["cost_usd"] == pytest.approx(provider.bill, rel=0.35)


def test_a_dry_runs_worst_case_is_an_upper_bound(provider):
    provider.reply = lambda call: Reply(output_tokens=call.limit)
    provider.bytes_per_token = 1
    options = {"models": [GPT, CLAUDE], "items": 5, "shots": 8, "constrain": True}
    worst = evaluate(**options, dry_run=True).summary["usage"]["max_cost_usd"]
    evaluate(**options)
    assert worst / 3 < provider.bill <= worst


def test_a_dry_run_is_net_of_the_cache(provider, pbsg):
    evaluate(GPT, 10, limit=4)
    (row,) = pbsg(f"{command(GPT)} --dry-run --json").json["estimates"]
    assert (row["task"], row["requests"], row["cache_hits"]) == ("boolq", 6, 4)
    assert row["batch_cost_usd"] == pytest.approx(row["cost_usd"] / 2)


@in_both_modes
def test_the_suggested_limits_fit(provider, pbsg, batch):
    write_items(300)
    options = {"models": [GPT, CLAUDE], "budget": 0.001, "batch": batch}
    advice = evaluate(**options, dry_run=True).summary["budget"]
    limit, safe = advice["limit"], advice["safe_limit"]
    assert 0 < safe < limit < 300
    printed = pbsg(f"{command(GPT, CLAUDE)} --dry-run --budget 0.001 {'--batch' * batch}").out
    assert f"--limit {limit} should fit" in printed

    provider.reply = lambda call: "yes"
    assert evaluate(**options, limit=limit).complete
    provider.reply = lambda call: Reply(output_tokens=call.limit)
    provider.bytes_per_token = 1
    assert evaluate(**options, limit=safe, cache="other").complete


@pytest.mark.parametrize(("budget", "advice"), [(0, "too little"), (9, "whole run fits")])
def test_a_dry_run_says_when_no_limit_is_called_for(pbsg, budget, advice):
    write_items(3)
    assert advice in pbsg(f"{command(GPT)} --dry-run --budget {budget}").out
