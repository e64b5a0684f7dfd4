"""The cache, and handing it over."""

import gzip
import json
import os
import pickle
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest
from helpers.hosted import (
    CLAUDE,
    GPT,
    assert_all_answered,
    command,
    errors,
    evaluate,
    in_both_modes,
    write_items,
)

from promptbench_sg.store import bundle


def counts(pbsg, cache):
    models = pbsg(f"cache stats --json --cache {cache}").json["models"]
    return {row["model"]: row["responses"] for row in models}


def rewrite_a_response(cache, **columns):
    assignments = ", ".join(f"{name} = :{name}" for name in columns)
    last = "(SELECT max(key) FROM Cache)"
    with closing(sqlite3.connect(Path(cache, "cache.db"))) as database, database:
        database.execute(f"UPDATE Cache SET {assignments} WHERE key = {last}", columns)


def test_stats_count_responses_and_what_they_cost(provider, pbsg):
    evaluate([GPT, CLAUDE], 3)
    stats = pbsg("cache stats --json").json
    assert stats["responses"] == 6
    assert sum(row["cost_usd"] for row in stats["models"]) == pytest.approx(provider.bill)
    assert CLAUDE in pbsg("cache stats").out


def test_an_imported_bundle_replays_with_no_key(provider, pbsg, monkeypatch):
    options = {"models": GPT, "scoring": "logit,generate", "shots": 2}
    original = evaluate(**options, items=4, cache="ours")
    assert "Wrote 8" in pbsg("cache export all.gz --cache ours").out
    monkeypatch.delenv("OPENAI_API_KEY")
    assert "8 added, 0 already here" in pbsg("cache import all.gz").out
    assert "0 added, 8 already here, 0 conflicts" in pbsg("cache import all.gz").out
    assert evaluate(**options, offline=True).items() == original.items()


def test_an_export_can_hold_just_what_one_run_used(provider, pbsg):
    evaluate([GPT, CLAUDE], 6)
    evaluate(CLAUDE, limit=2, out="run")
    pbsg("cache export run.gz --run run")
    pbsg("cache import run.gz --cache theirs")
    assert counts(pbsg, "theirs") == {CLAUDE: 2}
    assert b"gpt" not in gzip.decompress(Path("run.gz").read_bytes())
    Path("empty").mkdir()
    assert "lacks responses" in pbsg("cache export none.gz --run run --cache empty").err
    assert not Path("none.gz").exists()


def test_a_conflict_is_reported_and_our_answer_kept(provider, pbsg):
    evaluate(GPT, 2)
    provider.reply = lambda call: "Perhaps"
    evaluate(GPT, 3, cache="theirs")
    pbsg("cache export theirs.gz --cache theirs")
    outcome = pbsg("cache import theirs.gz")
    assert "1 added, 0 already here, 2 conflicts" in outcome.out
    assert "was kept" in outcome.err
    assert_all_answered(evaluate(GPT, 2, offline=True), 2)


def test_a_bundle_holds_no_local_paths(provider, pbsg):
    model = f"openai:{Path.cwd()}/weights/small.gguf"
    evaluate(model, 2, cache=Path("ours").absolute())
    pbsg("cache export all.gz --cache ours")
    content = gzip.decompress(Path("all.gz").read_bytes()).decode()
    assert "small.gguf" in content
    assert Path.cwd().name not in content
    pbsg("cache import all.gz")
    assert_all_answered(evaluate(model, offline=True), 2)


def repacked(change):
    return lambda packed: gzip.compress(change(gzip.decompress(packed)))


def replacing(old, new):
    return repacked(lambda text: new.join(text.rsplit(old, 1)))


def without_line(index):
    def change(text):
        lines = text.splitlines(keepends=True)
        del lines[index]
        return b"".join(lines)

    return repacked(change)


