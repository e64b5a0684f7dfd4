"""Each model is sent what it accepts, and its replies are read for what they are."""

import math

import pytest
from helpers.hosted import (
    CLAUDE,
    GPT,
    assert_all_answered,
    command,
    evaluate,
    in_both_modes,
    number,
    on_both,
    write_items,
)
from scripted import Mishap, Reply, anthropic_api, openai_api

from promptbench_sg.core.errors import InputError
from promptbench_sg.scoring.top_tokens import label_logprobs


@in_both_modes
def test_every_model_works_with_no_extra_flags(provider, batch):
    models = [f"openai:{name}" for name in sorted(openai_api.MODELS)]
    models += [f"anthropic:{name}" for name in anthropic_api.MODELS]
    models += ["openai:llama-9", "anthropic:claude-unheard-of"]
    assert_all_answered(evaluate(models, 2, shots=1, batch=batch), 2)
    assert provider.refused == []
    thinkers = {call.model for call in provider.calls if call.thinks}
    always = {"claude-opus-5-6", "claude-sonnet-5-6", "claude-opus-5-5", "claude-fable-5-2"}
    assert thinkers == openai_api.ALWAYS_REASON | always
    assert all(call.limit > 4000 for call in provider.calls if call.thinks)


@pytest.mark.parametrize("model", [GPT, CLAUDE, "openai:gpt-5.4", "anthropic:claude-opus-4-8"])
def test_effort_turns_thinking_on_and_leaves_room_for_it(provider, model):
    provider.reply = lambda call: Reply("yes", thinking_tokens=12_000)
    run = evaluate(f"{model},effort=high", 1)
    assert run.items()[0]["prediction"] == "true"
    assert run.summary["usage"]["reasoning_tokens"] == 12_000


def test_settings_stay_with_their_model(provider):
    evaluate([f"{GPT},max_tokens=40,temperature=0.7,seed=3", f"{CLAUDE},effort=low"], 1)
    bodies = {call.api: call.body for call in provider.calls}
    given = {"max_completion_tokens": 40, "temperature": 0.7, "seed": 3}
    assert given.items() <= bodies["openai"].items()
    assert bodies["anthropic"]["output_config"] == {"effort": "low"}
    assert bodies["anthropic"]["max_tokens"] > 40


@pytest.mark.parametrize("provider_name", ["openai", "anthropic"])
def test_an_unknown_model_gets_a_modest_token_limit(provider, provider_name):
    evaluate(f"{provider_name}:llama-9", 1)
    assert provider.calls[0].body["max_tokens"] == 4096


def test_the_guessed_room_shrinks_before_a_shot_is_lost(provider):
    message = "'max_tokens' is too large. This model's maximum context length is 2048 tokens."
    provider.reply = lambda call: Mishap(400, message) if call.limit > 1500 else "yes"
    assert evaluate("openai:llama-9", 1, shots=2).items()[0]["shots_used"] == 2


@in_both_modes
def test_a_deployment_is_learnt_from_its_refusals(provider, batch):
    provider.deployments = {"prod": "gpt-6.2-sol"}
    run = evaluate("openai:prod", 3, batch=batch)
    assert_all_answered(run, 3)
    assert any("refuses a temperature" in warning for warning in run.summary["warnings"])


@in_both_modes
def test_a_gateway_without_prompt_caching_still_answers(provider, batch):
    provider.deployments = {"gpt-6-luna": "served by another"}
    assert_all_answered(evaluate(GPT, 3, shots=1, batch=batch), 3)
    assert provider.refused


def test_like_gives_a_deployment_its_rules_and_price(provider):
    provider.deployments = {"prod": "gpt-6.1-terra"}
    run = evaluate("openai:prod,like=gpt-6.1-terra", 2, budget=1)
    assert provider.refused == []
    assert run.summary["usage"]["cost_usd"] == pytest.approx(provider.bill)


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (f"{CLAUDE} --scoring logit", "--scoring generate"),
        ("openai:gpt-6.2-sol --scoring logit", "--scoring generate"),
        ("openai:gpt-6.2-sol,effort=none", "it takes low"),
        ("openai:gpt-6.2-sol,temperature=0", "only with effort=none"),
        ("openai:gpt-5.4,param.reasoning_effort=high", "effort="),
        ("openai:gpt-5.4,param.n=5", "cannot be passed on"),
        (f"{CLAUDE},temperature=0", "takes no temperature"),
        ("anthropic:claude-opus-5-6,effort=none", "effort=low"),
        (f"{CLAUDE},api_key_env=UNSET_KEY", "set UNSET_KEY"),
    ],
)
def test_the_impossible_is_refused_before_any_request(provider, pbsg, arguments, advice):
    write_items(2)
    outcome = pbsg(f"{command(GPT)} -m {arguments}")
    assert outcome.status == 2
    assert advice in outcome.err
    assert provider.calls == provider.refused == []


@on_both
def test_a_missing_key_is_named(provider, monkeypatch, model):
    variable = f"{model.partition(':')[0].upper()}_API_KEY"
    monkeypatch.delenv(variable)
    with pytest.raises(InputError, match=variable):
        evaluate(model, 1)


@pytest.mark.parametrize("model", ["openai:gpt-6.2-sol", "anthropic:claude-opus-5-5"])
def test_replies_without_an_answer_are_stored_and_counted_apart(provider, model):
    replies = [Reply("Never.", refusal=True), Reply(thinking_tokens=10**6), Reply(""), Reply("Hm.")]
    provider.reply = lambda call: replies[number(call)]
    for _ in range(2):
        statuses = [item["status"] for item in evaluate(model, 4).items()]
        assert statuses == ["refused", "truncated", "unparsed", "unparsed"]
    assert len(provider.calls) == 5  # the one that was cut had another try, with more room


