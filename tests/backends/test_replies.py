"""Refusals, failures in the shape of a reply, and probabilities are read for what they are."""

import json
import math
import random
from pathlib import Path

import pytest
from helpers.hosted import (
    CLAUDE,
    GPT,
    assert_all_answered,
    by_item,
    command,
    errors,
    evaluate,
    in_both_modes,
    in_turn,
    number,
    on_both,
    statuses,
    warnings_of,
    write_items,
)
from scripted import Mishap, Reply

import promptbench_sg
from promptbench_sg.backends.hosted.faults import Blocked, classify
from promptbench_sg.core.errors import InputError
from promptbench_sg.store.cache import Cache

DEEPSEEK, DECISIONS = "deepseek:deepseek-flash", f"{GPT},api=decisions"


@pytest.mark.parametrize(
    ("model", "block", "batch"),
    [
        ("azure:gpt-6-luna", Mishap(400, "The prompt was filtered", code="content_filter"), False),
        ("azure:gpt-6-luna", Mishap(400, "The prompt was filtered", code="content_filter"), True),
        (CLAUDE, Mishap(400, "Output blocked by content filtering policy"), True),
        (DEEPSEEK, Mishap(400, "Content Exists Risk"), False),
        ("openrouter:x/y,price_in=1,price_out=5", Mishap(403, "Your input was flagged"), False),
        ("gemini:gemini-3.5-flash", Reply(refusal=True), False),
    ],
)
def test_what_a_filter_blocks_is_refused_and_the_run_completes(provider, model, block, batch):
    provider.reply = lambda call: block if number(call) == 1 else "yes"
    run = evaluate(model, 3, batch=batch)
    assert (run.complete, statuses(run)) == (True, ["ok", "refused", "ok"])
    assert run.summary["usage"]["cost_usd"] == pytest.approx(provider.bill)
    assert evaluate(model, offline=True).items() == run.items()


def test_a_blocked_account_is_no_refusal_and_a_quoted_prompt_is_not_read():
    banned = "Your resource has been blocked, as it may violate our content policy."
    assert classify(403, {"message": banned}).kind == "setup"
    echoed = "Unknown field: extra. The request was: Does this break the content policy?"
    assert classify(400, {"message": echoed}).kind == "setup"
    quoted = {"flagged_input": "my credit balance"}
    assert isinstance(classify(403, {"message": "Input was flagged", "metadata": quoted}), Blocked)


FAILURES = pytest.mark.parametrize(
    ("model", "reason", "constrain"),
    [
        (CLAUDE, "schema_enforcement_failed", True),
        (DEEPSEEK, "insufficient_system_resource", False),
    ],
)


@FAILURES
def test_a_failure_in_the_shape_of_a_reply_is_retried_and_billed(
    provider, model, reason, constrain
):
    provider.reply = in_turn(Reply("no", ends_with=reason), then=lambda call: "yes")
    run = evaluate(model, 1, constrain=constrain)
    assert [item["prediction"] for item in run.items()] == ["true"]
    assert run.summary["usage"]["cost_usd"] == pytest.approx(provider.bill)


@FAILURES
def test_such_a_failure_in_an_early_cache_is_asked_again_once(provider, model, reason, constrain):
    provider.reply = lambda call: Reply("", ends_with="stop")
    (key,) = evaluate(model, 1, constrain=constrain).items()[0]["keys"]
    with Cache() as cache:
        entry = cache.entry(key)
        del entry["response"]["stop_reason"]
        cache.set_entry(key, entry)
    for _ in range(2):
        assert evaluate(model, constrain=constrain).complete
    assert len(provider.calls) == 2


@pytest.mark.parametrize(
    "model", [f"{DEEPSEEK},effort=high", "mistral:magistral-small", f"{CLAUDE},effort=low"]
)
def test_reasoning_is_kept_apart_and_an_answer_only_there_is_pointed_out(provider, model):
    provider.reply = lambda call: Reply("no" if number(call) else "", reasoning="So it is yes.")
    evaluate(model, 2)
    run = evaluate(model, offline=True)
    assert [item["prediction"] for item in run.items()] == [None, "false"]
    assert [item["reasoning"] for item in run.items()] == ["So it is yes."] * 2
    assert "1 of 2 replies are empty but for their reasoning" in warnings_of(run)


