"""Reading the figures of a reply's bill, any of which may be missing or malformed."""

import math
from collections.abc import Mapping
from typing import Any


def count(usage: Any, *path: str) -> int:
    """A token count from a usage object, any part of which may be missing or null."""
    for name in path:
        usage = usage.get(name) if isinstance(usage, Mapping) else None
    return max(int(usage), 0) if isinstance(usage, int | float) else 0


def amount(figure: Any) -> float | None:
    """A sum of money. None if the figure is none."""
    try:
        number = float(figure)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if 0 <= number < math.inf else None


def cost_in(headers: Mapping[str, str]) -> float | None:
    """What a LiteLLM gateway says that a reply cost. It gives zero where it lacks the price."""
    return amount(headers.get("x-litellm-response-cost")) or None


def tier_named(name: Any) -> str | None:
    """A level of service. None for the standard one, whatever the provider calls it."""
    standard = ("", "auto", "default", "standard", "standard_only", "on_demand", "batch")
    return name if isinstance(name, str) and name not in standard else None


def region_named(name: Any) -> str | None:
    """The region that a request was kept in. None if it could have been served anywhere."""
    return name if isinstance(name, str) and name not in ("", "global", "not_available") else None


def asks_for_long_cache(params: Mapping[str, Any]) -> bool:
    """Whether the prompt cache is to be kept for hours, which makes its writes dearer."""
    options = (params.get(name) for name in ("cache_control", "prompt_cache_options"))
    return any(str(each.get("ttl")).endswith("h") for each in options if isinstance(each, Mapping))
