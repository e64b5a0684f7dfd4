"""Carrying out a procedure: its rounds share the models, the cache and the budget."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from promptbench_sg.backends.base import Backend, Fault, ModelFacts
from promptbench_sg.backends.registry import create_backend
from promptbench_sg.core import terminal
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.model_spec import ModelSpec
from promptbench_sg.execution.accounting import spending_so_far
from promptbench_sg.execution.money.pricing import spending_warnings
from promptbench_sg.execution.probe import judge_suspects
from promptbench_sg.execution.recheck import recheck
from promptbench_sg.execution.results import queue, result_of
from promptbench_sg.execution.work import ModelWork
from promptbench_sg.planning.grid import check_methods, scorings
from promptbench_sg.planning.material import Material, gather
from promptbench_sg.planning.parts import in_halves
from promptbench_sg.procedures.account import account_of, notes_of
from promptbench_sg.procedures.base import Outcome, Procedure, Reply, Round, Settings, Setup
from promptbench_sg.procedures.first_replies import FirstReplies
from promptbench_sg.procedures.large_cost import LargeCost
from promptbench_sg.procedures.rationales import WithRationales
from promptbench_sg.prompting.vary import Variant
from promptbench_sg.runs.quote import Quote
from promptbench_sg.runs.run import Run
from promptbench_sg.store import folder
from promptbench_sg.store.cache import Cache, CacheError
from promptbench_sg.store.facts import establish_facts
from promptbench_sg.store.keys import PackedProfiles, Profiles

if TYPE_CHECKING:
    from promptbench_sg.execution.money.budget import Budget


def carry_out(settings: Settings, procedure: Callable[[Setup], Procedure]) -> Run | Quote:
    """The run that a procedure produces, or under `--dry-run` its price."""
    if isinstance(writer := settings.experiment.rationales, ModelSpec):
        procedure = partial(WithRationales, model=writer, then=procedure)
    quote = partial(_quote, settings, procedure)
    if settings.execution.dry_run:
        return quote()
    with opened(settings) as session:
        return session.run(procedure(session.setup), LargeCost(settings.execution, quote))


def _quote(settings: Settings, procedure: Callable[[Setup], Procedure]) -> Quote:
    """A dry run. It has a session of its own, since pricing queues work that may never be sent."""
    how = replace(settings.execution, dry_run=True)
    with opened(replace(settings, execution=how)) as session:
        return session.quote(procedure(session.setup))


@contextmanager
def opened(settings: Settings) -> Iterator["Session"]:
    experiment, how = settings.experiment, settings.execution
    backends = [create_backend(spec) for spec in experiment.models]
    materials = gather(experiment, settings.repeated.templates)
    if settings.imported:
        materials = list(map(settings.imported.narrowed, materials))
    if settings.tuning:
        materials = list(map(in_halves, materials))
    check_methods(backends, materials, experiment)
    # Every mistake in the data or a template shows before a model is fetched or started.
    for material in materials:
        for scoring in dict.fromkeys(s for each in backends for s in scorings(each, material)):
            for name in material.template_names(scoring):
                material.prompter(name, Variant()).render(material.items[0].example)
    if how.out:
        planned = settings.repeated.changed(experiment=experiment.as_recorded())
        folder.check_target(how.out, planned.view())
    with Cache(how.cache) as cache:
        session = Session(settings, cache, materials, backends)
        try:
            for backend in backends:
                generates = any("generate" in scorings(backend, each) for each in materials)
                session.admit(backend, needs_form=generates and "auto" in experiment.form)
            yield session
        finally:
            session.release()


class Session:
    def __init__(
        self,
        settings: Settings,
        cache: Cache,
        materials: Sequence[Material],
        backends: Sequence[Backend],
    ) -> None:
        self._settings, self._how, self._cache = settings, settings.execution, cache
        self.setup = Setup(materials, backends, self._backend_for, lambda work: self.queue(work)())
        self._models: dict[Backend, ModelWork] = {}
        self._budget: Budget | None = None
        self._first_replies = FirstReplies(_warn)
        self._about_units: dict[str, None] = {}

    def admit(self, backend: Backend, needs_form: bool) -> None:
        if packed := self._settings.packed and self._settings.packed.models.get(backend.spec.title):
            backend.facts = ModelFacts(chat_template=packed.chat_template)
            pinned = PackedProfiles(backend, packed.profiles, self._cache.get)
            self._models[backend] = ModelWork(backend, self._cache, pinned)
            return
        profiles = Profiles(backend, self._settings.experiment.cache_tag)
        self._models[backend] = ModelWork(backend, self._cache, profiles)
        if self._how.serve:
            backend.serve_with(self._how.serve_args)
        establish_facts(backend, self._cache, self._how, needs_form)

    @property
    def models(self) -> list[ModelWork]:
        return list(self._models.values())

    @contextmanager
    def spending_told_if_interrupted(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            if spending := spending_so_far(self.models):
                terminal.say(f"\n{spending}")
            raise

    def release(self) -> None:
        for backend in self._models:
            backend.release()

    def run(self, procedure: Procedure, large_cost: LargeCost) -> Run:
        rounds = procedure.rounds()
        with self.spending_told_if_interrupted(), suppress(StopIteration):
            work = next(rounds)
            confirm = partial(large_cost.confirm, only_round=work.last)
            while True:
                work = rounds.send(self.answer(work, confirm))
        models = self.models
        account = account_of(self._settings, self.setup.materials, models)
        reached = bool(self._budget and self._budget.was_reached)
        return procedure.conclude(replace(account, budget_reached=reached))

    def quote(self, procedure: Procedure) -> Quote:
        from promptbench_sg.execution.quoting import quote

        rounds = procedure.worst_case()
        for work in rounds:
            self.queue(work)
        models = self.models
        notes = notes_of(self._settings, self.setup.materials, models)
        found = quote(models, self._how, notes)
        # The limits that fit a budget are those of a single round.
        return found if len(rounds) == 1 else found.changed(budget=None)

    def _backend_for(self, spec: ModelSpec) -> Backend:
        backend = next((each for each in self._models if each.spec == spec), None)
        if backend is None:
            self.admit(backend := create_backend(spec), needs_form=True)
        return backend

    def queue(self, work: Round) -> Callable[[], Outcome]:
        """Gives the function that reads the round's outcome, once it has been sent."""
        positions = {each.task.name: n for n, each in enumerate(self.setup.materials)}
        units = [
            queue(unit, self._models[unit.backend], positions.get(unit.material.task.name, 0))
            for unit in work.units
        ]
        self._about_units |= dict.fromkeys(text for unit in work.units for text in unit.warnings)
        jobs = [
            self._models[call.backend].job(call.request, call.task, (number, 0, 0), scored=False)
            for number, call in enumerate(work.calls)
        ]
        for model in self._models.values():
            model.look_up_all()
        if self._how.progress and not self._how.dry_run:
            self._first_replies.watch(units)
        return lambda: Outcome(
            list(map(result_of, units)),
            [Reply(job.key, job.response) for job in jobs],
            stopped=any(model.stopped for model in self._models.values()),
        )

    def answer(
        self, work: Round, confirm_cost: Callable[[Sequence[ModelWork]], None] = lambda _: None
    ) -> Outcome:
        outcome = self.queue(work)
        models = self.models
        for model in models:
            if model.title in self._settings.cached_only and model.pending():
                model.stop(Fault("halt", "The cache lacks them, and --add-model buys only its own"))
        waiting = sum(len(model.pending()) for model in models)
        if self._how.offline:
            for model in filter(ModelWork.pending, models):
                model.stop(Fault("halt", "Not in the cache"))
            return outcome()
        if waiting:
            confirm_cost(models)
        for model in models:
            if model.title not in self._settings.cached_only:
                recheck(model, partial(self._try_directly, attempts=1))
        if (with_stale_ones := sum(len(model.pending()) for model in models)) > waiting:
            confirm_cost(models)
        if with_stale_ones:
            self._send(more_to_come=not work.last)
        while any(model.cuts.suspects for model in models):  # the sending has paused for these
            for model in models:
                judge_suspects(model, partial(self._try_directly, attempts=self._how.attempts))
            if any(map(ModelWork.pending, models)):
                self._send(more_to_come=not work.last)
        return outcome()

    def _send(self, more_to_come: bool) -> None:
        # A cached run needs none of these, and starts quicker without them.
        from promptbench_sg.execution.execute import execute
        from promptbench_sg.report.terminal.progress import Tally, showing_progress

        models = self.models

        def tally(model: ModelWork) -> Tally:
            bill, activity = model.bill, model.activity
            if bill.overrun and not activity:
                activity = f"a reply cost ${bill.overrun:.2g} more than its worst case"
            counts = len(model.jobs), model.cached, len(bill.bought), model.failed
            return Tally(model.title, *counts, bill.spent, activity)

        budget = self._opened_budget()
        with showing_progress(lambda: list(map(tally, models)), self._how.progress):
            execute(models, budget, self._how, more_to_come)
        if all(_never_started(model) for model in models):
            raise InputError("\n".join(f"{m.title}: {str(m.stopped).rstrip('.')}." for m in models))

    def _try_directly(self, model: ModelWork, attempts: int) -> None:
        from promptbench_sg.execution.execute import execute

        how = replace(self._how, batch=False, attempts=attempts)
        execute([model], self._opened_budget(), how, more_to_come=True)

    def _opened_budget(self) -> "Budget":
        from promptbench_sg.execution.money.budget import Budget

        if self._budget is None:
            self._budget = Budget(self._how.budget)
            self._warn_before_spending()
        return self._budget

    def _warn_before_spending(self) -> None:
        about_data = (text for each in self.setup.materials for text in each.readers_warnings())
        to_ask = (backend for backend, model in self._models.items() if model.pending())
        about_cost = (*spending_warnings(to_ask, self._how), *self._about_buying_again())
        for text in (*about_data, *self._about_units, *about_cost) if self._how.progress else ():
            _warn(text)

    def _about_buying_again(self) -> Iterator[str]:
        """A run's folder does not record its cache, which may be forgotten when it is repeated."""
        repeated, asked = self._settings.repeated, self._settings.experiment
        if not repeated.experiment or repeated.experiment.to_table() != asked.to_table():
            return
        for model in self.models:
            before = repeated.models.get(model.title)
            if before and before.bought and not (model.has_replies or model.is_free):
                yield (
                    f"This cache has none of that run's replies of {model.title}, so they are "
                    "bought again. If the run had its own --cache, stop and give the same."
                )


def _warn(text: str) -> None:
    terminal.say(f"warning: {text}")


def _never_started(model: ModelWork) -> bool:
    cause = model.stopped
    at_setup = cause.kind == "setup" if isinstance(cause, Fault) else isinstance(cause, InputError)
    return at_setup and not isinstance(cause, CacheError) and not model.has_replies
