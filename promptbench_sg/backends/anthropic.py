"""Anthropic's Messages and Message Batches."""

import json
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from promptbench_sg.backends.base import Fault, Listing
from promptbench_sg.backends.caveats import with_caveat
from promptbench_sg.backends.constraint import answer_in, answer_schema
from promptbench_sg.backends.faults import classify
from promptbench_sg.backends.hosted import (
    HostedBackend,
    JobState,
    count,
    id_of,
    listed,
    marked_messages,
    outcome_of,
    rows_in,
    tier_named,
)
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.messages import Finish, Request, Response, Scoring
from promptbench_sg.core.model_spec import ModelSpec

_CLOCK_SKEW_SECONDS = 300
_EFFORTS = ("low", "medium", "high", "xhigh", "max")
# The table of prices lacks these models, which cost the same as the ones they are paired with.
_PRICED_AS = {
    "claude-opus-5-6": "claude-opus-5-5",
    "claude-sonnet-5-6": "claude-sonnet-5-5",
    "claude-mythos-5": "claude-fable-5",
    "claude-mythos-5-1": "claude-fable-5-1",
}
_FINISHES: dict[str, Finish] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refusal",
}


@dataclass(frozen=True)
class _Rules:
    thinks_unasked: bool
    off_switch: str | None = None
    """The `thinking` type that turns it off."""
    adaptive: bool = True
    denser_tokens: bool = True
    efforts: tuple[str, ...] = _EFFORTS
    shortest_cached_prefix: int = 512


_CLAUDE_4_6 = _Rules(False, denser_tokens=False, efforts=("low", "medium", "high", "max"))
_CLAUDE_4_5 = _Rules(False, adaptive=False, denser_tokens=False, shortest_cached_prefix=4096)
# Giving a model a row, or changing how it thinks, changes its cache keys.
_MODELS = {
    r"opus-5-[56]|sonnet-5-6|(fable|mythos)-5(-[12])?": _Rules(True),
    r"sonnet-5-5": _Rules(True, "between_tools"),
    r"haiku-5-5|opus-5": _Rules(True, "disabled"),
    r"sonnet-5": _Rules(True, "disabled", shortest_cached_prefix=1024),
    r"opus-4-8": _Rules(False, shortest_cached_prefix=1024),
    r"opus-4-7": _Rules(False, shortest_cached_prefix=2048),
    r"opus-4-6": replace(_CLAUDE_4_6, shortest_cached_prefix=4096),
    r"sonnet-4-6": replace(_CLAUDE_4_6, shortest_cached_prefix=1024),
    r"opus-4-5": replace(_CLAUDE_4_5, efforts=("low", "medium", "high")),
    r"haiku-4-5": replace(_CLAUDE_4_5, efforts=()),
}


def _rules(model: str) -> _Rules | None:
    matches = (
        r for name, r in _MODELS.items() if re.fullmatch(rf"claude-({name})(-\d{{8}})?", model)
    )
    return next(matches, None)


class AnthropicBackend(HostedBackend):
    sdk_name = "anthropic"
    client_class = "AsyncAnthropic"
    default_url = "https://api.anthropic.com"
    path = "/v1/messages"
    batch_max_requests = 100_000
    batch_max_bytes = 240_000_000
    labels_jobs = False
    cache_read_factor = 0.1

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.base_url = self.base_url.removesuffix("/v1")  # the SDK adds it
        rules = _rules(self.model)
        self.known = rules is not None
        if rules and (spec.temperature is not None or spec.params.keys() & {"top_p", "top_k"}):
            raise InputError(f"{spec.title}: Anthropic's API takes no temperature, top_p or top_k.")
        if rules and rules.denser_tokens:
            self.tokens_per_byte = 0.325
        self.shortest_cached_prefix = rules.shortest_cached_prefix if rules else None
        if self.host.endswith(".services.ai.azure.com"):
            self.capabilities = replace(self.capabilities, batch=False)
        self.check_effort(("none", *_EFFORTS))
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
        hosts = [{"provider_api_url": self.base_url}, {"provider_id": self.spec.provider}]
        return Listing(_PRICED_AS.get(re.sub(r"-\d{8}$", "", self.model), self.model), hosts)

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

    def usable(self, request: Request, response: Response) -> bool:
        """Early entries do not say that enforcing the schema failed, but their text shows it."""
        early = response.stop_reason is None and response.finish == "stop"
        return not (early and request.choices and answer_in(response.text or "") is None)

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

    def batch_row(
        self, key: str, request: Request, shared: bool, limit: int | None = None
    ) -> dict[str, Any]:
        return {"custom_id": key, "params": self.limited_body(request, shared, limit)}

    async def submit_job(self, rows: Sequence[bytes], token: str) -> str:
        job = await self.client.messages.batches.create(requests=list(map(json.loads, rows)))
        return id_of(job)

    async def find_jobs(self, token: str, size: int, since: float) -> list[str]:
        """These jobs carry no metadata. Reading a stranger's is harmless: rows join by key."""
        found = []
        async for job in listed(self.client.messages.batches.list(limit=100)):
            if job.created_at.timestamp() < since - _CLOCK_SKEW_SECONDS:
                break
            if sum(job.request_counts.to_dict().values()) == size:
                found.append(job.id)
        return found

    async def job_state(self, job_id: str) -> JobState:
        job = await self.client.messages.batches.retrieve(job_id)
        return JobState(job.processing_status, job.processing_status == "ended", job)

    async def job_results(self, state: JobState) -> AsyncIterator[tuple[str, Any]]:
        stream = await self.client.messages.batches.results(state.details.id)
        for row in rows_in(await stream.http_response.aread()):
            key, result = row["custom_id"], row["result"]
            if result["type"] == "succeeded":
                yield key, result["message"]
            elif result["type"] == "errored":
                yield key, outcome_of(classify(200, result))
            else:
                yield key, Fault("passing", f"The batch job was {result['type']}")

    async def cancel_job(self, job_id: str) -> None:
        await self.client.messages.batches.cancel(job_id)
