"""What the paid APIs have in common."""

import json
import re
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar
from urllib.parse import urlsplit

from promptbench_sg.backends.base import Capabilities, Fault
from promptbench_sg.backends.caveats import caveat_warnings, reviewed
from promptbench_sg.backends.constraint import with_true_spelling
from promptbench_sg.backends.faults import TOKENS_A_MINUTE, Blocked
from promptbench_sg.backends.http import TOKEN_LIMITS, HttpBackend
from promptbench_sg.core.errors import InputError, unknown
from promptbench_sg.core.hashing import digest
from promptbench_sg.core.messages import Request, Response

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


@dataclass(frozen=True)
class JobState:
    status: str
    ended: bool
    details: Any = None
    """The provider's own description, for reading the results."""


class HostedBackend(HttpBackend):
    accepts = HttpBackend.accepts | {"like", "effort"}
    capabilities = Capabilities(
        "http", "paid", batch=True, exact_scores=False, takes_messages=True, name_may_move=True
    )
    default_concurrency = 32
    path: ClassVar[str]
    batch_max_requests: ClassVar[int]
    batch_max_bytes: ClassVar[int]
    labels_jobs: ClassVar[bool]
    """Whether a batch job can carry our token, so that `find_jobs` is sure of it."""

    known: bool
    """Whether our table has this model's rules."""
    thinks: bool
    shortest_cached_prefix: int | None
    """In tokens. None where we do not know whether the provider has a prompt cache."""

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
        parts = urlsplit(self.base_url)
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
        """Text in another script can have twice the tokens that we expect."""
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
        raise NotImplementedError

    def _stops(self) -> list[str]:
        given = (self.spec.params.get(name) for name in _STOP_FIELDS)
        each = (stop for one in given for stop in (one if isinstance(one, list) else [one]))
        # On a command line, a newline is most easily typed as \\n.
        return ["\n" if stop == "\\n" else stop for stop in each if stop and isinstance(stop, str)]

    def with_stops(self, body: Mapping[str, Any], field: str | None) -> dict[str, Any]:
        """White space is never sent as a stop: it is refused, or it ends the model's thinking."""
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
        """The provider's JSON. `request` is None for a batch row that this run did not ask for."""
        raise NotImplementedError

    def read(self, answer: Any, request: Request | None) -> Response:
        if isinstance(answer, Response):
            return answer
        response = self.parse(answer, request)
        if request is None:
            return response
        if request.scoring == "generate" and request.choices:
            text = with_true_spelling(response.text or "", request.choices)
            response = replace(response, text=text)
        elif request.scoring == "generate":
            response = self._cut_at_stop(response)
        return reviewed(request, response)

    def cost_in(self, headers: Mapping[str, str]) -> float | None:
        """What a reply cost, if its headers say so."""
        return None

    def adapt(self, fault: Fault, sent: Mapping[str, Any]) -> bool:
        """Whether a refused request is worth sending again, in a form that is now changed."""
        return False

    def limited_body(self, request: Request, shared: bool, limit: int | None) -> dict[str, Any]:
        body = self.body(request, shared)
        return body | dict.fromkeys(body.keys() & TOKEN_LIMITS, limit) if limit else body

    async def send(self, request: Request, shared: bool, limit: int | None = None) -> Response:
        """`limit` lowers the token limit for this attempt."""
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
            with self.faults():
                answer, headers = await self.exchange(self.path, body, self.timeout(request))
                response = self.read(answer, request)
        except Blocked as fault:
            return self.read(outcome_of(fault), request)
        cost = self.cost_in(headers)
        return response if cost is None else replace(response, cost_usd=cost)

    def _room_was_too_generous(self, fault: Fault, room: int) -> bool:
        """A small model's whole context may be less than the room that we guessed for its reply."""
        if self.spec.max_tokens or room <= ANSWER_TOKENS or fault.retryable:
            return False
        wording = _ABOUT_THE_REPLY if fault.kind == "too_long" else _LIMIT_TOO_HIGH
        too_high = not self.known and bool(wording.search(str(fault)))
        return too_high or fault.param == TOKENS_A_MINUTE

    def batch_row(
        self, key: str, request: Request, shared: bool, limit: int | None = None
    ) -> dict[str, Any]:
        raise NotImplementedError

    async def submit_job(self, rows: Sequence[bytes], token: str) -> str:
        raise NotImplementedError

    async def find_jobs(self, token: str, size: int, since: float) -> list[str]:
        """Jobs that may be the one whose submission was cut off before its id came back."""
        raise NotImplementedError

    async def job_state(self, job_id: str) -> JobState:
        raise NotImplementedError

    def job_results(self, state: JobState) -> AsyncIterator[tuple[str, Any]]:
        """(cache key, what `read` takes or a Fault) for each row of an ended job."""
        raise NotImplementedError

    async def cancel_job(self, job_id: str) -> None:
        raise NotImplementedError

    async def delete_job_files(self, state: JobState) -> None:
        """Removes what an ended job keeps in the account's storage, once its rows are stored."""


def outcome_of(fault: Fault) -> Response | Fault:
    """A filter blocks the same prompt every time, so that is the model's answer: a refusal."""
    if not isinstance(fault, Blocked):
        return fault
    return Response("", "refusal", cost_usd=0.0, stop_reason="content_filter", caveats=("blocked",))


def tier_named(name: Any) -> str | None:
    """None for the standard one, whatever the provider calls it."""
    standard = ("", "auto", "default", "standard", "standard_only", "on_demand", "batch")
    return name if isinstance(name, str) and name not in standard else None


def marked_messages(request: Request, mark: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The messages, with the provider's prompt-cache mark at the end of the prefix."""
    messages: list[dict[str, Any]] = list(request.messages())
    if request.prefix.form == "text":
        messages[0]["content"] = [
            {"type": "text", "text": request.prefix.text(), **mark},
            {"type": "text", "text": request.question},
        ]
    else:
        messages[-2]["content"] = [{"type": "text", "text": messages[-2]["content"], **mark}]
    return messages


def count(usage: Any, *path: str) -> int:
    """A token count from a usage object, any part of which may be missing or null."""
    for name in path:
        usage = usage.get(name) if isinstance(usage, Mapping) else None
    return max(int(usage), 0) if isinstance(usage, int | float) else 0


def id_of(created: Any) -> str:
    """The SDKs validate nothing, so a reply that is no file or job still gets this far."""
    if not isinstance(created.id, str):
        raise TypeError("the reply holds no id")
    return created.id


def rows_in(content: bytes) -> Iterator[Any]:
    """The lines of a job's results. A damaged one is reported last, since the rest are paid for."""
    damage = None
    for line in filter(bytes.strip, content.splitlines()):
        try:
            yield json.loads(line)
        except ValueError as error:
            damage = error
    if damage:
        raise damage


async def listed(request: Any) -> AsyncIterator[Any]:
    """To the SDKs a garbled page is an empty one, and a job that we overlook is bought twice."""
    async for page in (await request).iter_pages():
        if not isinstance(page.data, list):
            raise TypeError("the reply holds no list")
        for job in page.data:
            yield job