@on_both
@in_both_modes
def test_constrain_sends_the_choices_as_a_schema(provider, model, batch):
    provider.reply = lambda call: "no"
    run = evaluate(f"{model},effort=low", 1, constrain=True, batch=batch)
    assert provider.calls[0].choices == ["yes", "no"]
    assert provider.calls[0].thinks
    assert run.items()[0]["prediction"] == "false"


@on_both
@in_both_modes
def test_a_prompt_that_is_too_long_loses_whole_shots(provider, model, batch):
    write_items(2, shot_words=400)
    provider.context_tokens = 1300
    run = evaluate(model, shots=3, batch=batch)
    assert_all_answered(run, 2)
    assert [item["shots_used"] for item in run.items()] == [2, 2]
    assert [len(call.messages) for call in provider.calls] == [6, 6]
    assert any("lost shots" in warning for warning in run.summary["warnings"])
    assert evaluate(model, shots=3, offline=True).items() == run.items()


@on_both
@pytest.mark.parametrize("batch", [False, True])
def test_a_question_that_cannot_fit_alone_is_too_long_until_the_context_grows(
    provider, pbsg, model, batch
):
    provider.context_tokens = 10
    run = evaluate(model, 5, shots=2, batch=batch, out="r")
    assert {item["status"] for item in run.items()} == {"too_long"}
    assert "tokens" in run.items()[0]["error"]
    assert (run.complete, run.rows()[0]["score"], provider.billed) == (True, 0, [])
    assert evaluate(model, 5, shots=2, offline=True).items() == run.items()
    assert pbsg("pack r -o r.zip").status == 0
    packed = pbsg("run r.zip --data data --json")
    assert (packed.status, packed.json["results"][0]["counts"]["too_long"]) == (0, 5)
    assert evaluate(model, 5, shots=2).items() == run.items()
    provider.context_tokens = 10_000
    assert {item["status"] for item in evaluate(model, 5, shots=2).items()} == {"ok"}


@on_both
@pytest.mark.parametrize("form", ["chat", "text"])
def test_shared_shots_are_written_to_the_prompt_cache_once(provider, model, form):
    write_items(12, shot_words=500)
    provider.delay = lambda call: 0.02
    usage = evaluate(model, shots=3, form=form).summary["usage"]
    first, *others = [call.usage for call in provider.calls]
    assert first.written > 1800
    assert {(each.read, each.written) for each in others} == {(first.written, 0)}
    assert usage["cache_read_tokens"] == 11 * usage["cache_write_tokens"] == 11 * first.written


def test_a_question_of_its_own_is_never_billed_as_a_cache_write(provider):
    write_items(3, shot_words=500)
    evaluate([GPT, CLAUDE], shots=3, per_item_shots=True)
    assert [call.usage.written for call in provider.calls] == [0] * 6


@on_both
def test_the_reported_version_is_recorded_and_a_change_warned_of(provider, model):
    name = model.partition(":")[2]
    assert evaluate(model, 1).summary["usage"]["models"][0]["versions"] == [f"{name}-2026-11-02"]
    provider.version = "2027-01-01"
    moved = evaluate(model, cache_tag="new").summary["warnings"]
    assert any(f"now reports the version {name}-2027-01-01" in warning for warning in moved)


@in_both_modes
def test_logit_scoring_reads_the_top_tokens(provider, batch):
    tops = [
        {"Yes": -1.5, " yes": -1.5, "no": -1.0},
        {"Hm": -0.1, "no": -5.0, "yes": -9999.0},
        {"Hm": -0.1, "Well": -3.0},
    ]

    def reply(call):
        token = next(iter(tops[number(call)]))
        return Reply(token, steps=[(token, tops[number(call)])])

    provider.reply = reply
    items = evaluate(GPT, 3, scoring="logit", batch=batch).items()
    assert [item["prediction"] for item in items] == ["true", "false", None]
    assert items[0]["logprobs"] == pytest.approx({"true": -1.5 + math.log(2), "false": -1.0})
    assert items[1]["logprobs"] == {"true": None, "false": -5.0}
    assert items[2]["status"] == "unparsed"


def test_a_server_that_drops_the_logprobs_stops_the_model(provider):
    provider.reply = lambda call: call.body.pop("logprobs") and "yes"
    with pytest.raises(InputError, match="no log-probabilities"):
        evaluate("openai:llama-9", 1, scoring="logit")


SHARED_START = {"a": "New York", "b": "New Delhi", "c": "Paris"}


def test_labels_that_share_a_first_token_are_told_apart_by_the_next():
    steps = [
        ("New", (("New", -0.2), ("Paris", -2.0))),
        (" Delhi", ((" Delhi", -0.5), (" York", -1.0))),
    ]
    logprobs, certain = label_logprobs(steps, SHARED_START)
    assert logprobs == pytest.approx({"a": -1.2, "b": -0.7, "c": -2.0})
    assert certain


@pytest.mark.parametrize(("shared", "certain"), [(-3.0, True), (-0.5, False)])
def test_a_shared_token_that_was_not_followed_counts_for_no_label(shared, certain):
    steps = [("Paris", (("Paris", -1.0), ("New", shared)))]
    assert label_logprobs(steps, SHARED_START) == ({"a": None, "b": None, "c": -1.0}, certain)


def test_markup_before_the_answer_is_stepped_over():
    steps = [("**", (("**", -0.1),)), ("No", (("No", -0.3), ("Yes", -2.0), ("Nope", -4.0)))]
    logprobs, _ = label_logprobs(steps, {"true": "yes", "false": "no"})
    assert logprobs == pytest.approx({"true": -2.1, "false": -0.4})
