"""Where one provider differs from the rest, in its prices or in what it takes."""

import pytest
from helpers.hosted import (
    CLAUDE,
    GPT,
    command,
    errors,
    evaluate,
    warnings_of,
    write_items,
)
from scripted import Mishap, Reply

from promptbench_sg.backends.registry import create_backend
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.model_spec import parse_model
from promptbench_sg.store.cache import Cache


@pytest.mark.parametrize(
    ("model", "region"),
    [
        ("gemini:gemini-3.5-flash,service_tier=priority", None),
        ("gemini:gemini-3.5-flash,service_tier=flex", None),
        (f'{CLAUDE},param.cache_control={{"type":"ephemeral","ttl":"1h"}}', None),
        (f"{CLAUDE},param.inference_geo=us", None),
        ("foundry:claude-sonnet-5-6", "us"),
    ],
)
def test_a_premium_that_the_reply_or_the_request_shows_is_priced(provider, model, region):
    provider.region = region
    write_items(2, shot_words=500)
    assert evaluate(model, shots=3).summary["usage"]["cost_usd"] == pytest.approx(provider.bill)


@pytest.mark.parametrize(("name", "factor"), [("gpt-6-luna", 1.2), ("deepseek-flash", 5)])
def test_where_azures_price_is_uncertain_the_cap_counts_the_higher(provider, name, factor):
    provider.dialects["azure"].premium = lambda call: factor
    provider.reply = lambda call: Reply(output_tokens=call.limit)
    run = evaluate(f"azure:{name},max_tokens=1000", 60, budget=0.02)
    assert f"up to {factor} times the listed price" in warnings_of(run)
    assert "an uncertain price may add" in errors(run)
    assert run.summary["usage"]["cost_usd"] < provider.bill <= 0.02
    assert "listed price" not in warnings_of(evaluate(f"azure:{name}", limit=1, price="1,1"))


def test_a_model_that_runs_directly_under_batch_says_so_before_it_spends(provider, pbsg):
    write_items(1)
    provider.reply = lambda call: Mishap(401)
    assert "runs directly" in pbsg(f"{command('bedrock:openai.gpt-6-luna')} --batch").err


def test_groqs_batch_files_stay_under_its_limit():
    groq, openai = (create_backend(parse_model(x)).batches for x in ("groq:x", GPT))
    assert groq.max_bytes < 10**8 < openai.max_bytes


def test_openrouter_is_held_to_our_parameters_and_its_hosts_are_recorded(provider):
    router = provider.dialects["openrouter"]
    router.hosts, router.lacking = ("Here", "There"), {"temperature", "response_format"}
    model = "openrouter:x/y,price_in=1,price_out=1"
    run = evaluate(model, 11)
    assert run.summary["usage"]["models"][0]["hosts"] == ["Here", "There"]
    assert "served by Here and There" in warnings_of(run)
    assert "refuses a temperature" in warnings_of(run)
    with pytest.raises(InputError, match="No host of this model takes"):
        evaluate(model, constrain=True)


def test_together_is_told_not_to_think_in_its_own_words(provider):
    model = "together:zai-org/GLM-5.3,effort=none"
    (key,) = evaluate(model, 1).items()[0]["keys"]
    with Cache() as cache:  # as it was bought when that was ignored
        entry = cache.entry(key)
        entry["response"] |= {"reasoning": "Hm.", "seconds": None}
        cache.set_entry(key, entry)
    for _ in range(2):
        assert evaluate(model).items()[0].get("reasoning") is None
    assert [call.thinks for call in provider.calls] == [False, False]


@pytest.mark.parametrize(("name", "greedy"), [("3.5-flash", True), ("3.6-flash", False)])
def test_a_gemini_that_ignores_the_temperature_is_not_called_greedy(provider, name, greedy):
    run = evaluate(f"gemini:gemini-{name}", 1, repeats=2)
    assert ("temperature" in provider.calls[0].body) == greedy
    assert ("does not sample" in warnings_of(run)) == greedy


@pytest.mark.parametrize("model", ["grok-4.20-non-reasoning,effort=none", "grok-4.7,param.stop=."])
def test_what_grok_refuses_and_does_not_need_is_left_out(provider, model):
    provider.reply = lambda call: "yes. No."
    run = evaluate(f"xai:{model}", 3)
    assert run.complete
    assert {item["reply"] for item in run.items()} == {"yes" if "stop" in model else "yes. No."}


def test_a_warning_that_came_before_the_spending_is_not_printed_again(provider, pbsg):
    write_items(2)
    for _ in ("bought", "cached"):
        outcome = pbsg(f"{command(GPT)} --repeats 2 --json")
        assert outcome.err.count("does not sample") == outcome.out.count("does not sample") == 1
