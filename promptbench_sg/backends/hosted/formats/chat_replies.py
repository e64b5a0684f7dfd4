"""Reading a chat completion, in the dialects of all the servers that send one."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from promptbench_sg.backends.base import Fault
from promptbench_sg.backends.hosted.caveats import with_caveat
from promptbench_sg.backends.hosted.faults import classify
from promptbench_sg.backends.hosted.usage import amount, count, tier_named
from promptbench_sg.core.messages import Finish, Response, Step

_OUTSIDE_TOP_K = -9999.0
_TICKS_IN_A_DOLLAR = 1e10


def read_completion(answer: Any) -> Response:
    if answer.get("error"):
        raise classify(200, answer)
    choice = answer["choices"][0]
    reason = str(choice.get("finish_reason") or "")
    if choice.get("error") or reason == "error":
        raise classify(200, choice)
    filtered = reason.startswith("content_filter")  # Gemini adds the category
    failed = reason == "insufficient_system_resource"
    may_be_empty = filtered or failed or reason == "length"
    message = choice.get("message") or {} if may_be_empty else choice["message"]
    content = message.get("content") or message.get("refusal") or ""
    reasoning = message.get("reasoning_content") or message.get("reasoning")
    finish: Finish = "length" if reason in ("length", "model_length") else "stop"
    response = Response(
        _text_in(content),
        "refusal" if filtered or message.get("refusal") else finish,
        steps=tuple(map(step_in, (choice.get("logprobs") or {}).get("content") or ())) or None,
        reasoning=(reasoning if isinstance(reasoning, str) else _thinking_in(content)) or None,
        version=str(answer.get("model") or "") or None,
        tier=tier_named(answer.get("service_tier")),
        stop_reason=reason,
        host=host if isinstance(host := answer.get("provider"), str) else None,
    )
    response = with_usage(response, answer.get("usage"))
    if failed:
        raise Fault("passing", f"The provider broke off its reply ({reason})", usage=response)
    return response


def _text_in(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content if part["type"] == "text")


def _thinking_in(content: Any) -> str:
    """Mistral sends it as a part of the content."""
    parts = () if isinstance(content, str) else content
    return "".join(_text_in(part["thinking"]) for part in parts if part["type"] == "thinking")


def with_usage(response: Response, usage: Any) -> Response:
    prompt, completion = count(usage, "prompt_tokens"), count(usage, "completion_tokens")
    total = count(usage, "total_tokens")
    thinking = count(usage, "completion_tokens_details", "reasoning_tokens")
    written = count(usage, "prompt_tokens_details", "cache_write_tokens")
    read = (
        count(usage, "prompt_tokens_details", "cached_tokens")
        or count(usage, "prompt_cache_hit_tokens")
        or count(usage, "cached_tokens")
        or count(usage, "num_cached_tokens")
    )
    response = replace(response, cost_usd=_own_cost(usage))
    if not prompt:
        return replace(response, output_tokens=completion, reasoning_tokens=thinking)
    adds_up = not 0 < total < prompt + completion
    written_and_read_back = read == written <= prompt  # as OpenRouter does for Gemini
    if read + written > prompt and not written_and_read_back:
        # It counts the cached tokens apart. Whether its total has them shows in what is left.
        adds_up, prompt = False, prompt + read + written
    # Gemini and xAI bill thinking outside `completion_tokens`.
    output = max(completion, total - prompt)
    if thinking > output:
        adds_up, output = adds_up and not total, completion + thinking
    if response.text and not output and response.finish != "refusal":
        return with_caveat(response, "usage")  # with no counts, it is taken at its worst
    response = replace(
        response,
        input_tokens=prompt,
        output_tokens=output,
        cache_read_tokens=read,
        cache_write_tokens=written,
        reasoning_tokens=max(thinking, output - completion),
    )
    return response if adds_up else with_caveat(response, "usage")


def _own_cost(usage: Any) -> float | None:
    if not isinstance(usage, Mapping):
        return None
    if (ticks := amount(usage.get("cost_in_usd_ticks"))) is not None:
        return ticks / _TICKS_IN_A_DOLLAR
    cost = amount(usage.get("cost"))
    if cost is not None and usage.get("is_byok"):  # OpenRouter's fee, beside the maker's own bill
        upstream = amount((usage.get("cost_details") or {}).get("upstream_inference_cost"))
        return None if upstream is None else cost + upstream
    return cost


def step_in(position: Mapping[str, Any]) -> Step:
    top = {position["token"]: position["logprob"]}
    top |= {other["token"]: other["logprob"] for other in position.get("top_logprobs") or ()}
    real = (
        (str(token), float(value))
        for token, value in top.items()
        if value is not None and value > _OUTSIDE_TOP_K
    )
    return str(position["token"]), tuple(real)
