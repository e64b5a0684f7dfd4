"""Sorting the providers' errors by what should be done about them."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from promptbench_sg.backends.base import Fault, FaultKind
from promptbench_sg.backends.hosted.limits import wait_asked_for, wait_for_reset

TOKENS_A_MINUTE = "tokens a minute"
"""The `param` of a fault for a request that is larger than a whole minute's allowance."""
SYSTEM_ROLE = "system role"
"""The `param` of a fault from a model that takes no system message."""
NO_HOST = "no host"
"""The `param` of a fault from a router that has no host which takes all of the parameters."""

_NO_CREDIT = re.compile(
    r"insufficient_quota|billing_not_active|billing_error|credit.balance|spend_limit"
    r"|usage_limit_exceeded|API usage limits|billing_hard_limit|budget_exceeded"
    r"|all available credits|spending cap|credits are depleted"
)
_TOO_LONG = re.compile(
    r"context.(length|window|size|limit)|prompt is too long|maximum (context|model) length"
    r"|string_above_max_length|request_too_large|(input|state) is too long|max_model_len"
    r"|exceeds the maximum number of tokens|max_tokens_exceeded|string_too_long",
    re.IGNORECASE,
)
_FILTERED = re.compile(
    r"content.?(filter|policy)|content (management policy|exists risk|violates)|prohibited_content"
    r"|(prompt|input) was flagged|flagged (by|for|as)|(bio|cyber)_policy|policy_violation",
    re.IGNORECASE,
)
_ACCOUNT_BLOCKED = re.compile(
    r"(account|resource|organi[sz]ation|project|key|access) (has been|was|is) ", re.IGNORECASE
)
_NO_SYSTEM_ROLE = re.compile(
    r"(developer|system) (instruction|role|message|prompt)s? (is |are )?not (enabled|supported)"
    r"|does not support .?system|roles must alternate|only user and assistant roles",
    re.IGNORECASE,
)
_WRONG_SETUP = re.compile(  # which some servers report as a plain 400
    r"model_not_found|not a valid model|invalid.api.key|api.key.(invalid|not valid)"
    r"|extra inputs are not permitted|unknown (name|field|parameter)",
    re.IGNORECASE,
)
_PARAMETER = re.compile(
    r"\b(max_(completion_|output_)?tokens|temperature|top_p|top_k|top_logprobs|logprobs|seed"
    r"|reasoning_effort|thinking|output_config|response_format|prompt_cache_\w+|cache_control)\b"
    r"|(?<=['`])stop(?=['`])|(?<=: )stop$"
)
_IN_THE_PROMPT = re.compile(r"(messages|prompt|input|state)\b|$")
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    # A failed reply of the Responses API has a code, and no type.
    "rate_limit_exceeded": 429,
    "invalid_prompt": 400,
    "bio_policy": 400,
    "misalignment_policy_violation": 400,
    "data_residency_mismatch": 403,
}
_ADVICE = {
    401: "The API key was not accepted",
    403: "The API key may not use this model",
    404: "The model or the base URL is unknown",
}
_LONGEST_WAIT_SECONDS = 1800
_PROXY_GAVE_UP = (408, 502, 504, 520, 524)
_MODEL_FAILED, _NO_FLEX_CAPACITY = 424, 498  # Bedrock's and Groq's
# Groq's 413, OpenRouter's 402 and Bedrock's 400 for a limit that passes.
_PASSING_LIMITS = {413: "rate_limit_exceeded", 402: "in_flight_budget", 400: "ServiceQuotaExceeded"}


class Blocked(Fault):
    """A content filter turned the request away."""


