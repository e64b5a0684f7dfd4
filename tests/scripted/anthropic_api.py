"""Anthropic's Messages: what each model accepts, and the shape of its replies."""

from scripted.calls import Call, Mishap, Reply, choices_in, flatten, invalid

# whether it thinks unasked, and the `thinking` types that it takes
MODELS = {
    "claude-opus-5-6": (True, {"adaptive"}),
    "claude-sonnet-5-6": (True, {"adaptive"}),
    "claude-opus-5-5": (True, {"adaptive"}),
    "claude-fable-5-2": (True, {"adaptive"}),
    "claude-sonnet-5-5": (True, {"adaptive", "between_tools"}),
    "claude-haiku-5-5": (True, {"adaptive", "disabled"}),
    "claude-sonnet-5": (True, {"adaptive", "disabled"}),
    "claude-opus-4-8": (False, {"adaptive", "disabled"}),
    "claude-sonnet-4-6": (False, {"adaptive", "enabled", "disabled"}),
    "claude-haiku-4-5": (False, {"enabled", "disabled"}),
}
_ANY_OTHER_MODEL = (False, {"adaptive", "enabled", "disabled"})
_EFFORTS = (None, "low", "medium", "high", "xhigh", "max")
_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def read(body: dict, rules_of: str, dialect) -> Call:
    from anthropic.types.message_create_params import MessageCreateParamsNonStreaming

    for name in sorted(body.keys() - MessageCreateParamsNonStreaming.__annotations__.keys()):
        raise invalid(f"{name}: Extra inputs are not permitted")
    if "max_tokens" not in body:
        raise invalid("max_tokens: Field required")
    turns = body["messages"]
    if {turn["role"] for turn in turns} - {"user", "assistant"} or turns[-1]["role"] != "user":
        raise invalid("messages: roles must be user or assistant, and the last must be user")
    if any(not sequence.strip() for sequence in body.get("stop_sequences", ())):
        raise invalid("stop_sequences: each must contain non-whitespace")
    system = [{"role": "system", "content": body["system"]}] if "system" in body else []
    messages, marked = flatten(system + turns, "cache_control")
    call = Call("anthropic", body["model"], messages, body, body["max_tokens"])
    call.cacheable = call.prompt if "cache_control" in body else marked
    config = body.get("output_config", {})
    if config.get("effort") not in _EFFORTS:
        raise invalid("output_config.effort: Input should be low, medium, high, xhigh or max")
    if "format" in config:
        call.choices = choices_in(config["format"]["schema"])
    unasked, takes = MODELS.get(rules_of, _ANY_OTHER_MODEL)
    kind = body.get("thinking", {}).get("type")
    if kind and kind not in takes:
        raise invalid(f"thinking.type: {kind} is not supported for this model")
    if kind == "disabled" and config.get("effort") in ("xhigh", "max"):
        raise invalid("thinking.type: disabled needs effort high or lower")
    call.thinks = kind in ("adaptive", "enabled") if kind else unasked
    return call


def answer(call: Call, reply: Reply, cut: bool, version: str) -> dict:
    usage = call.usage
    thinking = [{"type": "thinking", "thinking": reply.reasoning, "signature": "x"}] * call.thinks
    ending = "refusal" if reply.refusal else "max_tokens" if cut else "end_turn"
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": version,
        "content": thinking + [{"type": "text", "text": reply.text}] * bool(reply.text),
        "stop_reason": reply.ends_with or ending,
        "stop_sequence": None,
        "usage": {
            "input_tokens": usage.input - usage.read - usage.written,
            "cache_read_input_tokens": usage.read,
            "cache_creation_input_tokens": usage.written,
            "cache_creation": {
                "ephemeral_5m_input_tokens": usage.written - usage.written_for_long,
                "ephemeral_1h_input_tokens": usage.written_for_long,
            },
            "inference_geo": call.region or "global",
            "service_tier": "batch" if call.batch else "standard",
            "output_tokens": usage.output,
            "output_tokens_details": {"thinking_tokens": usage.thinking},
        },
    }


def error(mishap: Mishap) -> dict:
    kind = mishap.type or _ERROR_TYPES.get(mishap.status, "api_error")
    details = {"details": {"error_code": mishap.code}} if mishap.code else {}
    return {"type": "error", "error": {"type": kind, "message": mishap.message, **details}}
