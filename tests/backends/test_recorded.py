"""Real replies of real services, served again through the SDKs. The product reads them all."""

import asyncio
import json
from collections import Counter
from functools import reduce

import pytest
from helpers.hosted import CLAUDE, GPT, errors, evaluate
from scripted import Mishap, Reply
from scripted.server import APIS

from promptbench_sg import InputError
from promptbench_sg.backends.registry import create_backend
from promptbench_sg.core.messages import Prefix, Request
from promptbench_sg.core.model_spec import parse_model

MODELS = {
    "/chat/completions": "openai:any",
    "/responses": "openai:any,api=responses",
    "/v1/messages": "anthropic:any",
    "/invoke": "bedrock:us.anthropic.claude-any",
}
ASK = Request(Prefix("chat"), "Well?", "generate")


@pytest.fixture(scope="module")
def recorded(real_data):
    lines = (real_data / "recorded" / "replies.jsonl").read_text().splitlines()
    return list(map(json.loads, lines))


def as_recorded(line):
    return Mishap(line["status"], headers=line["headers"], body=line["body"])


def by_the_sdk(line):
    """(text, whether it was cut, input, cached, output), as the maker's own types have them."""
    from anthropic.types import Message
    from openai.types.chat import ChatCompletion
    from openai.types.responses import Response

    if line["route"] == "/responses":
        reply = Response.construct(**line["body"])
        usage, cut = reply.usage, reply.status == "incomplete"
        cached = usage.input_tokens_details.cached_tokens
        return reply.output_text, cut, usage.input_tokens, cached or 0, usage.output_tokens
    if line["route"] == "/chat/completions":
        reply = ChatCompletion.construct(**line["body"])
        (choice,), usage = reply.choices, reply.usage
        cached = getattr(usage.prompt_tokens_details, "cached_tokens", 0)
        cached = cached or getattr(usage, "num_cached_tokens", 0)
        tokens = usage.prompt_tokens, cached or 0, usage.completion_tokens
        return choice.message.content, choice.finish_reason == "length", *tokens
    reply = Message.construct(**line["body"])
    text, usage = "".join(getattr(block, "text", "") for block in reply.content), reply.usage
    read = usage.cache_read_input_tokens
    whole = usage.input_tokens + read + usage.cache_creation_input_tokens
    return text, reply.stop_reason == "max_tokens", whole, read, usage.output_tokens


def test_every_reply_has_its_text_finish_and_tokens_read_rightly(provider, recorded):
    async def replay(route, lines):
        backend = create_backend(parse_model(MODELS[route]))
        async with backend.transport.connected():
            for line in lines:
                provider.reply = lambda call, line=line: as_recorded(line)
                got = await backend.send(ASK, shared=False, limit=None)
                tokens = got.input_tokens, got.cache_read_tokens, got.output_tokens
                assert (got.text, got.finish == "length", *tokens) == by_the_sdk(line)
                assert (got.finish != "refusal", got.caveats) == (True, ())
                assert got.cost_usd == line["body"]["usage"].get("cost")
                assert got.version == (line["body"]["model"] or None)

    replies = [line for line in recorded if line["status"] == 200]
    assert {line["route"] for line in recorded} == MODELS.keys()
    for route in MODELS:
        asyncio.run(replay(route, [line for line in replies if line["route"] == route]))
    assert len(provider.calls) == len(replies) > 150


ACTIONS = {
    "claude-sonet-4-5": "stop",
    "non-existent": "stop",
    "Web search options": "stop",
    "does not support effort level": "stop when all items meet it",
    "tool_use_failed": "stop when all items meet it",
    "Invalid file data": "stop when all items meet it",
    "Content blocks are expected": "stop when all items meet it",
    "without its required following item": "stop when all items meet it",
    "does not support 'system'": "send again",
    "temporarily rate-limited": "send again",
}


def test_every_error_leads_to_the_right_action(provider, recorded):
    taken = Counter()
    for tag, line in enumerate(line for line in recorded if line["status"] != 200):
        (action,) = (ACTIONS[words] for words in ACTIONS if words in json.dumps(line["body"]))
        taken[action] += 1
        options = {"models": MODELS[line["route"]], "items": 8, "concurrency": 1}
        refusals = [as_recorded(line)]
        provider.reply = lambda call, left=refusals: left.pop() if left else "yes"
        if action == "stop":
            with pytest.raises(InputError):
                evaluate(**options, cache_tag=f"once {tag}")
            continue
        run = evaluate(**options, cache_tag=f"once {tag}")
        assert ("1 request failed" in errors(run)) == (action != "send again") != run.complete
        if action != "send again":
            provider.reply, provider.calls = lambda call, line=line: as_recorded(line), []
            with pytest.raises(InputError, match="refused alike"):
                evaluate(**options, cache_tag=f"always {tag}")
            assert len(provider.calls) == 5
    assert len(taken) == 3


def shape(value, path=""):
    """(path, type) for every value that is there. A list's items go by their `type`."""
    if isinstance(value, dict):
        return set().union(*(shape(each, f"{path}.{name}") for name, each in value.items()))
    if isinstance(value, list):
        kinds = (each.get("type", "") if isinstance(each, dict) else "" for each in value)
        return set().union(*(shape(x, f"{path}[{k}]") for x, k in zip(value, kinds, strict=True)))
    kind = "number" if type(value) in (int, float) else type(value).__name__
    return set() if value is None else {(path, kind)}


@pytest.mark.parametrize(
    ("model", "host", "route"),
    [
        (f"{GPT},effort=low", "api.openai.com", "/chat/completions"),
        (f"{GPT},effort=low,api=responses", "api.openai.com", "/responses"),
        (f"{CLAUDE},effort=low", "api.anthropic.com", "/v1/messages"),
        ("bedrock:anthropic.claude-haiku-5-5", "bedrock-runtime", "/invoke"),
        ("groq:openai/gpt-oss-120b", "api.groq.com", "/chat/completions"),
        ("openrouter:openai/gpt-6.3-astra", "openrouter.ai", "/chat/completions"),
        ("deepseek:deepseek-flash,effort=low", "api.deepseek.com", "/chat/completions"),
        ("mistral:mistral-large-4", "api.mistral.ai", "/chat/completions"),
        ("ollama:qwen3,effort=low", "ollama.com", "/chat/completions"),
    ],
)
def test_the_scripted_server_has_the_real_shapes(provider, recorded, model, host, route):
    lines = [line for line in recorded if line["host"].startswith(host) and line["route"] == route]
    real = [shape(line["body"]) for line in lines if line["status"] == 200]
    provider.reply = lambda call: Reply("yes")
    evaluate(model, 1)
    (call,) = provider.calls
    ours = shape(call.answer)
    assert ours - set().union(*real) == set()
    counts = {each for each in reduce(set.intersection, real) if each[0].count(".") == 2}
    assert {each for each in counts if each[0].endswith("put_tokens")} <= ours
    if refusals := [shape(line["body"]) for line in lines if line["status"] == 400]:
        mishap = Mishap(400, code="code" if call.api != "anthropic" else None)
        error = provider.dialects[call.dialect].error(APIS[call.api].error(mishap), mishap)
        assert shape(error) <= set().union(*refusals)
