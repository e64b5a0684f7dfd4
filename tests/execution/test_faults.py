"""Passing faults are retried, lasting ones cost as little as they can, and the key stays hidden."""

import gzip
import random
import time
from collections import Counter
from email.utils import formatdate
from pathlib import Path

import pytest
from helpers.hosted import (
    CLAUDE,
    GPT,
    answered,
    answers,
    assert_all_answered,
    by_item,
    command,
    errors,
    evaluate,
    in_both_modes,
    in_turn,
    number,
    on_both,
    write_items,
)
from scripted import Mishap

from promptbench_sg import InputError
from promptbench_sg.backends.hosted.batches.base import rows_in
from promptbench_sg.backends.hosted.faults import classify

PASSING = [
    *(Mishap(status) for status in (408, 409, 429, 500, 502, 503, 529)),
    Mishap(429, headers={"retry-after-ms": "5"}),
    Mishap(200, "The upstream provider failed"),
    *(Mishap(instead=kind) for kind in ("drop", "stall", "html", "broken json", "empty")),
]


def test_with_a_quarter_of_calls_failing_the_items_equal_a_clean_runs(provider):
    clean = evaluate([GPT, CLAUDE], 90, cache="clean")
    seen, met = Counter(), Counter()

    def flaky(call):
        seen[call.api, number(call)] += 1
        attempt = seen[call.api, number(call)]
        if random.Random(f"{number(call)} {attempt}").random() >= 0.25:
            return by_item(call)
        met[call.api] += 1
        return PASSING[met[call.api] % len(PASSING)]

    provider.reply = flaky
    assert answers(evaluate([GPT, CLAUDE], timeout=2, attempts=30, patience=999)) == answers(clean)
    assert min(met.values()) > len(PASSING)
    assert_all_answered(evaluate([GPT, CLAUDE], offline=True), 90)


@on_both
@pytest.mark.parametrize(
    ("mishap", "attempts"),
    [(Mishap(500), 8), (Mishap(instead="html"), 8), (Mishap(400), 1)],
    ids=["500", "html", "400"],
)
def test_an_item_that_always_fails_costs_only_itself(provider, pbsg, model, mishap, attempts):
    write_items(5)
    provider.reply = lambda call: mishap if number(call) == 2 else by_item(call)
    first = pbsg(f"{command(model)} --json")
    assert first.status == 3
    assert first.json["results"][0]["counts"]["failed"] == 1
    assert len(provider.calls) == 4 + attempts

    provider.reply, provider.calls = by_item, []
    assert pbsg(command(model)).status == 0
    assert list(map(number, provider.calls)) == [2]


def test_a_rerun_gets_past_many_items_that_are_always_refused(provider):
    unreadable = Mishap(400, "Unreadable input")
    provider.reply = lambda call: unreadable if number(call) % 2 else by_item(call)
    evaluate(GPT, 80, limit=70, concurrency=1)
    assert len(answered(evaluate(GPT, concurrency=1), GPT)) == 40


def test_a_model_that_fails_every_request_is_given_up(provider):
    provider.reply = lambda call: Mishap(500)
    assert "in a row failed" in errors(evaluate(GPT, 200, concurrency=2, attempts=1))
    assert len(provider.calls) < 30


@pytest.mark.parametrize(
    ("model", "mishap", "said"),
    [
        (GPT, Mishap(429, type="insufficient_quota"), "No credit"),
        (GPT, Mishap(402), "No credit"),
        (GPT, Mishap(401), "key was not accepted"),
        (GPT, Mishap(404), "unknown"),
        (GPT, Mishap(400, "foo is not a valid model ID"), "not a valid model"),
        (GPT, Mishap(429, headers={"retry-after": "86400"}), "Asked to wait"),
        (CLAUDE, Mishap(429, code="enforced_spend_limit_reached"), "No credit"),
        (CLAUDE, Mishap(400, "Your credit balance is too low"), "No credit"),
        (CLAUDE, Mishap(400, "You have reached your specified API usage limits"), "No credit"),
        (CLAUDE, Mishap(400, "colour: Extra inputs are not permitted"), "colour"),
        (CLAUDE, Mishap(403), "may not use"),
    ],
)
def test_a_lasting_fault_stops_that_model_at_once_and_no_other(provider, model, mishap, said):
    name, other = model.partition(":")[2], "openai:gpt-5.4"
    provider.reply = lambda call: mishap if call.model == name else by_item(call)
    run = evaluate([model, other], 10, concurrency=2)
    assert said in errors(run)
    assert sum(call.model == name for call in provider.calls) <= 2
    assert len(answered(run, other)) == 10


