"""The in-process backend against a plain forward pass."""

import json
import shutil
from pathlib import Path

import pytest
import torch
import transformers
from helpers import tiny_models
from helpers.plain_pass import (
    assert_exact,
    assert_same_replies,
    distinct_tokens,
    engines,
)
from safetensors.torch import save_file

from promptbench_sg import InputError, evaluate
from promptbench_sg.core.messages import Request

TASKS = "copa,multirc,record"


@pytest.mark.parametrize("size", [1, 7, 64, 5000])
def test_results_do_not_depend_on_the_batch_size(size, sample):
    model, words = tiny_models.save("model", "gpt_neo")
    options = {"data": sample, "shots": [0, 1], "form": "chat", "limit": 3}
    assert_exact(evaluate(f"hf:model,batch_tokens={size}", TASKS, **options), model, words)
    replies = evaluate(
        f"hf:model,batch_tokens={size},max_tokens=4", "multirc", scoring="generate", **options
    )
    assert_same_replies(replies, model, words)


def test_position_encodings_that_depend_on_length_are_not_batched(sample):
    rope = {
        "rope_type": "longrope",
        "rope_theta": 10000.0,
        "short_factor": [1.0] * 4,
        "long_factor": [3.0] * 4,
        "original_max_position_embeddings": 70,
    }
    model, words = tiny_models.save("model", rope_parameters=rope)
    assert_exact(evaluate("hf:model", "rte", data=sample, shots=[0, 1]), model, words)


def test_each_distinct_prefix_is_computed_once(sample, monkeypatch):
    _, words = tiny_models.save("model")
    with engines(monkeypatch) as made:
        run = evaluate("hf:model,batch_tokens=100", "superglue", data=sample, shots=[0, 3])
    distinct = distinct_tokens(run, words)
    assert distinct <= made[0].tokens_computed <= distinct * 1.01
    assert run.summary["usage"]["input_tokens"] > 2 * distinct


def test_generation_reuses_the_shots(sample, monkeypatch):
    tiny_models.save("model")
    with engines(monkeypatch) as made:
        run = evaluate("hf:model,max_tokens=2", "boolq", data=sample, shots=4, scoring="generate")
    assert made[0].tokens_computed < run.summary["usage"]["input_tokens"] / 2.5


def test_t5_encodes_a_prompt_once_for_all_its_choices(sample, monkeypatch):
    _, words = tiny_models.save("model", "t5", adds="$A </s>")
    with engines(monkeypatch) as made:
        [result] = evaluate("hf:model", "cb", data=sample).results
    assert made[0].tokens_computed == sum(
        len(words(r.question.text)["input_ids"]) for r in result.records
    )


@pytest.mark.parametrize("kind", ["llama", "bloom", "qwen3_5_text"])
def test_backs_off_when_memory_runs_out(kind, sample, monkeypatch):
    model, words = tiny_models.save("model", kind)
    refusals, real = [], torch.nn.Embedding.forward

    def scarce(self, ids):
        if ids.numel() > 120 and len(ids[0]) > 1:
            refusals.append(ids.numel())
            raise torch.OutOfMemoryError("CUDA out of memory")
        return real(self, ids)

    with monkeypatch.context() as patch:
        patch.setattr(torch.nn.Embedding, "forward", scarce)
        scores = evaluate("hf:model", "copa,rte", data=sample)
        replies = evaluate(
            "hf:model,max_tokens=4",
            "rte",
            data=sample,
            scoring="generate",
            form="text",
            template="classic",
        )
    assert refusals
    assert_exact(scores, model, words)
    assert_same_replies(replies, model, words)