@pytest.mark.parametrize("model", [DEEPSEEK, "ollama:qwen3:8b", "openrouter:openai/gpt-6-luna"])
def test_logit_scoring_turns_thinking_off(provider, model):
    provider.reply = lambda call: "yes"
    assert statuses(evaluate(model, 1, scoring="logit")) == ["ok"]
    assert not provider.calls[0].thinks


def test_logit_scoring_stops_at_the_first_reply_that_is_all_thought(provider):
    with pytest.raises(InputError, match="effort=none"):
        evaluate(f"openai:mystery,base_url={provider.url}/deepseek/v1", 40, scoring="logit")
    assert len(provider.calls) == 1


@in_both_modes
def test_the_ceiling_on_top_logprobs_is_learnt_and_is_no_part_of_the_key(provider, batch):
    provider.deployments = {"gpt-4.1": "gpt-5.4-mini"}
    provider.reply = lambda call: "yes"
    run = evaluate("openai:gpt-4.1", 3, scoring="logit", batch=batch)
    assert statuses(run) == ["ok"] * 3
    assert {call.body["top_logprobs"] for call in provider.calls} == {5}
    (requests,) = run.manifest.models["openai:gpt-4.1"].requests
    assert requests["parameters"]["top_logprobs"] == 20


@pytest.mark.parametrize(
    ("refusal", "ceiling"),
    [
        ("top_logprobs must be between 0 and 8 for grok-4.3", 8),
        ("Requested sample logprobs of 20, which is greater than max allowed: 1", 1),
        ("Invalid value for top_logprobs", 5),
    ],
)
def test_other_wordings_of_the_ceiling_are_understood(provider, refusal, ceiling):
    provider.reply = lambda c: Mishap(400, refusal) if c.body["top_logprobs"] > ceiling else "yes"
    assert evaluate("openai:llama-9", 4, scoring="logit").complete
    assert [call.body["top_logprobs"] for call in provider.calls] == [20] + [ceiling] * 4


@pytest.mark.parametrize(("top", "warned"), [({"yes": 0}, True), ({"yes": -1, "no": -2}, False)])
def test_too_few_alternatives_are_warned_of(provider, top, warned):
    provider.reply = lambda call: Reply("yes", steps=[("yes", top)])
    assert ("too few of the choices" in warnings_of(evaluate(GPT, 2, scoring="logit"))) == warned


@pytest.mark.parametrize("form", ["chat", "text"])
def test_decisions_give_each_choice_a_probability_under_their_own_name(provider, form):
    shares = {"yes": 0.2, "no": 0.8}
    provider.reply = lambda call: Reply(probabilities=shares, refusal=number(call) == 2)
    write_items(3, shot_words=700)
    run = evaluate(DECISIONS, shots=3, form=form, template="instruct", budget=1)
    assert statuses(run) == ["ok", "ok", "refused"]
    first = run.items()[0]
    assert (first["model"], first["prediction"]) == (DECISIONS, "false")
    assert first["logprobs"] == pytest.approx({"true": math.log(0.2), "false": math.log(0.8)})
    assert sum(call.usage.read > 0 for call in provider.calls) == 2
    assert run.summary["usage"]["cost_usd"] == pytest.approx(provider.bill)
    assert "not those of the model's tokens" in warnings_of(run)


def test_decisions_cover_every_task_and_can_be_calibrated(provider, sample):
    draw = random.Random(0).random
    provider.reply = lambda call: Reply(probabilities={each: draw() for each in call.options[1:]})
    options = {"data": sample, "limit": 1, "calibrate": "none,contextual"}
    assert set(statuses(promptbench_sg.evaluate(DECISIONS, "superglue", **options))) == {"ok"}
    for wrong, advice in (("scoring", "generate"), "no text"), (("normalize", "char"), "token"):
        with pytest.raises(InputError, match=advice):
            promptbench_sg.evaluate(DECISIONS, "cb", data=sample, **dict([wrong]))


