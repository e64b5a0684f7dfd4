"""OpenAI's Chat Completions: what each model accepts, and the shape of its replies."""

import math
import re

from scripted.calls import Call, Mishap, Reply, choices_in, flatten, invalid

_EFFORTS = {"low", "medium", "high", "xhigh", "max"}
ALWAYS_REASON = {"gpt-6-astra", "gpt-6.2-astra", "gpt-6.3-astra", "gpt-6.1-sol", "gpt-6.2-sol"}
REASON_UNASKED = {"gpt-6-luna", "gpt-6-sol", "gpt-6.1-terra", "gpt-5.6-luna", "gpt-5.5"}
REASON_IF_ASKED = {"gpt-5.2", "gpt-5.4", "gpt-5.4-mini"}
NEVER_REASON = {"gpt-4.1", "gpt-4o-mini"}
MODELS = ALWAYS_REASON | REASON_UNASKED | REASON_IF_ASKED | NEVER_REASON
RESPONSES_ONLY = {"gpt-5.5-pro", "gpt-5.3-codex", "gpt-6-luna-healthcare"}
_FEW_LOGPROBS = {"gpt-6-luna", "gpt-6.1-terra", "gpt-5.4-mini"}
_CACHE_FIELDS = ("prompt_cache_options", "prompt_cache_key")


def unsupported(param: str, advice: str = "") -> Mishap:
    message = f"Unsupported parameter: '{param}' is not supported with this model. {advice}"
    return invalid(message.strip(), param, "unsupported_parameter")


def read(body: dict, rules_of: str, dialect) -> Call:
    """A name that is not OpenAI's own is served as a compatible server would."""
    from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming

    fields = dialect.fields or CompletionCreateParamsNonStreaming.__annotations__.keys()
    for name in sorted(body.keys() - fields - dialect.more_fields):
        raise invalid(f"Unknown parameter: '{name}'.", name, "unknown_parameter")
    if rules_of in RESPONSES_ONLY and not dialect.translates:
        raise Mishap(404, "This model is only supported in v1/responses.", param="model")
    return call_of(body, rules_of, dialect)


def call_of(body: dict, rules_of: str, dialect) -> Call:
    messages, marked = flatten(body["messages"], "prompt_cache_breakpoint")
    limit = body.get("max_completion_tokens") or body.get("max_tokens") or 128_000
    call = Call("openai", body["model"], messages, body, limit, name=rules_of)
    if shape := body.get("response_format"):
        call.choices = choices_in(shape["json_schema"]["schema"])
        if any(set(choice) & set('"\n') for choice in call.choices):
            raise invalid("\\n is not allowed in string literals (strict=true).", "response_format")
    if "top_logprobs" in body and not body.get("logprobs"):
        raise invalid("'top_logprobs' needs 'logprobs'.", "top_logprobs")
    if body.get("top_logprobs", 0) > (most := 5 if rules_of in _FEW_LOGPROBS else 20):
        problem = f"Invalid value for 'top_logprobs': must be less than or equal to {most}."
        raise invalid(problem, "top_logprobs")
    if rules_of not in MODELS:
        for name in body.keys() & _CACHE_FIELDS:
            raise invalid(f"Unknown field: {name}", name)
        call.thinks = rules_of in RESPONSES_ONLY
        dialect.check(call)
        return call
    call.thinks = _thinks(body, rules_of)
    if re.match(r"gpt-(6|5\.6)", rules_of):
        explicit = body.get("prompt_cache_options") == {"mode": "explicit"}
        call.cacheable = marked if explicit else call.prompt
    elif marked or "prompt_cache_options" in body:
        raise unsupported("prompt_cache_options")
    return call


def _thinks(body: dict, model: str) -> bool:
    effort = body.get("reasoning_effort")
    if model in NEVER_REASON:
        if effort:
            raise unsupported("reasoning_effort")
        return False
    if "max_tokens" in body:
        raise unsupported("max_tokens", "Use 'max_completion_tokens' instead.")
    for name in body.keys() & {"stop", "n"}:
        raise unsupported(name)
    if effort and effort not in _EFFORTS and (effort != "none" or model in ALWAYS_REASON):
        raise invalid(f"Unsupported value: '{effort}'.", "reasoning_effort", "unsupported_value")
    thinks = effort != "none" if effort else model not in REASON_IF_ASKED
    for name in ("temperature", "top_p", "logprobs", "top_logprobs"):
        if thinks and name in body:
            raise unsupported(name)
    return thinks


def answer(call: Call, reply: Reply, cut: bool, version: str) -> dict:
    usage = call.usage
    said = {"content": None, "refusal": reply.text} if reply.refusal else {"content": reply.text}
    choice = {
        "index": 0,
        "message": {"role": "assistant", "refusal": None, **said},
        "finish_reason": reply.ends_with or ("length" if cut else "stop"),
        "logprobs": {"content": logprobs(call, reply)} if call.body.get("logprobs") else None,
    }
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 0,
        "model": version,
        "service_tier": call.tier,
        "choices": [choice],
        "usage": {
            "prompt_tokens": usage.input,
            "completion_tokens": usage.output,
            "total_tokens": usage.input + usage.output,
            "prompt_tokens_details": {
                "cached_tokens": usage.read,
                "cache_write_tokens": usage.written,
            },
            "completion_tokens_details": {"reasoning_tokens": usage.thinking},
        },
    }


def logprobs(call: Call, reply: Reply) -> list[dict]:
    shown = call.body.get("top_logprobs", 0)
    words = re.findall(r"\s*\S+", reply.text)
    steps = reply.steps or [(word, {word: math.log(0.9), "~": math.log(0.01)}) for word in words]
    return [
        {
            "token": token,
            "logprob": top.get(token, -9999.0),
            "top_logprobs": [{"token": other, "logprob": value} for other, value in top.items()][
                :shown
            ],
        }
        for token, top in steps
    ]


def error(mishap: Mishap) -> dict:
    usual = {429: "rate_limit_error", 200: "server_error"}.get(mishap.status)
    usual = usual or ("server_error" if mishap.status >= 500 else "invalid_request_error")
    fields = {"type": mishap.type or usual, "param": mishap.param, "code": mishap.code}
    return {"error": {"message": mishap.message, **fields}}
