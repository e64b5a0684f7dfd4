"""The in-process backend against a plain forward pass."""

import shutil
from contextlib import contextmanager

import pytest
import torch
from helpers import tiny_models

from promptbench_sg import InputError, evaluate
from promptbench_sg.backends.hf import forest, plain
from promptbench_sg.backends.hf.runner import Runner
from promptbench_sg.core.messages import Request

CANNOT_SHARE = ("bloom", "opt", "mamba")
TASKS = "copa,multirc,record"


def prompt_of(record, words):
    request = Request(record.prefix, record.question.text, "logit").with_shots(record.shots_used)
    if record.prefix.form == "text":
        return request.text()
    return words.apply_chat_template(request.messages(), tokenize=False, add_generation_prompt=True)


@torch.inference_mode()
def plain_logprob(model, words, record, choice):
    prompt, text_form = prompt_of(record, words), record.prefix.form == "text"
    ending = (record.prefix.separator if text_form else "") + choice
    context = words(prompt.rstrip(), add_special_tokens=text_form)["input_ids"]
    if model.config.is_encoder_decoder:
        target = words(prompt[len(prompt.rstrip()) :] + ending, add_special_tokens=False)[
            "input_ids"
        ]
        logits = model(torch.tensor([context]), labels=torch.tensor([target])).logits[0]
    else:
        whole = words(prompt + ending, add_special_tokens=text_form)["input_ids"]
        target = whole[len(context) :]
        logits = model(torch.tensor([whole])).logits[0, len(context) - 1 : -1]
    return logits.log_softmax(-1)[range(len(target)), target].sum().item()


def assert_exact(run, model, words):
    assert run.complete, run.summary["errors"]
    for result in run.results:
        for record in result.records:
            choices = record.question.choices.items()
            expected = {label: plain_logprob(model, words, record, text) for label, text in choices}
            assert record.logprobs == pytest.approx(expected, abs=1e-3, rel=1e-5)


def assert_same_replies(run, model, words):
    assert run.complete, run.summary["errors"]
    for record in (record for result in run.results for record in result.records):
        special = record.prefix.form == "text"
        ids = words(prompt_of(record, words), add_special_tokens=special)["input_ids"]
        output = model.generate(torch.tensor([ids]), max_new_tokens=4, do_sample=False)[0]
        new = output if model.config.is_encoder_decoder else output[len(ids) :]
        assert record.reply == words.decode(new, skip_special_tokens=True)


@contextmanager
def engines(monkeypatch):
    made, original = [], Runner.__init__

    def spy(self, *arguments):
        original(self, *arguments)
        made.append(self.engine)

    monkeypatch.setattr(Runner, "__init__", spy)
    yield made


@pytest.mark.parametrize("kind", [*sorted(forest.ARCHITECTURES), *CANNOT_SHARE, "t5"])
def test_every_architecture_matches_a_plain_forward_pass(kind, sample, monkeypatch):
    model, words = tiny_models.save("model", kind, adds="$A </s>" if kind == "t5" else "<s> $A")
    options = {"data": sample, "shots": [0, 1], "limit": 3}
    with engines(monkeypatch) as made:
        assert_exact(evaluate("hf:model,batch_tokens=150", TASKS, **options), model, words)
    assert isinstance(made[0], plain.PlainEngine) == (kind not in forest.ARCHITECTURES)
    replies = evaluate(
        "hf:model,max_tokens=4", "multirc", scoring="generate", form="text", **options
    )
    assert_same_replies(replies, model, words)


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
    inputs = [
        tuple(words(prompt_of(record, words) + " " + choice)["input_ids"][:-1])
        for result in run.results
        for record in result.records
        for choice in record.question.choices.values()
    ]
    distinct = len({tokens[:end] for tokens in inputs for end in range(1, len(tokens) + 1)})
    assert distinct <= made[0].tokens_computed <= distinct * 1.01
    assert sum(map(len, inputs)) > 4 * distinct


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


@pytest.mark.parametrize("kind", ["llama", "bloom"])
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


def test_a_long_prompt_loses_whole_shots_and_a_long_question_fails(sample):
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
    assert run.summary["results"][0]["counts"]["failed"] == 6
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
