"""A prompt that the server cut is too long, and one that it only counts low is not."""

import json
from pathlib import Path

import pytest
from helpers.hosted import (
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

from promptbench_sg.store.cache import Cache

OLLAMA, PAID = "ollama:llama3", "openai:ours,price_in=1,price_out=5"
ITEMS, SHOTS = 12, 8
NO_ANSWER = "too_long"


@pytest.fixture(autouse=True)
def cutting(provider):
    """A shot has about 400 tokens, so two fit."""
    write_items(ITEMS, shot_words=300)
    provider.cuts_to = 1000
    provider.reply = lambda call: "CUT" if call.was_cut else "yes"


def write_passages(*words):
    rows = (
        {"idx": n, "question": f"is item {n} even", "passage": f"{n} " + "word " * count}
        for n, count in enumerate(words)
    )
    lines = (json.dumps(row | {"label": True}) + "\n" for row in rows)
    Path("data/BoolQ/val.jsonl").write_text("".join(lines))


def assert_whole(run, shots):
    assert run.complete, errors(run)
    assert {(item["reply"], item["shots_used"]) for item in run.items()} == {("yes", shots)}


def as_an_earlier_release_stored_it(provider, model, release, **options):
    """Fills the cache with replies that have the server's counts, and then lets it cut again."""
    limit, hides = provider.cuts_to, provider.hides_cached_tokens
    provider.cuts_to, provider.hides_cached_tokens = None, False
    run = evaluate(model, concurrency=1, **options)
    with Cache() as cache:
        for n, item in enumerate(run.items()):
            entry = cache.entry(key := item["keys"][0])
            reply, whole = entry["response"], entry["response"]["input_tokens"]
            reply["input_tokens"] = (400 if n else whole) if hides else min(whole, limit)
            reply["text"] = "CUT" if limit and whole > limit else "yes"
            if release == "0.1.0":
                del reply["stop_reason"]
            elif reply["input_tokens"] < 0.7 * whole:
                reply["caveats"] = ["prompt_cut"]
            cache.set_entry(key, entry)
    provider.cuts_to, provider.hides_cached_tokens, provider.calls = limit, hides, []


@pytest.mark.parametrize("drops_turns", [False, True])
@pytest.mark.parametrize("model", [OLLAMA, PAID])
def test_it_loses_shots_and_mending_the_server_cures_it(provider, model, drops_turns):
    provider.drops_turns = drops_turns
    run = evaluate(model, shots=SHOTS, concurrency=2, budget=5)
    assert_whole(run, shots=2)
    assert "its server cuts a prompt to" in warnings_of(run)
    usage = run.summary["usage"]
    assert (usage["requests"], usage["cost_usd"]) == (ITEMS, pytest.approx(provider.bill))
    assert len(provider.calls) <= ITEMS + 3
    assert evaluate(model, shots=SHOTS, offline=True).items() == run.items()

    provider.calls.clear()
    assert evaluate(model, shots=SHOTS).items() == run.items()
    assert len(provider.calls) == 1
    provider.cuts_to = 1900
    assert_whole(evaluate(model, shots=SHOTS), shots=4)
    provider.cuts_to = None
    assert_whole(mended := evaluate(model, shots=SHOTS), shots=SHOTS)
    assert "cuts a prompt" not in warnings_of(mended)
    provider.calls.clear()
    assert (evaluate(model, shots=SHOTS).complete, provider.calls) == (True, [])


def test_replies_stand_when_a_server_that_refused_long_prompts_begins_to_cut_them(provider):
    provider.cuts_to, provider.context_tokens = None, 1000
    refused = evaluate(PAID, shots=SHOTS)
    provider.cuts_to, provider.context_tokens = 1000, 10**6
    assert evaluate(PAID, shots=SHOTS).items() == refused.items()
    assert evaluate(PAID, shots=SHOTS, offline=True).items() == refused.items()


def test_the_rows_of_a_batch_job_lose_shots_too(provider):
    run = evaluate(PAID, shots=SHOTS, batch=True)
    assert_whole(run, shots=2)
    assert run.summary["usage"]["cost_usd"] == pytest.approx(provider.bill)
    assert len(provider.batches.jobs) == 2


def test_where_tokens_are_shorter_than_expected_it_steps_down_until_none_is_cut(provider):
    provider.bytes_per_token = 3
    assert_whole(evaluate(OLLAMA, shots=SHOTS), shots=1)


@in_both_modes
def test_a_question_that_is_cut_has_no_answer_even_if_the_cut_is_slight(provider, batch):
    write_passages(5, 900, 900, 3000, 5, 3000)
    run = evaluate(PAID, concurrency=1, batch=batch)
    assert statuses(run) == ["ok", NO_ANSWER, NO_ANSWER, NO_ANSWER, "ok", NO_ANSWER]
    assert "CUT" not in str(run.items())
    assert run.summary["usage"]["cost_usd"] == pytest.approx(provider.bill)
    provider.cuts_to = None
    assert_whole(evaluate(PAID, batch=batch), shots=0)


def test_prompts_as_long_as_one_that_was_cut_are_not_bought(provider):
    write_passages(*[3000] * 30)
    assert set(statuses(evaluate(PAID, concurrency=2))) == {NO_ANSWER}
    assert len(provider.calls) <= 3


def test_the_cap_covers_the_cut_replies_and_the_probe(provider):
    provider.reply = lambda call: Reply(output_tokens=call.limit)
    run = evaluate(f"{PAID},max_tokens=200", shots=SHOTS, budget=0.03)
    assert "budget of $0.03 is reached" in errors(run)
    assert run.summary["usage"]["cost_usd"] == pytest.approx(provider.bill)
    assert {item.get("shots_used") for item in run.items()} == {None, 2}


def test_where_the_probe_fails_the_counts_decide(provider):
    is_probe = lambda call: call.prompt[0].isdigit()  # noqa: E731
    provider.reply = lambda call: Mishap(400) if is_probe(call) else "yes"
    assert_whole(evaluate(OLLAMA, shots=SHOTS), shots=2)


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_cut_reply_in_the_cache_is_not_reused(provider, pbsg, release):
    as_an_earlier_release_stored_it(provider, OLLAMA, release, shots=SHOTS)
    offline = pbsg(f"{command(OLLAMA)} --shots {SHOTS} --offline")
    assert (offline.status, "cut their prompt" in offline.err) == (3, True)
    assert evaluate(OLLAMA, shots=SHOTS, dry_run=True).summary["usage"]["requests"] == ITEMS
    provider.cuts_to = None
    assert_whole(evaluate(OLLAMA, shots=SHOTS), shots=SHOTS)
    assert_whole(evaluate(OLLAMA, shots=SHOTS, offline=True), shots=SHOTS)
    assert len(provider.calls) == ITEMS


@pytest.mark.parametrize("warm", [False, True])
def test_a_server_that_leaves_cached_tokens_out_raises_no_alarm(provider, warm):
    write_passages(*range(100, 1300, 100))
    provider.cuts_to, provider.hides_cached_tokens = None, True
    if warm:  # so that no reply of the run counts the whole prompt
        evaluate(OLLAMA, shots=SHOTS, limit=1, cache="another")
    before = len(provider.calls)
    run = evaluate(OLLAMA, shots=SHOTS)
    assert_whole(run, shots=SHOTS)
    assert "tokens" not in warnings_of(run)
    assert len(provider.calls) - before <= ITEMS + warm
    offline = evaluate(OLLAMA, shots=SHOTS, offline=True)
    assert (offline.items(), "tokens" in warnings_of(offline)) == (run.items(), False)


def test_nor_does_one_that_counts_them_apart_or_an_earlier_cache_from_either(provider):
    provider.cuts_to = None
    usage = {"prompt_tokens": 1700, "prompt_tokens_details": {"cached_tokens": 1600}}
    provider.reply = lambda call: Reply("yes", usage=usage | {"completion_tokens": 1})
    assert_whole(evaluate(PAID, shots=SHOTS), shots=SHOTS)
    assert sorted(map(number, provider.calls)) == list(range(ITEMS))

    provider.reply, provider.hides_cached_tokens = lambda call: "yes", True
    as_an_earlier_release_stored_it(provider, OLLAMA, "0.2.0", shots=SHOTS)
    assert_whole(evaluate(OLLAMA, shots=SHOTS), shots=SHOTS)
    assert provider.calls == []
