"""Asking a provider to cache the part of a prompt that requests share."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from promptbench_sg.backends.base import Fault
from promptbench_sg.backends.hosted.models import OpenAIRules
from promptbench_sg.backends.hosted.usage import asks_for_long_cache
from promptbench_sg.core.messages import Request, Response

_EXPLICIT = {"mode": "explicit"}
_SHORTEST_PREFIX = 1024


def marked_messages(request: Request, mark: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The messages, with the provider's prompt-cache mark at the end of the prefix."""
    messages: list[dict[str, Any]] = list(request.messages())
    if request.prefix.form == "text":
        messages[0]["content"] = [
            {"type": "text", "text": request.prefix.text(), **mark},
            {"type": "text", "text": request.question},
        ]
    else:
        messages[-2]["content"] = [{"type": "text", "text": messages[-2]["content"], **mark}]
    return messages


def as_input(messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Chat messages as `input`. Only a user's text can carry the cache's mark there."""
    turns: list[dict[str, Any]] = []
    for message in messages:
        role, content = message["role"], message["content"]
        if isinstance(content, list) and role == "assistant":
            (part,) = content
            turns[-1]["content"] = [{**part, "type": "input_text", "text": turns[-1]["content"]}]
            content = part["text"]
        elif isinstance(content, list):
            content = [{**part, "type": "input_text"} for part in content]
        turns.append({"role": role, "content": content})
    return turns


class OpenAIPromptCache:
    """The fields for it, which all of OpenAI's formats share. Only OpenAI's own models get them."""

    def __init__(self, rules: OpenAIRules | None, params: Mapping[str, Any]) -> None:
        self._rules, self._is_long = rules, asks_for_long_cache(params)
        self.shortest_prefix = _SHORTEST_PREFIX if rules else None

    def fields(self, request: Request, marked: bool) -> dict[str, Any]:
        """The request's `messages`, and what asks for their prefix to be cached if `marked`."""
        fields: dict[str, Any] = {"messages": request.messages()}
        if not self._rules:
            return fields
        # In the automatic mode, every unique question would be billed as a cache write.
        if self._rules.explicit_cache:
            fields["prompt_cache_options"] = _EXPLICIT
        if marked:
            fields["prompt_cache_key"] = request.prefix.digest()[:32]
            if self._rules.explicit_cache:
                mark = {"prompt_cache_breakpoint": _EXPLICIT}
                fields["messages"] = marked_messages(request, mark)
        return fields

    def with_its_writes(self, response: Response) -> Response:
        """The response with its long-lived cache writes, which cost more and go unreported."""
        if not self._is_long:
            return response
        return replace(response, long_write_tokens=response.cache_write_tokens)

    def give_up(self, fault: Fault, sent: Mapping[str, Any]) -> bool:
        """Whether the server refused these fields. If so, they are left out from now on."""
        blamed = fault.kind == "setup" and "prompt_cache" in f"{fault.param}{fault}"
        if refused := blamed and any("prompt_cache" in name for name in sent):
            self._rules = None
        return refused
