"""A smoke test against the real services. It spends money, so it runs only when asked to."""

import os

import pytest

from promptbench_sg import evaluate

BUDGET_USD = 0.01


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("openai:gpt-6-luna", {"scoring": "generate,logit"}),
        ("openai:gpt-6-luna", {"constrain": True}),
        ("anthropic:claude-haiku-5-5", {}),
        ("anthropic:claude-haiku-5-5", {"constrain": True}),
    ],
)
def test_the_live_service_answers(sample, model, options):
    key = f"{model.partition(':')[0].upper()}_API_KEY"
    if os.environ.get("PBSG_LIVE") != "1" or not os.environ.get(key):
        pytest.skip(f"spends up to ${BUDGET_USD}: set PBSG_LIVE=1 and {key}")
    run = evaluate(model, "boolq", data=sample, shots=2, limit=3, budget=BUDGET_USD, **options)
    assert run.summary["errors"] == []
    assert {item["status"] for item in run.items()} == {"ok"}
    assert 0 < run.summary["usage"]["cost_usd"] <= BUDGET_USD
    assert run.summary["usage"]["models"][0]["versions"]
