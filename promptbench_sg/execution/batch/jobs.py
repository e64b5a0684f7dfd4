"""`pbsg batch`: the batch jobs on record, as their providers see them now."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from promptbench_sg.backends.base import Fault
from promptbench_sg.backends.hosted.backend import HostedBackend
from promptbench_sg.backends.hosted.batches.base import BatchApi
from promptbench_sg.backends.registry import create_backend
from promptbench_sg.core.errors import InputError, unknown
from promptbench_sg.core.model_spec import ModelSpec, parse_model
from promptbench_sg.execution.background import in_background
from promptbench_sg.execution.batch.journal import Submission, submissions
from promptbench_sg.store.cache import Cache


def _name(submission: Submission) -> str:
    return "+".join(submission.job_ids) or f"unconfirmed-{submission.token[:8]}"


def models_on_record(chosen: Iterable[Submission]) -> list[ModelSpec]:
    """The models that listing or cancelling these jobs would call."""
    return [parse_model(submission.model) for submission in chosen]


def list_jobs(cache: Cache) -> list[dict[str, Any]]:
    rows = []
    for submission in submissions(cache):
        try:
            api = _api_of(submission)
            states = _ask(api, submission, api.state)
            status = ", ".join(state.status for state in states) or "unconfirmed"
        except InputError as error:
            states, status = [], f"unknown: {error}"
        if states and all(s.ended for s in states) and all(map(cache.get, submission.rows)):
            if not cache.read_only:
                submission.forget(cache)  # its process died just after storing the last row
            continue
        rows.append(
            {
                "id": _name(submission),
                "model": submission.model["model"],
                "requests": len(submission.rows),
                "submitted": datetime.fromtimestamp(submission.at, UTC).isoformat("T", "seconds"),
                "status": status,
            }
        )
    return rows


def select(cache: Cache, names: Sequence[str], everything: bool) -> dict[str, Submission]:
    known = {_name(submission): submission for submission in submissions(cache)}
    if not (names or everything):
        raise InputError("Name the jobs, as pbsg batch list shows them, or add --all.")
    for name in set(names) - known.keys():
        raise unknown("batch job", name, known)
    return known if everything else {name: known[name] for name in names}


def cancel(cache: Cache, submission: Submission) -> None:
    """Cancels a job. It stays on record, so that the next run collects its finished rows."""
    if submission.guessed or not submission.job_ids:
        raise InputError(
            f"{_name(submission)} is not certain to be ours. Cancel it in the provider's console."
        )

    async def cancel_if_running(job: str) -> None:
        if not (await api.state(job)).ended:
            await api.cancel(job)

    api = _api_of(submission)
    submission.cancelled = True
    submission.save(cache)
    _ask(api, submission, cancel_if_running)


def _api_of(submission: Submission) -> BatchApi:
    backend = create_backend(parse_model(submission.model))
    if not (isinstance(backend, HostedBackend) and backend.batches):
        raise InputError(f"{backend.spec.title} has no batch API that we support.")
    backend.check_ready()
    return backend.batches


def _ask(
    api: BatchApi, submission: Submission, action: Callable[[str], Awaitable[Any]]
) -> list[Any]:
    """What the action gives for each of the submission's job ids."""
    answers: list[Any] = []

    async def work() -> None:
        async with api.transport.connected():
            with api.transport.faults():
                answers.extend([await action(job) for job in submission.job_ids])

    try:
        with in_background(work):
            pass
    except Fault as fault:
        raise InputError(f"{parse_model(submission.model).title}: {fault}") from None
    return answers