@in_both_modes
def test_constrain_survives_a_quote_or_newline_in_a_choice(provider, batch):
    labels = ['say "hi"', "say 'ho'", "two\nlines"]
    rows = (json.dumps({"text": f"item {n}", "label": label}) for n, label in enumerate(labels))
    Path("own.jsonl").write_text("\n".join(rows))
    Path("own.jinja").write_text("{{ text }}")
    order = sorted(labels)
    provider.reply = lambda call: call.choices[order.index(labels[number(call)])]
    run = promptbench_sg.evaluate(
        GPT, "own.jsonl", template="own.jinja", constrain=True, batch=batch
    )
    assert [item["prediction"] for item in run.items()] == [item["gold"] for item in run.items()]


def test_a_server_that_ignores_the_schema_is_stopped_and_its_cached_replies_are_not_used(provider):
    provider.reply = lambda call: "yes"
    keys = [item["keys"][0] for item in evaluate(GPT, 9, constrain=True).items()]
    with Cache() as cache:
        for key in keys:
            entry = cache.entry(key)
            entry["response"]["text"] = "Yes, I think so."
            cache.set_entry(key, entry)
    provider.reply, provider.calls = lambda call: Reply("Yes, I think so.", ends_with="stop"), []
    with pytest.raises(InputError, match="ignores the schema"):
        evaluate(GPT, constrain=True, concurrency=1)
    assert len(provider.calls) == 3


def test_anthropic_gets_one_schema_where_each_item_has_its_own_choices(provider, sample):
    provider.reply = lambda call: '{"answer": "none of them"}'
    options = {"data": sample, "template": "cloze", "constrain": True}
    run = promptbench_sg.evaluate(CLAUDE, "copa", **options)
    assert len({json.dumps(call.body["output_config"]) for call in provider.calls}) == 1
    assert set(statuses(run)) == {"unparsed"}
    assert "not to the item's own choices" in warnings_of(run)


@in_both_modes
def test_a_model_with_no_system_role_gets_the_instruction_from_the_user(provider, batch):
    refusal = Mishap(400, "Developer instruction is not enabled for models/gemma-3-27b-it")
    provider.reply = lambda c: refusal if c.messages[0]["role"] == "system" else by_item(c)
    run = evaluate("openai:gemma", 2, shots=1, system="Be brief.", batch=batch)
    assert_all_answered(run, 2)
    assert provider.billed[0].messages[0]["content"].startswith("Be brief.")
    assert "takes no system message" in warnings_of(run)


@on_both
@pytest.mark.parametrize("stop", ['["\\n","END"]', "\\n"])
def test_a_newline_as_a_stop_is_applied_here(provider, model, stop):
    provider.reply = lambda call: "\nyes\nThe answer is no."
    (item,) = evaluate(f"{model},param.stop={stop}", 1).items()
    assert (item["reply"], provider.refused) == ("\nyes", [])


def test_openrouters_inner_error_is_shown_and_acted_on(provider):
    provider.reply = lambda call: Mishap(400, "This model's maximum context length is 9 tokens")
    run = evaluate("openrouter:x/y,max_tokens=5", 1, shots=1)
    assert "Some Host: This model's maximum context length" in run.items()[0]["error"]
    assert [len(call.messages) for call in provider.calls] == [4, 2]


def test_groqs_413_costs_room_for_the_reply_and_never_a_shot(provider):
    model = "groq:openai/gpt-oss-20b"
    provider.dialects["groq"].tokens_a_minute = 6000
    provider.reply = lambda call: Reply(thinking_tokens=5000 * number(call))
    run = evaluate(model, 2, shots=2)
    assert statuses(run) == ["ok", "failed"]
    assert "tokens allowed a minute" in errors(run)
    provider.dialects["groq"].tokens_a_minute = 50
    assert "over the tokens allowed a minute" in errors(evaluate(model, shots=2))
    assert {len(call.messages) for call in provider.calls} == {6}


def test_geminis_quota_for_the_day_stops_the_model(provider, pbsg):
    quota = {"violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel-FreeTier"}]}
    spent = Mishap(429, "Quota", more={"details": [quota, {"retryDelay": "20s"}]})
    provider.reply = lambda call: spent
    write_items(1)
    assert "quota for the day" in pbsg(command("gemini:gemini-3.5-flash")).err
