"""Chat Completions: OpenAI's own, and those of every provider in `providers.py`."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar
from urllib.parse import urlsplit

from promptbench_sg.backends.base import Fault, Listing
from promptbench_sg.backends.caveats import with_caveat
from promptbench_sg.backends.constraint import answer_schema
from promptbench_sg.backends.faults import SYSTEM_ROLE
from promptbench_sg.backends.hosted import marked_messages
from promptbench_sg.backends.openai_batches import OpenAIBatches
from promptbench_sg.backends.openai_models import (
    EFFORTS,
    lacks_chat_completions,
    priced_as,
    rules_of,
)
from promptbench_sg.backends.openai_replies import dollars, read_completion
from promptbench_sg.backends.providers import OPENAI, Provider, provider_at
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.messages import Request, Response, Scoring
from promptbench_sg.core.model_spec import ModelSpec

_EXPLICIT = {"mode": "explicit"}
_TOP_LOGPROBS = 20
_USUAL_CEILINGS = (5, 1)
_SHORTEST_CACHED_PREFIX = 1024
_SET_THINKING = {"thinking", "reasoning", "extra_body", "chat_template_kwargs"}


class OpenAIBackend(OpenAIBatches):
    accepts = OpenAIBatches.accepts | {"api"}
    sdk_name = "openai"
    client_class = "AsyncOpenAI"
    path = "/chat/completions"
    named: ClassVar[Provider] = OPENAI
    """The provider that the model's name begins with."""
    default_url = OPENAI.url

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self._settle_provider()
        self._settle_thinking()
        rules = self._rules
        self.shortest_cached_prefix = _SHORTEST_CACHED_PREFIX if rules else None
        self._top_logprobs = rules.top_logprobs if rules else _TOP_LOGPROBS
        self._refused: set[str] = set()

    def _settle_provider(self) -> None:
        """`openai:` at another provider's address gets that provider's habits."""
        named, spec = self.named, self.spec
        if named.completes_address and not urlsplit(self.base_url).path:
            address, mark, query = self.base_url.partition("?")
            self.base_url = address + urlsplit(named.url).path + mark + query
        self.provider = provider_at(self.base_url) or OPENAI if named is OPENAI else named
        self.capabilities = replace(
            self.capabilities,
            batch=self.capabilities.batch and self.provider.batch,
            limit_holds=self.provider.limit_holds,
        )
        its_key = os.environ.get(self.provider.key_variable, "").strip()
        if its_key and not (self.key or spec.api_key_env):
            self.key_variable, self.key = self.provider.key_variable, its_key

    def _settle_thinking(self) -> None:
        spec = self.spec
        if "reasoning_effort" in spec.params:
            raise InputError(f"{spec.title}: give effort=..., which also leaves room to think.")
        rules = self._rules = rules_of(self.model)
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
            self.host == "api.openai.com" or re.match(r"gpt-[5-9]|o\d", self.model)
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

    @property
    def usual_key_variable(self) -> str:
        return self.named.key_variable

    def address_variables(self) -> list[str]:
        return [*super().address_variables(), *filter(None, [self.named.address_variable])]

    def check_ready(self) -> None:
        if self.named.needs_address and self.base_url == self.named.url:
            raise InputError(
                f"{self.spec.title} needs your own address, such as {self.named.url}: set "
                f"{self.address_variables()[0]}, or give ,base_url=... after the model."
            )
        super().check_ready()

    def check_settings(self) -> None:
        super().check_settings()
        if OPENAI.serves(self.base_url) and lacks_chat_completions(self.model):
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
            hosts.insert(0, {"provider_api_url": self.base_url})
        model, factor = priced_as(self.model)
        return Listing(model, hosts, provider.tier_factors, provider.surcharge * factor)

    def parameters(self, request: Request) -> Mapping[str, Any]:
        """In OpenAI's words. `body` adapts them to the server, which leaves the key as it is."""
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
        body = {"model": self.spec.name, **self.prompt_fields(request, shared)}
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

    def prompt_fields(self, request: Request, shared: bool) -> dict[str, Any]:
        """The messages, and what asks for the prompt cache."""
        fields: dict[str, Any] = {"messages": request.messages()}
        if not self._rules or "prompt_cache" in self._refused:
            return fields
        # In the automatic mode, every unique question would be billed as a cache write.
        if self._rules.explicit_cache:
            fields["prompt_cache_options"] = _EXPLICIT
        if shared and self.worth_marking(request):
            fields["prompt_cache_key"] = request.prefix.digest()[:32]
            if self._rules.explicit_cache:
                mark = {"prompt_cache_breakpoint": _EXPLICIT}
                fields["messages"] = marked_messages(request, mark)
        return fields

    def _in_dialect(self, body: dict[str, Any]) -> dict[str, Any]:
        provider = self.provider
        if provider.thinking_off and body.get("reasoning_effort") == "none":
            del body["reasoning_effort"]
            body |= provider.thinking_off
        if body.get("temperature") == 0:
            body = {**provider.at_zero_temperature, **body}
        return {provider.renamed.get(name, name): value for name, value in body.items()}

    def adapt(self, fault: Fault, sent: Mapping[str, Any]) -> bool:
        """Drop what we added unasked. A deployment's name does not tell us what it accepts."""
        param, message = fault.param or "", str(fault)
        if fault.kind != "setup":
            return False
        if "prompt_cache" in param + message and any("prompt_cache" in name for name in sent):
            self._refused.add("prompt_cache")
        elif param == "max_tokens" and param in sent and "max_completion_tokens" in message:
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

    def usable(self, request: Request, response: Response) -> bool:
        """Early entries do not say that DeepSeek broke a reply off, but an empty one shows it."""
        early = response.stop_reason is None and response.finish == "stop"
        return not (early and not response.text and self.provider.name == "deepseek")

    def cost_in(self, headers: Mapping[str, str]) -> float | None:
        """A LiteLLM gateway gives zero for a model whose price it lacks."""
        return dollars(headers.get("x-litellm-response-cost")) or None

    def parse(self, answer: Any, request: Request | None) -> Response:
        response = read_completion(answer)
        if request and request.scoring == "logit" and response.finish != "refusal":
            _check_scorable(response)
        if request and SYSTEM_ROLE in self._refused and _without_system_role(request) != request:
            response = with_caveat(response, "no_system_role")
        return response


def backend_for(provider: Provider) -> type[OpenAIBackend]:
    class Compatible(OpenAIBackend):
        accepts = OpenAIBatches.accepts
        named = provider
        default_url = provider.url
        default_concurrency = provider.concurrency
        needs_key = provider.price_id is not None
        capabilities = replace(
            OpenAIBackend.capabilities, billing="paid" if provider.price_id else "free"
        )

    return Compatible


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
    """The instruction opens the first user message."""
    prefix = request.prefix
    if prefix.form == "text" or not prefix.instruction:
        return request
    opening, bare = f"{prefix.instruction}\n\n", replace(prefix, instruction="")
    if not prefix.shots:
        return replace(request, prefix=bare, question=opening + request.question)
    (question, answer), *others = prefix.shots
    return replace(request, prefix=replace(bare, shots=((opening + question, answer), *others)))
