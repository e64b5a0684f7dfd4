"""What a reply says about the rate limits, and about how long to wait."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

_HEADERS = ("x-ratelimit-{part}-{name}", "anthropic-ratelimit-{name}-{part}")
_NAMES = ("requests", "tokens", "input-tokens", "output-tokens")
_ALLOWANCES = [
    (name, *(header.format(name=name, part=part) for part in ("remaining", "limit", "reset")))
    for header in _HEADERS
    for name in _NAMES
]
_NUMBER = r"\d{1,15}(?:\.\d*)?"
_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_DURATION = rf"(?:{_NUMBER}(?:ms|s|m|h))+"
_WAIT_IN_A_BODY = re.compile(rf'(?:"retryDelay": "|[Tt]ry again in |[Rr]etry in )({_DURATION})\b')


@dataclass(frozen=True)
class Allowance:
    """One of a provider's limits, such as requests a minute."""

    limit: float | None
    remaining: float
    reset_seconds: float | None
    """Until it is full again."""


def allowances_in(headers: Mapping[str, str]) -> dict[str, Allowance]:
    found = {}
    for name, remaining_in, limit_in, reset_in in _ALLOWANCES:
        if remaining_in in headers and (remaining := _number(headers[remaining_in])) is not None:
            limit, reset = _number(headers.get(limit_in, "")), _seconds(headers.get(reset_in, ""))
            found[name] = Allowance(limit, remaining, reset)
    return found


def wait_asked_for(headers: Mapping[str, str], error_json: str) -> float | None:
    """The seconds that a refusal says to wait. Gemini gives them in the error, with no header."""
    if (milliseconds := _number(headers.get("retry-after-ms", ""))) is not None:
        return milliseconds / 1000
    if (seconds := _seconds(headers.get("retry-after", ""))) is not None:
        return seconds
    return max(filter(None, map(_seconds, _WAIT_IN_A_BODY.findall(error_json))), default=None)


def wait_for_reset(headers: Mapping[str, str]) -> float | None:
    """The seconds until the limits that are used up are full again."""
    spent = (each for each in allowances_in(headers).values() if each.remaining < 1)
    return max((each.reset_seconds for each in spent if each.reset_seconds), default=None)


@lru_cache(maxsize=64)  # every reply has these, and most repeat
def _number(text: str) -> float | None:
    return float(text) if re.fullmatch(_NUMBER, text.strip()) else None


@lru_cache(maxsize=64)
def _duration(text: str) -> float | None:
    if not re.fullmatch(_DURATION, text):
        return _number(text)
    parts = re.findall(rf"({_NUMBER})(ms|s|m|h)", text)
    return sum(float(amount) * _SECONDS_IN[unit] for amount, unit in parts)


def _seconds(text: str) -> float | None:
    """The seconds in a number, a duration such as `6m0s`, or a time to come."""
    text = text.strip()
    if (seconds := _duration(text)) is not None or not text:
        return seconds
    from email.utils import parsedate_to_datetime

    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError):
            return max(parse(text).timestamp() - time.time(), 0.0)
    return None
