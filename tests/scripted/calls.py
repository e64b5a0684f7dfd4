"""What a test's script sees of a request, and what it can answer."""

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass
class Usage:
    input: int
    """All input tokens, those read from and written to the prompt cache included."""
    output: int
    read: int = 0
    written: int = 0
    thinking: int = 0
    written_for_long: int = 0


@dataclass(eq=False)
class Call:
    api: Literal["openai", "anthropic", "decisions", "responses", "systemone"]
    model: str
    messages: list[dict[str, str]]
    body: dict[str, Any]
    limit: int
    thinks: bool = False
    name: str = ""
    """The model behind a cloud's or a deployment's name."""
    region: str | None = None
    choices: list[str] | None = None
    """The answers that its output schema allows."""
    options: list[str] | None = None
    """The choices of a question to the Decisions endpoint."""
    dialect: str = "openai"
    tier: str = "default"
    cacheable: str = ""
    """The start of the prompt that the provider is asked to cache."""
    batch: bool = False
    was_cut: bool = False
    """The model saw only a part of the prompt."""
    arrived: float = 0.0
    usage: Usage | None = None
    """None unless it was billed."""
    cost: float = 0.0
    answer: dict[str, Any] | None = None

    @property
    def question(self) -> str:
        return self.messages[-1]["content"]

    @property
    def prompt(self) -> str:
        return "".join(message["content"] for message in self.messages)


@dataclass
class Reply:
    """For when a plain text does not say enough."""

    text: str = "yes"
    thinking_tokens: int = 200
    """Spent before the text, if the model thinks."""
    output_tokens: int | None = None
    steps: list[tuple[str, dict[str, float]]] | None = None
    """Each token of the text, with the top log-probabilities at its place."""
    refusal: bool = False
    reasoning: str = "No. Yes?"
    ends_with: str | None = None
    """A finish reason of the provider's own."""
    fails_with: str | None = None
    """The code of a failed reply of the Responses API."""
    usage: dict[str, Any] | None = None
    """Reported in place of the true figures."""
    probabilities: dict[str, float] = field(default_factory=dict)


@dataclass
class Mishap(Exception):
    """An error reply, or a connection that goes wrong."""

    status: int = 500
    message: str = "Something went wrong"
    type: str | None = None
    code: str | None = None
    param: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    instead: Literal["drop", "stall", "html", "broken json", "empty", "expired"] | None = None
    """`expired` is for a row of a batch."""
    billed: bool = False
    """The provider did the work all the same."""
    more: dict[str, Any] = field(default_factory=dict)
    """Further fields of the error, for Gemini and OpenRouter."""
    body: Any = None
    """Sent as it is, in place of an error."""


def invalid(message: str, param: str | None = None, code: str | None = None) -> Mishap:
    return Mishap(400, message, "invalid_request_error", code, param)


def parts_of(content: Any) -> list[dict[str, Any]]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def flatten(turns: list[dict[str, Any]], mark: str) -> tuple[list[dict[str, str]], str]:
    """The messages as plain text, and the prompt up to the last part that has `mark`."""
    messages, so_far, marked = [], "", ""
    for turn in turns:
        parts = parts_of(turn["content"])
        for part in parts:
            if unknown := part.keys() - {"type", "text", mark}:
                raise invalid(f"Unknown parameter in a message: {min(unknown)}")
            so_far += part["text"]
            marked = so_far if mark in part else marked
        messages.append({"role": turn["role"], "content": "".join(p["text"] for p in parts)})
    return messages, marked


def choices_in(schema: dict[str, Any]) -> list[str] | None:
    if schema.get("additionalProperties") is not False:
        raise invalid("The schema's objects need additionalProperties: false")
    return schema["properties"]["answer"].get("enum")
