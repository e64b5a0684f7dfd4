"""OpenAI's Responses API."""

import math

import pytest
from helpers.hosted import (
    GPT,
    assert_all_answered,
    by_item,
    errors,
    evaluate,
    in_both_modes,
    in_turn,
    statuses,
    write_items,
)
from scripted import Mishap, Reply, openai_api

RESPONSES = f"{GPT},api=responses"


@in_both_modes
def test_it_is_chosen_for_the_models_that_need_it_and_stores_nothing(provider, batch):
    models = [f"openai:{name}" for name in sorted(openai_api.RESPONSES_ONLY)]
    models += ["azure:gpt-5.5-pro", RESPONSES, "openai:prod,like=gpt-5.5-pro"]
    provider.deployments = {"prod": "gpt-5.5-pro"}
    assert_all_answered(evaluate(models, 2, shots=1, batch=batch), 2)
    assert provider.refused == []
    assert {(c.api, c.body["store"], c.batch) for c in provider.calls} == {
        ("responses", False, batch)
    }
    assert all(call.limit > 8000 for call in provider.calls if call.thinks)


def test_a_gateways_chat_replies_for_such_a_model_stay_valid(provider):
    model = f"openai:gpt-5.5-pro,base_url={provider.url}/litellm/v1"
    evaluate(f"{model},api=chat", 2)
    assert evaluate(model, offline=True).complete
    evaluate(GPT)
    assert not evaluate(RESPONSES, offline=True).complete


@in_both_modes
def test_it_has_logit_scoring_schemas_and_the_prompt_cache(provider, batch):
    top = {"no": math.log(0.7), "yes": math.log(0.2)}
    provider.reply = lambda call: Reply("no", steps=[("no", top)])
    write_items(3, shot_words=500)
    run = evaluate(RESPONSES, shots=3, scoring="logit,generate", constrain=True, batch=batch)
    assert {item["prediction"] for item in run.items()} == {"false"}
    ranked = next(item for item in run.items() if item.get("logprobs"))
    assert ranked["logprobs"] == pytest.approx({"true": top["yes"], "false": top["no"]})
    assert sum(call.choices == ["yes", "no"] for call in provider.calls) == 3
    assert sum(call.usage.read > 1000 for call in provider.calls) >= 4
    assert run.summary["usage"]["cost_usd"] == pytest.approx(provider.bill)


@in_both_modes
def test_a_tight_budget_lowers_its_limit(provider, batch):
    provider.reply = lambda call: Reply(by_item(call), thinking_tokens=100)
    run = evaluate("openai:gpt-5.5-pro", 20, budget=1.2, batch=batch)
    assert_all_answered(run, 20)
    assert max(call.body["max_output_tokens"] for call in provider.calls) < 6000
    assert run.summary["usage"]["cost_usd"] == pytest.approx(provider.bill)


@pytest.mark.parametrize(
    ("first", "status"),
    [
        (Reply("Never.", refusal=True), "refused"),
        (Reply("ye", ends_with="content_filter"), "refused"),
        (Reply("", fails_with="bio_policy"), "refused"),
        (Reply("Well, ", ends_with="max_output_tokens"), "truncated"),
        (Reply("no", ends_with="reasoning_deadline_exceeded"), "ok"),
        (Reply("no", fails_with="server_error"), "ok"),
        (Reply("no", fails_with="rate_limit_exceeded"), "ok"),
        (Reply("", fails_with="invalid_prompt"), "failed"),
    ],
)
def test_each_ending_is_read_for_what_it_is_and_billed(provider, first, status):
    provider.reply = in_turn(first, then=lambda call: "yes")
    run = evaluate(RESPONSES, 1)
    assert statuses(run) == [status]
    assert (run.items()[0]["prediction"] == "true") == (status == "ok")
    assert ("It failed" in errors(run)) == (status == "failed")
    assert run.summary["usage"]["cost_usd"] == pytest.approx(provider.bill)


def test_commentary_and_reasoning_are_no_part_of_the_answer(provider):
    def message(text, phase):
        return {
            "type": "message",
            "phase": phase,
            "content": [{"type": "output_text", "text": text}],
        }

    thought = {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}]}
    output = [message("no ", "commentary"), message("yes", "final_answer"), thought]
    provider.reply = lambda call: Mishap(200, body={"status": "completed", "output": output})
    (item,) = evaluate(RESPONSES, 1).items()
    assert (item["reply"], item["reasoning"]) == ("yes", "Hm.")
