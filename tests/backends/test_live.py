"""A smoke test against the real services. It spends money, so it runs only when asked to."""

import os

import pytest

from promptbench_sg import evaluate
from promptbench_sg.backends.hosted.providers import BY_NAME
from promptbench_sg.backends.registry import create_backend
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.model_spec import parse_model

BUDGET_USD = 0.05
CASES = [
    ("openai:gpt-6-luna", {"scoring": "generate,logit"}),
    ("openai:gpt-6-luna", {"constrain": True}),
    ("openai:gpt-6-luna,api=decisions", {}),
    ("openai:gpt-6-luna,api=responses", {"scoring": "generate,logit"}),
    ("openai:gpt-6-luna,api=responses", {"constrain": True}),
    ("typesafe:jev-latest", {}),
    ("bedrock:global.anthropic.claude-haiku-5-5", {}),
    ("bedrock:openai.gpt-6-luna", {}),
    ("vertex:claude-haiku-5-5", {}),
    ("vertex:gemini-3.5-flash-lite", {}),
    ("foundry:claude-haiku-5-5", {}),
    ("gemini:gemini-3.5-flash-lite", {"batch": True}),
    ("anthropic:claude-haiku-5-5", {}),
    ("anthropic:claude-haiku-5-5", {"constrain": True}),
    ("azure:gpt-6-luna", {}),
    ("gemini:gemini-3.5-flash-lite", {}),
    ("deepseek:deepseek-flash", {"scoring": "generate,logit"}),
    ("xai:grok-4.3", {}),
    ("mistral:mistral-small-latest", {}),
    ("groq:openai/gpt-oss-20b", {}),
    ("together:openai/gpt-oss-120b", {}),
    ("openrouter:openai/gpt-6-luna", {}),
    ("ollama:qwen3:0.6b", {}),
]


def test_every_provider_has_a_case():
    assert BY_NAME.keys() == {model.partition(":")[0] for model, _ in CASES}


@pytest.mark.parametrize(("model", "options"), CASES)
def test_the_live_service_answers(sample, model, options):
    if os.environ.get("PBSG_LIVE") != "1":
        pytest.skip(f"spends up to ${BUDGET_USD}: set PBSG_LIVE=1 and the provider's key")
    backend = create_backend(parse_model(model))
    free = backend.capabilities.billing == "free"
    if free and not any(map(os.environ.get, variables := backend.named.address_variables())):
        pytest.skip(f"needs {variables[0]}")
    try:
        backend.check_ready()
    except InputError as missing:
        pytest.skip(str(missing))
    run = evaluate(model, "boolq", data=sample, shots=2, limit=3, budget=BUDGET_USD, **options)
    assert run.summary["errors"] == []
    assert {item["status"] for item in run.items()} == {"ok"}
    assert not any("do not add up" in text for text in run.summary["warnings"])
    cost = run.summary["usage"]["cost_usd"]
    assert cost == 0 if free else 0 < cost <= BUDGET_USD
    assert run.summary["usage"]["models"][0]["versions"]
