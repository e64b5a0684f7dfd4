"""A cap that holds, and that does not slow the run, where worst cases are large or wrong."""

import random
from collections import Counter

import pytest
from helpers.hosted import (
    GPT,
    answered,
    assert_all_answered,
    by_item,
    errors,
    evaluate,
    in_both_modes,
    in_turn,
    number,
    warnings_of,
)
from scripted import Mishap, Reply

import promptbench_sg
from promptbench_sg.execution.direct.sender import Sender

OPUS = "anthropic:claude-opus-5-5,effort=high"


def thinking_for_a_while(call):
    """Mostly about 100 tokens, and now and then ten times that."""
    draw = random.Random(call.question)
    tokens = draw.lognormvariate(4.4, 0.5) * (10 if draw.random() < 0.02 else 1)
    return Reply("yes", thinking_tokens=round(tokens))


def on_rte(data, **options):
    return promptbench_sg.evaluate(OPUS, "rte", data=data / "superglue", **options)


@pytest.fixture
def in_flight(monkeypatch):
    """How many requests the client had in flight as each one came back."""
    counts, send = [], Sender._send

    async def counting(sender, *arguments):
        response = await send(sender, *arguments)
        counts.append(sender._model.in_flight + 1)
        return response

    monkeypatch.setattr(Sender, "_send", counting)
    return counts


@pytest.mark.parametrize("reply", [lambda call: "yes", thinking_for_a_while], ids=["even", "tail"])
def test_opus_on_rte_for_a_dollar_takes_at_most_8_batch_jobs(provider, real_data, reply):
    provider.reply = reply
    run = on_rte(real_data, budget=1, batch=True)
    assert run.complete
    assert len(run.items()) == 277
    assert len(provider.batches.jobs) <= 8
    assert run.summary["usage"]["cost_usd"] == pytest.approx(provider.bill)
    assert provider.bill <= 1
    assert on_rte(real_data, offline=True).items() == run.items()


def test_opus_on_rte_for_a_dollar_keeps_8_in_flight(provider, real_data, in_flight):
    provider.reply = thinking_for_a_while
    provider.delay = lambda call: call.usage.output / 2000
    run = on_rte(real_data, budget=1)
    assert len(answered(run, OPUS.partition(",")[0])) > 250
    assert sum(in_flight) / len(in_flight) >= 8
    assert run.summary["usage"]["cost_usd"] == pytest.approx(provider.bill)
    assert provider.bill <= 1


@in_both_modes
def test_a_reply_that_a_lower_limit_cut_is_asked_again_and_never_kept(provider, batch):
    def reply(call):
        long = len(provider.calls) > 30 and number(call) == number(provider.calls[30])
        return Reply(by_item(call), thinking_tokens=9000 if long else 20)

    provider.reply = reply
    run = evaluate(OPUS, 60, budget=1, batch=batch)
    assert_all_answered(run, 60)
    times = Counter(map(number, provider.calls))
    assert times.pop(number(provider.calls[30])) == 2
    assert set(times.values()) == {1}
    assert "cut 1 of 61 replies" in warnings_of(run)
    assert run.summary["usage"]["cost_usd"] == pytest.approx(provider.bill)
    assert_all_answered(evaluate(OPUS, offline=True), 60)


@in_both_modes
def test_the_cap_holds_when_every_reply_is_cut(provider, batch):
    provider.reply = lambda call: Reply(by_item(call), thinking_tokens=10**6)
    run = evaluate(OPUS, 60, budget=1, batch=batch)
    assert "budget of $1 is reached" in errors(run)
    assert run.summary["usage"]["cost_usd"] == pytest.approx(provider.bill)
    assert provider.bill <= 1
    full = max(call.limit for call in provider.calls) > 16_384
    assert bool(answered(run, OPUS.partition(",")[0])) == full


@in_both_modes
def test_a_model_that_thinks_far_longer_than_expected_wastes_nothing(provider, batch):
    provider.reply = lambda call: Reply(by_item(call), thinking_tokens=6000)
    run = evaluate(OPUS, 60, budget=1, batch=batch)
    assert len(answered(run, OPUS.partition(",")[0])) == len(provider.calls) >= 4


def test_a_later_run_does_not_keep_the_cut_rows_of_an_open_job(provider):
    provider.reply = lambda call: Reply(by_item(call), 15_000 if number(call) % 2 else 20)
    provider.on_request = lambda name: Mishap(503) if name == "poll" else None
    evaluate(OPUS, 60, budget=1, batch=True, patience=0)
    assert any(call.usage.output == call.limit for call in provider.calls)
    provider.on_request = lambda name: None
    assert_all_answered(evaluate(OPUS), 60)


def test_no_limit_is_lowered_where_the_budget_covers_the_worst(provider):
    evaluate(OPUS, 4, budget=1.5)
    assert {call.limit for call in provider.calls} == {16_384 + 256}


@in_both_modes
def test_a_failure_that_came_with_a_bill_is_spending_and_no_doubt(provider, batch):
    provider.reply = in_turn(Reply(ends_with="schema_enforcement_failed"))
    usage = evaluate(OPUS, 2, batch=batch).summary["usage"]
    assert len(provider.billed) == 3
    assert (usage["cost_usd"], usage["possibly_billed_usd"]) == (pytest.approx(provider.bill), 0)


def test_a_reply_above_its_worst_case_is_acted_on_at_once(provider):
    provider.reply = lambda call: Reply(by_item(call), output_tokens=call.limit)
    provider.bytes_per_token = 0.01
    run = evaluate(GPT, 277, budget=0.05, concurrency=8)
    assert "more than its worst case" in warnings_of(run)
    assert "budget of $0.05 is reached" in errors(run)
    assert 0.04 < provider.bill <= 0.05


def test_the_cap_is_passed_only_by_what_was_in_flight_and_the_run_says_so(provider):
    provider.bytes_per_token = 0.01
    run = evaluate(GPT, 277, budget=0.005, concurrency=8)
    assert len(provider.calls) == 8
    assert "budget of $0.005 was passed" in warnings_of(run)
    assert run.summary["usage"]["cost_usd"] == pytest.approx(provider.bill)


@pytest.mark.parametrize("brief", [0, 20])
def test_without_a_worst_case_room_for_much_thinking_is_set_aside(provider, brief):
    def reply(call):
        return Reply(by_item(call), thinking_tokens=50_000 if len(provider.calls) > brief else 50)

    provider.reply, provider.delay = reply, lambda call: 0.05
    run = evaluate("xai:grok-4.7", 277, budget=5, concurrency=64)
    assert provider.calls[-1].usage.output > provider.calls[-1].limit
    assert provider.most_in_flight > 1
    assert run.summary["usage"]["cost_usd"] == pytest.approx(provider.bill)
    assert 3 < provider.bill <= 5


def test_a_cap_too_small_for_that_lets_one_go_at_a_time_unless_the_model_cannot_think(provider):
    provider.delay = lambda call: 0.05
    assert evaluate("xai:grok-4.7", 4, budget=0.1).complete
    assert provider.most_in_flight == 1
    assert "can be passed" not in warnings_of(evaluate("xai:grok-4.3", budget=0.1))
    assert provider.most_in_flight > 1
