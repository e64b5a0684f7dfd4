"""`pbsg batch`: the batch jobs on record, as their providers see them now."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from datetime import UTC, datetime
from typing import Any, cast

from promptbench_sg.backends.base import Fault
from promptbench_sg.backends.hosted import HostedBackend
from promptbench_sg.backends.registry import create_backend
from promptbench_sg.core.errors import InputError, unknown
from promptbench_sg.core.model_spec import ModelSpec, parse_model
from promptbench_sg.execution.background import in_background
from promptbench_sg.execution.journal import Submission, submissions
from promptbench_sg.store.cache import Cache


def _name(submission: Submission) -> str:
    return "+".join(submission.job_ids) or f"unconfirmed-{submission.token[:8]}"


def models_on_record(chosen: Iterable[Submission]) -> list[ModelSpec]:
    """Those that listing or cancelling these jobs would call."""
    return [parse_model(submission.model) for submission in chosen]


def list_jobs(cache: Cache) -> list[dict[str, Any]]:
    rows = []
    for submission in submissions(cache):
        try:
            backend = _backend_of(submission)
            states = _ask(backend, submission, lambda backend, job: backend.job_state(job))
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
    """It stays on record, so that the next run collects the rows that were finished and billed."""
    if submission.guessed or not submission.job_ids:
        raise InputError(
            f"{_name(submission)} is not certain to be ours. Cancel it in the provider's console."
        )

    async def cancel_if_running(backend: HostedBackend, job: str) -> None:
        if not (await backend.job_state(job)).ended:
            await backend.cancel_job(job)

    backend = _backend_of(submission)
    submission.cancelled = True
    submission.save(cache)
    _ask(backend, submission, cancel_if_running)


def _backend_of(submission: Submission) -> HostedBackend:
    backend = create_backend(parse_model(submission.model))
    backend.check_ready()
    return cast(HostedBackend, backend)


def _ask(
    backend: HostedBackend,
    submission: Submission,
    action: Callable[[HostedBackend, str], Awaitable[Any]],
) -> list[Any]:
    answers: list[Any] = []

    async def work() -> None:
        async with backend.connected():
            with backend.faults():
                answers.extend([await action(backend, job) for job in submission.job_ids])

    try:
        with in_background(work):
            pass
    except Fault as fault:
        raise InputError(f"{backend.spec.title}: {fault}") from None
    return answers
