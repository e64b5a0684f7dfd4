"""What format 1 stored opens whole. Its hosted replies are scripted, its data model-written."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest
from helpers import FIXTURES

from promptbench_sg import load_run, rescore, run_experiment
from promptbench_sg.backends.base import ModelFacts
from promptbench_sg.backends.registry import create_backend
from promptbench_sg.core.messages import Prefix, Request
from promptbench_sg.core.model_spec import parse_model
from promptbench_sg.prompting.library import SHIPPED
from promptbench_sg.store.keys import Profiles, cache_key

STORED = FIXTURES / "format1"
ITEMS = [json.loads(line) for line in (STORED / "run/items.jsonl").read_text().splitlines()]
for item in ITEMS:
    del item["prefix"], item["question"]


@pytest.fixture(autouse=True)
def copied(isolated, monkeypatch):
    shutil.copytree(STORED, ".", dirs_exist_ok=True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", "no-models")


def assert_whole(run):
    """Later releases may add fields."""
    assert run.complete
    assert len(ITEMS) == 54
    for now, then in zip(run.items(), ITEMS, strict=True):
        close = {key: pytest.approx(value) for key, value in then.items() if key == "confidence"}
        assert {key: now[key] for key in then} == then | close


def test_a_run_folder_opens_and_every_command_reads_it(pbsg):
    run = load_run("run")
    assert_whole(run)
    assert rescore(run).summary["changes"] == []
    assert [row["score"] for row in rescore(run).rows()] == pytest.approx(
        [row["score"] for row in run.rows()]
    )
    for command in ("report run", "report run --format csv", "compare run", "show run --prompt"):
        assert pbsg(command).status == 0


@pytest.mark.parametrize("source", ["experiment.toml", "run"])
def test_a_cache_answers_its_experiment_and_its_record(source):
    assert_whole(run_experiment(source, cache="cache", offline=True))


def test_a_bundle_does_too(pbsg):
    assert "54 added" in pbsg("cache import bundle.jsonl.gz --cache new").out
    assert_whole(run_experiment("experiment.toml", cache="new", offline=True))


def test_a_later_format_is_refused_by_name(pbsg):
    record = Path("run/run.json")
    record.write_text(json.dumps({**json.loads(record.read_text()), "format": 3}))
    assert "newer promptbench-sg" in pbsg("report run").err


def test_the_shipped_templates_keep_their_bytes():
    pinned = json.loads(Path("templates.json").read_text())
    now = {name: hashlib.sha256((SHIPPED / name).read_bytes()).hexdigest()[:12] for name in pinned}
    assert now == pinned


def key_for(model, scoring, form, choices):
    backend = create_backend(parse_model(model))
    backend.facts = ModelFacts("" if backend.capabilities.billing == "paid" else "weights")
    request = Request(
        Prefix(form, "Be brief.", (("1?", "yes"),)), "2\u00e9?", scoring, tuple(choices)
    )
    return cache_key(Profiles(backend, None).of(request), request)[:16]


def test_cache_keys_never_change(monkeypatch):
    for provider in ("OPENAI", "ANTHROPIC"):  # no client is made: the host is only part of the key
        monkeypatch.delenv(f"{provider}_BASE_URL")
    pinned = json.loads(Path("keys.json").read_text())
    assert [[*case, key_for(*case)] for *case, _ in pinned] == pinned
    assert len({key for *_, key in pinned}) == len(pinned)
