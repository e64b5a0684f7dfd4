"""Outages, quotas and hung requests, on a clock that runs faster than ours."""

import math
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from helpers.hosted import (
    GPT,
    assert_all_answered,
    bought_again,
    by_item,
    command,
    errors,
    evaluate,
    in_turn,
    number,
    wait_until,
    write_items,
)
from scripted import Mishap, Provider, Reply

from promptbench_sg import tune
from promptbench_sg.execution.direct import shared_starts
from promptbench_sg.execution.waiting import clock, outage
from promptbench_sg.report.terminal import progress

SOL = "openai:gpt-6.2-sol"


@pytest.fixture
def speed(provider, monkeypatch):
    """Restores the real waits, and makes the clock that many times as fast."""
    monkeypatch.setattr(clock, "SHORTEST_WAIT_SECONDS", 0.25)
    monkeypatch.setattr(outage, "MINUTE", 60)
    return lambda times: monkeypatch.setattr(clock, "SPEED", times)


class Spell:
    """For `on_request`: once `starts` says so, every request meets the mishap for a time."""

    def __init__(self, mishap, seconds, starts):
        self.mishap, self.seconds, self.starts = mishap, seconds, starts
        self.start = None
        self.met = []

    def __call__(self, name):
        if self.start is None and self.starts(name):
            self.start = clock.now()
        if self.start is None or clock.now() > self.start + self.seconds:
            return None
        self.met.append(clock.now() - self.start)
        return self.mishap


@pytest.mark.parametrize(
    ("mishap", "items", "after", "concurrency"),
    [
        (Mishap(503), 277, 100, 32),
        (Mishap(500), 40, 30, 32),
        (Mishap(instead="drop"), 12, 4, 1),
        (Mishap(529), 3, 2, 1),
    ],
    ids=["midway", "in the last wave", "one at a time", "the last item"],
)
def test_an_outage_of_two_minutes_is_waited_out(provider, speed, mishap, items, after, concurrency):
    speed(100)
    provider.on_request = spell = Spell(mishap, 120, lambda _: len(provider.calls) >= after)
    assert_all_answered(evaluate(GPT, items, concurrency=concurrency), items)
    assert spell.met
    assert sum(at > 60 for at in spell.met) < 8
    assert bought_again(provider) == 0


def test_a_server_that_goes_away_and_comes_back_is_waited_for(provider, speed):
    speed(100)
    with ThreadPoolExecutor() as pool:
        with Provider(in_turn(*["yes"] * 5, then=lambda call: Mishap(instead="stall"))) as first:
            options = {"base_url": f"{first.url}/v1", "concurrency": 2}
            waiting = pool.submit(evaluate, GPT, 12, **options)
            wait_until(lambda: len(first.calls) == 7)
        time.sleep(120 / clock.SPEED)
        with Provider(port=int(first.url.rpartition(":")[2])) as second:
            assert waiting.result().complete
    assert len(second.calls) == 7


def test_the_wait_is_on_show_and_ends_after_fifteen_minutes(provider, speed, pbsg, monkeypatch):
    speed(400)
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 1)
    write_items(40)
    down = Mishap(503, "Back soon")
    provider.on_request = spell = Spell(down, math.inf, lambda _: len(provider.calls) >= 10)
    outcome = pbsg(f"{command(GPT)} --concurrency 4")
    assert outcome.status == 3
    assert "waiting for the provider, until" in outcome.err
    assert "--patience allows no more: Back soon" in outcome.err
    assert spell.met[-1] >= 15 * 60
    assert len(spell.met) < 70


def test_a_provider_that_never_answered_is_not_waited_for(provider, speed):
    speed(100)
    provider.on_request = spell = Spell(Mishap(503), math.inf, lambda _: True)
    assert "2 requests failed" in errors(evaluate(GPT, 2))
    assert len(spell.met) == 2 * 8


def test_items_that_always_fail_are_not_taken_for_an_outage(provider, speed):
    speed(100)
    provider.reply = lambda call: Mishap(502) if number(call) % 10 == 0 else by_item(call)
    run = evaluate(GPT, 60, limit=59, concurrency=2)
    assert "requests failed" in errors(run)
    assert "--patience" not in errors(run)
    assert all(int(item["id"]) % 10 == 0 for item in run.items() if item["status"] == "failed")


def test_an_outage_between_rounds_is_waited_out(provider, speed, monkeypatch, real_data):
    speed(100)
    rounds, begin = [], outage.Availability.begin_round
    monkeypatch.setattr(outage.Availability, "begin_round", lambda each: rounds.append(begin(each)))
    provider.reply = lambda call: "yes"
    provider.on_request = spell = Spell(Mishap(503), 120, lambda _: len(rounds) > 2)
    assert tune(GPT, "rte", data=real_data / "superglue", holdout=10, shots=0, limit=4).complete
    assert spell.met


def test_a_batch_wait_outlasts_two_minutes_of_failed_polls(provider, speed):
    speed(100)
    provider.on_request = spell = Spell(Mishap(503), 120, "poll".__eq__)
    assert_all_answered(evaluate(GPT, 5, batch=True), 5)
    assert spell.met[-1] > 21
    assert len(provider.batches.jobs) == 1


