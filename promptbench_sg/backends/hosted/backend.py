"""What the backends of all wire formats have in common: token limits, and one attempt's course."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar
from urllib.parse import urlsplit

from promptbench_sg.backends.base import Capabilities, Fault
from promptbench_sg.backends.hosted.batches.base import BatchApi
from promptbench_sg.backends.hosted.caveats import caveat_warnings, reviewed
from promptbench_sg.backends.hosted.faults import TOKENS_A_MINUTE, Blocked
from promptbench_sg.backends.hosted.http import CONNECTION_SETTINGS, TOKEN_LIMITS, HttpBackend
from promptbench_sg.backends.hosted.providers import Provider
from promptbench_sg.backends.hosted.schema import with_true_spelling
from promptbench_sg.backends.hosted.usage import cost_in
from promptbench_sg.core.errors import InputError, unknown
from promptbench_sg.core.hashing import digest
from promptbench_sg.core.messages import Request, Response
from promptbench_sg.core.model_spec import ModelSpec

GENERATION_SETTINGS = frozenset({"max_tokens", "temperature", "effort"})
"""Those of a format in which the model writes text."""
ANSWER_TOKENS = 256
UNKNOWN_MODEL_TOKENS = 4096
_FEWEST_TOKENS = 16
_THINKING_TOKENS = {"high": 16_384, "xhigh": 32_768, "max": 32_768}
_USUAL_THINKING_TOKENS = 8192
_EXPECTED_THINKING_TOKENS = {"low": 150, "high": 1500, "xhigh": 3000, "max": 3000}
_USUALLY_EXPECTED_THINKING_TOKENS = 500
_USUAL_SHORTEST_CACHED_PREFIX = 1024
_FLEX_TIMEOUT_SECONDS = 900
_STOP_FIELDS = ("stop", "stop_sequences")
_ABOUT_THE_REPLY = re.compile(r"max_(completion_)?tokens|output tokens|(in|for) the completion")
_LIMIT_TOO_HIGH = re.compile(
    r"max_(completion_)?tokens.{0,30}(greater than|less than|too large| > )"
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

    known: bool
    """Whether our table has this model's rules."""
    thinks = False
    shortest_cached_prefix: int | None
    """In tokens. None where we do not know whether the provider has a prompt cache."""

    @classmethod
    def at(cls, provider: Provider) -> type["HostedBackend"]:
        """This format's backend for the models of that provider."""
        own = {
            "named": provider,
            "accepts": cls.accepts | {"api"} if provider.apis else cls.accepts,
            "capabilities": replace(
                cls.capabilities, billing="paid" if provider.price_id else "free"
            ),
        }
        return type(cls.__name__, (cls,), own)

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.provider = self.credentials.provider
        self.capabilities = replace(self.capabilities, limit_holds=self.provider.limit_holds)
        self.batches: BatchApi | None = None

    def use_batches(self, batches: BatchApi) -> None:
        self.batches = batches
        self.capabilities = replace(self.capabilities, batch=True)

    @property
    def model(self) -> str:
        """The name that decides rules and prices. `like` gives it for a deployment's own name."""
        return self.spec.like or self.spec.name

    def check_effort(self, accepted: Sequence[str]) -> None:
        if self.spec.effort and self.spec.effort not in accepted:
            raise unknown("effort", self.spec.effort, accepted, self.spec.title)

    def check_model_effort(self, accepted: Sequence[str]) -> None:
        if self.spec.effort and self.spec.effort not in accepted:
            takes = f"takes {', '.join(accepted)}" if accepted else "has no effort setting"
            raise InputError(f"{self.spec.title} cannot use effort={self.spec.effort}: it {takes}.")

    def identity(self) -> Mapping[str, Any]:
        parts = urlsplit(self.credentials.url)
        port = f":{parts.port}" if parts.port not in (None, 80, 443) else ""
        # A gateway routes by path, so a path beyond the usual one is part of the host.
        # It is hashed because it can hold an account's id, and bundles show this.
        path = parts.path.rstrip("/").removesuffix("/v1")
        route = f"/{digest(path, length=8)}" if path else ""
        return {**super().identity(), "host": f"{parts.hostname}{port}{route}"}

    def token_limit(self, request: Request) -> int:
        if self.spec.max_tokens:
            return self.spec.max_tokens
        if request.scoring == "logit":
            return _FEWEST_TOKENS
        if not self.known:
            return UNKNOWN_MODEL_TOKENS  # it may think, whatever the template expects
        answer = max(request.max_tokens or ANSWER_TOKENS, _FEWEST_TOKENS)
        thinking = _THINKING_TOKENS.get(self.spec.effort or "", _USUAL_THINKING_TOKENS)
        return answer + (thinking if self.thinks else 0)

    def expected_output(self, request: Request) -> int:
        answer = super().expected_output(request)
        if self.thinks and request.scoring == "generate":
            effort = self.spec.effort or ""
            answer += _EXPECTED_THINKING_TOKENS.get(effort, _USUALLY_EXPECTED_THINKING_TOKENS)
        return min(answer, self.token_limit(request))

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
        untried = ["logit"] if request.scoring == "logit" and not self.known else []
        if self._may_cache_prefix(request):
            return [*untried, request.prefix]
        # A server that we do not know may cache a prefix of any length.
        return [] if self.known else [*untried, *super().shared_starts(request)]

    def warnings_about(self, responses: Iterable[Response]) -> Iterable[str]:
        return caveat_warnings(self.spec.title, responses)

    def shown_parameters(self, request: Request) -> Mapping[str, Any]:
        body = self.body(request, shared=True)
        prompt = ("messages", "system", "input")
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
        if isinstance(answer, Blocked):
            return _BLOCKED
        if isinstance(answer, Fault):
            raise answer
        response = self.parse(answer, request)
        if request is None:
            return response
        if request.scoring == "generate" and request.choices:
            text = with_true_spelling(response.text or "", request.choices)
            response = replace(response, text=text)
        elif request.scoring == "generate":
            response = self._cut_at_stop(response)
        return reviewed(request, response)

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
                if self._room_was_too_generous(fault, room):
                    room //= 4
                    over_allowance |= fault.param == TOKENS_A_MINUTE
                elif fault.kind == "too_long" and request.can_lose_a_shot():
                    request = request.with_shots(len(request.prefix.shots) - 1)
                elif not self.adapt(fault, body):
                    raise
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

    def _room_was_too_generous(self, fault: Fault, room: int) -> bool:
        """Whether a refusal is of the room that we guessed, which can pass a small context."""
        if self.spec.max_tokens or room <= ANSWER_TOKENS or fault.retryable:
            return False
        wording = _ABOUT_THE_REPLY if fault.kind == "too_long" else _LIMIT_TOO_HIGH
        too_high = not self.known and bool(wording.search(str(fault)))
        return too_high or fault.param == TOKENS_A_MINUTE
