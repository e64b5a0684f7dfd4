"""Every provider works by name, and what we report is what its scripted form bills."""

import random
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest
from helpers.hosted import (
    CLAUDE,
    GPT,
    assert_all_answered,
    command,
    errors,
    evaluate,
    in_both_modes,
    warnings_of,
    write_items,
)
from scripted import Mishap, Reply

from promptbench_sg.backends.hosted.providers import BY_NAME, PROVIDERS
from promptbench_sg.backends.registry import create_backend
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.messages import Prefix, Request, Response
from promptbench_sg.core.model_spec import parse_model
from promptbench_sg.execution.money import pricing

EXAMPLES = {
    "openai": "gpt-6.2-sol",
    "anthropic": "claude-sonnet-5-6",
    "azure": "gpt-6.2-sol",
    "gemini": "gemini-3.5-flash",
    "deepseek": "deepseek-flash,effort=high",
    "xai": "grok-4.7",
    "mistral": "mistral-large-4",
    "groq": "llama-3.3-70b-versatile",
    "together": "openai/gpt-oss-120b",
    "openrouter": "openai/gpt-6-luna,effort=low",
    "ollama": "qwen3:8b",
}
MODELS = {name: f"{name}:{model}" for name, model in EXAMPLES.items()}
NEWER_ROUTES = {
    "responses": "openai:gpt-6.2-sol,api=responses",
    "bedrock": "bedrock:eu.anthropic.claude-sonnet-5-6",
    "bedrock-openai": "bedrock:global.openai.gpt-6.2-sol",
    "vertex": "vertex:claude-haiku-4-5@20251001",
    "vertex-gemini": "vertex:gemini-4-neon",
    "foundry": "foundry:claude-sonnet-5-6",
}
MODELS |= NEWER_ROUTES
JEV = "typesafe:jev-latest"
ASK = Request(Prefix("chat", "Answer."), "Is it?", "generate")
RANK = Request(Prefix("chat", "Answer."), "Is it?", "logit")


def backend(model):
    """Nothing connects until a request is sent."""
    return create_backend(parse_model(model))


def cost_of(run):
    return run.summary["usage"]["cost_usd"]


def test_every_provider_works_with_no_further_flags(provider):
    assert BY_NAME.keys() - MODELS.keys() == {"typesafe"}
    run = evaluate(list(MODELS.values()), 2, shots=1, budget=5)
    assert_all_answered(run, 2)
    assert provider.refused == []
    assert cost_of(run) == pytest.approx(provider.bill)
    assert all(item["seconds"] > 0 for item in run.items())