def classify(status: int, body: Any, headers: Mapping[str, str] | None = None) -> Fault:
    """The fault that an error reply stands for.

    `status` 200 stands for an error inside a successful reply, or in a batch's row.
    """
    error = _with_inner_error(_error_object(body))
    everything = json.dumps(error, default=str)
    message = " ".join(str(error.get("message") or everything).split())
    maybe_billed = status in (200, _MODEL_FAILED, *_PROXY_GAVE_UP)
    code = status
    if status == 200:
        inner, word = error.get("code"), str(error.get("type") or error.get("code"))
        code = inner if isinstance(inner, int) else _STATUS_OF_TYPE.get(word, 500)
    param = str(error.get("param") or "")
    guessed = bool(_IN_THE_PROMPT.match(param))
    filtered = guessed and code in (400, 403, 422) and _blames_a_filter(everything)
    if guessed:
        param = named[0] if (named := _PARAMETER.search(f"{param} {message}")) else ""
    named_as = everything + (headers or {}).get("x-amzn-errortype", "")
    limited = code in (429, _NO_FLEX_CAPACITY) or (
        code in _PASSING_LIMITS and _PASSING_LIMITS[code] in named_as
    )
    retry_after = wait_asked_for(headers or {}, everything)
    if limited and retry_after is None:
        retry_after = wait_for_reset(headers or {})
    if error.get("code") == "token_limit_exceeded":
        message += " (token_limit_exceeded)"

    kind: FaultKind
    if filtered:
        return Blocked("item", message, status=status)
    if _NO_SYSTEM_ROLE.search(message):
        kind, param, guessed = "setup", SYSTEM_ROLE, False
        message = f"The model takes no system message, so use --form text: {message}"
    elif code == 404 and "requested parameters" in message:
        kind, param = "setup", NO_HOST
        message = f"No host of this model takes all that the run asks for: {message}"
    elif not (code == 402 and limited) and (code == 402 or _NO_CREDIT.search(everything)):
        kind, message = "halt", f"No credit left, or a spend limit was reached: {message}"
    elif retry_after and retry_after > _LONGEST_WAIT_SECONDS:
        kind, message = "halt", f"Asked to wait {retry_after / 60:.0f} minutes: {message}"
    elif limited and re.search(r'"quotaId": "\w*PerDay', everything):
        kind, message = "halt", f"The quota for the day is used up: {message}"
    elif limited and _can_never_fit(message):
        kind, param = "item", TOKENS_A_MINUTE
        message = f"A single request is over the tokens allowed a minute: {message}"
    elif limited:
        kind = "limited"
    elif code in (408, 409, _MODEL_FAILED) or code >= 500:
        kind = "passing"
    elif code == 413 or param == "input_tokens" or _TOO_LONG.search(everything):
        kind = "too_long"
    elif code in _ADVICE:
        kind, message = "setup", f"{_ADVICE[code]}: {message}"
    else:
        guessed = guessed and not _WRONG_SETUP.search(everything)
        about_one_item = code in (400, 422) and guessed and not param
        kind = "item" if about_one_item else "setup"
        if param == "logprobs":
            message = f"Logit scoring was refused, so use --scoring generate: {message}"
    return Fault(
        kind,
        message if status == 200 else f"{message} (HTTP {status})",
        retry_after=retry_after,
        maybe_billed=maybe_billed,
        status=status,
        param=param or None,
        guessed=guessed and code in (400, 422),
    )


def _blames_a_filter(error: str) -> bool:
    """Whether a filter blocked the prompt. That is cached, so no other error may pass for it."""
    others = (_ACCOUNT_BLOCKED, _WRONG_SETUP, _TOO_LONG)
    return bool(_FILTERED.search(error)) and not any(other.search(error) for other in others)


def _can_never_fit(message: str) -> bool:
    sizes = re.search(r"Limit (\d{1,15}), Requested (\d{1,15})", message)
    return bool(sizes and int(sizes[2]) > int(sizes[1]))


def _with_inner_error(error: Mapping[str, Any]) -> Mapping[str, Any]:
    """The maker's error from inside OpenRouter's, less the quoted prompt, which could sway us."""
    metadata = error.get("metadata")
    if not isinstance(metadata, Mapping):
        return error
    outer = {name: value for name, value in error.items() if name != "metadata"}
    if not (raw := metadata.get("raw")):
        return outer | {"reason": metadata.get("reason")} if "reason" in metadata else outer
    with suppress(TypeError, ValueError, RecursionError):
        raw = json.loads(raw)
    inner = _error_object(raw)
    maker = metadata.get("provider_name") or "The model's host"
    message = f"{maker}: {inner.get('message') or json.dumps(inner, default=str)}"
    return {**outer, "message": message, "param": inner.get("param"), "cause": inner.get("code")}


def _error_object(body: Any) -> Mapping[str, Any]:
    if isinstance(body, list) and body:  # Gemini
        body = body[0]
    while isinstance(body, Mapping) and body.get("error"):
        body = body["error"]
    if not isinstance(body, Mapping):
        return {"message": str(body or "no details")}
    return _in_detail(body["detail"]) if body.get("detail") and "message" not in body else body


def _in_detail(detail: Any) -> Mapping[str, Any]:
    """An error as FastAPI gives it, less the quoted input."""
    first = detail[0] if isinstance(detail, list) else detail
    if not isinstance(first, Mapping):
        return {"message": str(first)}
    if "msg" not in first:
        return first
    place = ".".join(str(part) for part in first.get("loc") or () if part != "body")
    param = "" if place.startswith("questions") else place  # those hold an item's own choices
    return {"message": f"{place}: {first['msg']}", "type": first.get("type"), "param": param}