DAMAGE = {
    "empty": lambda packed: b"",
    "not packed": gzip.decompress,
    "cut short": lambda packed: packed[:-20],
    "wrong checksum": lambda packed: packed[:-8] + bytes(4) + packed[-4:],
    "a newer format": replacing(b'"format": 1', b'"format": 2'),
    "a missing response": without_line(-2),
    "a missing profile": without_line(1),
    "a missing end": without_line(-1),
    "broken JSON": replacing(b'"response":', b'"response"'),
    "an unknown field": replacing(b'"text":', b'"texts":'),
    "a wrong type": replacing(b'"shots_used": 0', b'"shots_used": "0"'),
    "a note for a key": replacing(b'"key": "', b'"key": "!job:'),
    "other settings": replacing(b'"temperature": 0.0', b'"temperature": 1.0'),
    "deep nesting": replacing(b'"response":', b'"response":' + b"[" * 100_000),
    "a huge line": replacing(b"Item", b"x" * (bundle.MAX_LINE_BYTES + 1)),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_bundle_is_refused_whole(provider, pbsg, damage):
    evaluate(GPT, 3)
    pbsg("cache export all.gz")
    Path("all.gz").write_bytes(DAMAGE[damage](Path("all.gz").read_bytes()))
    outcome = pbsg("cache import all.gz --cache theirs")
    assert outcome.status == 2
    assert "The cache is unchanged" in outcome.err
    assert counts(pbsg, "theirs") == {}


def test_an_oversized_bundle_is_refused(provider, pbsg, monkeypatch):
    evaluate(GPT, 20)
    pbsg("cache export all.gz")
    monkeypatch.setattr(bundle, "MAX_BYTES", 2 * Path("all.gz").stat().st_size)
    assert "size limit" in pbsg("cache import all.gz --cache theirs").err
    assert counts(pbsg, "theirs") == {}


def test_prune_deletes_only_what_matches_and_only_when_told(provider, pbsg, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: 1e9)
        evaluate([GPT, CLAUDE], 2, cache="c")
    evaluate([GPT, CLAUDE], 5, cache="c")
    evaluate(GPT, 3, cache="c", out="run")
    prune = "cache prune --cache c"
    for unclear in ("", "--older-than -1", "-m openai:gpt-6"):
        assert pbsg(f"{prune} --yes {unclear}").status == 2
    assert "4 match" in pbsg(f"{prune} --older-than 30").out
    assert counts(pbsg, "c") == {GPT: 5, CLAUDE: 5}
    pbsg(f"{prune} --older-than 30 -m {CLAUDE} --yes")
    assert counts(pbsg, "c") == {GPT: 5, CLAUDE: 3}
    pbsg(f"{prune} --keep-run run --yes")
    assert counts(pbsg, "c") == {GPT: 3}


class Planted:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


@pytest.mark.parametrize(
    "columns",
    [
        {"mode": 4, "value": pickle.dumps(Planted())},
        {"raw": 0, "key": pickle.dumps(Planted())},
        {"value": '{"profile": "cut sho'},
        {"value": json.dumps({"response": {"colour": "blue"}})},
    ],
    ids=["pickled value", "pickled key", "broken JSON", "no response"],
)
def test_a_planted_or_damaged_row_is_a_miss(provider, pbsg, columns):
    evaluate(GPT, 3, cache="c")
    rewrite_a_response("c", **columns)
    assert counts(pbsg, "c") == {GPT: 2}
    assert "Wrote 2" in pbsg("cache export all.gz --cache c").out
    assert_all_answered(evaluate(GPT, cache="c"), 3)
    assert len(provider.calls) == 4
    assert not Path("unpickled").exists()


@pytest.mark.parametrize(
    ("arguments", "explanation"),
    [
        (f"{GPT},max_tokens=99", "max_completion_tokens 256 (here 99)"),
        (f"{GPT} --cache-tag new", "cache_tag unset (here new)"),
        ("openai:gpt-6-sol", "model gpt-6-luna (here gpt-6-sol)"),
        (f"{GPT} --shots 1", "check the template, shots"),
        (f"{CLAUDE} --shots 1", f"has {GPT}"),
    ],
)
def test_offline_says_what_differs(provider, pbsg, arguments, explanation):
    evaluate(GPT, 3)
    outcome = pbsg(f"{command(arguments)} --offline")
    assert outcome.status == 3
    assert "3 of 3 responses are missing" in outcome.err
    assert explanation in outcome.err
    assert len(provider.calls) == 3


def test_how_a_model_is_reached_is_no_part_of_the_key_but_its_host_is(provider, closed_port):
    evaluate(GPT, 2)
    assert evaluate(f"{GPT},api_key_env=OTHER", timeout=9, concurrency=1, price="1,1").complete
    assert "host 127.0.0.1" in errors(evaluate(GPT, base_url=closed_port, offline=True))
    assert len(provider.calls) == 2


def test_each_repeat_has_its_own_entry(provider):
    write_items(2)
    provider.reply = lambda call: f"Call {len(provider.calls)}: yes"
    evaluate(CLAUDE)
    run = evaluate(CLAUDE, repeats=3)
    assert len({item["reply"] for item in run.items()}) == len(provider.calls) == 6
    assert evaluate(CLAUDE, repeats=3, offline=True).items() == run.items()


@in_both_modes
def test_one_message_is_bought_once_whatever_settings_lead_to_it(provider, batch):
    provider.delay = lambda call: 0.05
    models = [GPT, f"{GPT},effort=none"]
    run = evaluate(models, 10, template="classic", form="text,chat", shots=0, batch=batch, budget=1)
    assert run.complete
    assert (len(run.items()), len(provider.calls)) == (40, 10)


def test_an_export_needs_a_cache_and_cannot_replace_it(provider, pbsg):
    assert "no cache" in pbsg("cache export b.gz --cache typo").err
    evaluate(GPT, 2, cache="c")
    assert pbsg("cache export c/cache.db --cache c").status == 2
    assert evaluate(GPT, cache="c", offline=True).complete
