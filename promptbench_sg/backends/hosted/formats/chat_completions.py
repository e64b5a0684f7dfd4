"""Chat Completions: OpenAI's own, and those of every provider in `providers.py`."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from promptbench_sg.backends.base import Fault, Listing
from promptbench_sg.backends.hosted.backend import GENERATION_SETTINGS, HostedBackend
from promptbench_sg.backends.hosted.batches.openai import OpenAIBatches
from promptbench_sg.backends.hosted.caveats import with_caveat
from promptbench_sg.backends.hosted.faults import SYSTEM_ROLE
from promptbench_sg.backends.hosted.formats.chat_replies import read_completion
from promptbench_sg.backends.hosted.formats.prompt_cache import OpenAIPromptCache
from promptbench_sg.backends.hosted.openai_models import (
    EFFORTS,
    lacks_chat_completions,
    priced_as,
    rules_of,
)
from promptbench_sg.backends.hosted.providers import OPENAI
from promptbench_sg.backends.hosted.schema import answer_schema
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.messages import Request, Response, Scoring
from promptbench_sg.core.model_spec import ModelSpec

_TOP_LOGPROBS = 20
_USUAL_CEILINGS = (5, 1)
_SET_THINKING = {"thinking", "reasoning", "extra_body", "chat_template_kwargs"}


class ChatCompletions(HostedBackend):
    accepts = HostedBackend.accepts | GENERATION_SETTINGS
    path = "/chat/completions"

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        if self.provider.batch:
            self.use_batches(OpenAIBatches(self.transport, self.path))
        rules = self._rules = rules_of(self.model)
        self._settle_thinking()
        self._prompt_cache = OpenAIPromptCache(rules)
        self.shortest_cached_prefix = self._prompt_cache.shortest_prefix
        self._top_logprobs = rules.top_logprobs if rules else _TOP_LOGPROBS
        self._refused: set[str] = set()

    def _settle_thinking(self) -> None:
        spec, rules = self.spec, self._rules
        if "reasoning_effort" in spec.params:
            raise InputError(f"{spec.title}: give effort=..., which also leaves room to think.")
        if rules:
            self.check_model_effort(rules.efforts)
        self.check_effort(("none", "minimal", *EFFORTS))
        set_by_user = spec.params.keys() & _SET_THINKING
        self._thinking = None if rules or set_by_user else self.provider.thinking_of(self.model)
        # Under `openai:` a row must leave generation as it is, or cached replies would be lost.
        self._follows_row = self.named is not OPENAI and self._thinking is not None
        if self._follows_row and self._thinking == "always" and spec.effort == "none":
            raise InputError(f"{spec.title} always thinks. Try effort=low.")
        self.known = rules is not None or self._follows_row
        self.thinks = self._thinks_in("generate")
        if rules and self.thinks and (spec.temperature is not None or "top_p" in spec.params):
            raise InputError(f"{spec.title} takes temperature and top_p only with effort=none.")
        self._newer = not rules and bool(
            self.credentials.host == "api.openai.com" or re.match(r"gpt-[5-9]|o\d", self.model)
        )

    def _effort_in(self, scoring: Scoring) -> str | None:
        if self._rules:
            turned_off = "none" in self._rules.efforts
        else:
            wanted = self._follows_row or (scoring == "logit" and not self.spec.max_tokens)
            turned_off = wanted and self._thinking == "unless_told"
        return self.spec.effort or ("none" if turned_off else None)

    def _thinks_in(self, scoring: Scoring) -> bool:
        if effort := self._effort_in(scoring):
            return effort != "none"
        if self._rules:
            return bool(self._rules.efforts)
        return self._thinking in ("unless_told", "always")

    def check_settings(self) -> None:
        super().check_settings()
        if OPENAI.serves(self.credentials.url) and lacks_chat_completions(self.model):
            raise InputError(
                f"{self.spec.title} is served by the Responses API alone, which is not supported."
            )

    def check_method(self, scoring: Scoring, constrain: bool) -> None:
        title = self.spec.title
        if scoring == "logit" and re.fullmatch(self.provider.without_logprobs, self.model):
            raise InputError(
                f"{title}: its API gives no log-probabilities. Use --scoring generate."
            )
        # Some compatible servers score the answer that follows the thinking, if given room.
        has_room = self.spec.max_tokens and not (self._rules or self.spec.effort)
        if scoring == "logit" and self._thinks_in(scoring) and not has_room:
            raise InputError(
                f"{title} gives no log-probabilities while it reasons. Use --scoring "
                "generate, or a model that takes effort=none, such as gpt-6-luna."
            )
        if scoring == "generate" and constrain and not self.provider.schemas:
            raise InputError(f"{title}: its API takes no schema, so leave out --constrain.")

    def listing(self) -> Listing | None:
        provider = self.provider
        if self.capabilities.billing == "free":
            return None
        hosts = [{"provider_id": provider.price_id or OPENAI.name}]
        if provider is OPENAI:  # the table knows more hosts than we have rows for
            hosts.insert(0, {"provider_api_url": self.credentials.url})
        model, factor = priced_as(self.model)
        return Listing(model, hosts, provider.tier_factors, provider.surcharge * factor)

    def parameters(self, request: Request) -> Mapping[str, Any]:
        """The parameters in OpenAI's words. `body` adapts them to the server, but not the key."""
        limit = "max_completion_tokens" if self._rules or self._newer else "max_tokens"
        parameters: dict[str, Any] = {limit: self.token_limit(request)}
        if effort := self._effort_in(request.scoring):
            parameters["reasoning_effort"] = effort
        may_think = effort != "none" if effort else self._newer or (self._rules and self.thinks)
        if self.spec.temperature is not None or not may_think:
            parameters["temperature"] = self.spec.temperature or 0.0
        if request.scoring == "logit":
            parameters |= {"logprobs": True, "top_logprobs": _TOP_LOGPROBS}
        return parameters | dict(self.spec.params)

    def body(self, request: Request, shared: bool) -> dict[str, Any]:
        if SYSTEM_ROLE in self._refused:
            request = _without_system_role(request)
        marked = shared and self.worth_marking(request)
        body = {"model": self.spec.name, **self._prompt_cache.fields(request, marked)}
        body |= self.parameters(request)
        if isinstance(seed := body.get("seed"), int):
            body["seed"] = seed + request.repeat  # or every repeat would be the same
        if request.choices:
            schema = {"name": "answer", "strict": True, "schema": answer_schema(request.choices)}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        if "top_logprobs" in body and "top_logprobs" not in self.spec.params:
            body["top_logprobs"] = self._top_logprobs
        if "max_tokens" in self._refused:
            body["max_completion_tokens"] = body.pop("max_tokens")
        if "temperature" in self._refused:
            body.pop("temperature", None)
        takes_stops = "stop" not in self._refused and not (self._rules and self._rules.efforts)
        return self._in_dialect(self.with_stops(body, "stop" if takes_stops else None))

    def _in_dialect(self, body: dict[str, Any]) -> dict[str, Any]:
        provider = self.provider
        if provider.thinking_off and body.get("reasoning_effort") == "none":
            del body["reasoning_effort"]
            body |= provider.thinking_off
        if body.get("temperature") == 0:
            body = {**provider.at_zero_temperature, **body}
        return {provider.renamed.get(name, name): value for name, value in body.items()}

    def adapt(self, fault: Fault, sent: Mapping[str, Any]) -> bool:
        """Drops what we added unasked. A deployment's name does not tell us what it accepts."""
        param, message = fault.param or "", str(fault)
        if fault.kind != "setup":
            return False
        if self._prompt_cache.give_up(fault, sent):
            return True
        if param == "max_tokens" and param in sent and "max_completion_tokens" in message:
            self._refused.add(param)
        elif param == "temperature" and param in sent and self.spec.temperature is None:
            self._refused.add(param)
            self.notes.append(
                f"{self.spec.title} refuses a temperature, so its replies are sampled."
            )
        elif (param == "stop" and param in sent) or (param == SYSTEM_ROLE and _has_system(sent)):
            self._refused.add(param)
        elif param in ("top_logprobs", "logprobs") and "top_logprobs" not in self.spec.params:
            ceiling = _ceiling_in(message, sent.get("top_logprobs", 0))
            self._top_logprobs = min(self._top_logprobs, ceiling or self._top_logprobs)
            return ceiling is not None
        else:
            return False
        return True

    def parse(self, answer: Any, request: Request | None) -> Response:
        response = read_completion(answer)
        if request and request.scoring == "logit" and response.finish != "refusal":
            _check_scorable(response)
        if request and SYSTEM_ROLE in self._refused and _without_system_role(request) != request:
            response = with_caveat(response, "no_system_role")
        return response


