"""What is sent to a model, and what comes back."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

Form = Literal["text", "chat"]
Scoring = Literal["logit", "generate"]
Finish = Literal["stop", "length", "refusal", "too_long"]
"""`too_long` is no reply: the prompt does not fit the model even without shots."""
Step = tuple[str, tuple[tuple[str, float], ...]]
"""A generated token, and the likeliest tokens at its position with their log-probabilities."""

TOKEN_FIELDS = (
    "input_tokens",
    "output_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "reasoning_tokens",
)
_TOKENS_ROUND_A_MESSAGE = 4


def _utf8(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


@dataclass(frozen=True, slots=True, eq=False)
class Prefix:
    """All that comes before the question. Items share one object, so it is stored once."""

    form: Form
    instruction: str = ""
    shots: tuple[tuple[str, str], ...] = ()
    """(body, answer) pairs."""
    separator: str = " "
    shot_separator: str = "\n\n"
    size: int = field(init=False, repr=False)
    """In UTF-8 bytes."""
    _hash: "hashlib._Hash" = field(init=False, repr=False)

    def __post_init__(self) -> None:
        if self.form == "text":
            content = _utf8(self.text())
            state, size = hashlib.sha256(b"text\0" + content), len(content)
        else:
            state, size = hashlib.sha256(b"chat\0"), 0
            for role, turn in self.turns():
                content = _utf8(turn)
                state.update(b"%s %d\0%s" % (role.encode(), len(content), content))
                size += len(content)
            state.update(b"question\0")
        object.__setattr__(self, "_hash", state)
        object.__setattr__(self, "size", size)

    def text(self) -> str:
        """The text form, up to the question's first character."""
        parts = [self.instruction] if self.instruction else []
        parts += [body + self.separator + answer for body, answer in self.shots]
        return "".join(part + self.shot_separator for part in parts)

    def turns(self) -> list[tuple[str, str]]:
        """The chat form, as (role, content)."""
        turns = [("system", self.instruction)] if self.instruction else []
        for body, answer in self.shots:
            turns += [("user", body), ("assistant", answer)]
        return turns

    def digest(self, question: str = "") -> str:
        """A hash of the whole prompt's bytes, wherever the prefix ends and the question starts."""
        state = self._hash.copy()
        state.update(_utf8(question))
        return state.hexdigest()


@dataclass(frozen=True, slots=True)
class Request:
    """Score `choices` after the prompt, or generate a reply to it."""

    prefix: Prefix
    question: str
    scoring: Scoring
    choices: tuple[str, ...] = ()
    """The texts to score. In generation, the only replies allowed; empty for a free reply."""
    max_tokens: int | None = None
    """The room that the template asks for its answer."""
    repeat: int = 0
    earlier: "Response | None" = None
    """A cached reply that a short context cramped. A new one is wanted only if more now fits."""
    own_choices: bool = False
    """The choices are this item's own texts, so that few other requests have the same."""
    more_room: bool = False
    """The usual token limit is too low for the model's thinking. That is no part of its key."""

    @property
    def size(self) -> int:
        """The prompt's size in UTF-8 bytes."""
        return self.prefix.size + len(_utf8(self.question))

    def expected_tokens(self, tokens_per_byte: float) -> int:
        """A rough count of the prompt's tokens, for where no tokenizer is at hand."""
        prefix = self.prefix
        turns = 2 * len(prefix.shots) + bool(prefix.instruction) if prefix.form == "chat" else 0
        return round(self.size * tokens_per_byte) + _TOKENS_ROUND_A_MESSAGE * (turns + 1)

    def text(self) -> str:
        return self.prefix.text() + self.question

    def messages(self) -> list[dict[str, str]]:
        """The prompt as chat messages. The text form is a single one."""
        if self.prefix.form == "text":
            return [{"role": "user", "content": self.text()}]
        turns = [*self.prefix.turns(), ("user", self.question)]
        return [{"role": role, "content": content} for role, content in turns]

    def continuations(self) -> list[str]:
        """Each choice as it follows the prompt."""
        separator = self.prefix.separator if self.prefix.form == "text" else ""
        return [separator + choice for choice in self.choices]

    def texts_of(self, question: "Question") -> dict[str, str]:
        """Label -> the text that stands for it. Under logit scoring, the text to score."""
        offered = replace(self, choices=tuple(question.choices.values()))
        texts = offered.continuations() if self.scoring == "logit" else offered.choices
        return dict(zip(question.choices, texts, strict=True))

    def can_lose_a_shot(self) -> bool:
        """Whether it has a shot to drop, and would still have more than its earlier reply had."""
        had_a_reply = self.earlier and self.earlier.finish != "too_long"
        fewest = (self.earlier.shots_used or 0) + 1 if self.earlier and had_a_reply else 0
        return len(self.prefix.shots) > fewest

    def with_shots(self, count: int) -> "Request":
        """The request with its first `count` shots, which still shares its start with others."""
        if count >= len(self.prefix.shots):
            return self
        return replace(self, prefix=replace(self.prefix, shots=self.prefix.shots[:count]))

    def as_sent_for(self, response: "Response") -> "Request":
        """The request with just the shots that the response had."""
        return self if response.shots_used is None else self.with_shots(response.shots_used)


@dataclass(frozen=True, slots=True)
class Response:
    """A model's raw answer, as the cache holds it."""

    text: str | None = None
    finish: Finish | str = "stop"
    """A plugin may give a word of its own, which counts as `stop`."""
    logprobs: tuple[float, ...] | None = None
    """Exact scoring: the summed log-probability of each choice, in the request's order."""
    token_counts: tuple[int, ...] | None = None
    steps: tuple[Step, ...] | None = None
    """Scoring on a hosted API, which reveals only the top tokens along its own reply."""
    input_tokens: int = 0
    """All of them, those read from and written to the provider's prompt cache included."""
    output_tokens: int = 0
    """All of them, reasoning included."""
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    cost_usd: float | None = None
    shots_used: int | None = None
    version: str | None = None
    """The model version that the provider reported."""
    unknown_share: float = 0.0
    """The share of the prompt's and choices' tokens that stand for text unknown to the model."""
    context_setting: str | None = None
    """What limited a server's context, where that cost the reply shots or length."""
    reasoning: str | None = None
    """Thinking that came in a field of its own, apart from `text`."""
    tier: str | None = None
    """The provider's level of service, where it is not the standard one."""
    stop_reason: str | None = None
    """The provider's own word for how the reply ended."""
    caveats: tuple[str, ...] = ()
    """The names of what was amiss with a hosted reply, so that every run using it can warn."""
    direct_cost_usd: float | None = None
    """What it would have cost by a direct call, where it was bought in a batch job."""
    seconds: float | None = None
    """How long the attempt that brought it took, where that was a direct call over HTTP."""
    long_write_tokens: int = 0
    """Those of `cache_write_tokens` that are kept for hours, at a higher price."""
    region: str | None = None
    """Where the provider kept the request, if it did."""
    host: str | None = None
    """Who served it, where the provider is a router."""

    def has_fewer_shots_than(self, count: int | None) -> bool:
        """Whether a reply with that many would be a better one, as any is where none fitted."""
        if self.finish == "too_long":
            return True
        return self.shots_used is not None and self.shots_used < (count or 0)


@dataclass(frozen=True, slots=True)
class Question:
    """One item as a template renders it."""

    text: str
    choices: Mapping[str, str]
    """Label -> the text that the model should give. Numeric tasks: points on the scale."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    """Label -> another text that clearly names it, such as a lettered option's own words."""
