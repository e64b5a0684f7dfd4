"""A table of models that has gone stale costs no right answer, and misleads no quote."""

import random
from collections import Counter

import pytest
from helpers.hosted import (
    GPT,
    assert_all_answered,
    by_item,
    command,
    errors,
    evaluate,
    in_both_modes,
    number,
    statuses,
    warnings_of,
    write_items,
)
from scripted import Mishap, Reply

from promptbench_sg.backends.hosted.models import rules_of
from promptbench_sg.backends.hosted.room import Room
from promptbench_sg.backends.registry import create_backend
from promptbench_sg.core.messages import Prefix, Request
from promptbench_sg.core.model_spec import parse_model
from promptbench_sg.store.cache import Cache

HELIUM = "gemini:gemini-helium"
ASK = Request(Prefix("chat", "Answer."), "Is it?", "generate")


def thinking(tokens):
    return lambda call: Reply(by_item(call), thinking_tokens=tokens)


def usage_of(run):
    return run.summary["usage"]


@pytest.mark.parametrize(
    ("routed", "own"),
    [
        ("openai/gpt-6.3-astra:nitro", "gpt-6.3-astra"),
        ("anthropic/claude-sonnet-5.6", "claude-sonnet-5-6"),
        ("bedrock/global.anthropic.claude-sonnet-5-6", "claude-sonnet-5-6"),
        ("eu.anthropic.claude-haiku-4-5-20251001-v1:0", "claude-haiku-4-5"),
        ("claude-haiku-4-5@20251001", "claude-haiku-4-5"),
        ("us-gov.openai.gpt-oss-120b-1:0", "gpt-oss-120b"),
        ("models/gemini-3.5-flash", "gemini-3.5-flash"),
        ("deepseek-ai/DeepSeek-V4-Pro", "deepseek-v4-pro"),
    ],
)
def test_a_routed_name_has_its_makers_rules(routed, own):
    assert rules_of(routed) is rules_of(own) is not None


@pytest.mark.parametrize(
    ("model", "more_in_key", "room"),
    [
        ("openrouter:openai/gpt-6.3-astra", {}, 8448),
        ("openrouter:anthropic/claude-sonnet-5.6", {}, 8448),
        ("openai:prod,like=claude-sonnet-5-6", {}, 8448),
        ("openrouter:anthropic/claude-haiku-4.5", {}, 4096),
        (f"{HELIUM},effort=high", {"reasoning_effort": "high"}, 16_640),
    ],
)
def test_a_model_gets_its_room_under_the_key_that_it_had_as_an_unknown_one(
    model, more_in_key, room
):
    backend = create_backend(parse_model(model))
    assert backend.parameters(ASK) == {"max_tokens": 4096, **(more_in_key or {"temperature": 0.0})}
    assert backend.body(ASK, shared=False)["max_tokens"] == room


def test_the_range_holds_the_bill_and_20_replies_settle_the_quote(provider, pbsg):
    def reply(call):
        return Reply(by_item(call), thinking_tokens=random.Random(number(call)).randint(200, 800))

    provider.reply, provider.bytes_per_token = reply, 2
    write_items(120, shot_words=200)
    dry_run = f"{command(HELIUM)} --shots 2 --dry-run"
    printed = pbsg(dry_run)
    assert "unknown to our table of models" in printed.err
    assert "with no thinking to" in printed.err
    least, most = pbsg(f"{dry_run} --json").json["usage"]["cost_range_usd"]
    evaluate(HELIUM, shots=2, limit=20)
    so_far, printed = provider.bill, pbsg(dry_run)
    assert ("real lengths" in printed.out, "unknown" in printed.err) == (True, False)
    settled = pbsg(f"{dry_run} --json").json["usage"]
    on_other_prompts = usage_of(evaluate(HELIUM, system="Other.", dry_run=True))
    evaluate(HELIUM, shots=2)
    assert least < provider.bill < most
    assert settled["cost_usd"] == pytest.approx(provider.bill - so_far, rel=0.25)
    assert on_other_prompts["output_tokens"] == pytest.approx(120 * 500, rel=0.25)
    assert "cost_range_usd" not in settled | on_other_prompts


def test_a_terminal_asks_by_the_high_end_of_the_range(provider, pbsg, typing):
    typing("n\n")
    write_items(300)
    assert "up to about $6." in pbsg(command(HELIUM)).err
    assert provider.calls == []


def test_the_quote_says_where_it_counts_on_the_prompt_cache(provider, pbsg):
    write_items(30, shot_words=500)
    dry_run = f"{command(GPT)} --dry-run --shots"
    assert "prompt cache" not in pbsg(f"{dry_run} 0").out
    assert "counts on the provider's prompt cache" in pbsg(f"{dry_run} 3").out
    (price,) = pbsg(f"{dry_run} 3 --json").json["estimates"]
    provider.deployments = {"gpt-6-luna": "served by another"}
    evaluate(GPT, shots=3, limit=10)
    assert "prompt cache" not in pbsg(f"{dry_run} 3").out
    without = price["cost_usd"] + price["prompt_cache_saving_usd"]
    assert usage_of(evaluate(GPT, shots=3, cache="new"))["cost_usd"] == pytest.approx(without, 0.1)


