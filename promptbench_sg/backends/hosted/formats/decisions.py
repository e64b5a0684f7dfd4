"""OpenAI's Decisions endpoint."""

from collections.abc import Mapping
from typing import Any

from promptbench_sg.backends.base import Fault, Listing
from promptbench_sg.backends.hosted.formats.probabilities import ProbabilityFormat
from promptbench_sg.backends.hosted.formats.prompt_cache import OpenAIPromptCache, as_input
from promptbench_sg.backends.hosted.models import OpenAIRules
from promptbench_sg.core.messages import Request
from promptbench_sg.core.model_spec import ModelSpec


class Decisions(ProbabilityFormat):
    path, endpoint, api = "/decisions", "Decisions", "decisions"
    question = "Which choice is the right answer to the last message, or its right continuation?"
    most_choices = 255

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.use_batches(None)
        rules = self.rules if isinstance(self.rules, OpenAIRules) else None
        self.keyed = rules is not None
        self._prompt_cache = OpenAIPromptCache(rules, spec.params)
        self.shortest_cached_prefix = self._prompt_cache.shortest_prefix

    def listing(self) -> Listing:
        hosts = [{"provider_id": "openai-decisions"}]
        return Listing(self.model, hosts, surcharge=self.provider.surcharge, free_output=True)

    def body(self, request: Request, shared: bool) -> dict[str, Any]:
        fields = self._prompt_cache.fields(request, marked=shared and self.worth_marking(request))
        messages = fields.pop("messages")
        choices = [{"value": choice} for choice in dict.fromkeys(request.choices)]
        return {
            "model": self.spec.name,
            "input": as_input(messages),
            "questions": [{"type": "choice", "instructions": self.question, "choices": choices}],
            **fields,
            **self.spec.params,
        }

    def adapt(self, fault: Fault, sent: Mapping[str, Any]) -> bool:
        return self._prompt_cache.give_up(fault, sent)

    def probabilities_in(self, answer: Any) -> Mapping[str, float] | None:
        (decision,) = answer["answers"]
        if decision["type"] == "refusal":
            return None
        return {each["value"]: each["probability"] for each in decision["probabilities"]}
