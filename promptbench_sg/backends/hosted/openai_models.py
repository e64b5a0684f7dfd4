"""What OpenAI's own models accept, wherever they are served."""

import re
from dataclasses import dataclass

EFFORTS = ("low", "medium", "high", "xhigh", "max")


@dataclass(frozen=True)
class Rules:
    efforts: tuple[str, ...]
    explicit_cache: bool = False
    top_logprobs: int = 20
    """The most alternatives that it is known to show for a token."""


# Giving a model a row, or moving it to another, changes its cache keys.
_MODELS = {
    r"gpt-6-luna|gpt-6-sol|gpt-6\.1-terra|gpt-5\.6-(sol|terra|luna)": Rules(
        ("none", *EFFORTS), explicit_cache=True, top_logprobs=5
    ),
    r"gpt-6(\.[23])?-astra|gpt-6\.[12]-sol": Rules(EFFORTS, explicit_cache=True),
    r"gpt-5\.4-(mini|nano)": Rules(("none", "low", "medium", "high", "xhigh"), top_logprobs=5),
    r"gpt-5\.[245]": Rules(("none", "low", "medium", "high", "xhigh")),
    r"gpt-5\.1": Rules(("none", "low", "medium", "high")),
    r"gpt-4o(-mini)?|gpt-4\.1(-mini)?": Rules(()),
}
# The table of prices lacks these fine-tuned models, which cost a multiple of their base.
_FINE_TUNE_FACTORS = {"gpt-4.1": 1.5, "gpt-4.1-mini": 2.0, "gpt-4.1-nano": 2.0}


def _undated(model: str) -> str:
    return re.sub(r"-\d{4}-\d\d-\d\d$", "", model)


def rules_of(model: str) -> Rules | None:
    name = _undated(model)
    return next((rules for pattern, rules in _MODELS.items() if re.fullmatch(pattern, name)), None)


def priced_as(model: str) -> tuple[str, float]:
    """The name to look up, and what to multiply its price by."""
    base = _undated(model.split(":")[1]) if model.startswith("ft:") else ""
    return (base, _FINE_TUNE_FACTORS[base]) if base in _FINE_TUNE_FACTORS else (model, 1.0)


def lacks_chat_completions(model: str) -> bool:
    return bool(re.fullmatch(r"gpt-[\d.]+-(pro|codex)(-.*)?", model))
