"""The one-way flow from settings to a finished run."""

import platform
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from promptbench_sg.api.settings import Settings
from promptbench_sg.backends.base import Fault
from promptbench_sg.backends.registry import create_backend
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.experiment import Cell, Experiment
from promptbench_sg.core.files import user_path
from promptbench_sg.core.version import __version__
from promptbench_sg.execution import outcome
from promptbench_sg.execution.work import ModelWork
from promptbench_sg.planning.material import Material, gather
from promptbench_sg.planning.plan import Unit, check_methods, plan, scorings
from promptbench_sg.prompting.vary import Variant
from promptbench_sg.runs import folder
from promptbench_sg.runs.run import Run, summarise
from promptbench_sg.store.cache import Cache, CacheError
from promptbench_sg.store.facts import establish_facts
from promptbench_sg.store.keys import Profiles
from promptbench_sg.tasks.registry import is_file_task

if TYPE_CHECKING:
    from promptbench_sg.execution.budget import Budget

_LIBRARIES = ("openai", "anthropic", "torch", "transformers", "peft", "jinja2", "numpy")


class Session:
    """The models, cache and budget of one command, over one plan or several."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.how = settings, settings.execution
        experiment = settings.experiment
        backends = [create_backend(spec) for spec in experiment.models]
        check_methods(backends, experiment)
        self.materials = gather(experiment, settings.record.get("templates"))
        # Every mistake in the data or a template shows before a model is fetched or started.
        for material in self.materials:
            for scoring in {each for backend in backends for each in scorings(backend, experiment)}:
                for name in material.template_names(scoring):
                    material.prompter(name, Variant()).render(material.items[0].example)
        if self.how.out and not self.how.dry_run:
            planned = {**settings.record, "experiment": experiment_table(experiment)}
            folder.check_target(self.how.out, planned)
        self.cache = Cache(self.how.cache)
        self.models = [
            ModelWork(b, self.cache, Profiles(b, experiment.cache_tag)) for b in backends
        ]
        self._budget: Budget | None = None

    @contextmanager
    def opened(self) -> Iterator["Session"]:
        experiment = self.settings.experiment
        try:
            for model in self.models:
                backend = model.backend
                if self.how.serve:
                    backend.serve_with(self.how.serve_args)
                needs_form = "auto" in experiment.form and "generate" in scorings(
                    backend, experiment
                )
                establish_facts(backend, self.cache, self.how, needs_form)
            yield self
        finally:
            for model in self.models:
                model.backend.release()
            self.cache.close()

    def plan(
        self, materials: Sequence[Material], wanted: Callable[[Cell], bool] | None = None
    ) -> list[Unit]:
        return plan(self.settings.experiment, materials, self.models, wanted)

    def execute(self, keep_loaded: bool = False) -> None:
        if self.how.offline:
            for model in self.models:
                if model.pending():
                    model.stop(Fault("halt", "Not in the cache"))
        if not any(model.pending() for model in self.models):
            return
        # A cached run needs none of these, and starts quicker without them.
        from promptbench_sg.execution.budget import Budget
        from promptbench_sg.execution.execute import execute
        from promptbench_sg.report.terminal.progress import Tally, showing_progress

        def tallies() -> list[Tally]:
            return [
                Tally(m.title, len(m.jobs), m.cached, len(m.bought), m.failed, m.spent, m.activity)
                for m in self.models
            ]

        self._budget = self._budget or Budget(self.how.budget)
        with showing_progress(tallies, self.how.progress):
            execute(self.models, self._budget, self.how, keep_loaded)
        if all(_never_started(model) for model in self.models):
            raise InputError(
                "\n".join(f"{m.title}: {str(m.stopped).rstrip('.')}." for m in self.models)
            )

    def price(self) -> Run:
        from promptbench_sg.execution.estimate import estimate

        run = summarise([], {}, notes=self._notes())
        run.summary |= {"dry_run": True, "complete": not any(m.pending() for m in self.models)}
        run.summary |= estimate(self.models, self.how)
        if self.cache.notes("job"):
            run.summary["warnings"].append("Rows in open batch jobs are counted, though paid for.")
        if self.how.budget is not None and "budget" not in run.summary:
            run.summary["warnings"].append("A price is unknown, so --budget would refuse to run.")
        return run

    def finish(self, units: Sequence[Unit]) -> Run:
        errors = [e for model in self.models for e in outcome.errors_of(model, self.how.offline)]
        notes = self._notes() + [w for m in self.models for w in outcome.version_warnings(m)]
        results = [outcome.result_of(unit) for unit in units]
        return summarise(results, self._record(), outcome.usage_of(self.models), notes, errors)

    def _notes(self) -> list[str]:
        notes = [note for model in self.models for note in model.backend.notes]
        if self.how.batch:
            direct = (model.title for model in self.models if not model.backend.hosted)
            notes += [f"{title} has no batch API, and runs directly." for title in direct]
        for material in self.materials:
            name, data = material.task.name, material.data_record()
            notes += material.warnings()
            if data.get("shots", {}).get("partial"):
                size = f"{data['shots']['n']:,} items"
                notes.append(f"{name}: the shots come from a partial training file ({size}).")
            then = self.settings.record.get("data", {}).get(name, {})
            if any(
                then[split]["sha256"] != data[split]["sha256"]
                for split in then.keys() & data.keys()
            ):
                notes.append(f"{name}: the data differs from what the recorded run used.")
        return list(dict.fromkeys(notes))

    def _record(self) -> dict[str, Any]:
        loaded = {name: sys.modules[name] for name in _LIBRARIES if name in sys.modules}
        return {
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            "experiment": experiment_table(self.settings.experiment),
            "templates": {
                material.task.name: {
                    _absolute(name): asdict(source) for name, source in material.sources.items()
                }
                for material in self.materials
            },
            "data": {material.task.name: material.data_record() for material in self.materials},
            "models": {
                model.title: {
                    "versions": outcome.versions(model),
                    "requests": list(model.profiles.settings.values()),
                }
                for model in self.models
            },
            "versions": {
                "promptbench-sg": __version__,
                "python": platform.python_version(),
                **{
                    name: str(getattr(module, "__version__", "")) for name, module in loaded.items()
                },
            },
        }


def _never_started(model: ModelWork) -> bool:
    cause = model.stopped
    at_setup = cause.kind == "setup" if isinstance(cause, Fault) else isinstance(cause, InputError)
    return at_setup and not isinstance(cause, CacheError) and not (model.bought or model.cached)


def _absolute(name: str) -> str:
    return str(user_path(name).absolute()) if is_file_task(name) else name


def experiment_table(experiment: Experiment) -> dict[str, Any]:
    """With absolute paths, so that the record can be run from any folder."""
    table = experiment.to_table()
    return table | {
        key: list(map(_absolute, table[key])) for key in ("tasks", "template") if key in table
    }


def saved(run: Run, out: Path | None) -> Run:
    """A run that cannot be saved is still shown, with the reason among its errors."""
    if out and not run.summary.get("dry_run"):
        try:
            run.save(out)
        except InputError as error:
            run.summary["errors"].append(str(error))
    return run
