"""What the backends of all wire formats have in common: token limits, and one attempt's course."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

from promptbench_sg.backends.base import Capabilities, Fault, Listing
from promptbench_sg.backends.hosted.batches.anthropic import AnthropicBatches
from promptbench_sg.backends.hosted.batches.base import BatchApi
from promptbench_sg.backends.hosted.batches.gemini import GeminiBatches
from promptbench_sg.backends.hosted.batches.openai import OpenAIBatches
from promptbench_sg.backends.hosted.caveats import caveat_warnings, reviewed, with_caveat
from promptbench_sg.backends.hosted.faults import TOKENS_A_MINUTE, Blocked
from promptbench_sg.backends.hosted.http import CONNECTION_SETTINGS, TOKEN_LIMITS, HttpBackend
from promptbench_sg.backends.hosted.listings import listing_of
from promptbench_sg.backends.hosted.models import ClaudeRules, makers_name, rules_of
from promptbench_sg.backends.hosted.providers import Provider
from promptbench_sg.backends.hosted.room import ANSWER_TOKENS, MORE_ROOM, MUCH_THINKING_TOKENS, Room
from promptbench_sg.backends.hosted.schema import with_true_spelling
from promptbench_sg.backends.hosted.spelling import did_you_mean, is_listed
from promptbench_sg.backends.hosted.usage import cost_in
from promptbench_sg.core.errors import InputError, unknown
from promptbench_sg.core.messages import Request, Response
from promptbench_sg.core.model_spec import ModelSpec

GENERATION_SETTINGS = frozenset({"max_tokens", "temperature", "effort"})
"""Those of a format in which the model writes text."""
_DENSER_TOKENS_A_BYTE = 0.325
_USUAL_SHORTEST_CACHED_PREFIX = 1024
_FLEX_TIMEOUT_SECONDS = 900
_STOP_FIELDS = ("stop", "stop_sequences")
_ABOUT_THE_REPLY = re.compile(
    r"max_(completion_|output_)?tokens|output tokens|(in|for) the completion"
)
_LIMIT_TOO_HIGH = re.compile(
    r"max_(completion_|output_)?tokens.{0,30}(greater than|less than|too large| > )"
)
_NO_SUCH_MODEL = re.compile(
    r"(?i)model.{0,80}(not exist|not found|invalid|unknown)|(valid|unknown|such) model"
)
# A filter blocks the same prompt every time, so that is the model's answer.
_BLOCKED = Response("", "refusal", cost_usd=0.0, stop_reason="content_filter", caveats=("blocked",))


class HostedBackend(HttpBackend):
    """A wire format subclasses this with `path`, `parameters`, `body` and `parse`."""

    accepts = CONNECTION_SETTINGS | {"label", "params", "like"}
    capabilities = Capabilities(
        "http", "paid", exact_scores=False, takes_messages=True, name_may_move=True
    )
    path: ClassVar[str]

    keyed = False
    """Whether the model's rules are part of its cache key. If not, they decide only its room."""
    thinks: bool | None = False
    """In generation. None where we do not know."""
    shortest_cached_prefix: int | None = None
    """In tokens. None where we do not know whether the provider has a prompt cache."""

    @classmethod
    def at(cls, provider: Provider) -> type["HostedBackend"]:
        """This format's backend for the models of that provider."""
        own = {
            "named": provider,
            "accepts": cls.accepts | {"api"} if provider.apis[1:] else cls.accepts,
            "capabilities": replace(
                cls.capabilities, billing="paid" if provider.price_id else "free"
            ),
        }
        return type(cls.__name__, (cls,), own)

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.provider = self.credentials.provider
        self.capabilities = replace(self.capabilities, limit_holds=self.provider.limit_holds)
        self.rules = rules_of(self.model)
        if isinstance(self.rules, ClaudeRules) and self.rules.from_4_7_on:
            self.tokens_per_byte = _DENSER_TOKENS_A_BYTE
        self.use_batches(self._providers_batches())

    def _providers_batches(self) -> BatchApi | None:
        if self.provider.batches == "anthropic":
            return AnthropicBatches(self.transport)
        kind = GeminiBatches if self.provider.batches == "gemini" else OpenAIBatches
        return kind(self.transport, self.path) if self.provider.batches else None

    def use_batches(self, batches: BatchApi | None) -> None:
        self.batches = batches
        self.capabilities = replace(self.capabilities, batch=batches is not None)

    @property
    def model(self) -> str:
        """The name that decides rules and prices. `like` gives it for a deployment's own name."""
        return self.spec.like or self.spec.name

    @property
    def keyed_name(self) -> str:
        """The name that decides whether its rules are part of its cache key."""
        return makers_name(self.model) if self.provider.cloud else self.model

    @cached_property
    def room(self) -> Room:
        return Room(self.spec.max_tokens, self.spec.effort or "", self.thinks, self.keyed)

    def check_settings(self) -> None:
        super().check_settings()
        like, price_id = self.spec.like, self.provider.price_id
        if like and not is_listed(like, price_id):
            raise InputError(
                f"{self.spec.title}: like={like} would do nothing, as that model is not in our "
                f"tables.{did_you_mean(like, price_id)} Leave it out, or name one that is."
            )

    def unknown_name(self) -> str | None:
        if self.rules or self.capabilities.exact_scores:
            return None
        advice = ""
        if not is_listed(self.model, self.provider.price_id):
            advice = self.suggestion() or " For a deployment, like= names its model."
        return f"{self.spec.title} is unknown to our table of models.{advice}"

    def suggestion(self) -> str:
        return did_you_mean(self.model, self.provider.price_id)

    def listing(self) -> Listing | None:
        is_free = self.capabilities.billing == "free"
        return None if is_free else listing_of(self.spec, self.credentials)

    def check_effort(self, accepted: Sequence[str]) -> None:
        if self.spec.effort and self.spec.effort not in accepted:
            raise unknown("effort", self.spec.effort, accepted, self.spec.title)

    def check_model_effort(self, accepted: Sequence[str]) -> None:
        if self.spec.effort and self.spec.effort not in accepted:
            takes = f"takes {', '.join(accepted)}" if accepted else "has no effort setting"
            raise InputError(f"{self.spec.title} cannot use effort={self.spec.effort}: it {takes}.")

    def identity(self) -> Mapping[str, Any]:
        return {**super().identity(), "host": self.credentials.place}

    def token_limit(self, request: Request) -> int:
        return self.room.most(request) if request.more_room else self.room.usual(request)

    def least_token_limit(self, request: Request) -> int:
        return 2 * self.room.usual(request) if request.more_room else 1

    def lacked_room(self, request: Request, response: Response) -> bool:
        return self.capabilities.limit_holds and self.room.cut_the_thinking(request, response)

    def may_lack_room(self, request: Request) -> bool:
        may_think = self.thinks is not False and self.capabilities.limit_holds
        return may_think and self.token_limit(request) < self.room.most(request)

    def expected_output(self, request: Request) -> int:
        return self._with_thinking(request, self.room.expected_thinking())

    def output_range(self, request: Request) -> tuple[int, int] | None:
        if self.thinks is not None or request.scoring == "logit":
            return None
        return self._with_thinking(request, 0), self._with_thinking(request, MUCH_THINKING_TOKENS)

    def _with_thinking(self, request: Request, tokens: int) -> int:
        thinking = tokens if request.scoring == "generate" else 0
        return min(super().expected_output(request) + thinking, self.token_limit(request))

    def caches_prefix(self, request: Request) -> bool:
        tokens = round(request.prefix.size * self.tokens_per_byte)
        return self.shortest_cached_prefix is not None and tokens >= self.shortest_cached_prefix

    def _may_cache_prefix(self, request: Request) -> bool:
        """Whether it may be long enough. Text in another script can have twice the tokens."""
        shortest = self.shortest_cached_prefix or _USUAL_SHORTEST_CACHED_PREFIX
        return 2 * request.prefix.size * self.tokens_per_byte >= shortest

    def worth_marking(self, request: Request) -> bool:
        """Whether a shared prefix gets the mark for the prompt cache."""
        return bool(request.prefix.shots) or self._may_cache_prefix(request)

    def shared_starts(self, request: Request) -> list[object]:
        # Whether logit scoring works shows in the first reply, so the rest wait for it.
        untried = ["logit"] if request.scoring == "logit" and not self.keyed else []
        if self._may_cache_prefix(request):
            return [*untried, request.prefix]
        # A server that we do not know may cache a prefix of any length.
        return [] if self.keyed else [*untried, *super().shared_starts(request)]

    def warnings_about(self, responses: Iterable[Response]) -> Iterable[str]:
        return caveat_warnings(self.spec.title, responses)

    def shown_parameters(self, request: Request) -> Mapping[str, Any]:
        body = self.body(request, shared=True)
        prompt = ("messages", "system", "input", "state")
        return {name: value for name, value in body.items() if name not in prompt}

    def may_fit_more(self, request: Request, response: Response) -> bool:
        return response.has_fewer_shots_than(len(request.prefix.shots))

    def timeout(self, request: Request) -> float:
        queued = _FLEX_TIMEOUT_SECONDS if self.spec.params.get("service_tier") == "flex" else 120
        return self.spec.timeout or queued + self.token_limit(request) / 20

    def body(self, request: Request, shared: bool) -> dict[str, Any]:
        """The JSON that is sent. `shared` says that other requests have the same prefix."""
        raise NotImplementedError

    def _stops(self) -> list[str]:
        given = (self.spec.params.get(name) for name in _STOP_FIELDS)
        each = (stop for one in given for stop in (one if isinstance(one, list) else [one]))
        # On a command line, a newline is most easily typed as \\n.
        return ["\n" if stop == "\\n" else stop for stop in each if stop and isinstance(stop, str)]

    def with_stops(self, body: Mapping[str, Any], field: str | None) -> dict[str, Any]:
        """The body with the user's stops under `field`, or without them if that is None.

        White space is never sent as a stop: it is refused, or it ends the model's thinking.
        """
        others = {name: value for name, value in body.items() if name not in _STOP_FIELDS}
        sent = [stop for stop in self._stops() if stop.strip()]
        return others | {field: sent} if field and sent else others

    def _cut_at_stop(self, response: Response) -> Response:
        text = response.text or ""
        start = len(text) - len(text.lstrip())
        places = [place for stop in self._stops() if (place := text.find(stop, start)) >= 0]
        if not places or response.finish == "refusal":
            return response
        return replace(response, text=text[: min(places)], finish="stop")

    def parse(self, answer: Any, request: Request | None) -> Response:
        """Reads the provider's JSON. `request` is None for a batch row that this run has not."""
        raise NotImplementedError

    def read(self, answer: Any, request: Request | None) -> Response:
        """The response in a reply's JSON, or in the Fault that came instead. Raises if none is."""
        try:
            if isinstance(answer, Fault):
                raise self._with_a_suggestion(answer)
            response = self.parse(answer, request)
        except Blocked:
            return _BLOCKED
        if request is None:
            return response
        if request.more_room and (
            response.finish == "length" or response.output_tokens > self.room.usual(request)
        ):
            response = with_caveat(response, MORE_ROOM)
        if request.scoring == "generate" and request.choices:
            text = with_true_spelling(response.text or "", request.choices)
            response = replace(response, text=text)
        elif request.scoring == "generate":
            response = self._cut_at_stop(response)
        return reviewed(request, response)

    def _with_a_suggestion(self, fault: Fault) -> Fault:
        is_missing = fault.status == 404 or _NO_SUCH_MODEL.search(str(fault))
        if is_missing and (suggestion := did_you_mean(self.spec.name, self.provider.price_id)):
            fault.args = (f"{str(fault).rstrip('.')}.{suggestion}",)
        return fault

    def adapt(self, fault: Fault, sent: Mapping[str, Any]) -> bool:
        """Whether a refused request is worth sending again, in a form that is now changed."""
        return False

    def limited_body(self, request: Request, shared: bool, limit: int | None) -> dict[str, Any]:
        body = self.body(request, shared)
        return body | dict.fromkeys(body.keys() & TOKEN_LIMITS, limit) if limit else body

    async def send(self, request: Request, shared: bool, limit: int | None) -> Response:
        # Only the provider can count tokens, and it charges nothing for a refusal.
        room, over_allowance = limit or self.token_limit(request), False
        while True:
            body = self.limited_body(request, shared, room)
            try:
                response = await self._ask(request, body)
                break
            except Fault as fault:
                if fault.maybe_billed:
                    raise
                if self.adapt(fault, body):
                    continue
                if less := self._less_room(request, fault, room):
                    room = less
                    over_allowance |= fault.param == TOKENS_A_MINUTE
                elif fault.kind == "too_long" and request.can_lose_a_shot():
                    request = request.with_shots(len(request.prefix.shots) - 1)
                else:
                    raise self._with_a_suggestion(fault) from None
        if over_allowance and response.finish == "length":  # a higher allowance would mend it
            problem = f"The tokens allowed a minute left room for {room:,}, and the reply was cut"
            raise Fault("item", problem, usage=response)
        return replace(response, shots_used=len(request.prefix.shots))

    async def _ask(self, request: Request, body: Mapping[str, Any]) -> Response:
        try:
            with self.transport.faults():
                posted = await self.transport.post(self.path, body, self.timeout(request))
                response = replace(self.read(posted.json, request), seconds=posted.seconds)
        except Blocked:
            return _BLOCKED
        cost = cost_in(posted.headers)
        return response if cost is None else replace(response, cost_usd=cost)

    def _less_room(self, request: Request, fault: Fault, room: int) -> int | None:
        """What to try next, if a refusal is of the room that we guessed, or may be."""
        if self.spec.max_tokens or room <= ANSWER_TOKENS or fault.retryable:
            return None
        over_allowance = fault.param == TOKENS_A_MINUTE
        if room > (least := self.room.in_key(request)):
            by_context = fault.kind == "too_long" and (
                request.more_room or _ABOUT_THE_REPLY.search(str(fault))
            )
            may_be_the_room = over_allowance or by_context or fault.param in TOKEN_LIMITS
            return max(room // 2, least) if may_be_the_room else None
        wording = _ABOUT_THE_REPLY if fault.kind == "too_long" else _LIMIT_TOO_HIGH
        too_high = not self.keyed and bool(wording.search(str(fault)))
        return room // 4 if too_high or over_allowance else None