@pytest.mark.parametrize("name", sorted({*MODELS, "typesafe"} - {"ollama"}))
def test_with_64_in_flight_the_cost_is_the_bill_and_the_cap_holds(provider, monkeypatch, name):
    def long_reply(call):
        tokens = random.Random(call.question).randint(call.limit * 3 // 4, call.limit)
        # At its worst: after a first reply within the limit, all those in flight pass it.
        beyond = 2 * call.limit if name == "xai" and len(provider.calls) > 1 else 0
        thinking = (tokens - 5 + beyond) * call.thinks
        return Reply(thinking_tokens=thinking, output_tokens=tokens + beyond)

    model = MODELS.get(name, JEV)
    monkeypatch.setenv("CLOUD_ML_REGION", "europe-west1")
    write_items(170)
    if name == "typesafe":  # its input is all that it bills, so that has to be long
        Path("long.txt").write_text("Be careful. " * 2000)
    options = {"system": "@long.txt"} if name == "typesafe" else {}
    once = f"{model},max_tokens={backend(model).token_limit(ASK)}" if model != JEV else JEV
    quote = evaluate(once, dry_run=True, **options).summary["usage"]
    cap = quote["max_cost_usd"] * 67 / 170
    provider.reply, provider.bytes_per_token = long_reply, 1
    late = time.monotonic() + 30  # so that fewer in flight is a failure, and no hang
    at_once = 7 if name == "xai" else 64  # each of its requests may think beyond its limit
    provider.held = lambda: (
        provider.calls[1:] and provider.most_in_flight < at_once and time.monotonic() < late
    )
    run = evaluate(model, budget=cap, concurrency=64, **options)
    assert provider.most_in_flight == at_once
    assert cost_of(run) == pytest.approx(provider.bill)
    assert "is reached" in errors(run)
    dearest = max(call.cost for call in provider.calls)
    assert (
        0.9 * cap / (1.2 if name == "azure" else 1)
        < provider.bill
        <= cap + (dearest if name == "xai" else 0)
    )
    assert ("can be passed" in warnings_of(run)) == (name == "xai")


def test_a_cap_that_can_be_passed_is_announced_in_a_dry_run_and_before_a_run(provider, pbsg):
    write_items(1)
    grok = f"{command(MODELS['xai'])} --budget 1"
    quoted = pbsg(f"{grok} --dry-run")
    assert "the budget of $1 can be passed" in quoted.err
    assert "The whole run should fit" in quoted.out
    provider.reply = lambda call: Mishap(401)
    assert "the budget of $1 can be passed" in pbsg(grok).err


def test_thinking_outside_the_completion_is_counted_on_any_host(provider):
    provider.reply = lambda call: Reply(thinking_tokens=3000)
    run = evaluate(f"openai:gemini-3.5-flash,base_url={provider.url}/gemini/v1", 2, price="1.5,9")
    assert cost_of(run) == pytest.approx(provider.bill)
    assert run.summary["usage"]["reasoning_tokens"] == 6000


def test_a_gateways_own_figure_is_preferred(provider):
    run = evaluate(f"openai:ours,base_url={provider.url}/litellm/v1", 2, price="90,90")
    assert cost_of(run) == pytest.approx(provider.bill)


@pytest.mark.parametrize("row", PROVIDERS[2:], ids=lambda row: row.name)
def test_a_known_host_keeps_its_released_key_and_gets_its_price(row):
    name = EXAMPLES[row.name].partition(",")[0]
    known = backend(f"openai:{name},base_url={row.url}")
    assert known.parameters(ASK) == {"max_tokens": 4096, "temperature": 0.0}
    assert known.identity()["provider"] == "openai"
    assert known.capabilities.limit_holds == (row.name != "xai")
    assert (pricing.tariff_for(known) is None) == (row.name == "ollama")


def test_a_known_host_gets_its_habits_and_its_key(monkeypatch):
    monkeypatch.setenv("MISTRAL_API_KEY", "theirs")
    mistral = backend("openai:mistral-large-4,seed=3,base_url=https://api.mistral.ai/v1")
    assert {"top_p": 1, "random_seed": 3}.items() <= mistral.body(ASK, shared=False).items()
    assert mistral.credentials.key == "theirs"
    deepseek = backend("openai:deepseek-flash,base_url=https://api.deepseek.com/v1")
    assert "thinking" not in deepseek.body(ASK, shared=False)
    assert deepseek.body(RANK, shared=False)["thinking"] == {"type": "disabled"}
    with_room = backend("openai:deepseek-flash,max_tokens=999,base_url=https://api.deepseek.com")
    assert "reasoning_effort" not in with_room.parameters(RANK)


def test_addresses_are_taken_as_their_users_have_them(monkeypatch):
    monkeypatch.setenv("OLLAMA_BASE_URL", "http://127.0.0.1:11434")
    assert backend("ollama:x").credentials.url == "http://127.0.0.1:11434/v1"
    monkeypatch.delenv("AZURE_BASE_URL")
    monkeypatch.delenv("AZURE_OPENAI_ENDPOINT", raising=False)
    with pytest.raises(InputError, match="set AZURE_BASE_URL"):
        backend("azure:x").check_ready()
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", "https://ours.openai.azure.com/")
    assert backend("azure:x").credentials.url == "https://ours.openai.azure.com/openai/v1"


def test_a_plugin_keeps_a_name_that_a_row_has_too(answers, tmp_path):
    points = tmp_path / "plugins" / "stand_ins-1.dist-info" / "entry_points.txt"
    points.write_text(points.read_text().replace("fake =", "gemini ="))
    assert type(backend("gemini:x")).__name__ == "Scripted"


@pytest.mark.parametrize(
    ("setting", "project", "tier"),
    [(",service_tier=flex", "default", "flex"), ("", "priority", "priority")],
)
@pytest.mark.parametrize("model", [GPT, "azure:gpt-6-luna", "openai:ours,price_in=1,price_out=5"])
def test_the_tier_that_the_reply_names_is_priced(provider, model, setting, project, tier):
    provider.default_tier = project
    run = evaluate(model + setting, 1, budget=1)
    assert provider.calls[0].tier == tier
    assert cost_of(run) == pytest.approx(provider.bill)


def test_flex_is_waited_for_and_priority_is_reserved_for():
    plain, flex, priority = (
        backend(f"{GPT},service_tier={t}") for t in ("auto", "flex", "priority")
    )
    assert flex.timeout(ASK) > 900 > plain.timeout(ASK)
    worst = [pricing.tariff_for(b).worst_case(b, ASK, False) for b in (plain, flex, priority)]
    assert worst == pytest.approx([worst[0], worst[0], 2 * worst[0]])


@pytest.mark.parametrize(
    ("model", "batch", "dollars"),
    [
        ("anthropic:claude-opus-5-6", False, 4 + 20),
        ("anthropic:claude-mythos-5-1", False, 10 + 50),
        ("azure:o3-mini", True, (1.1 + 4.4) / 2),
        ("gemini:gemini-3.5-flash", True, (1.5 + 9) / 2),
        ("mistral:mistral-large-latest", False, 0.7 + 2.1),
        ("mistral:mistral-medium", False, 1.5 + 7.5),
        ("openai:prod,like=claude-sonnet-5-6", False, 2 + 10),
        ("anthropic:prod,like=gpt-6.1-terra", False, 1 + 5),
        ("bedrock:global.anthropic.claude-sonnet-5-6", True, 2 + 10),
        ("bedrock:anthropic.claude-haiku-4-5", False, (1 + 5) * 1.1),
        ("bedrock:us.anthropic.claude-haiku-4-5-20251001-v1:0", False, (1 + 5) * 1.1),
        ("bedrock:arn:aws:bedrock:us-east-1:1:profile/x,like=claude-opus-5-5", False, 24 * 1.1),
        ("bedrock:openai.gpt-6-luna", False, (0.1 + 0.5) * 1.1),
        ("bedrock:openai.gpt-oss-120b", False, 0.15 + 0.6),
        ("vertex:google/gemini-4-neon", False, 3 + 15),
        (JEV, False, 0.042),
        ("openai:gpt-6.2-sol,base_url=https://eu.api.openai.com/v1", False, (2 + 10) * 1.1),
        ("openai:ft:gpt-4.1-mini-2025-04-14:org::id", False, 0.8 + 3.2),
    ],
)
def test_prices_that_the_table_lacks(model, batch, dollars):
    thousand = Response(input_tokens=1000, output_tokens=1000)
    assert pricing.tariff_for(backend(model)).cost(thousand, batch) == pytest.approx(dollars / 1000)


def test_a_price_by_the_hour_follows_the_clock_and_is_reserved_at_its_peak(monkeypatch):
    deepseek = backend("deepseek:deepseek-flash")
    tariff, seen = pricing.tariff_for(deepseek), {}
    for hour in (0, 2):
        moment = datetime(2026, 12, 22, hour, 10, tzinfo=UTC).timestamp()
        monkeypatch.setattr(pricing.time, "time", lambda moment=moment: moment)
        cost = tariff.cost(Response(output_tokens=10**6), batch=False)
        seen[hour] = cost, tariff.worst_case(deepseek, ASK, batch=False)
    assert (seen[0][0], seen[2][0]) == pytest.approx((0.6, 1.2))
    assert seen[0][1] == seen[2][1]


@pytest.mark.parametrize("model", [GPT, CLAUDE])
@pytest.mark.parametrize("form", ["chat", "text"])
def test_a_long_instruction_without_shots_is_cached_as_the_dry_run_assumes(provider, model, form):
    options = {"models": model, "items": 8, "system": "Be careful. " * 900, "form": form}
    foreseen = cost_of(evaluate(**options, dry_run=True))
    evaluate(**options)
    assert sum(call.usage.read > 2500 for call in provider.calls) == 7
    assert foreseen == pytest.approx(provider.bill, rel=0.35)


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("openai:llama-9 --budget 1", "--price"),
        (f"{GPT},param.tools=[] --budget 1", "tools changes the price"),
        (f"{GPT},service_tier=scale --budget 1", "tier scale is unknown"),
        (f"{GPT},base_url=http://me:secret@127.0.0.1:9/v1", "user or password"),
        (f"{GPT} --out data", "not a run folder"),
        (f"{MODELS['groq']} --scoring logit", "--scoring generate"),
        ("xai:grok-4.3 --scoring logit", "--scoring generate"),
        (f"{MODELS['gemini']} --scoring logit", "--scoring generate"),
        (f"{MODELS['gemini']},effort=none", "always thinks"),
        ("deepseek:deepseek-flash --constrain", "leave out --constrain"),
        ("openai:gpt-5.1,effort=xhigh", "it takes none"),
        ("openai:gpt-6.2-sol,service_tier=flex", "has no flex tier"),
        ("gemini:gemini-3.6-flash,temperature=0.8", "does not go by a temperature"),
        ("openrouter:openai/gpt-6.3-astra,effort=none", "always thinks"),
        ("openai:prod,like=gpt-6-lunna", "Did you mean 'gpt-6-luna'?"),
        ("openai:gpt-5.5-pro,effort=low", "it takes medium"),
        ("openai:gpt-5.5-pro --constrain", "leave out --constrain"),
        (f"{GPT},api=responses,param.store=true", "cannot be passed on"),
        (f'{GPT},api=responses,param.reasoning={{"mode":"pro"}} --budget 1', "pro mode"),
        ("azure:gpt-6-luna,api=decisions", "api=chat or responses"),
        ("gemini:gemini-3.5-flash,api=responses", "api does not apply"),
        (f"{JEV} --scoring generate", "writes no text"),
        (f"{MODELS['bedrock']} --scoring logit", "--scoring generate"),
        ("bedrok:x", "Did you mean 'bedrock'?"),
        ("google:x", "Did you mean 'gemini'?"),
        ("anthropic:claude-haiku-4-5,effort=low", "no effort setting"),
    ],
)
def test_a_dry_run_refuses_what_the_real_run_does(provider, pbsg, arguments, advice):
    write_items(1)
    for flag in ("--dry-run", ""):
        outcome = pbsg(f"{command(arguments)} {flag}")
        assert (outcome.status, advice in outcome.err) == (2, True), outcome.err
    assert provider.calls == provider.refused == []


