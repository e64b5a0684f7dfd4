"""Anthropic's Messages."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from promptbench_sg.backends.base import Fault
from promptbench_sg.backends.hosted.backend import GENERATION_SETTINGS, HostedBackend
from promptbench_sg.backends.hosted.caveats import with_caveat
from promptbench_sg.backends.hosted.formats.prompt_cache import marked_messages
from promptbench_sg.backends.hosted.models import EFFORTS, ClaudeRules, is_makers_name
from promptbench_sg.backends.hosted.schema import answer_schema
from promptbench_sg.backends.hosted.usage import count, region_named, tier_named
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.messages import Finish, Request, Response, Scoring
from promptbench_sg.core.model_spec import ModelSpec

_FINISHES: dict[str, Finish] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refusal",
}


class Messages(HostedBackend):
    accepts = HostedBackend.accepts | GENERATION_SETTINGS
    path = "/v1/messages"
    cache_read_factor = 0.1

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        if not self.provider.cloud:
            self.credentials.url = self.credentials.url.removesuffix("/v1")  # the SDK adds it
        if self.credentials.host.endswith(".services.ai.azure.com"):
            self.use_batches(None)
        is_own = is_makers_name(self.keyed_name)
        own = self.rules if isinstance(self.rules, ClaudeRules) and is_own else None
        self.keyed = own is not None
        if own and (spec.temperature is not None or spec.params.keys() & {"top_p", "top_k"}):
            raise InputError(f"{spec.title}: Anthropic's API takes no temperature, top_p or top_k.")
        self.shortest_cached_prefix = own.shortest_cached_prefix if own else None
        self.check_effort(("none", *EFFORTS))
        self._effort = None if spec.effort == "none" else spec.effort
        self._thinking: str | None = None
        if own:
            self._think_by(own)
        elif spec.effort == "none":
            self._thinking = "disabled"
        else:
            self.thinks = bool(self._effort or self.rules.thinks_unasked) if self.rules else None
        if isinstance(given := spec.params.get("thinking"), Mapping):
            self.thinks = given.get("type") in ("enabled", "adaptive")

    def _think_by(self, rules: ClaudeRules) -> None:
        if self._effort:
            self.check_model_effort(rules.efforts)
            self.thinks = rules.adaptive
            self._thinking = "adaptive" if rules.adaptive and not rules.thinks_unasked else None
        elif rules.thinking == "unless_told":
            self._thinking = rules.off_switch
        elif rules.thinking == "always":
            self.thinks = True
            if self.spec.effort:
                raise InputError(
                    f"{self.spec.title} always thinks. Its lowest effort is effort=low."
                )

    def check_method(self, scoring: Scoring, constrain: bool) -> None:
        if scoring == "logit":
            raise InputError(
                f"{self.spec.title}: Anthropic's API gives no log-probabilities, so logit scoring "
                "is impossible. Use --scoring generate (or auto)."
            )

    def parameters(self, request: Request) -> Mapping[str, Any]:
        parameters: dict[str, Any] = {"max_tokens": self.room.in_key(request)}
        if self._thinking:
            parameters["thinking"] = {"type": self._thinking}
        if self._effort:
            parameters["output_config"] = {"effort": self._effort}
        if self.spec.temperature is not None:
            parameters["temperature"] = self.spec.temperature
        return parameters | dict(self.spec.params)

    def least_token_limit(self, request: Request) -> int:
        budget = count(self.spec.params, "thinking", "budget_tokens")
        return max(budget + 1, super().least_token_limit(request))

    def body(self, request: Request, shared: bool) -> dict[str, Any]:
        messages: list[Any] = request.messages()
        if shared and self.worth_marking(request):
            messages = marked_messages(request, {"cache_control": {"type": "ephemeral"}})
        body = {"model": self.spec.name, "messages": messages, **self.parameters(request)}
        body["max_tokens"] = self.token_limit(request)
        if messages[0]["role"] == "system":
            body["system"] = messages.pop(0)["content"]
        if request.choices:
            # Each new schema is compiled, at a few a minute, and voids the prompt cache.
            choices = None if request.own_choices else request.choices
            shape = {"type": "json_schema", "schema": answer_schema(choices)}
            body["output_config"] = {**body.get("output_config", {}), "format": shape}
        return self.with_stops(body, "stop_sequences")

    def parse(self, answer: Any, request: Request | None) -> Response:
        reason, blocks = str(answer.get("stop_reason") or ""), answer["content"]
        thinking = (block.get("thinking") or "" for block in blocks if block["type"] == "thinking")
        usage = answer.get("usage")
        read = count(usage, "cache_read_input_tokens")
        written = count(usage, "cache_creation_input_tokens")
        response = Response(
            "".join(block["text"] for block in blocks if block["type"] == "text"),
            _FINISHES.get(reason, "stop"),
            input_tokens=count(usage, "input_tokens") + read + written,
            output_tokens=count(usage, "output_tokens"),
            cache_read_tokens=read,
            cache_write_tokens=written,
            reasoning_tokens=count(usage, "output_tokens_details", "thinking_tokens"),
            version=str(answer.get("model") or "") or None,
            reasoning="".join(thinking) or None,
            tier=tier_named((usage or {}).get("speed")),
            stop_reason=reason,
            long_write_tokens=count(usage, "cache_creation", "ephemeral_1h_input_tokens"),
            region=region_named((usage or {}).get("inference_geo")),
        )
        if reason == "schema_enforcement_failed":
            raise Fault("passing", f"The provider broke off its reply ({reason})", usage=response)
        if response.input_tokens and response.text and not response.output_tokens:
            # With no counts, it is taken at its worst.
            response = with_caveat(replace(response, input_tokens=0), "usage")
        if request and request.choices and request.own_choices:
            response = with_caveat(response, "open_schema")
        return response
