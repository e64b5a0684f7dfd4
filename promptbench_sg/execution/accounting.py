"""What each model's requests cost, and what went wrong with them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from promptbench_sg.core.figures import total
from promptbench_sg.core.messages import TOKEN_FIELDS
from promptbench_sg.core.text import counted, dollars, listed
from promptbench_sg.execution.cut_prompts import limit_behind
from promptbench_sg.execution.work import Job, ModelWork
from promptbench_sg.runs.manifest import ModelRequests
from promptbench_sg.runs.usage import ModelUsage, Usage
from promptbench_sg.store.cache import CacheError
from promptbench_sg.store.keys import cache_key

_MISSES_TO_EXPLAIN = 20
_ERRORS_TO_SHOW = 3
_LAST_TIME = 2**33


def usage_of(models: Sequence[ModelWork]) -> Usage:
    return Usage(tuple(map(_usage, models)))


def _usage(model: ModelWork) -> ModelUsage:
    cached = [job.response for job in model.jobs.values() if job.cached and job.response]
    billed = [*model.bill.bought, *model.bill.discarded]
    held = ModelUsage(
        model=model.title,
        requests=len(model.bill.bought),
        cache_hits=model.cached,
        **{name: sum(getattr(each, name) for each in billed) for name in TOKEN_FIELDS},
        cost_usd=total([response.cost_usd for response in billed]),
        possibly_billed_usd=model.bill.possibly_billed,
        saved_usd=total([response.cost_usd for response in cached]),
        versions=_versions_of(model.jobs.values()),
        hosts=_hosts_of(model.jobs.values()),
    )
    if not (earlier := model.forgotten):
        return held
    counts = ("requests", "cache_hits", *TOKEN_FIELDS)
    return held.changed(
        **{name: getattr(earlier, name) + getattr(held, name) for name in counts},
        cost_usd=total([earlier.cost_usd, held.cost_usd]),
        saved_usd=total([earlier.saved_usd, held.saved_usd]),
        versions=tuple(sorted({*earlier.versions, *held.versions})),
        hosts=tuple(sorted({*earlier.hosts, *held.hosts})),
    )


def forget_jobs(model: ModelWork) -> None:
    """Keeps only the sums of its jobs and replies, so that memory does not grow with the rounds."""
    model.forgotten = _usage(model)
    model.jobs, model.cached, model.outgrown, model.bill.cut_thinking = {}, 0, 0, 0
    model.bill.bought, model.bill.discarded, model.bill.cut_short = [], [], 0


def spending_so_far(models: Sequence[ModelWork]) -> str:
    """What a run that is broken off has cost, since it saves no summary. Empty if nothing."""
    paid = [model for model in models if not model.is_free]
    usage, parts = usage_of(paid), []
    if (spent := usage.dollars()) != 0:
        amount = "an unknown sum" if spent is None else dollars(spent)
        parts.append(f"This run spent {amount} on {counted(usage.count('requests'), 'request')}.")
    if abandoned := sum(model.bill.abandoned for model in paid):
        parts.append(f"It left {counted(abandoned, 'request')} in flight, which may be billed.")
    if most := usage.dollars("possibly_billed_usd"):
        parts.append(f"What it sent without reading a reply may cost up to {dollars(most)}.")
    return " ".join(parts)


def _versions_of(jobs: Iterable[Job]) -> tuple[str, ...]:
    responses = (job.response for job in jobs)
    return tuple(sorted({each.version for each in responses if each and each.version}))


def _hosts_of(jobs: Iterable[Job]) -> tuple[str, ...]:
    return tuple(sorted({job.response.host for job in jobs if job.response and job.response.host}))


def requests_of(model: ModelWork) -> ModelRequests:
    """What the manifest says of the model: its profiles, and the replies that were scored."""
    scored = [job for job in model.jobs.values() if job.response and job.scored]
    versions = _versions_of(scored)
    if versions[1:] and model.versions.scored and not model.backend.spec.any_version:
        versions = (model.versions.scored,)  # the others are its path, as a bundle shortens it
    times = [job.bought_at for job in scored]
    return ModelRequests(
        versions,
        tuple(map(dict, model.profiles.settings.values())),
        (_in_iso_8601(min(times)), _in_iso_8601(max(times))) if times else None,
    )


def _in_iso_8601(unix_time: int) -> str:
    possible = min(max(unix_time, 0), _LAST_TIME)  # an imported entry can claim any
    return datetime.fromtimestamp(possible, UTC).isoformat(timespec="seconds")


def response_warnings(model: ModelWork) -> Iterator[str]:
    yield from _version_warnings(model)
    if len(hosts := _hosts_of(model.jobs.values())) > 1:
        yield (
            f"{model.title} was served by {listed(hosts)}, whose answers can differ a little. To "
            f"""keep to one, add ,param.provider={{"only":["{hosts[0]}"]}}."""
        )
    yield from _cost_warnings(model)
    yield from _context_warnings(model)
    yield from model.backend.warnings_about(j.response for j in model.jobs.values() if j.response)


def _cost_warnings(model: ModelWork) -> Iterator[str]:
    bill = model.bill
    if bill.cut_short:
        yield (
            f"{model.title}: to fit the budget, requests went with a lower token limit, which cut "
            f"{bill.cut_short:,} of {bill.cut_short + len(bill.bought):,} replies. Those were paid "
            "for and dropped, and are asked for again with more room."
        )
    if bill.cut_thinking and not model.is_free:
        yield (
            f"{model.title}: the usual token limit cut its thinking on "
            f"{counted(bill.cut_thinking, 'request')}. Such a reply is paid for, and is asked for "
            "again with more room."
        )
    if bill.overrun and model.backend.capabilities.limit_holds:
        yield (
            f"{model.title}: a reply cost ${bill.overrun:.2g} more than its worst case, so its "
            "price or its token limit is not what it should be. From then on, more was set aside "
            "for each request."
        )


def _context_warnings(model: ModelWork) -> Iterator[str]:
    responses = (job.response for job in model.jobs.values())
    limits = (limit_behind(each) for each in responses if each and each.context_setting)
    if limit := model.cuts.limit or max(filter(None, limits), default=None):
        yield (
            f"{model.title}: its server cuts a prompt to {limit:,} tokens without saying so, and "
            "longer ones are treated as too long. Raise its context (on Ollama, "
            "OLLAMA_CONTEXT_LENGTH), and run again."
        )


def _version_warnings(model: ModelWork) -> Iterator[str]:
    """Says if the name has moved to another version since the last run that bought from it."""
    if not model.backend.capabilities.name_may_move:
        return
    name = "|".join(map(str, model.backend.identity().values()))
    now = next((each.version for each in reversed(model.bill.bought) if each.version), None)
    before = model.cache.note("version", name) if now else None
    if before and before != now and not (model.versions.others or model.backend.spec.any_version):
        yield f"{model.title} now reports the version {now}. Earlier runs got {before}."
    if now and not model.stopped:
        model.cache.remember("version", name, now)


def errors_of(model: ModelWork, offline: bool, among_others: bool) -> Iterator[str]:
    missing = [job for job in model.jobs.values() if job.response is None]
    share = f"{len(missing):,} of {len(model.jobs):,}"
    if model.versions.others:
        advice = past_mixed_versions(model, among_others)
        yield f"{model.title} stopped, with {share} requests not scored. {advice}"
    elif missing and offline:
        why = _why_missing(model)
        yield f"{model.title}: {share} responses are missing from the cache. {why}"
    elif model.stopped and (missing or isinstance(model.stopped, CacheError)):
        why = str(model.stopped).rstrip(".")
        yield f"{model.title} stopped, with {share} requests unanswered. {why}."
    reasons = Counter(job.error for job in missing if job.error)
    for reason, count in reasons.most_common(_ERRORS_TO_SHOW):
        yield f"{model.title}: {counted(count, 'request')} failed. {reason.rstrip('.')}."


def past_mixed_versions(model: ModelWork, among_others: bool) -> str:
    """How to go on with a model that stopped at a reply of another version."""
    times = (job.bought_at for job in model.jobs.values() if job.response and job.scored)
    return model.versions.way_on(max(times, default=0), model.profiles.tag, among_others)


def _why_missing(model: ModelWork) -> str:
    """What sets the missing requests apart from the nearest that the cache has."""
    if any(job.stored and not job.response for job in model.jobs.values()):
        return (
            "Those that it has are no answers, as when the server had cut their prompt, or the "
            "token limit their thinking."
        )
    profiles = model.cache.notes("profile")
    missing = (job for job in model.jobs.values() if job.response is None)
    nearest: list[str] | None = None
    for job in islice(missing, _MISSES_TO_EXPLAIN):
        ours = _flat(model.profiles.settings[job.profile])
        for profile, settings in profiles.items():
            if model.cache.get(cache_key(profile, job.request)):
                theirs = _flat(settings)
                differences = [
                    f"{name} {theirs.get(name, 'unset')} (here {ours.get(name, 'unset')})"
                    for name in ours | theirs
                    if ours.get(name) != theirs.get(name)
                ]
                nearest = min(nearest or differences, differences, key=len)
    if nearest:
        return f"It has the same prompts with {', '.join(nearest)}."
    if model.cached or profiles.keys() & model.profiles.settings.keys():
        return "It has this model with other prompts: check the template, shots, seed and limit."
    known = sorted({f"{each['provider']}:{each['model']}" for each in profiles.values()})
    return f"The cache in {model.cache.folder} has {', '.join(known[:8]) or 'no responses'}."


def _flat(settings: Any) -> dict[str, Any]:
    return {**{k: v for k, v in settings.items() if k != "parameters"}, **settings["parameters"]}
