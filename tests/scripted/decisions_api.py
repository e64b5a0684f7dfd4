"""OpenAI's Decisions endpoint, for questions of the type `choice`."""

from scripted import openai_api
from scripted.calls import Call, Reply, flatten, invalid

error = openai_api.error
_PART_TYPES = {"assistant": "output_text", "user": "input_text", "system": "input_text"}
_MARK = "prompt_cache_breakpoint"


def check_parts(turns: list[dict]) -> None:
    for turn in turns:
        for part in turn["content"] if isinstance(turn["content"], list) else ():
            kind = part["type"]
            if kind != _PART_TYPES[turn["role"]] or (kind == "output_text" and _MARK in part):
                raise invalid(f"Invalid part of the type {kind}.", "input")


def read(body: dict, rules_of: str, dialect) -> Call:
    from openai.types.decision_create_params import DecisionCreateParams

    for name in sorted(body.keys() - DecisionCreateParams.__annotations__.keys()):
        raise invalid(f"Unknown parameter: '{name}'.", name, "unknown_parameter")
    if rules_of != "gpt-6-luna":
        raise invalid("Only gpt-6-luna is supported.", "model")
    check_parts(body["input"])
    (question,) = body["questions"]
    values = [choice["value"] for choice in question["choices"]]
    if not (2 <= len(set(values)) == len(values) <= 255 and question["instructions"]):
        raise invalid("Provide between 2 and 255 unique choices.", "questions")
    messages, marked = flatten(body["input"], _MARK)
    call = Call("decisions", body["model"], messages, body, limit=0, options=values)
    explicit = body.get("prompt_cache_options") == {"mode": "explicit"}
    call.cacheable = marked if explicit else call.prompt
    return call


def answer(call: Call, reply: Reply, cut: bool, version: str) -> dict:
    usage = call.usage
    shares = {value: reply.probabilities.get(value, 0.0) for value in reversed(call.options)}
    best = max(shares, key=shares.get)
    decision = {
        "type": "choice",
        "choice": best,
        "confidence": shares[best],
        "probabilities": [{"value": value, "probability": p} for value, p in shares.items()],
    }
    return {
        "model": version,
        "answers": [{"type": "refusal", "name": None} if reply.refusal else decision],
        "usage": {
            "input_tokens": usage.input,
            "input_tokens_details": {
                "cached_tokens": usage.read,
                "cache_write_tokens": usage.written,
            },
            "output_tokens": 0,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": usage.input,
        },
    }