def test_a_batch_wait_ends_in_time_with_its_job_on_record(provider, speed):
    speed(1000)
    provider.on_request = spell = Spell(Mishap(503), math.inf, "poll".__eq__)
    assert "stays on record" in errors(evaluate(GPT, 5, batch=True))
    assert spell.met[-1] >= 15 * 60


class Quota:
    """So many requests a minute, and then none until the minute is over."""

    def __init__(self, size, refusal):
        self.size, self.refusal = size, refusal
        self.used = self.refused = 0
        self.end = math.inf

    def __call__(self, _):
        if clock.now() >= self.end:
            self.used, self.end = 0, math.inf
        self.used += 1
        if self.used <= self.size:
            return None
        # The minute is counted from here, however long this machine took over the quota.
        self.end = min(self.end, clock.now() + 55)
        self.refused += 1
        return self.refusal(self.end - clock.now())


def with_reset_header(seconds):
    values = {"limit": "200", "remaining": "0", "reset": f"{seconds:.3f}s"}
    return Mishap(429, headers={f"x-ratelimit-{k}-requests": v for k, v in values.items()})


def with_reset_time(seconds):
    values = {"remaining": "0", "reset": datetime.fromtimestamp(time.time() + seconds, UTC)}
    return Mishap(
        429, headers={f"anthropic-ratelimit-tokens-{k}": str(v) for k, v in values.items()}
    )


def with_retry_delay(seconds):
    return Mishap(429, more={"details": [{"retryDelay": f"{math.ceil(seconds)}s"}]})


@pytest.mark.parametrize(
    ("model", "refusal", "most_refused"),
    [
        # Each of 32 slots doubles its wait six times, and then waits five seconds or more.
        (GPT, lambda seconds: Mishap(429), 32 * (6 + 55 // 5)),
        (GPT, with_reset_header, 32),
        ("anthropic:claude-haiku-5-5", with_reset_time, 32),
        ("gemini:gemini-3.5-flash", with_retry_delay, 32),
    ],
    ids=["no hint", "reset header", "reset time", "retryDelay"],
)
def test_a_quota_with_no_retry_after_fails_no_item(provider, speed, model, refusal, most_refused):
    speed(50)
    provider.on_request = quota = Quota(200, refusal)
    assert_all_answered(evaluate(model, 277), 277)
    assert 0 < quota.refused <= most_refused


def test_a_quota_that_the_last_run_used_up_is_waited_for(provider, speed):
    speed(100)
    provider.on_request = Spell(Mishap(429), 55, lambda _: True)
    assert_all_answered(evaluate(GPT, 5), 5)


@pytest.mark.parametrize("after", [0, 40], ids=["at the start", "midway"])
def test_two_seconds_of_502s_leave_the_cap_for_the_items(provider, speed, after):
    speed(2)
    provider.reply = lambda call: Reply(by_item(call), thinking_tokens=20)
    provider.on_request = spell = Spell(Mishap(502), 2, lambda _: len(provider.calls) >= after)
    run = evaluate(SOL, 277, budget=5)
    assert_all_answered(run, 277)
    usage = run.summary["usage"]
    assert usage["cost_usd"] == pytest.approx(provider.bill)
    worst = evaluate(SOL, limit=1, cache="empty", dry_run=True).summary["usage"]["max_cost_usd"]
    assert 0 < usage["possibly_billed_usd"] < len(spell.met) * worst / 8


def test_a_slow_502_counts_for_what_could_be_written_meanwhile(provider):
    def slow_failure(call):
        provider.reply = by_item
        time.sleep(0.5)
        return Mishap(502)

    provider.reply = slow_failure
    most = evaluate(SOL, 1, budget=5).summary["usage"]["possibly_billed_usd"]
    assert most >= 500 * 10 / 1e6


def test_at_the_cap_what_may_be_billed_is_told_apart_from_spending(provider):
    provider.reply = in_turn("yes", then=lambda call: Mishap(504))
    said = errors(evaluate(SOL, 5, budget=0.5, concurrency=1))
    assert f"${provider.bill:.4g} is used, lost attempts may have cost $0." in said


def test_a_hung_first_request_holds_up_the_others_for_seconds_only(provider, speed):
    speed(10)
    write_items(6, shot_words=500)
    provider.reply = in_turn(Mishap(instead="stall"))
    assert_all_answered(evaluate(GPT, shots=3, timeout=2), 6)
    hung, *others, again = provider.calls
    assert number(again) == number(hung)
    assert (others[0].arrived - hung.arrived) * clock.SPEED > 2


def test_none_waits_for_a_prefix_that_is_too_short_to_cache(provider, monkeypatch):
    monkeypatch.setattr(shared_starts, "_HEAD_START_SECONDS", 999)
    provider.delay = lambda call: 0 if len(provider.calls) > 1 else 1
    assert_all_answered(evaluate(GPT, 6, shots=3), 6)
    assert provider.most_in_flight > 1
