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
from promptbench_sg.backends.hosted.caveats import LOW_COUNT, with_caveat
from promptbench_sg.backends.hosted.room import MORE_ROOM
from promptbench_sg.core.messages import Prefix, Request, Response
from promptbench_sg.execution.cut_prompts import PromptCuts
from promptbench_sg.execution.money.bill import Bill
from promptbench_sg.execution.money.remembered_rates import RememberedRates
from promptbench_sg.execution.refusals import Refusals, is_ambiguous
from promptbench_sg.execution.versions import Versions, is_same, keep_to_one_code, version_in
from promptbench_sg.runs.usage import ModelUsage
from promptbench_sg.store.cache import Cache
from promptbench_sg.store.keys import Profiles, cache_key
from promptbench_sg.store.migrations.replies import migrated_reply

if TYPE_CHECKING:
    from promptbench_sg.execution.waiting.outage import Availability
    from promptbench_sg.execution.waiting.throttle import Throttle

_FEWEST_TO_OUTGROW, _SHARE_TO_OUTGROW = 3, 0.1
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
    """One model's jobs in a run, with all that lasts from round to round."""

    backend: Backend
    cache: Cache
    profiles: Profiles
    jobs: dict[str, Job] = field(default_factory=dict)
    cached: int = 0
    failed: int = 0
    in_flight: int = 0
    at_once: int = 1
    """How many replies of a model in this process can be waited for."""
    stopped: Exception | None = None
    """Why no more is sent to it."""
    activity: str = ""
    """What it is doing or waiting for, for the progress display."""
    accepted: set[str] = field(default_factory=set)
    """The profiles that have a response."""
    versions: Versions = field(default_factory=Versions)
    cuts: PromptCuts = field(default_factory=PromptCuts)
    refusals: Refusals = field(default_factory=Refusals)
    outgrown: int = 0
    """The replies that needed more than the usual room, and ended within it."""
    gets_more_room: bool = False
    """Whether so many did that every request now has it from the start."""
    on_reply: Callable[[Job], None] | None = None
    """Is told of each response that is bought, once it is stored."""
    forgotten: ModelUsage | None = None
    """What was used by the jobs that it no longer holds."""

    @property
    def title(self) -> str:
        return self.backend.spec.title

    @property
    def is_free(self) -> bool:
        return self.backend.capabilities.billing == "free"

    @property
    def has_bought(self) -> bool:
        return bool(self.bill.bought or (self.forgotten and self.forgotten.requests))

    @property
    def has_replies(self) -> bool:
        return self.has_bought or bool(
            self.cached or (self.forgotten and self.forgotten.cache_hits)
        )

    @property
    def awaits_a_probe(self) -> bool:
        """Whether its server may be cutting prompts or refusing all. Sending pauses until known."""
        return bool(self.cuts.suspects or self.refusals.suspected)

    @cached_property
    def bill(self) -> Bill:
        return Bill(self.backend)

    @cached_property
    def _rates(self) -> RememberedRates:
        return RememberedRates(self.bill, self.cache)

    @cached_property
    def throttle(self) -> "Throttle":
        from promptbench_sg.execution.waiting.throttle import Throttle  # slow, through asyncio

        return Throttle()

    @cached_property
    def availability(self) -> "Availability":
        from promptbench_sg.execution.waiting.outage import Availability

        return Availability()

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
        keep_to_one_code(self.backend, self.cache, (response for _, response, _ in found))
        self.versions.choose((at, each.version) for key, each, at in found if jobs[key].scored)
        for key, response, bought_at in found:
            self._found(jobs[key], response, bought_at)
        if self.cuts.suspects:
            self._drop_cached_cuts()
        self._give_all_more_room_if_outgrown()
        for profile in self.accepted:  # a repair of the cache may have lost them
            if self.cache.note("profile", profile) is None and profile in self.profiles.settings:
                self.cache.remember("profile", profile, self.profiles.settings[profile])

    def _copy_from_the_stopped_run(self, keys: Sequence[str]) -> bool:
        """Reuse a version's replies under the tag that a change to that version leads to."""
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
        response = migrated_reply(self.backend, job.request, stored, self._rates.by_tokens)
        if response is None and self.profiles.is_a_record:
            response = stored  # a pack cannot ask again
        if response and not self._asks_again_with_more_room(job, response):
            self._answer_from_cache(job, response, bought_at)

    def _asks_again_with_more_room(self, job: Job, response: Response) -> bool:
        """A reply whose thinking we cut stays in the cache, so that no run buys it twice."""
        if response.finish != "length" or self.profiles.is_a_record:
            return False
        if lacked_room := self.backend.lacked_room(job.request, response):
            job.request = replace(job.request, more_room=True)
            job.most_shots = response.shots_used
        return lacked_room

    def _give_all_more_room_if_outgrown(self) -> None:
        """Raises every token limit once many replies were cut, so that few are paid for twice."""
        earlier = self.forgotten.cache_hits + self.forgotten.requests if self.forgotten else 0
        answered = earlier + self.cached + len(self.bill.bought)
        if self.gets_more_room or self.outgrown >= max(
            _FEWEST_TO_OUTGROW, _SHARE_TO_OUTGROW * answered
        ):
            self.gets_more_room = True
            for job in self.pending():
                if self.backend.may_lack_room(job.request):
                    job.request = replace(job.request, more_room=True)

    def _answer_from_cache(self, job: Job, response: Response, bought_at: int) -> None:
        if self.answer(job, response, bought_at):
            job.cached = True
            self.cached += 1
            self.accepted.add(job.profile)

    def _drop_cached_cuts(self) -> None:
        """Drops cached replies to cut prompts, by their counts, as the server may be mended now."""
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
        self.bill.write_off(response for job, response in dropped if not job.cached)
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
        if MORE_ROOM in response.caveats and response.finish != "length":
            self.outgrown += 1
        return True

    def reopen(self, job: Job) -> None:
        """Takes a job's response away, so that it is pending again."""
        self.cached -= job.cached
        job.response, job.cached = None, False

    def pending(self) -> list[Job]:
        if self.stopped:
            return []
        return [job for job in self.jobs.values() if not job.response and not job.error]

    def exchanges(self) -> Iterator[tuple[Request, Response | None]]:
        """Each request that is answered, with its response, and each that is pending."""
        answered = ((job.request, job.response) for job in self.jobs.values() if job.response)
        yield from (each for each in answered if each[1].finish != "too_long")
        yield from ((job.request, None) for job in self.pending())

    def to_send(self, job: Job) -> Request:
        """Its request, less the shots that cannot fit. Raises a fault if none of it can."""
        request = job.request if job.most_shots is None else job.request.with_shots(job.most_shots)
        return self.cuts.fitted(request, self.backend.tokens_per_byte)

    def shorten(self, job: Job, sent: Request, too_long: Fault) -> None:
        """Give a job a shot fewer after its prompt proved too long, or else fail it."""
        if sent.can_lose_a_shot():
            job.most_shots = len(sent.prefix.shots) - 1
        else:
            self.fail(job, too_long)

    def store(self, key: str, profile: str, response: Response, batch: bool = False) -> Response:
        """Prices a reply and caches it at once. One to a prompt that was cut is only paid for."""
        job = self.jobs.get(key)
        if job and self.cuts.was_cut(job.request, response):
            self.shorten(job, job.request.as_sent_for(response), self.cuts.too_long())
            return self.bill.discard(response, batch)
        response = self.cuts.screened(job.request, response) if job else response
        kept = response = self.bill.buy(response, batch)
        self.accepted.add(profile)
        self.refusals.cleared.add(profile)
        try:
            kept = self.cache.put(
                key, profile, response, job.stored if job else self.cache.get(key)
            )
        finally:  # if the cache fails, this run still has the reply
            if job:
                job.stored = kept
                if self._asks_again_with_more_room(job, kept):
                    self.bill.discarded.append(self.bill.bought.pop())
                    self.bill.cut_thinking += 1
                elif self.answer(job, kept, int(time.time())) and self.on_reply:
                    self.on_reply(job)
        if self.outgrown and not self.gets_more_room:
            self._give_all_more_room_if_outgrown()
        return response

    def amend(self, job: Job, response: Response) -> None:
        """Replaces the job's response by another reading of the same reply."""
        job.response = job.stored = self.cache.put(job.key, job.profile, response, job.stored)

    def fail(self, job: Job, fault: Fault) -> bool:
        """Takes note of a job's last fault. True if that stops the model."""
        lasting = fault if fault.stops_model and not is_ambiguous(fault) else None
        if self.is_in_doubt(job, fault):
            lasting = self.refusals.of_the_setup(job.profile, fault, len(self.jobs))
            if lasting and job.profile in self.accepted:  # a rerun starts with the refused items
                self.refusals.suspected[job.profile], lasting = lasting, None
        if lasting:
            self.stop(lasting)
            return True
        if fault.kind == "too_long" and (earlier := job.request.earlier):  # no more fits than did
            if earlier.finish == "too_long":
                self.amend(job, earlier := self._too_long(fault))
            elif job.stored and job.stored.shots_used != earlier.shots_used:
                self.amend(job, earlier)  # a reply that proved to be cut had taken its place
            self._answer_from_cache(job, earlier, job.bought_at)
            return False
        self.failed += 1
        if fault.kind == "too_long" and job.scored:
            job.stored = self.cache.put(job.key, job.profile, self._too_long(fault), job.stored)
            self.answer(job, job.stored, int(time.time()))
        else:
            job.error = str(fault)
        return False

    def _too_long(self, fault: Fault) -> Response:
        """The cache keeps this for offline runs and packs. `recheck` sees if the context grows."""
        setting = self.cuts.setting or self.backend.context_setting
        return Response(
            finish="too_long", shots_used=0, context_setting=setting, stop_reason=str(fault)
        )

    def is_in_doubt(self, job: Job, fault: Fault) -> bool:
        """Notes a refusal that may concern every request, as none like it has got through."""
        # A provider can come to refuse what it took before, so its cached replies prove nothing.
        is_remote = self.backend.capabilities.transport == "http"
        working = self.refusals.cleared if is_remote else self.accepted
        if in_doubt := is_ambiguous(fault) and job.profile not in working:
            self.refusals.note(job.profile, job.key, fault)
        return in_doubt

    def settle_for_cut_reply(self, job: Job) -> None:
        """The provider allows no more room, so the reply whose thinking was cut is the answer."""
        assert job.stored
        self.amend(job, with_caveat(job.stored, MORE_ROOM))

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
