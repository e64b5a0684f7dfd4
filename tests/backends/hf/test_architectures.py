"""Every architecture against a plain forward pass, and the tokens that it computes."""

import pytest
from helpers import tiny_models
from helpers.plain_pass import assert_exact, assert_same_replies, distinct_tokens, engines

from promptbench_sg import evaluate
from promptbench_sg.backends.hf import architectures, recurrent

# A text side that is tested inside its multimodal checkpoint is not tested again alone.
TEXT_SIDES = {kind: text for kind, (text, _) in tiny_models.MULTIMODAL.items()}
SHARING = architectures.ATTENTION_ONLY | architectures.RECURRENT
CANNOT_SHARE = ("bloom", "opt", "mamba")
KINDS = [*sorted(SHARING - {*TEXT_SIDES.values()}), *TEXT_SIDES, *CANNOT_SHARE, "t5"]


def test_every_multimodal_wrapper_is_among_those_tested():
    assert set(KINDS) >= architectures.MULTIMODAL


@pytest.mark.parametrize("kind", KINDS)
def test_it_matches_a_plain_forward_pass_and_computes_no_more_than_it_must(
    kind, sample, monkeypatch
):
    model, words = tiny_models.save("model", kind, adds="$A </s>" if kind == "t5" else "<s> $A")
    options = {"data": sample, "shots": [0, 1], "limit": 3}
    with engines(monkeypatch) as made:
        run = evaluate("hf:model,batch_tokens=150", "copa,multirc,record", **options)
    assert_exact(run, model, words)
    if TEXT_SIDES.get(kind, kind) in SHARING:
        # With recurrent layers, choices that start alike are still computed apart.
        most = 1.01 if TEXT_SIDES.get(kind, kind) in architectures.ATTENTION_ONLY else 1.7
        assert 1 <= made[0].tokens_computed / distinct_tokens(run, words) <= most
    says_so = any("shares nothing" in warning for warning in run.summary["warnings"])
    assert says_so == (kind in CANNOT_SHARE)
    replies = evaluate(
        "hf:model,max_tokens=4", "multirc", scoring="generate", form="text", **options
    )
    assert_same_replies(replies, model, words)


@pytest.mark.parametrize(("scoring", "form"), [("logit", "text"), ("generate", "chat")])
def test_recurrent_layers_compute_the_shots_once(scoring, form, sample, monkeypatch):
    model, words = tiny_models.save("model", "qwen3_5_text")
    monkeypatch.setattr(recurrent, "_JOBS_AT_A_TIME", 4)
    inputs, real = [], recurrent.RecurrentEngine._run

    def spy(self, rows, *rest):
        inputs.extend(map(words.decode, rows))
        return real(self, rows, *rest)

    monkeypatch.setattr(recurrent.RecurrentEngine, "_run", spy)
    options = {"data": sample, "shots": 3, "scoring": scoring, "form": form}
    run = evaluate("hf:model,max_tokens=4", "rte", **options)
    (assert_exact if scoring == "logit" else assert_same_replies)(run, model, words)
    for body, _ in run.results[0].records[0].prefix.shots:
        assert sum(body[:40] in each for each in inputs) == 1


def test_recurrent_replies_are_exact_where_prompts_of_unequal_length_go_in_step(sample):
    model, words = tiny_models.save("model", "qwen3_5_text")
    run = evaluate("hf:model,max_tokens=20", "copa", data=sample, shots=1, scoring="generate")
    assert_same_replies(run, model, words, max_tokens=20)