@in_both_modes
@pytest.mark.parametrize("model", [HELIUM, "anthropic:claude-opus-5-5", "openai:gpt-5.5-pro"])
def test_a_reply_that_our_limit_cut_in_its_thinking_is_asked_for_again(provider, model, batch):
    provider.reply = lambda call: thinking(20_000 if number(call) == 1 else 50)(call)
    worst = usage_of(evaluate(model, 3, dry_run=True, batch=batch))["max_cost_usd"]
    run = evaluate(model, batch=batch)
    assert_all_answered(run, 3)
    assert Counter(map(number, provider.calls)) == {0: 1, 1: 2, 2: 1}
    assert "cut its thinking on 1 request" in warnings_of(run)
    assert (usage_of(run)["requests"], usage_of(run)["cost_usd"]) == (
        3,
        pytest.approx(provider.bill),
    )
    assert sum(call.cost for call in provider.calls if number(call) == 1) < worst / 3
    assert evaluate(model, offline=True).items() == run.items()


@in_both_modes
def test_it_is_asked_again_within_the_cap_and_the_cut_reply_is_not_bought_twice(provider, batch):
    provider.reply = thinking(6000)
    run = evaluate(HELIUM, 1, budget=0.04 / (1 + batch), batch=batch)
    assert ("is reached" in errors(run), statuses(run)) == (True, ["failed"])
    assert "token limit their thinking" in errors(evaluate(HELIUM, offline=True))
    assert usage_of(evaluate(HELIUM, dry_run=True))["output_tokens"] >= 4096
    assert_all_answered(evaluate(HELIUM, budget=0.08 / (1 + batch), batch=batch), 1)
    first, second = provider.calls
    assert first.limit == 4096 < 6000 < second.limit < 32_000


def test_a_model_that_always_needs_more_room_soon_gets_it_at_once(provider):
    provider.reply = thinking(6000)
    evaluate(HELIUM, 60, limit=50, concurrency=1)
    assert_all_answered(evaluate(HELIUM), 60)
    assert len(provider.calls) <= 60 + 8


def test_the_cap_holds_while_all_are_given_more_room(provider):
    provider.reply = lambda call: thinking(30_000 if call.limit > 4096 else 5000)(call)
    run = evaluate(HELIUM, 200, budget=7, concurrency=64)
    assert usage_of(run)["cost_usd"] == pytest.approx(provider.bill)
    assert provider.bill <= 7


@pytest.mark.parametrize(
    ("settings", "reply"),
    [
        (",max_tokens=4096", Reply(thinking_tokens=6000)),
        ("", Reply("word " * 9000, thinking_tokens=10)),
        ("", Reply("", thinking_tokens=900, ends_with="length")),
    ],
    ids=["the user's limit", "a long answer", "the server's context"],
)
def test_no_other_cut_reply_is_asked_for_again(provider, settings, reply):
    provider.reply = lambda call: reply
    for _ in range(2):
        assert statuses(evaluate(HELIUM + settings, 1)) == ["truncated"]
    assert len(provider.calls) == 1


@in_both_modes
def test_where_no_more_room_is_allowed_the_cut_reply_stands(provider, batch):
    refusal = Mishap(400, "max_tokens must be at most 5000", param="max_tokens")
    provider.reply = lambda call: refusal if call.limit > 5000 else thinking(6000)(call)
    for _ in range(2):
        assert statuses(evaluate(HELIUM, 1, batch=batch)) == ["truncated"]
    assert len(provider.billed) == (1 if batch else 2)


def test_an_earlier_caches_cut_replies_are_asked_for_again_and_its_others_are_kept(provider):
    model = "openrouter:openai/gpt-6.3-astra"
    keys = [item["keys"][0] for item in evaluate(model, 3).items()]
    with Cache() as cache:
        entry = cache.entry(keys[1])
        entry["response"] |= {"text": "", "finish": "length", "output_tokens": 4096}
        cache.set_entry(keys[1], entry)
    assert_all_answered(evaluate(model), 3)
    assert list(map(number, provider.calls[3:])) == [1]


def test_a_pack_of_a_run_that_scored_a_cut_reply_repeats_as_it_was(provider, pbsg, monkeypatch):
    provider.reply = thinking(6000)
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(Room, "cut_the_thinking", lambda *_: False)
        evaluate(HELIUM, 1, out="r")
        assert pbsg("pack r -o r.zip").status == 0
    repeated = pbsg("run r.zip --data data --json")
    assert (repeated.status, repeated.json["results"][0]["counts"]["truncated"]) == (0, 1)


def test_a_run_that_needs_other_rows_keeps_a_jobs_second_reply(provider):
    provider.reply = thinking(6000)
    provider.on_request = lambda name: Mishap(503) if provider.batches.jobs[1:] else None
    assert not evaluate(HELIUM, 2, batch=True, patience=0, attempts=1).complete
    provider.on_request = lambda name: None
    assert evaluate(HELIUM, limit=1, batch=True).complete
    assert_all_answered(evaluate(HELIUM, offline=True), 2)
    assert len(provider.calls) == 4
