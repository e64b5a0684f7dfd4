"""`openai:` against llama.cpp's real server."""

import json
import os
from pathlib import Path

import pytest
from helpers import llama_cpp
from helpers.hosted import evaluate, write_items

import promptbench_sg

CONTEXT_TOKENS = 256
ODDS_IN_TRANSFORMERS = 1.21
"""The log-odds of yes against no that `hf:` gives for the same weights and prompt."""


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    if not (program := os.environ.get("PBSG_LLAMA_SERVER")):
        pytest.skip("needs llama.cpp's server: set PBSG_LLAMA_SERVER (see CONTRIBUTING.md)")
    weights = tmp_path_factory.mktemp("llama") / "model.gguf"
    llama_cpp.write_gguf(weights)
    with llama_cpp.serving(program, weights, CONTEXT_TOKENS) as address:
        yield address
    weights.unlink()


@pytest.fixture
def model(url, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    return f"openai:smol,base_url={url}"


def test_it_generates_and_keeps_to_a_schema(model):
    Path("capitals.jsonl").write_text(
        '{"text": "France", "label": "Paris"}\n{"text": "Japan", "label": "Tokyo"}\n'
    )
    Path("ask.jinja").write_text("What is the capital of {{ text }}?")
    options = {"tasks": "capitals.jsonl", "template": "ask.jinja"}
    free = promptbench_sg.evaluate(f"{model},max_tokens=10", **options)
    sentences = [item["reply"].partition(".")[0] for item in free.items()]
    assert sentences == ["The capital of France is Paris", "The capital of Japan is Tokyo"]
    assert free.summary["usage"]["models"][0]["versions"] == ["smol"]
    held = promptbench_sg.evaluate(f"{model},max_tokens=20", constrain=True, **options)
    assert all(json.loads(item["reply"])["answer"] == item["prediction"] for item in held.items())


def test_logit_scoring_agrees_with_the_same_weights_in_transformers(model):
    (item,) = evaluate(f"{model},max_tokens=1", 1, scoring="logit", template="instruct").items()
    odds = item["logprobs"]["true"] - item["logprobs"]["false"]
    assert odds == pytest.approx(ODDS_IN_TRANSFORMERS, abs=0.1)


def test_a_prompt_that_is_too_long_loses_shots_and_then_has_no_answer(model):
    write_items(1, shot_words=100)
    (item,) = evaluate(f"{model},max_tokens=2", shots=4).items()
    assert item["status"] != "failed"
    assert item["shots_used"] == 1

    run = evaluate(f"{model},max_tokens=2", system="word " * CONTEXT_TOKENS)
    assert run.items()[0]["status"] == "too_long"
    assert "context size" in run.items()[0]["error"]
