"""The tokens that pending requests are expected to use: by real replies, or else by rule."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from promptbench_sg.backends.hosted.usage import region_named
from promptbench_sg.core.messages import Prefix, Response
from promptbench_sg.execution.money.pricing import tier_asked_for
from promptbench_sg.execution.work import Job, ModelWork

_FEWEST_REPLIES, _MOST_REPLIES = 5, 200


@dataclass(frozen=True)
class Forecast:
    job: Job
    usage: Response
    output_range: tuple[int, int] | None
    """From no thinking to much, where nothing shows which to expect."""
    replies: int
    """How many cached replies its length goes by."""


@dataclass(frozen=True)
class _Lengths:
    """What some real replies show."""

    replies: int
    output: float
    input_factor: float = 1.0
    """The true count of a prompt's tokens, beside our estimate."""


def forecasts(model: ModelWork) -> Iterator[Forecast]:
    backend, jobs = model.backend, model.pending()
    density, region = (
        backend.tokens_per_byte,
        region_named(backend.spec.params.get("inference_geo")),
    )
    replies = _Replies(model)
    uses = Counter(job.request.prefix for job in jobs)
    written = set()
    for job in jobs:
        request, prefix = job.request, job.request.prefix
        output, spread = backend.expected_output(request), backend.output_range(request)
        tokens = request.expected_tokens(density)
        if real := replies.like(job):
            output, spread = min(round(real.output), backend.token_limit(request)), None
            tokens = round(tokens * real.input_factor)
        if request.more_room and job.stored:
            output, spread = max(output, job.stored.output_tokens), None
        usage = Response(
            input_tokens=tokens, output_tokens=output, tier=tier_asked_for(backend), region=region
        )
        if (read := replies.read_from_cache.get(prefix)) is not None:
            usage = replace(usage, cache_read_tokens=min(read, tokens))
        elif uses[prefix] > 1 and backend.caches_prefix(request):
            shared = round(prefix.size * density * (real.input_factor if real else 1))
            read = shared if prefix in written else 0
            usage = replace(usage, cache_read_tokens=read, cache_write_tokens=shared - read)
            written.add(prefix)
        yield Forecast(job, usage, spread, real.replies if real else 0)


class _Replies:
    """A model's cached replies. Those to this run's own requests say the most."""

    def __init__(self, model: ModelWork) -> None:
        self._model = model
        by_kind: dict[object, list[Job]] = defaultdict(list)
        by_prefix: dict[Prefix, list[int]] = defaultdict(list)
        for job in model.jobs.values() if model.pending() and not model.is_free else ():
            if job.response and job.response.input_tokens:
                by_kind[_kind(job)].append(job)
                by_prefix[job.request.prefix].append(job.response.cache_read_tokens)
        self._lengths = {kind: self._in_this_run(jobs) for kind, jobs in by_kind.items()}
        self._elsewhere: dict[str, _Lengths | None] = {}
        self.read_from_cache = {
            prefix: round(fmean(reads))
            for prefix, reads in by_prefix.items()
            if len(reads) >= _FEWEST_REPLIES and prefix.size
        }
        """A prefix -> how many tokens its requests have had from the provider's prompt cache."""

    def like(self, job: Job) -> _Lengths | None:
        if self._model.is_free:
            return None
        return self._lengths.get(_kind(job)) or self._to_other_prompts(job)

    def _in_this_run(self, jobs: Sequence[Job]) -> _Lengths | None:
        pairs = [(job.request, job.response) for job in jobs if job.response]
        if len(pairs) < _FEWEST_REPLIES:
            return None
        density = self._model.backend.tokens_per_byte
        estimated = sum(sent.as_sent_for(reply).expected_tokens(density) for sent, reply in pairs)
        counted = sum(reply.input_tokens for _, reply in pairs)
        output = fmean(reply.output_tokens for _, reply in pairs)
        return _Lengths(len(pairs), output, counted / estimated)

    def _to_other_prompts(self, job: Job) -> _Lengths | None:
        if job.profile not in self._elsewhere:
            replies = self._model.cache.some_of(job.profile, _MOST_REPLIES)
            lengths = [each.output_tokens for each in replies if each.input_tokens]
            enough = len(lengths) >= _FEWEST_REPLIES
            self._elsewhere[job.profile] = (
                _Lengths(len(lengths), fmean(lengths)) if enough else None
            )
        found = self._elsewhere[job.profile]
        # They may have been asked for a word, where this template asks for reasoning.
        asked_for = (job.request.max_tokens or 0) // 3
        return found and replace(found, output=max(found.output, asked_for))


def _kind(job: Job) -> object:
    return job.profile, job.task, job.request.max_tokens
