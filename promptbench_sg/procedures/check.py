"""`pbsg check`: one tiny request, sent as a run would send it, with a cache that is thrown away."""

from pathlib import Path
from tempfile import TemporaryDirectory

from promptbench_sg.backends.base import Backend
from promptbench_sg.backends.hosted.http import HttpBackend
from promptbench_sg.backends.registry import create_backend
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.experiment import Execution
from promptbench_sg.core.figures import total
from promptbench_sg.core.messages import Prefix, Request, Scoring
from promptbench_sg.core.model_spec import ModelSpec
from promptbench_sg.execution.execute import execute
from promptbench_sg.execution.money.budget import Budget
from promptbench_sg.execution.work import ModelWork
from promptbench_sg.runs.checked import Checked
from promptbench_sg.store.cache import Cache
from promptbench_sg.store.facts import establish_facts
from promptbench_sg.store.keys import Profiles

_INSTRUCTION, _QUESTION, _CHOICES = "Answer yes or no.", "Is ice cold?", ("yes", "no")
_HOW = Execution(attempts=2)
_ABOUT_LOGIT_SCORING = "--scoring generate"


def check(spec: ModelSpec) -> Checked:
    backend = create_backend(spec)
    methods: tuple[Scoring, ...] = ("generate", "logit")
    problems = {scoring: _ruled_out(backend, scoring) for scoring in methods}
    with TemporaryDirectory() as folder, Cache(Path(folder)) as cache:
        try:
            establish_facts(backend, cache, _HOW, needs_form=False)
            tries = _try_methods(backend, cache, problems)
        finally:
            backend.release()
    billed = [response for work in tries for response in (*work.bill.bought, *work.bill.discarded)]
    kept = [response for work in tries for response in work.bill.bought]
    warnings = [*backend.notes, *backend.warnings_about(kept)]
    if kept and tries[0].bill.tariff is None:
        warnings.append(f"The price of {spec.title} is unknown, so --budget needs --price IN,OUT.")
    return Checked(
        model=spec.title,
        error=None if kept else _problem_of(tries[-1]) if tries else problems["generate"],
        address=backend.credentials.public_url if isinstance(backend, HttpBackend) else None,
        scoring={str(scoring): problem for scoring, problem in problems.items()},
        reply=next((each.text for each in kept if each.text is not None), None),
        version=next((each.version for each in kept if each.version), None),
        input_tokens=sum(each.input_tokens for each in billed),
        output_tokens=sum(each.output_tokens for each in billed),
        reasoning_tokens=sum(each.reasoning_tokens for each in billed),
        cost_usd=total([each.cost_usd for each in billed]),
        warnings=tuple(dict.fromkeys(warnings)),
    )


def _ruled_out(backend: Backend, scoring: Scoring) -> str | None:
    try:
        backend.check_method(scoring, constrain=False)
    except InputError as error:
        return str(error).removeprefix(f"{backend.spec.title}: ")
    return None


def _try_methods(
    backend: Backend, cache: Cache, problems: dict[Scoring, str | None]
) -> list[ModelWork]:
    """Fills in `problems`. On a hosted API, a request for top tokens shows both methods at once."""
    tries = []
    capabilities = backend.capabilities
    if problems["logit"] is None:
        tries.append(work := _ask(backend, cache, "logit"))
        problem = problems["logit"] = _problem_of(work)
        shows_both = _ABOUT_LOGIT_SCORING not in (problem or "") and not capabilities.exact_scores
        if shows_both:
            problems["generate"] = problem
            return tries
    if problems["generate"] is None:
        tries.append(work := _ask(backend, cache, "generate"))
        problems["generate"] = _problem_of(work)
    return tries


def _ask(backend: Backend, cache: Cache, scoring: Scoring) -> ModelWork:
    capabilities = backend.capabilities
    prefix = Prefix("chat" if capabilities.takes_messages else "text", _INSTRUCTION)
    choices = _CHOICES if scoring == "logit" and capabilities.exact_scores else ()
    work = ModelWork(backend, cache, Profiles(backend, None))
    work.job(Request(prefix, _QUESTION, scoring, choices), "check", (0, 0, 0))
    execute([work], Budget(None), _HOW, more_to_come=True)
    return work


def _problem_of(work: ModelWork) -> str | None:
    (job,) = work.jobs.values()
    return None if job.response else job.error or str(work.stopped)
