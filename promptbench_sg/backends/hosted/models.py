"""What the makers' models accept, wherever they are served and whatever they are called there.

The rows of the classes `OpenAIRules` and `ClaudeRules` are part of cache keys, so they may gain
only models that did not exist before. A row of plain `Rules` can always be added: it sets the
room for a reply and the price that a dry run expects, and changes no key.
"""

import re
from dataclasses import dataclass, replace
from typing import Literal

EFFORTS = ("low", "medium", "high", "xhigh", "max")

Thinking = Literal["never", "if_asked", "unless_told", "always"]
"""`if_asked`: only at a given effort. `unless_told`: unless the effort is `none`."""


@dataclass(frozen=True)
class Rules:
    thinking: Thinking
    efforts: tuple[str, ...] = ()
    """Those that its maker's own API takes, where we know them."""
    schemas: bool = True
    responses_only: bool = False
    """Its maker serves it through the Responses API alone."""

    @property
    def thinks_unasked(self) -> bool:
        return self.thinking in ("unless_told", "always")


@dataclass(frozen=True)
class OpenAIRules(Rules):
    explicit_cache: bool = False
    top_logprobs: int = 20
    """The most alternatives that it is known to show for a token."""


@dataclass(frozen=True)
class ClaudeRules(Rules):
    efforts: tuple[str, ...] = EFFORTS
    off_switch: str = "disabled"
    """The `thinking` type that turns it off, if it thinks unless told."""
    adaptive: bool = True
    from_4_7_on: bool = True
    """It has denser tokens, and takes a temperature on no route."""
    shortest_cached_prefix: int = 512


_UP_TO_XHIGH = ("none", "low", "medium", "high", "xhigh")
_RESPONSES_ONLY = Rules("unless_told", responses_only=True)
_PRO = Rules("always", ("medium", "high", "xhigh"), responses_only=True)
_CLAUDE_4_6 = ClaudeRules("if_asked", ("low", "medium", "high", "max"), from_4_7_on=False)
_CLAUDE_4_5 = replace(_CLAUDE_4_6, adaptive=False, shortest_cached_prefix=4096)

_MODELS: dict[str, Rules] = {
    r"gpt-6-luna|gpt-6-sol|gpt-6\.1-terra|gpt-5\.6-(sol|terra|luna)": OpenAIRules(
        "unless_told", ("none", *EFFORTS), explicit_cache=True, top_logprobs=5
    ),
    r"gpt-6(\.[23])?-astra|gpt-6\.[12]-sol": OpenAIRules("always", EFFORTS, explicit_cache=True),
    r"gpt-5\.5": OpenAIRules("unless_told", _UP_TO_XHIGH),
    r"gpt-5\.4-(mini|nano)": OpenAIRules("if_asked", _UP_TO_XHIGH, top_logprobs=5),
    r"gpt-5\.[24]": OpenAIRules("if_asked", _UP_TO_XHIGH),
    r"gpt-5\.1": OpenAIRules("if_asked", ("none", "low", "medium", "high")),
    r"gpt-4o(-mini)?|gpt-4\.1(-mini)?": OpenAIRules("never"),
    r"gpt-5\.6": Rules("unless_told"),
    r"gpt-5\.2-pro": _PRO,
    r"gpt-5\.[45]-pro": replace(_PRO, schemas=False),
    r"gpt-[\d.]+-(pro|codex)(-.*)?|gpt-daybreak-.*": _RESPONSES_ONLY,
    r"gpt-(.*-)?(healthcare|law|cyber|rosalind)(-.*)?": _RESPONSES_ONLY,
    r"gpt-oss.*": Rules("always"),
    r"claude-(opus-5-[56]|sonnet-5-6|(fable|mythos)-5(-[12])?)": ClaudeRules("always"),
    r"claude-sonnet-5-5": ClaudeRules("unless_told", off_switch="between_tools"),
    r"claude-(haiku-5-5|opus-5)": ClaudeRules("unless_told"),
    r"claude-sonnet-5": ClaudeRules("unless_told", shortest_cached_prefix=1024),
    r"claude-opus-4-8": ClaudeRules("if_asked", shortest_cached_prefix=1024),
    r"claude-opus-4-7": ClaudeRules("if_asked", shortest_cached_prefix=2048),
    r"claude-opus-4-6": replace(_CLAUDE_4_6, shortest_cached_prefix=4096),
    r"claude-sonnet-4-6": replace(_CLAUDE_4_6, shortest_cached_prefix=1024),
    r"claude-opus-4-5": replace(_CLAUDE_4_5, efforts=("low", "medium", "high")),
    r"claude-haiku-4-5": replace(_CLAUDE_4_5, efforts=()),
    r"gemini-2\.5-flash-lite.*": Rules("if_asked"),
    r"gemini-2\.5-flash.*": Rules("unless_told"),
    r"gemini-(2\.5-pro|3|4|flash-latest|pro-latest).*": Rules("always"),
    r"deepseek-(flash|v4).*": Rules("unless_told"),
    r"deepseek-reasoner": Rules("always"),
    r"grok-.*non-reasoning.*": Rules("never"),
    r"grok-4\.3(-latest)?": Rules("unless_told"),
    r"grok-4\.20-multi-agent.*": Rules("always", responses_only=True),
    r"grok-4\.(20|5|6|7)(-.*)?": Rules("always"),
    r"(ministral|mistral-small).*": Rules("if_asked"),
    r"magistral.*": Rules("always"),
    r"(meta-|code)?llama(?!.*nemotron).*": Rules("never"),
    r"qwen3(?!.*(instruct|coder|thinking)).*": Rules("unless_told"),
}
_OPENAIS_DATE, _CLAUDES_DATE = r"-\d{4}-\d\d-\d\d", r"-\d{8}"
# As in global.anthropic.claude-sonnet-5-6 or databricks-claude-sonnet-5-6.
_ROUTES_PREFIX = re.compile(r"^(([a-z-]+\.){1,2}(?=[a-z])|(databricks|openai)-)")
_ROUTES_ENDING = re.compile(
    rf"({_OPENAIS_DATE}|{_CLAUDES_DATE})?(@\w+|-v?\d+:\d+|-v1|:(free|nitro|floor|exacto))?$"
)


def makers_name(model: str) -> str:
    """A model's name without what a router or a cloud puts round it, and without a date."""
    name = _ROUTES_PREFIX.sub("", model.lower().rpartition("/")[2])
    name = _ROUTES_ENDING.sub("", name, count=1)
    return name.replace(".", "-") if name.startswith("claude") else name


def rules_of(model: str) -> Rules | None:
    name = makers_name(model)
    return next((rules for names, rules in _MODELS.items() if re.fullmatch(names, name)), None)


def is_makers_name(model: str) -> bool:
    """Whether it is written as its maker's own API has it."""
    date = _CLAUDES_DATE if model.startswith("claude") else _OPENAIS_DATE
    return re.sub(f"{date}$", "", model) == makers_name(model)


def takes_temperature(model: str, while_thinking: bool) -> bool:
    """Whether a temperature counts. It does not where it is known to be refused, or ignored."""
    rules = rules_of(model)
    if isinstance(rules, ClaudeRules):
        return not rules.from_4_7_on
    if isinstance(rules, OpenAIRules):
        return not while_thinking
    newer_gemini = r"gemini-(3\.5-flash-lite|3\.[6-9]|[4-9]|helium|flash(-lite)?-latest)"
    return not re.match(newer_gemini, makers_name(model))


def has_flex_tier(model: str) -> bool:
    return not re.match(r"gpt-(6\.[2-9]|[7-9])", makers_name(model))