def test_replies_in_flight_are_kept_when_the_credit_runs_out(provider):
    provider.reply = lambda call: by_item(call) if len(provider.calls) < 4 else Mishap(402)
    provider.delay = lambda call: 0.2
    evaluate(GPT, 10, concurrency=4)
    assert len(answered(evaluate(GPT, offline=True), GPT)) == 3


@pytest.mark.parametrize("model", ["openai:missing", "anthropic:missing"])
@pytest.mark.parametrize("flags", ["", "--batch"])
def test_a_run_in_which_no_model_starts_is_bad_set_up(provider, pbsg, model, flags):
    write_items(2)
    outcome = pbsg(f"{command(model)} {flags}")
    assert outcome.status == 2
    assert "does not exist" in outcome.err


def test_a_dead_address_is_named(provider, pbsg, closed_port):
    write_items(2)
    outcome = pbsg(f"{command(GPT)} --base-url {closed_port}")
    assert outcome.status == 2
    assert f"No server answers at {closed_port}" in outcome.err


def test_time_in_the_queue_does_not_count_against_the_timeout(provider):
    provider.delay = lambda call: 0.1
    assert_all_answered(evaluate(GPT, 40, concurrency=1, timeout=3.5, attempts=1), 40)
    assert provider.most_in_flight == 1


@on_both
def test_retry_after_is_honoured(provider, model):
    provider.reply = in_turn(Mishap(429, headers={"retry-after": "0.5"}))
    assert_all_answered(evaluate(model, 1), 1)
    refused, retried = provider.calls
    assert retried.arrived - refused.arrived >= 0.5


def test_retry_after_is_read_in_each_of_its_forms():
    def wait(headers):
        return classify(429, {}, headers).retry_after

    assert wait({"retry-after": "7"}) == 7
    assert wait({"retry-after": "7", "retry-after-ms": "250"}) == 0.25
    assert 0 < wait({"retry-after": formatdate(time.time() + 1000, usegmt=True)}) <= 1000
    assert wait({"retry-after": "soon"}) is wait({"retry-after": "-1"}) is None


@on_both
@in_both_modes
@pytest.mark.parametrize("status", [200, 400, 401])
def test_the_key_appears_nowhere_even_when_the_server_echoes_it(
    provider, pbsg, monkeypatch, caplog, model, batch, status
):
    monkeypatch.setenv("PBSG_HOME", "home")
    write_items(3)
    echo = Mishap(status, f"{'x' * 340} Bearer {provider.key} is wrong")
    provider.reply = in_turn("yes", then=lambda call: echo)
    outcome = pbsg(f"{command(model)} --concurrency 1 --attempts 2 {'--batch' * batch}")
    assert "[hidden]" in outcome.err
    assert pbsg("cache export all.gz").status == 0
    files = [path.read_bytes() for path in Path().rglob("*") if path.is_file()]
    files.append(gzip.decompress(Path("all.gz").read_bytes()))
    everything = outcome.out + outcome.err + caplog.text + b"".join(files).decode("latin-1")
    assert provider.key[:12] not in everything


def test_a_secret_in_the_address_is_hidden_too(provider, pbsg):
    write_items(2)
    provider.reply = in_turn("yes", then=lambda call: Mishap(400, "Bad token hunter2000"))
    outcome = pbsg(f"{command(GPT)} --out run --base-url {provider.url}/v1?token=hunter2000")
    assert outcome.status == 3
    written = b"".join(path.read_bytes() for path in Path("run").iterdir()).decode("latin-1")
    assert "hunter2000" not in outcome.out + outcome.err + written


@in_both_modes
@pytest.mark.parametrize("param", [None, "prompt"])
def test_an_items_own_400_may_name_a_parameter_without_stopping_the_model(provider, param, batch):
    refusal = Mishap(400, "Could not finish: max_tokens was reached", param=param)
    provider.reply = lambda call: by_item(call) if number(call) % 5 else refusal
    for calls in (30, 36):
        run = evaluate(GPT, 30, concurrency=1, batch=batch)
        assert (len(answered(run, GPT)), len(provider.calls)) == (24, calls)


def test_a_parameter_that_every_item_trips_over_stops_the_model(provider):
    provider.reply = lambda call: Mishap(400, "thinking.type is not supported")
    with pytest.raises(InputError, match=r"thinking\.type"):
        evaluate(CLAUDE, 30, concurrency=1)
    assert len(provider.calls) == 3


def test_a_damaged_line_does_not_hide_the_rows_after_it():
    rows = []
    with pytest.raises(ValueError, match="Expecting"):
        rows.extend(rows_in(b'{"cut": \n{"whole": 1}\n'))
    assert rows == [{"whole": 1}]