def test_a_long_prompt_loses_whole_shots_and_a_long_question_is_too_long(sample):
    model, words = tiny_models.save("model")
    run = evaluate("hf:model,max_length=150", "boolq", data=sample, shots=4)
    assert_exact(run, model, words)
    for record in run.results[0].records:
        request = Request(record.prefix, record.question.text, "logit")
        one_more = request.with_shots(record.shots_used + 1).text() + " yes"
        assert record.shots_used < 4
        assert len(words(one_more)["input_ids"]) - 1 > 150
    assert any("lost shots" in warning for warning in run.summary["warnings"])

    run = evaluate("hf:model,max_length=20", "boolq", data=sample, shots=1)
    assert run.summary["results"][0]["counts"]["too_long"] == 6
    assert "question alone is too long" in run.items()[0]["error"]


def test_a_choice_that_merges_with_the_prompt_is_scored_from_the_common_token(sample, tmp_path):
    model, words = tiny_models.save("model")
    template = tmp_path / "glued.jinja"
    template.write_text(
        '{% set separator = "" %}{% set choices = {"true": "e", "false": "#"} %}{{ question }} th'
    )
    record = evaluate("hf:model", "boolq", data=sample, template=template).results[0].records[0]
    wholes = [words(record.question.text + ending)["input_ids"] for ending in "e#"]
    assert len(wholes[0]) < len(wholes[1])
    joint = [
        model(torch.tensor([ids]))
        .logits[0, :-1]
        .log_softmax(-1)[range(len(ids) - 1), ids[1:]]
        .sum()
        .item()
        for ids in wholes
    ]
    assert record.logprobs["true"] - record.logprobs["false"] == pytest.approx(
        joint[0] - joint[1], abs=1e-3
    )


def test_an_end_token_that_the_tokenizer_appends_stays_out_of_the_prompt(sample):
    model, words = tiny_models.save("plain")
    tiny_models.save("appending", adds="<s> $A </s>")
    assert_exact(evaluate("hf:appending", "cb", data=sample), model, words)


@pytest.mark.parametrize("kind", ["llama", "t5"])
def test_constrain_forces_a_label(kind, sample):
    tiny_models.save("model", kind)
    run = evaluate("hf:model", "cb,record", data=sample, scoring="generate", constrain=True)
    assert {item["status"] for item in run.items()} == {"ok"}


def test_samples_differ_by_repeat_and_not_by_batch(sample):
    tiny_models.save("model")
    options = {"data": sample, "scoring": "generate", "repeats": 2}
    first = evaluate("hf:model,temperature=1,max_tokens=5", "copa", **options)
    again = evaluate(
        "hf:model,temperature=1,max_tokens=5,batch_tokens=9", "copa", cache="other", **options
    )
    replies = [[record.reply for record in result.records] for result in first.results]
    assert replies[0] != replies[1]
    assert [item["reply"] for item in again.items()] == replies[0] + replies[1]


def test_a_peft_adapter_is_applied(sample):
    import peft

    model, words = tiny_models.save("base")
    base = evaluate("hf:base", "cb", data=sample)
    tuned = peft.get_peft_model(model, peft.LoraConfig(init_lora_weights=False)).eval()
    tuned.save_pretrained("lora")
    for spec in ("hf:base,adapter=lora", "hf:lora"):
        run = evaluate(spec, "cb", data=sample)
        assert_exact(run, tuned, words)
        assert run.items()[0]["logprobs"] != base.items()[0]["logprobs"]


def test_changed_weights_miss_and_absent_ones_replay(sample):
    def requests(name="model", **options):
        run = evaluate(f"hf:{name}", "cb", data=sample, **options)
        return run.summary["usage"]["requests"], run.items()

    tiny_models.save("model", seed=0)
    count, first = requests()
    assert (count, requests()[0]) == (6, 0)
    tiny_models.save("model", seed=1)
    count, second = requests()
    assert count == 6
    assert first[0]["logprobs"] != second[0]["logprobs"]
    shutil.move("model", "elsewhere")
    assert requests(offline=True) == (0, second)
    tiny_models.save("moved/model", seed=0)
    assert requests("moved/model")[0] == 0


