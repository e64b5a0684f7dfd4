"""A score never mixes versions of a model, and the way on that the run names works."""

import re
import shlex
import time
from datetime import UTC, datetime
from pathlib import Path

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
    write_items,
)

import promptbench_sg
from promptbench_sg import load_run
from promptbench_sg.plugin import Response

OLD, NEW = "gpt-6-luna-2026-11-02", "gpt-6-luna-2027-01-01"


def move_the_alias(provider):
    provider.version, provider.reply = "2027-01-01", lambda call: "The new one says no."
    provider.calls.clear()


def versions(run, model=GPT):
    return run.manifest.models[model].versions


def tag_in(text):
    return shlex.split(re.search(r"--cache-tag (.*?) and another", text)[1])[0]


def mixed_cache(provider):
    """Four items of the old version, and then six of the new."""
    evaluate(GPT, 10, limit=4)
    move_the_alias(provider)
    assert evaluate(f"{GPT},any_version=true").complete
    provider.calls.clear()


@pytest.mark.parametrize("flags", ["", "--batch", "--budget 1", "--cache-tag mine"])
def test_buying_stops_at_another_version_and_the_way_on_wastes_nothing(provider, pbsg, flags):
    write_items(60)
    run = f"{command(GPT)} --concurrency 4 {flags}"
    pbsg(f"{run} --limit 10")
    move_the_alias(provider)
    stopped = pbsg(f"{run} --out stopped")
    saved = load_run("stopped")
    assert (stopped.status, versions(saved), len(answered(saved, GPT))) == (3, (OLD,), 10)
    assert "new one" not in str(saved.items())
    assert len(provider.calls) == 50 if "batch" in flags else len(provider.calls) <= 4
    assert saved.summary["usage"]["cost_usd"] == pytest.approx(provider.bill)

    bought = len(provider.calls)
    assert (pbsg(run).status, len(provider.calls)) == (3, bought)
    assert pbsg(f"{run} --limit 10").status == 0

    tag = tag_in(stopped.err)
    assert pbsg(f"run stopped --dry-run --json --cache-tag {tag}").json["usage"]["requests"] == (
        60 - bought
    )
    assert pbsg(f"run stopped --out whole --cache-tag {tag}").status == 0
    assert (versions(load_run("whole")), len(provider.calls)) == ((NEW,), 60)
    assert bought_again(provider) == 0
    assert pbsg("pack whole -o a.pack").status == pbsg("run a.pack --data data").status == 0


@in_both_modes
def test_a_change_in_the_middle_of_a_first_run_stops_that_model_alone(provider, batch):
    def reply(call):
        moved = call.api == "openai" and sum(each.api == "openai" for each in provider.calls) > 5
        provider.version = "2027-01-01" if moved else "2026-11-02"
        return by_item(call)

    provider.reply = reply
    run = evaluate([GPT, CLAUDE], 20, concurrency=1, batch=batch)
    assert (len(versions(run)), len(answered(run, CLAUDE))) == (1, 20)
    assert len(answered(run, GPT)) < 20
    assert "unless you run this one alone" in errors(run)


@pytest.mark.parametrize("offline", [False, True])
def test_a_cache_that_already_mixes_them_buys_nothing(provider, offline):
    mixed_cache(provider)
    run = evaluate(GPT, 12, offline=offline)
    assert (run.complete, versions(run), len(answered(run, GPT))) == (False, (OLD,), 4)
    assert f"answered as {OLD} and as {NEW}" in errors(run)
    assert provider.calls == []
    quote = evaluate(GPT, dry_run=True)
    assert (quote.complete, "would stop" in quote.summary["warnings"][0]) == (False, True)
    assert versions(evaluate(GPT, cache_tag=tag_in(errors(run)))) == (NEW,)


def test_any_version_scores_them_all_under_the_same_keys_and_cell(provider, pbsg):
    mixed_cache(provider)
    strict = evaluate(GPT, offline=True)
    run = evaluate(f"{GPT},any_version=true", out="run")
    assert (run.complete, versions(run), provider.calls) == (True, (OLD, NEW), [])
    assert run.items()[0]["cell"] == strict.items()[0]["cell"]
    assert pbsg("pack run -o a.pack").status == pbsg("run a.pack --data data").status == 0
    assert pbsg(command(f"{GPT},any_version=maybe")).status == 2


def test_later_rounds_keep_to_the_first_rounds_version(provider, answers):
    def reply(call):
        provider.version = "2027-01-01" if len(provider.calls) > 70 else provider.version
        return "odd"

    provider.reply = reply
    options = {"shots": [0, 1], "holdout": 30, "limit": 20, "concurrency": 1}
    run = promptbench_sg.tune(GPT, "parity", **options)
    assert (run.complete, versions(run), len(provider.calls)) == (False, (OLD,), 71)


def test_a_plugin_that_reports_versions_is_held_to_one(answers):
    answers["m"] = lambda request: Response("odd", version="june")
    promptbench_sg.evaluate("fake:m", "parity", limit=3)
    answers["m"] = lambda request: Response("odd", version="july")
    run = promptbench_sg.evaluate("fake:m", "parity", limit=9)
    assert (run.summary["usage"]["requests"], versions(run, "fake:m")) == (1, ("june",))


def test_a_model_whose_replies_are_not_scored_may_change(provider, answers):
    answers["m"] = lambda request: f"Hm, {request.question}"
    provider.reply = lambda call: "odd"
    promptbench_sg.rescore(promptbench_sg.evaluate("fake:m", "parity", limit=2), extract=GPT)
    provider.version = "2027-01-01"
    run = promptbench_sg.rescore(promptbench_sg.evaluate("fake:m", "parity", limit=4), extract=GPT)
    assert [item["status"] for item in run.items()] == ["ok"] * 4


def test_a_retry_with_more_shots_cannot_bring_another_version_in(provider):
    write_items(6, shot_words=100)
    provider.context_tokens = 400
    evaluate(GPT, shots=6)
    move_the_alias(provider)
    provider.context_tokens = 100_000
    run = evaluate(GPT, shots=6)
    assert (run.complete, versions(run), len(provider.calls)) == (False, (OLD,), 3)


def test_a_path_that_a_bundle_shortened_is_the_same_version(provider, pbsg):
    model = f"openai:{Path.cwd()}/small.gguf"
    evaluate(model, 4, limit=2, cache="theirs")
    pbsg("cache export all.gz --cache theirs")
    pbsg("cache import all.gz")
    assert_all_answered(run := evaluate(model), 4)
    assert len(versions(run, model)) == 1


def test_the_manifest_says_when_the_scored_replies_were_bought(provider, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: 1.8e9)
        evaluate(GPT, 3, limit=1)
    before = datetime.now(UTC).replace(microsecond=0)
    times = evaluate(GPT).manifest.models[GPT].bought
    assert "2027-01-15T08:00:00+00:00" in times
    assert any(before <= datetime.fromisoformat(each) <= datetime.now(UTC) for each in times)
    assert evaluate(CLAUDE, offline=True).manifest.models[CLAUDE].bought is None