@pytest.mark.parametrize(
    ("status", "body", "headers", "kind"),
    [
        (
            402,
            {"message": "Wait", "metadata": {"reason": "in_flight_budget_exhausted"}},
            {},
            "limited",
        ),
        (402, {"message": "Insufficient credits", "metadata": {"reason": "other"}}, {}, "halt"),
        (498, {"message": "Flex tier capacity exceeded"}, {}, "limited"),
        (429, [{"error": {"message": "It has exceeded its monthly spending cap."}}], {}, "halt"),
        (429, [{"error": {"message": "Your prepayment credits are depleted."}}], {}, "halt"),
        (429, [{"error": {"status": "RESOURCE_EXHAUSTED", "message": "Later"}}], {}, "limited"),
        (424, {"message": "The model returned an error"}, {}, "passing"),
        (400, {"message": "No"}, {"x-amzn-errortype": "ServiceQuotaExceededException:"}, "limited"),
        (400, {"message": "Input is too long for requested model."}, {}, "too_long"),
        (
            400,
            {"message": "The input token count (9) exceeds the maximum number of tokens"},
            {},
            "too_long",
        ),
        (
            422,
            {"detail": [{"loc": ["body", "state"], "msg": "Bad", "input": "credit balance"}]},
            {},
            "item",
        ),
        (422, {"detail": [{"loc": ["body", "model"], "msg": "Unknown"}]}, {}, "setup"),
    ],
)
def test_each_providers_own_errors_lead_to_the_right_action(status, body, headers, kind):
    assert classify(status, body, headers).kind == kind


@pytest.mark.parametrize(
    ("concurrency", "batch", "most"), [(1, False, 5), (8, False, 12), (8, True, 60)]
)
def test_the_same_refusal_of_several_items_is_one_of_the_set_up(provider, concurrency, batch, most):
    provider.reply = lambda call: Mishap(400, f"It was retired (request r{len(provider.calls)})")
    with pytest.raises(InputError, match=r"different items were refused alike.*It was retired"):
        evaluate(GPT, 60, concurrency=concurrency, batch=batch)
    assert len(provider.calls) <= most


def test_refusals_that_overtake_the_first_reply_do_not_stop_the_model(provider):
    provider.reply = lambda call: Mishap(400, "Unreadable") if number(call) % 4 else by_item(call)
    provider.held = lambda: len(provider.calls) < 20
    provider.delay = lambda call: 0.3
    assert len(answered(evaluate(GPT, 40, concurrency=20), GPT)) == 10


@in_both_modes
def test_a_mistyped_model_gets_a_suggestion(provider, pbsg, batch):
    write_items(1)
    provider.reply = lambda call: Mishap(404, f"model: {call.model}")
    for typed, meant in (
        ("anthropic:claude-sonet-5-5", "claude-sonnet-5-5"),
        ("gemini:gemini-3.5-flsh", "gemini-3.5-flash"),
        ("bedrock:us.anthropic.claude-haiky-5-5", "us.anthropic.claude-haiku-5-5"),
    ):
        for flag in ("--dry-run", "--budget 1", "--batch" * batch):
            assert f"Did you mean {meant!r}?" in pbsg(f"{command(typed)} {flag}").err
    for sound in (CLAUDE, "anthropic:claude-sonnet-4-5", "anthropic:our-own"):
        assert "Did you mean" not in pbsg(command(sound)).err


@pytest.mark.parametrize("options", [{}, {"budget": 1}, {"budget": 0.002, "batch": True}], ids=str)
def test_a_provider_can_come_to_refuse_what_the_cache_has_replies_to(provider, options):
    evaluate(GPT, 90, limit=3)
    provider.reply, provider.calls = lambda call: Mishap(400, "It was retired"), []
    run = evaluate(GPT, concurrency=4, **options)
    assert (len(answered(run, GPT)), "refused alike" in errors(run)) == (3, True)
    assert len(provider.calls) <= (40 if "batch" in options else 12)
    provider.reply = by_item
    assert_all_answered(evaluate(GPT), 90)


def test_a_rerun_gets_past_the_items_that_are_always_refused(provider):
    evaluate(GPT, 40, limit=12, concurrency=1, cache_tag="order")
    bad = set(map(number, provider.calls[2:]))
    provider.reply = lambda call: Mishap(400, "Unfit") if number(call) in bad else by_item(call)
    evaluate(GPT, limit=12, concurrency=1)
    provider.calls.clear()
    run = evaluate(GPT, concurrency=1)
    assert (len(answered(run, GPT)), "stopped" in errors(run)) == (30, False)
    assert len(provider.billed) == 28 + 1  # one shows that the model still answers
    assert run.summary["usage"]["cost_usd"] == pytest.approx(provider.bill)
    provider.calls.clear()
    assert "10 requests failed" in errors(evaluate(GPT))
    assert provider.billed == []
