"""What Chat Completions and Responses share: the parameters, and who takes which."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from promptbench_sg.backends.base import Fault
from promptbench_sg.backends.hosted.backend import GENERATION_SETTINGS, HostedBackend
from promptbench_sg.backends.hosted.caveats import with_caveat
from promptbench_sg.backends.hosted.faults import NO_HOST, SYSTEM_ROLE
from promptbench_sg.backends.hosted.formats.prompt_cache import OpenAIPromptCache
from promptbench_sg.backends.hosted.models import (
    EFFORTS,
    OpenAIRules,
    has_flex_tier,
    is_makers_name,
    takes_temperature,
)
from promptbench_sg.backends.hosted.providers import OPENAI
from promptbench_sg.backends.hosted.usage import tier_named
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.messages import Request, Response, Scoring
from promptbench_sg.core.model_spec import ModelSpec

_TOP_LOGPROBS = 20
_USUAL_CEILINGS = (5, 1)
_SET_THINKING = {"thinking", "reasoning", "extra_body", "chat_template_kwargs"}


class OpenAIFormat(HostedBackend):
    """What OpenAI's formats for text share. A subclass has `in_its_words` and `read_reply`."""

    accepts = HostedBackend.accepts | GENERATION_SETTINGS

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        is_own = is_makers_name(self.keyed_name)
        own = self._own = self.rules if isinstance(self.rules, OpenAIRules) and is_own else None
        self._settle_thinking()
        if self.thinks is False:  # only thinking is ever billed beyond the limit
            self.capabilities = replace(self.capabilities, limit_holds=True)
        self._prompt_cache = OpenAIPromptCache(own, spec.params)
        self.shortest_cached_prefix = self._prompt_cache.shortest_prefix
        self._top_logprobs = own.top_logprobs if own else _TOP_LOGPROBS
        self._refused: set[str] = set()
        if not takes_temperature(self.model, bool(self.thinks)):
            self._refused.add("temperature")

    def _settle_thinking(self) -> None:
        spec, own = self.spec, self._own
        if "reasoning_effort" in spec.params:
            raise InputError(f"{spec.title}: give effort=..., which also leaves room to think.")
        if own:
            self.check_model_effort(own.efforts)
        self.check_effort(("none", "minimal", *EFFORTS))
        rules = own or (None if spec.params.keys() & _SET_THINKING else self.rules)
        is_listed = rules and re.fullmatch(self.provider.keyed, self.keyed_name)
        self._switched = own or (rules if is_listed else None)
        """The rules by which we turn its thinking off. Any other model thinks as it would."""
        # Under `openai:` a row must leave generation as it is, or cached replies would be lost.
        self.keyed = bool(own or (is_listed and self.named is not OPENAI))
        if effort := self._effort_in("generate"):
            self.thinks = effort != "none" and (True if rules else None)
        else:
            self.thinks = rules.thinks_unasked if rules else None
        # A server of the user's own can make a model do what its maker's would refuse.
        self._always_thinks = bool(
            rules and rules.thinking == "always" and self.named is not OPENAI
        )
        if self._always_thinks and spec.effort == "none":
            raise InputError(f"{spec.title} always thinks. Try effort=low.")
        if own and self.thinks and (spec.temperature is not None or "top_p" in spec.params):
            raise InputError(f"{spec.title} takes temperature and top_p only with effort=none.")
        self._newer = not own and bool(
            self.credentials.host == "api.openai.com" or re.match(r"gpt-[5-9]|o\d", self.keyed_name)
        )

    def _effort_in(self, scoring: Scoring) -> str | None:
        if self._own:
            turned_off = "none" in self._own.efforts
        else:
            wanted = self.keyed or (scoring == "logit" and not self.spec.max_tokens)
            turned_off = bool(
                wanted and self._switched and self._switched.thinking == "unless_told"
            )
        return self.spec.effort or ("none" if turned_off else None)

    def check_settings(self) -> None:
        super().check_settings()
        spec, rules = self.spec, self.rules
        if rules and rules.responses_only and rules.efforts:
            self.check_model_effort(rules.efforts)
        if spec.temperature is not None and "temperature" in self._refused:
            raise InputError(
                f"{spec.title} does not go by a temperature, so leave that out. Its replies are "
                "samples, and --repeats shows their spread."
            )
        if spec.params.get("service_tier") == "flex" and not has_flex_tier(self.model):
            raise InputError(f"{spec.title} has no flex tier. --batch is half the price too.")

    def check_method(self, scoring: Scoring, constrain: bool) -> None:
        title = self.spec.title
        if scoring == "logit" and re.fullmatch(self.provider.without_logprobs, self.model):
            raise InputError(
                f"{title}: its API gives no log-probabilities. Use --scoring generate."
            )
        # Some compatible servers score the answer that follows the thinking, if given room.
        has_room = self.spec.max_tokens and not (self._own or self.spec.effort)
        if scoring == "logit" and self._is_sure_to_think(scoring) and not has_room:
            raise InputError(
                f"{title} gives no log-probabilities while it reasons. Use --scoring "
                "generate, or a model that takes effort=none, such as gpt-6-luna."
            )
        takes_schemas = self.provider.schemas and (self.rules is None or self.rules.schemas)
        if scoring == "generate" and constrain and not takes_schemas:
            raise InputError(f"{title}: its API takes no schema, so leave out --constrain.")
        if constrain and self.batches and not self.batches.takes_schemas:
            self.use_batches(None)

    def _is_sure_to_think(self, scoring: Scoring) -> bool:
        if effort := self._effort_in(scoring):
            return effort != "none"
        return self._always_thinks or bool(self._switched and self._switched.thinks_unasked)

    def parameters(self, request: Request) -> Mapping[str, Any]:
        """The parameters in Chat's words. `body` adapts them to the server, but not the key."""
        limit = "max_completion_tokens" if self._own or self._newer else "max_tokens"
        parameters: dict[str, Any] = {limit: self.room.in_key(request)}
        if effort := self._effort_in(request.scoring):
            parameters["reasoning_effort"] = effort
        may_think = effort != "none" if effort else self._newer or (self._own and self.thinks)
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
        if "top_logprobs" in body and "top_logprobs" not in self.spec.params:
            body["top_logprobs"] = self._top_logprobs
        if "temperature" in self._refused:
            body.pop("temperature", None)
        if self.spec.effort == "none" and self.rules and self.rules.thinking == "never":
            del body["reasoning_effort"]  # it has no such setting, and needs none
        if self.provider.routes and isinstance(choice := body.get("provider", {}), Mapping):
            # Or a host would be chosen that ignores the temperature, schema or log-probabilities.
            body["provider"] = {"require_parameters": True, **choice}
        return self.in_its_words(body, request)

    def in_its_words(self, body: dict[str, Any], request: Request) -> dict[str, Any]:
        """The body in this format's words, from one in Chat's words that lacks only the schema."""
        raise NotImplementedError

    def adapt(self, fault: Fault, sent: Mapping[str, Any]) -> bool:
        """Drops what we added unasked. A deployment's name does not tell us what it accepts."""
        param, message = fault.param or "", str(fault)
        if fault.kind != "setup":
            return False
        if self._prompt_cache.give_up(fault, sent):
            return True
        if param in ("temperature", NO_HOST) and "temperature" in sent:
            if self.spec.temperature is not None:
                return False
            self._refused.add("temperature")
            self.notes.append(
                f"{self.spec.title} refuses a temperature, so its replies are sampled."
            )
        elif (
            (param == "max_tokens" and param in sent and "max_completion_tokens" in message)
            or (param == "stop" and param in sent)
            or (param == SYSTEM_ROLE and _has_system(sent))
        ):
            self._refused.add(param)
        elif param in ("top_logprobs", "logprobs") and "top_logprobs" not in self.spec.params:
            ceiling = _ceiling_in(message, sent.get("top_logprobs", 0))
            self._top_logprobs = min(self._top_logprobs, ceiling or self._top_logprobs)
            return ceiling is not None
        else:
            return False
        return True

    def read_reply(self, answer: Any) -> Response:
        raise NotImplementedError

    def parse(self, answer: Any, request: Request | None) -> Response:
        response = self._prompt_cache.with_its_writes(self.read_reply(answer))
        if self.spec.params and not answer.get("service_tier"):
            response = replace(response, tier=self._tier_if_unnamed())
        if request and request.scoring == "logit" and response.finish != "refusal":
            _check_scorable(response)
        if request and SYSTEM_ROLE in self._refused and _without_system_role(request) != request:
            response = with_caveat(response, "no_system_role")
        return response

    def _tier_if_unnamed(self) -> str | None:
        """Gemini names none. Any other server may have ignored the request for a cheaper one."""
        asked = tier_named(self.spec.params.get("service_tier"))
        return asked if asked != "flex" or self.provider.price_id == "google" else None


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
    return any(turn["role"] == "system" for turn in body.get("messages") or body["input"])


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
