"""What Anthropic's models accept, wherever they are served."""

import re
from dataclasses import dataclass, replace

EFFORTS = ("low", "medium", "high", "xhigh", "max")
# The table of prices lacks these models, which cost the same as the ones they are paired with.
_PRICED_AS = {
    "claude-opus-5-6": "claude-opus-5-5",
    "claude-sonnet-5-6": "claude-sonnet-5-5",
    "claude-mythos-5": "claude-fable-5",
    "claude-mythos-5-1": "claude-fable-5-1",
}


@dataclass(frozen=True)
class Rules:
    thinks_unasked: bool
    off_switch: str | None = None
    """The `thinking` type that turns it off."""
    adaptive: bool = True
    denser_tokens: bool = True
    efforts: tuple[str, ...] = EFFORTS
    shortest_cached_prefix: int = 512


_CLAUDE_4_6 = Rules(False, denser_tokens=False, efforts=("low", "medium", "high", "max"))
_CLAUDE_4_5 = Rules(False, adaptive=False, denser_tokens=False, shortest_cached_prefix=4096)
# Giving a model a row, or changing how it thinks, changes its cache keys.
_MODELS = {
    r"opus-5-[56]|sonnet-5-6|(fable|mythos)-5(-[12])?": Rules(True),
    r"sonnet-5-5": Rules(True, "between_tools"),
    r"haiku-5-5|opus-5": Rules(True, "disabled"),
    r"sonnet-5": Rules(True, "disabled", shortest_cached_prefix=1024),
    r"opus-4-8": Rules(False, shortest_cached_prefix=1024),
    r"opus-4-7": Rules(False, shortest_cached_prefix=2048),
    r"opus-4-6": replace(_CLAUDE_4_6, shortest_cached_prefix=4096),
    r"sonnet-4-6": replace(_CLAUDE_4_6, shortest_cached_prefix=1024),
    r"opus-4-5": replace(_CLAUDE_4_5, efforts=("low", "medium", "high")),
    r"haiku-4-5": replace(_CLAUDE_4_5, efforts=()),
}


def rules_of(model: str) -> Rules | None:
    matches = (
        r for name, r in _MODELS.items() if re.fullmatch(rf"claude-({name})(-\d{{8}})?", model)
    )
    return next(matches, None)


def priced_as(model: str) -> str:
    """The name to look up in the table of prices."""
    return _PRICED_AS.get(re.sub(r"-\d{8}$", "", model), model)