def _check_scorable(response: Response) -> None:
    text = (response.text or "").strip()
    thought = response.reasoning or response.reasoning_tokens or not response.steps
    if response.finish == "length" and (text.startswith("<think>") or (thought and not text)):
        problem = (
            "The model thinks before it answers, which leaves logit scoring nothing to read. "
            "Turn that off with effort=none, or use --scoring generate"
        )
        raise Fault("setup", problem, usage=response)
    if text and not response.steps:
        problem = "The server sent no log-probabilities. Use --scoring generate"
        raise Fault("setup", problem, usage=response)


def _ceiling_in(refusal: str, asked: int) -> int | None:
    """The number that the refusal names, or else the next that servers are known to stop at."""
    named = [int(number) for number in re.findall(r"(?<![\w.-])\d\d?(?![\w-]|\.\d)", refusal)]
    guesses = _USUAL_CEILINGS if re.search(r"(?i)invalid value|too (large|high)", refusal) else ()
    lower = [n for n in named if 0 < n < asked] or [n for n in guesses if n < asked]
    return max(lower, default=None)


def _has_system(body: Mapping[str, Any]) -> bool:
    return any(message["role"] == "system" for message in body.get("messages", ()))


def _without_system_role(request: Request) -> Request:
    """The request with its instruction at the start of the first user message."""
    prefix = request.prefix
    if prefix.form == "text" or not prefix.instruction:
        return request
    opening, bare = f"{prefix.instruction}\n\n", replace(prefix, instruction="")
    if not prefix.shots:
        return replace(request, prefix=bare, question=opening + request.question)
    (question, answer), *others = prefix.shots
    return replace(request, prefix=replace(bare, shots=((opening + question, answer), *others)))