@pytest.mark.parametrize(
    ("usage", "tokens"),
    [
        ({"completion_tokens": 9, "total_tokens": 50}, (100, 9)),
        ({"completion_tokens": 9, "prompt_tokens_details": {"cached_tokens": 400}}, (500, 9)),
        ({"completion_tokens": 0, "total_tokens": 100}, None),
    ],
)
def test_usage_that_does_not_add_up_is_read_at_its_dearest_and_reported(provider, usage, tokens):
    provider.reply = lambda call: Reply(usage={"prompt_tokens": 100, **usage})
    run = evaluate(GPT, 1, budget=1)
    assert "do not add up" in warnings_of(run)
    found = run.summary["usage"]
    if tokens:
        assert (found["input_tokens"], found["output_tokens"]) == tokens
    else:
        assert (found["cost_usd"], found["possibly_billed_usd"] > 0) == (None, True)


@in_both_modes
@pytest.mark.parametrize("behind", ["gpt-5.4", "served by another"])
def test_a_refusal_of_the_cache_options_uses_up_no_attempt(provider, batch, behind):
    provider.deployments = {"prod": behind}
    assert_all_answered(
        evaluate("azure:prod,like=gpt-6-luna", 3, shots=1, batch=batch, attempts=1), 3
    )


def test_check_makes_one_call_and_says_what_works(provider, pbsg):
    provider.reply = lambda call: "Yes."
    outcome = pbsg(f"check -m {GPT} -m {MODELS['gemini']} --json")
    luna, gemini = outcome.json
    assert (outcome.status, len(provider.calls)) == (0, 2)
    assert luna["scoring"] == {"generate": None, "logit": None}
    assert luna["version"] == "gpt-6-luna-2026-11-02"
    assert "while it reasons" in gemini["scoring"]["logit"]
    assert luna["cost_usd"] + gemini["cost_usd"] == pytest.approx(provider.bill)
    assert "gpt-6-luna-2026-11-02" in pbsg(f"check -m {GPT}").out
    assert len(provider.calls) == 3


def test_check_tells_a_refused_method_from_a_model_that_does_not_work(provider, pbsg, monkeypatch):
    provider.reply = lambda call: "Yes."
    monkeypatch.delenv("XAI_API_KEY")
    outcome = pbsg(f"check -m {MODELS['xai']} -m openai:missing -m {MODELS['mistral']}")
    assert outcome.status == 2
    assert "set XAI_API_KEY" in outcome.err
    assert "does not exist" in outcome.err
    assert "mistral-large-4 works" in outcome.out
    assert "no: Logit scoring was refused" in outcome.out


def test_check_works_on_the_newer_routes(provider, pbsg):
    provider.reply = lambda call: "Yes."
    outcome = pbsg("check --json " + " ".join(f"-m {x}" for x in (*NEWER_ROUTES.values(), JEV)))
    assert (outcome.status, len(provider.calls)) == (0, len(NEWER_ROUTES) + 1)
    assert sum(each["cost_usd"] for each in outcome.json) == pytest.approx(provider.bill)
