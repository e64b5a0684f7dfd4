"""OpenAI's Decisions endpoint, which gives a probability for each whole choice."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from promptbench_sg.backends.base import Fault, Listing
from promptbench_sg.backends.hosted.backend import HostedBackend
from promptbench_sg.backends.hosted.formats.prompt_cache import OpenAIPromptCache
from promptbench_sg.backends.hosted.openai_models import rules_of
from promptbench_sg.backends.hosted.usage import count
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.messages import Request, Response, Scoring
from promptbench_sg.core.model_spec import ModelSpec

# Part of the cache key, as it is part of what the model reads.
_QUESTION = "Which choice is the right answer to the last message, or its right continuation?"
_MOST_CHOICES = 255
_LEAST_PROBABILITY = 1e-9
"""Stands for zero, whose logarithm calibration could not subtract."""


class Decisions(HostedBackend):
    capabilities = replace(HostedBackend.capabilities, exact_scores=True, scores_tokens=False)
    default_scoring = "logit"
    path = "/decisions"

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        rules = rules_of(self.model)
        self.known = rules is not None
        self._prompt_cache = OpenAIPromptCache(rules)
        self.shortest_cached_prefix = self._prompt_cache.shortest_prefix

    def check_method(self, scoring: Scoring, constrain: bool) -> None:
        if scoring == "generate":
            raise InputError(
                f"{self.spec.title}: the Decisions endpoint writes no text. Use --scoring logit "
                "(or auto)."
            )

    def listing(self) -> Listing:
        hosts = [{"provider_id": "openai-decisions"}]
        return Listing(self.model, hosts, surcharge=self.provider.surcharge, free_output=True)

    def warnings_about(self, responses: Iterable[Response]) -> Iterable[str]:
        source = (
            f"{self.spec.title} is scored by the Decisions endpoint's probabilities, which are "
            "not those of the model's tokens."
        )
        return [source, *super().warnings_about(responses)]

    def parameters(self, request: Request) -> Mapping[str, Any]:
        return {"api": "decisions", "question": _QUESTION, **self.spec.params}

    def body(self, request: Request, shared: bool) -> dict[str, Any]:
        fields = self._prompt_cache.fields(request, marked=shared and self.worth_marking(request))
        messages = fields.pop("messages")
        choices = [{"value": choice} for choice in dict.fromkeys(request.choices)]
        return {
            "model": self.spec.name,
            "input": _as_input(messages),
            "questions": [{"type": "choice", "instructions": _QUESTION, "choices": choices}],
            **fields,
            **self.spec.params,
        }

    def adapt(self, fault: Fault, sent: Mapping[str, Any]) -> bool:
        return self._prompt_cache.give_up(fault, sent)

    async def send(self, request: Request, shared: bool, limit: int | None) -> Response:
        distinct = len(set(request.choices))
        if distinct == 1:  # the endpoint wants two, and there is nothing to decide
            return Response(logprobs=(0.0,) * len(request.choices), cost_usd=0.0)
        if distinct > _MOST_CHOICES:
            raise Fault("item", f"The Decisions endpoint takes at most {_MOST_CHOICES} choices")
        return await super().send(request, shared, limit)

    def parse(self, answer: Any, request: Request | None) -> Response:
        assert request  # only a batch row has none
        (decision,), usage = answer["answers"], answer.get("usage")
        response = Response(
            finish="refusal",
            input_tokens=count(usage, "input_tokens"),
            output_tokens=count(usage, "output_tokens"),
            cache_read_tokens=count(usage, "input_tokens_details", "cached_tokens"),
            cache_write_tokens=count(usage, "input_tokens_details", "cache_write_tokens"),
            version=str(answer.get("model") or "") or None,
            stop_reason=decision["type"],
        )
        if decision["type"] == "refusal":
            return response
        given = {each["value"]: each["probability"] for each in decision["probabilities"]}
        logprobs = (math.log(max(given[choice], _LEAST_PROBABILITY)) for choice in request.choices)
        return replace(response, finish="stop", logprobs=tuple(logprobs))


def _as_input(messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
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
