"""`classic` on GPT-Neo-125M against lm-eval 0.4.13."""

import json
import shutil
from pathlib import Path

import pytest
from helpers import FIXTURES

from promptbench_sg import evaluate
from promptbench_sg.core.messages import Request

MODEL = "hf:EleutherAI/gpt-neo-125m"
# What benchmarks/peer.py wrote for the demo's sample, with --shots 2 --limit 3.
RECORDED = json.loads((FIXTURES / "lm_eval_sample.json").read_text())


def test_few_shot_prompts_are_equal_to_the_byte_and_so_are_the_scores(sample):
    run = evaluate(MODEL, "superglue", data=sample, shots=2, sampler="first")
    for result in run.results:
        for record, theirs in zip(result.records[:3], RECORDED[result.task.name], strict=True):
            prompt = Request(record.prefix, record.question.text, "logit").text()
            ours = {
                (prompt, " " + text): record.logprobs[x]
                for x, text in record.question.choices.items()
            }
            pairs = zip(theirs["requests"], theirs["answers"], strict=True)
            assert ours == pytest.approx({tuple(sent): got[0] for sent, got in pairs}, abs=1e-3)


def test_zero_shot_scores_on_the_real_data(real_data):
    """The shorter tasks. benchmarks/run.py checks RTE and WiC item by item."""
    rows = evaluate(MODEL, "cb,copa,wsc", data=real_data).summary["results"]
    expected = [{"accuracy": 41.07, "f1": 19.41}, {"accuracy": 67.0}, {"accuracy": 36.54}]
    assert [row["metrics"] for row in rows] == [pytest.approx(each, abs=0.005) for each in expected]
    assert not any(row["partial"] for row in rows)


def test_rounding_does_not_add_up_over_a_long_choice(real_data):
    source, folder = real_data / "superglue/ReCoRD", Path("data/ReCoRD")
    folder.mkdir(parents=True)
    shutil.copy(source / "train.jsonl", folder)
    rows = (source / "val.jsonl").read_text().splitlines()
    (folder / "val.jsonl").write_text(
        next(r for r in rows if json.loads(r)["qas"][0]["idx"] == 64992)
    )
    [item] = evaluate(MODEL, "record", data="data", shots=3, sampler="first").items()
    assert item["logprobs"]["Luxembourg"] == pytest.approx(-167.02994, abs=1e-3)


def test_a_real_encoder_decoder_model_gives_what_plain_transformers_gave(sample):
    options = {"data": sample, "scoring": ["logit", "generate"], "template": "instruct"}
    run = evaluate("hf:google/flan-t5-small", "boolq", **options)
    ranked, generated = (result.records[0] for result in run.results)
    assert ranked.logprobs == pytest.approx({"true": -3.4249, "false": -3.4446}, abs=1e-3)
    assert generated.reply == "No"
