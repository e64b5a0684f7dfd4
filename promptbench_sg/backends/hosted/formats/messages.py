"""Anthropic's Messages."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from promptbench_sg.backends.base import Fault, Listing
from promptbench_sg.backends.hosted.anthropic_models import EFFORTS, priced_as, rules_of
from promptbench_sg.backends.hosted.backend import GENERATION_SETTINGS, HostedBackend
from promptbench_sg.backends.hosted.batches.anthropic import AnthropicBatches
from promptbench_sg.backends.hosted.caveats import with_caveat
from promptbench_sg.backends.hosted.formats.prompt_cache import marked_messages
from promptbench_sg.backends.hosted.schema import answer_schema
from promptbench_sg.backends.hosted.usage import count, tier_named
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
        self.credentials.url = self.credentials.url.removesuffix("/v1")  # the SDK adds it
        if not self.credentials.host.endswith(".services.ai.azure.com"):
            self.use_batches(AnthropicBatches(self.transport))
        rules = rules_of(self.model)
        self.known = rules is not None
        if rules and (spec.temperature is not None or spec.params.keys() & {"top_p", "top_k"}):
            raise InputError(f"{spec.title}: Anthropic's API takes no temperature, top_p or top_k.")
        if rules and rules.denser_tokens:
            self.tokens_per_byte = 0.325
        self.shortest_cached_prefix = rules.shortest_cached_prefix if rules else None
        self.check_effort(("none", *EFFORTS))
        if rules and spec.effort != "none":
            self.check_model_effort(rules.efforts)
        self._effort = None if spec.effort == "none" else spec.effort
        self._thinking: str | None = None
        self.thinks = bool(self._effort)
        if not rules:
            self._thinking = "disabled" if spec.effort == "none" else None
        elif self._effort:
            self.thinks = rules.adaptive
            self._thinking = "adaptive" if rules.adaptive and not rules.thinks_unasked else None
        else:
            self._thinking = rules.off_switch
            self.thinks = rules.thinks_unasked and not rules.off_switch
            if self.thinks and spec.effort:
                raise InputError(f"{spec.title} always thinks. Its lowest effort is effort=low.")
        if isinstance(own := spec.params.get("thinking"), Mapping):
            self.thinks = own.get("type") in ("enabled", "adaptive")

    def check_method(self, scoring: Scoring, constrain: bool) -> None:
        if scoring == "logit":
            raise InputError(
                f"{self.spec.title}: Anthropic's API gives no log-probabilities, so logit scoring "
                "is impossible. Use --scoring generate (or auto)."
            )

    def listing(self) -> Listing:
        hosts = [{"provider_api_url": self.credentials.url}, {"provider_id": self.spec.provider}]
        return Listing(priced_as(self.model), hosts)

    def parameters(self, request: Request) -> Mapping[str, Any]:
        parameters: dict[str, Any] = {"max_tokens": self.token_limit(request)}
        if self._thinking:
            parameters["thinking"] = {"type": self._thinking}
        if self._effort:
            parameters["output_config"] = {"effort": self._effort}
        if self.spec.temperature is not None:
            parameters["temperature"] = self.spec.temperature
        return parameters | dict(self.spec.params)

    def least_token_limit(self, request: Request) -> int:
        return count(self.spec.params, "thinking", "budget_tokens") + 1

    def body(self, request: Request, shared: bool) -> dict[str, Any]:
        messages: list[Any] = request.messages()
        if shared and self.worth_marking(request):
            messages = marked_messages(request, {"cache_control": {"type": "ephemeral"}})
        body = {"model": self.spec.name, "messages": messages, **self.parameters(request)}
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
        )
        if reason == "schema_enforcement_failed":
            raise Fault("passing", f"The provider broke off its reply ({reason})", usage=response)
        if response.input_tokens and response.text and not response.output_tokens:
            # With no counts, it is taken at its worst.
            response = with_caveat(replace(response, input_tokens=0), "usage")
        if request and request.choices and request.own_choices:
            response = with_caveat(response, "open_schema")
        return response
