"""What a plain forward pass gives for a run's prompts, as the reference for local backends."""

from contextlib import contextmanager

import pytest
import torch

from promptbench_sg.backends.hf.runner import Runner
from promptbench_sg.backends.tokens import common_length
from promptbench_sg.core.messages import Request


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


def assert_same_replies(run, model, words, max_tokens=4):
    assert run.complete, run.summary["errors"]
    for record in (record for result in run.results for record in result.records):
        special = record.prefix.form == "text"
        ids = words(prompt_of(record, words), add_special_tokens=special)["input_ids"]
        output = model.generate(torch.tensor([ids]), max_new_tokens=max_tokens, do_sample=False)[0]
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


def distinct_tokens(run, words):
    """The nodes of the tree of all that a run's scoring puts into the model."""
    texts = [
        f"{prompt_of(record, words)} {choice}"
        for result in run.results
        for record in result.records
        for choice in record.question.choices.values()
    ]
    inputs = sorted(tokens[:-1] for tokens in words(texts)["input_ids"])
    pairs = zip([[], *inputs], inputs, strict=False)
    return sum(len(now) - common_length(before, now) for before, now in pairs)
