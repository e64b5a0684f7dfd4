"""OpenAI's Responses API. A model has the same rules here as in Chat Completions."""

from dataclasses import replace

from scripted import openai_api
from scripted.calls import Call, Reply, invalid
from scripted.decisions_api import check_parts

error = openai_api.error
_SAME_IN_CHAT = (
    *("model", "temperature", "top_p", "top_logprobs", "service_tier"),
    *("prompt_cache_options", "prompt_cache_key"),
)


def read(body: dict, rules_of: str, dialect) -> Call:
    from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming

    fields = ResponseCreateParamsNonStreaming.__annotations__.keys() | dialect.more_fields
    for name in sorted(body.keys() - fields):
        raise invalid(f"Unknown parameter: '{name}'.", name, "unknown_parameter")
    if body.get("max_output_tokens", 16) < 16:
        raise invalid("Expected a value >= 16.", "max_output_tokens", "integer_below_min_value")
    check_parts(body["input"])
    chat = {name: body[name] for name in _SAME_IN_CHAT if name in body}
    chat |= {"messages": body["input"], "max_completion_tokens": body.get("max_output_tokens")}
    if effort := body.get("reasoning", {}).get("effort"):
        chat["reasoning_effort"] = effort
    if "message.output_text.logprobs" in body.get("include", ()):
        chat["logprobs"] = True
    if shape := body.get("text", {}).get("format"):
        assert shape.keys() == {"type", "name", "schema", "strict"}
        chat["response_format"] = {"json_schema": shape}
    return replace(openai_api.call_of(chat, rules_of, dialect), api="responses", body=body)


def answer(call: Call, reply: Reply, cut: bool, version: str) -> dict:
    usage = call.usage
    part = {"type": "output_text", "text": reply.text, "annotations": [], "logprobs": []}
    if "message.output_text.logprobs" in call.body.get("include", ()):
        part["logprobs"] = openai_api.logprobs(call, reply)
    if reply.refusal:
        part = {"type": "refusal", "refusal": reply.text}
    reason = reply.ends_with or ("max_output_tokens" if cut else None)
    status = "incomplete" if reason else "completed"
    message = {"id": "msg_1", "type": "message", "role": "assistant", "status": status}
    output = [{"id": "rs_1", "type": "reasoning", "summary": []}] * call.thinks
    output += [{**message, "phase": "final_answer", "content": [part]}] * bool(reply.text)
    failure = reply.fails_with and {"code": reply.fails_with, "message": "It failed."}
    return {
        "id": "resp_1",
        "object": "response",
        "created_at": 0,
        "model": version,
        "status": "failed" if failure else status,
        "error": failure,
        "incomplete_details": reason and {"reason": reason},
        "service_tier": call.tier,
        "output": output,
        "usage": {
            "input_tokens": usage.input,
            "input_tokens_details": {
                "cached_tokens": usage.read,
                "cache_write_tokens": usage.written,
            },
            "output_tokens": usage.output,
            "output_tokens_details": {"reasoning_tokens": usage.thinking},
            "total_tokens": usage.input + usage.output,
        },
    }
