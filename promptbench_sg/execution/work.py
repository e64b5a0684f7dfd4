"""One model's requests, and the account of what became of them."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING

import msgspec

from promptbench_sg.backends.base import Backend, Fault
from promptbench_sg.backends.caveats import LOW_COUNT
from promptbench_sg.core.messages import Prefix, Request, Response
from promptbench_sg.execution.cut_prompts import PromptCuts, as_sent
from promptbench_sg.execution.pricing import FREE, Tariff, tariff_for
from promptbench_sg.execution.versions import Versions, is_same, version_in
from promptbench_sg.store.cache import Cache
from promptbench_sg.store.keys import Profiles, cache_key
from promptbench_sg.store.migrations import migrated_reply

if TYPE_CHECKING:
    from promptbench_sg.execution.link import Link

_ITEMS_BEFORE_BLAMING_THE_SETUP = 2
_NO_PREFIX = Prefix("chat")

Place = tuple[int, int, int]
"""An item's rank in the sampling order, its task's position, and its own."""


class Job(msgspec.Struct, eq=False, gc=False):
    """One distinct request, however many cells need it."""

    key: str
    profile: str
    request: Request
    task: str
    place: Place
    response: Response | None = None
    cached: bool = False
    error: str | None = None
    stored: Response | None = None
    """What the cache held for it when last seen. That may be no answer to this run."""
    most_shots: int | None = None
    """How many shots to send, once more have proved too long."""
    scored: bool = True
    """False where a procedure reads the reply itself."""
    bought_at: int = 0
    """When its response was bought, as a Unix time."""


@dataclass(eq=False)
class ModelWork:
    backend: Backend
    cache: Cache
    profiles: Profiles
    jobs: dict[str, Job] = field(default_factory=dict)
    bought: list[Response] = field(default_factory=list)
    discarded: list[Response] = field(default_factory=list)
    """Billed, but no answer: failures in the shape of a reply, and replies that were cut."""
    cut: int = 0
    """The attempts that a token limit lower than the request's own cut short."""
    overrun: float = 0.0
    """The most by which a reply has cost more than its worst case."""
    cached: int = 0
    failed: int = 0
    in_flight: int = 0
    abandoned: int = 0
    """The requests that were still in flight when the run was broken off."""
    spent: float = 0.0
    possibly_billed: float = 0.0
    """The worst case of attempts that may have been charged without giving an answer."""
    stopped: Exception | None = None
    activity: str = ""
    accepted: set[str] = field(default_factory=set)
    """The profiles that have a response."""
    versions: Versions = field(default_factory=Versions)
    cuts: PromptCuts = field(default_factory=PromptCuts)
    on_reply: Callable[[Job], None] | None = None
    """Is told of each response that is bought, once it is stored."""

    @property
    def title(self) -> str:
        return self.backend.spec.title

    @cached_property
    def tariff(self) -> Tariff | None:
        return tariff_for(self.backend)

    @cached_property
    def link(self) -> "Link":
        from promptbench_sg.execution.link import Link  # a cached run does without asyncio

        return Link()

    def job(self, request: Request, task: str, place: Place, scored: bool = True) -> Job:
        bare_text = request.prefix.form == "text" and not request.prefix.size
        if bare_text and self.backend.capabilities.takes_messages:
            request = replace(request, prefix=_NO_PREFIX)  # the same message, so the same key
        profile = self.profiles.of(request)
        key = cache_key(profile, request)
        job = self.jobs.get(key)
        if job is None:
            job = self.jobs[key] = Job(key, profile, request, task, place, scored=scored)
        elif place < job.place:
            job.place = place
        return job

    def look_up(self, job: Job) -> bool:
        """Whether it has a response, as it does if another process has bought one meanwhile."""
        for _, response, bought_at in () if job.response else self.cache.get_many([job.key]):
            self._found(job, response, bought_at)
        return job.response is not None

    def look_up_all(self) -> None:
        missing = sorted(key for key, job in self.jobs.items() if not (job.response or job.stored))
        found = list(self.cache.get_many(missing))
        if len(found) < len(missing) and self._copy_from_the_stopped_run(missing):
            found = list(self.cache.get_many(missing))
        jobs = self.jobs
        self.versions.choose((at, each.version) for key, each, at in found if jobs[key].scored)
        for key, response, bought_at in found:
            self._found(jobs[key], response, bought_at)
        if self.cuts.suspects:
            self._drop_cached_cuts()
        for profile in self.accepted:  # a repair of the cache may have lost them
            if self.cache.note("profile", profile) is None and profile in self.profiles.settings:
                self.cache.remember("profile", profile, self.profiles.settings[profile])

    def _copy_from_the_stopped_run(self, keys: Sequence[str]) -> bool:
        """Under the tag that a change of version leads to, that version's replies are reused."""
        if self.cache.read_only or not (named := version_in(self.profiles.tag)):
            return False
        tag, version = named
        profiles = Profiles(self.backend, tag)
        jobs = map(self.jobs.__getitem__, keys)
        by_old_key = {cache_key(profiles.of(job.request), job.request): job for job in jobs}
        found = self.cache.get_many(list(by_old_key))
        wanted = [key for key, each, _ in found if each.version and is_same(each.version, version)]
        with self.cache.transaction():
            for key in wanted:
                self.cache.copy(key, by_old_key[key].key, by_old_key[key].profile)
        return bool(wanted)

    def _found(self, job: Job, stored: Response, bought_at: int) -> None:
        if job.stored and stored == job.stored:
            return  # it has been passed over already
        job.stored = stored
        if response := migrated_reply(self.backend, job.request, stored):
            self._answer_from_cache(job, response, bought_at)

    def _answer_from_cache(self, job: Job, response: Response, bought_at: int) -> None:
        if self.answer(job, response, bought_at):
            job.cached = True
            self.cached += 1
            self.accepted.add(job.profile)

    def _drop_cached_cuts(self) -> None:
        """By their counts alone, since the server that gave them may have been mended since."""
        counts = (job.response.input_tokens for job in self.jobs.values() if job.response)
        then = PromptCuts(most_counted=max(counts))
        then.limit = then.evident_limit((job.request, each) for job, each in self.take_suspects())
        self.drop_replies_cut_by(then)

    def take_suspects(self) -> list[tuple[Job, Response]]:
        """The jobs whose replies have a low count of tokens, and are yet to be judged."""
        keys, self.cuts.suspects = self.cuts.suspects, []
        return [(job, job.response) for job in map(self.jobs.__getitem__, keys) if job.response]

    def drop_replies_cut_by(self, cuts: PromptCuts) -> list[tuple[Job, Response]]:
        """Gives them, with their jobs, which are pending again."""
        answered = ((job, job.response) for job in self.jobs.values() if job.response)
        dropped = [(job, each) for job, each in answered if cuts.was_cut(job.request, each)]
        wasted = {id(response) for job, response in dropped if not job.cached}
        self.discarded += [each for each in self.bought if id(each) in wasted]
        self.bought = [each for each in self.bought if id(each) not in wasted]
        for job, _ in dropped:
            self.reopen(job)
        return dropped

    def answer(self, job: Job, response: Response, bought_at: int) -> bool:
        """Gives the job its response, unless that is another version's, which stops the model."""
        checked = response.version != self.versions.scored and not self.backend.spec.any_version
        if checked and job.scored and not self.versions.admit(response.version, bought_at):
            self.stop(Fault("halt", "Some of the model's replies come from another version"))
            return False
        job.response, job.bought_at = response, bought_at
        if LOW_COUNT in response.caveats:
            self.cuts.suspects.append(job.key)
        return True

    def reopen(self, job: Job) -> None:
        """Takes a job's response away, so that it is pending again."""
        self.cached -= job.cached
        job.response, job.cached = None, False

    def pending(self) -> list[Job]:
        if self.stopped:
            return []
        return [job for job in self.jobs.values() if not job.response and not job.error]

    def to_send(self, job: Job) -> Request:
        """Its request, less the shots that cannot fit. Raises a fault if none of it can."""
        request = job.request if job.most_shots is None else job.request.with_shots(job.most_shots)
        return self.cuts.fitted(request, self.backend.tokens_per_byte)

    def shorten(self, job: Job, sent: Request, too_long: Fault) -> None:
        """After a prompt proved too long, the job goes with a shot fewer, or else it fails."""
        if sent.can_lose_a_shot():
            job.most_shots = len(sent.prefix.shots) - 1
        else:
            self.fail(job, too_long)

    def store(self, key: str, profile: str, response: Response, batch: bool = False) -> Response:
        """Prices a reply and caches it at once. One to a prompt that was cut is only paid for."""
        job = self.jobs.get(key)
        if job and self.cuts.was_cut(job.request, response):
            self.shorten(job, as_sent(job.request, response), self.cuts.too_long())
            return self.discard(response, batch)
        response = self.cuts.screened(job.request, response) if job else response
        kept = response = replace(response, cost_usd=self._cost(response, batch))
        self.bought.append(response)
        self.accepted.add(profile)
        self.spent += response.cost_usd or 0.0
        try:
            kept = self.cache.put(key, profile, response, job.stored if job else None)
        finally:  # if the cache fails, this run still has the reply
            if job:
                job.stored = kept
                if self.answer(job, kept, int(time.time())) and self.on_reply:
                    self.on_reply(job)
        return response

    def amend(self, job: Job, response: Response) -> None:
        """Replaces the job's response by another reading of the same reply."""
        job.response = job.stored = self.cache.put(job.key, job.profile, response, job.stored)

    def discard(self, response: Response, batch: bool = False) -> Response:
        """Price one that was billed, and is not to be kept."""
        response = replace(response, cost_usd=self._cost(response, batch))
        self.discarded.append(response)
        self.spent += response.cost_usd or 0.0
        return response

    def add_spending(self, other: "ModelWork") -> None:
        self.bought += other.bought
        self.discarded += other.discarded
        self.cut += other.cut
        self.abandoned += other.abandoned
        self.spent += other.spent
        self.possibly_billed += other.possibly_billed

    def _cost(self, response: Response, batch: bool) -> float | None:
        """The backend's own figure, or else by its tokens. None where neither is known."""
        if response.cost_usd is not None:
            return response.cost_usd
        paid = self.backend.capabilities.billing == "paid"
        if self.tariff is None or (paid and (self.tariff is FREE or not response.input_tokens)):
            return None
        return self.tariff.cost(response, batch)

    def fail(self, job: Job, fault: Fault) -> bool:
        """Whether that stops the model."""
        if fault.stops_model and not self._may_be_the_item(job, fault):
            self.stop(fault)
            return True
        if fault.kind == "too_long" and (earlier := job.request.earlier):  # no more fits than did
            if job.stored and job.stored.shots_used != earlier.shots_used:
                self.amend(job, earlier)  # a reply that proved to be cut had taken its place
            self._answer_from_cache(job, earlier, job.bought_at)
            return False
        job.error = str(fault)
        self.failed += 1
        return False

    def _may_be_the_item(self, job: Job, fault: Fault) -> bool:
        """Parameters that have been accepted for other items are not what is wrong."""
        if fault.kind != "setup" or not fault.guessed:
            return False
        return job.profile in self.accepted or self.failed < _ITEMS_BEFORE_BLAMING_THE_SETUP

    def stop(self, reason: Exception) -> None:
        self.stopped = self.stopped or reason


def in_step(models: Sequence[ModelWork]) -> Iterator[list[tuple[ModelWork, Job]]]:
    """Pending jobs in sampling order, in rounds of one per model for the same item.

    Stopping after any round leaves the models with the same items, and those are what a
    `--limit` would have picked.
    """
    turns = []
    for number, model in enumerate(models):
        seen: Counter[Place] = Counter()
        for job in model.pending():
            turns.append((job.place, seen[job.place], number, job))
            seen[job.place] += 1
    turns.sort(key=lambda turn: turn[:3])
    for _, members in groupby(turns, key=lambda turn: turn[:2]):
        yield [(models[number], job) for *_, number, job in members]
