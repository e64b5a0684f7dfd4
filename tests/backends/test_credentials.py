"""What the SDKs take from the environment goes to its own provider's address alone."""

from contextlib import suppress

import pytest
from helpers.hosted import CLAUDE, GPT, by_item, errors, evaluate, in_both_modes, in_turn, on_both
from scripted import Mishap, Provider

from promptbench_sg import InputError

SECRET = "of-the-environment"
HEADERS = f"X-Gateway: {SECRET}\nauthorization: Bearer {SECRET}\nContent-Type: text/{SECRET}"
OTHER_VARIABLES = (
    *("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY", "OPENAI_WEBHOOK_SECRET"),
    *("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_ORGANIZATION_ID", "ANTHROPIC_WORKSPACE_ID"),
)


@pytest.fixture
def secrets(provider, monkeypatch):
    for sdk in ("OPENAI", "ANTHROPIC"):
        monkeypatch.setenv(f"{sdk}_CUSTOM_HEADERS", HEADERS)
    for variable in OTHER_VARIABLES:
        monkeypatch.setenv(variable, SECRET)


def assert_got_only_the_key(server):
    assert server.headers
    assert SECRET not in str(server.headers)
    names = ("authorization", "x-api-key", "x-goog-api-key")
    given = [[each[name] for name in names if name in each] for each in server.headers]
    assert {key.removeprefix("Bearer ") for (key,) in given} == {server.key}


@in_both_modes
def test_a_compatible_provider_gets_none_of_it(provider, secrets, batch):
    models = ["groq:llama-3.3-70b-versatile", "azure:gpt-6-luna", "gemini:gemini-3.5-flash"]
    models += ["bedrock:openai.gpt-6-luna", "bedrock:anthropic.claude-haiku-5-5"]
    models += ["vertex:gemini-4-neon", "vertex:claude-haiku-5-5", "foundry:claude-haiku-5-5"]
    models += ["typesafe:jev-latest"]
    models.append(f"openai:ours,base_url={provider.url}/litellm/v1")
    assert evaluate(models, 1, batch=batch).complete
    assert_got_only_the_key(provider)


@on_both
@in_both_modes
def test_another_base_url_gets_none_of_it(secrets, model, batch):
    with Provider(by_item) as other:
        assert evaluate(f"{model},base_url={other.url}/v1", 1, batch=batch).complete
    assert_got_only_the_key(other)


def test_a_vllm_server_gets_none_of_it(provider, secrets, monkeypatch):
    monkeypatch.setenv("VLLM_API_KEY", provider.key)
    with suppress(InputError):  # this server has none of vLLM's routes
        evaluate(f"vllm:m,base_url={provider.url}", 1)
    assert any("x-stainless-lang" in each for each in provider.headers)
    assert_got_only_the_key(provider)


@pytest.mark.parametrize("address", ["", ",base_url={}/v1/"])
def test_the_configured_address_gets_its_own(provider, secrets, monkeypatch, address):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: for openai")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Gateway: for anthropic")
    for model in (GPT, CLAUDE):
        assert evaluate(model + address.format(provider.url), 1).complete
    to_openai, to_anthropic = provider.headers
    assert to_openai["x-gateway"] == "for openai"
    assert to_openai["openai-organization"] == to_openai["openai-project"] == SECRET
    assert to_anthropic["x-gateway"] == "for anthropic"
    assert to_anthropic["anthropic-workspace-id"] == SECRET


def test_a_header_that_the_server_echoes_is_hidden(provider, monkeypatch):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Gateway: Token {SECRET}")
    provider.reply = in_turn("yes", then=lambda call: Mishap(400, f"Bad token {SECRET}"))
    assert "Bad token [hidden]" in errors(evaluate(GPT, 2))