def test_half_precision_is_a_separate_and_close_result(sample):
    tiny_models.save("model")
    full, half = (
        evaluate(f"hf:model{x}", "cb", data=sample).items()
        for x in ("", ",dtype=bfloat16,device=cpu")
    )
    assert half[0]["logprobs"] != full[0]["logprobs"]
    assert half[0]["logprobs"] == pytest.approx(full[0]["logprobs"], rel=0.05)


def test_a_checkpoint_with_missing_weights_is_refused(sample):
    model, _ = tiny_models.save("model", tie_word_embeddings=False)
    model.model.save_pretrained("model")
    with pytest.raises(InputError, match=r"lacks lm_head\.weight"):
        evaluate("hf:model", "cb", data=sample)
    with pytest.raises(InputError, match="not a model folder"):
        evaluate("hf:./nowhere", "cb", data=sample)


def test_a_longer_context_does_not_reuse_replies_that_lost_shots(sample):
    def shots_used(spec="hf:model"):
        return {item["shots_used"] for item in evaluate(spec, "cb", data=sample, shots=4).items()}

    tiny_models.save("model", max_position_embeddings=200)
    assert max(shots_used()) < 4
    config = Path("model/config.json")
    config.write_text(config.read_text().replace('embeddings": 200', 'embeddings": 2000'))
    assert max(shots_used("hf:model,max_length=200")) < 4
    assert shots_used() == {4}


def test_dtype_auto_is_the_checkpoints_own(sample):
    model, _ = tiny_models.save("model")
    model.to(torch.bfloat16).save_pretrained("model")
    auto, half, full = (
        evaluate(f"hf:model,dtype={dtype}", "cb", data=sample, limit=1).items()[0]["logprobs"]
        for dtype in ("auto", "bfloat16", "float32")
    )
    assert auto == half != full


@pytest.mark.parametrize("kind", ["llama", "qwen3_5_text"])
def test_a_model_spread_over_devices_is_exact(kind, sample, monkeypatch):
    """Without a GPU, the second device is the disk, which takes the same hooks of accelerate."""
    model, words = tiny_models.save("model", kind)
    real, loaded = transformers.AutoModelForCausalLM.from_pretrained, []

    def with_little_memory(*arguments, device_map, **options):
        assert device_map == "auto"
        places = dict.fromkeys(["model.layers.0", "model.norm", "model.rotary_emb"], "cpu")
        places |= dict.fromkeys(["model.embed_tokens", "model.layers.1", "lm_head"], "disk")
        loaded.append(real(*arguments, **options, device_map=places))
        return loaded[0]

    monkeypatch.setattr(transformers.AutoModelForCausalLM, "from_pretrained", with_little_memory)
    run = evaluate("hf:model,device=auto", "copa", data=sample, shots=2)
    assert set(loaded[0][0].hf_device_map.values()) == {"cpu", "disk"}
    assert_exact(run, model, words)


def test_a_quantised_checkpoint_gives_what_transformers_gives(sample):
    model, words = tiny_models.save("model")
    weights = model.state_dict()
    for name in [name for name in weights if name.endswith("proj.weight")]:
        blocks = [size // 16 for size in weights[name].shape]
        weights[name] = (weights[name] * 8).to(torch.float8_e4m3fn)
        weights[f"{name}_scale_inv"] = torch.full(blocks, 1 / 8)
    save_file(weights, "model/model.safetensors")
    config = json.loads(Path("model/config.json").read_text())
    config["quantization_config"] = {"quant_method": "fp8", "weight_block_size": [16, 16]}
    Path("model/config.json").write_text(json.dumps(config))
    rounded = transformers.AutoModelForCausalLM.from_pretrained("model", dtype="float32").eval()
    first = "model.layers.0.mlp.up_proj.weight"
    assert 0 < (rounded.get_parameter(first) - model.get_parameter(first)).abs().max() < 0.05
    assert_exact(evaluate("hf:model,dtype=auto", "cb", data=sample), rounded, words)
