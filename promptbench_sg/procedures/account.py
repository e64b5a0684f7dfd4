"""The account of a session: what it used, what the user should know, and how to repeat it."""

import sys
from collections.abc import Sequence
from datetime import UTC, datetime

from promptbench_sg.core.experiment import absolute_name
from promptbench_sg.core.version import __version__
from promptbench_sg.execution.accounting import errors_of, requests_of, response_warnings, usage_of
from promptbench_sg.execution.money.pricing import spending_warnings
from promptbench_sg.execution.work import ModelWork
from promptbench_sg.planning.material import Material
from promptbench_sg.procedures.base import Account, Settings
from promptbench_sg.runs.manifest import Manifest
from promptbench_sg.scoring.parsing import PARSER_VERSION

_LIBRARIES = ("openai", "anthropic", "torch", "transformers", "peft", "jinja2", "numpy")


def account_of(
    settings: Settings, materials: Sequence[Material], models: Sequence[ModelWork]
) -> Account:
    found = [text for model in models for text in response_warnings(model)]
    offline = settings.execution.offline
    return Account(
        _manifest(settings, materials, models),
        usage_of(models),
        notes=notes_of(settings, materials, models) + found,
        errors=[text for model in models for text in errors_of(model, offline, len(models) > 1)],
        keys=sorted({key for model in models for key, job in model.jobs.items() if job.response}),
    )


def notes_of(
    settings: Settings, materials: Sequence[Material], models: Sequence[ModelWork]
) -> list[str]:
    notes = [*settings.notes, *(note for model in models for note in model.backend.notes)]
    uncached = (model.backend for model in models if model.cached < len(model.jobs))
    notes += spending_warnings(uncached, settings.execution)
    for material in materials:
        name, now = material.task.name, material.data_files()
        notes += material.warnings()
        then = settings.repeated.data.get(name, {})
        shared = () if name in settings.repeated.logs else then.keys() & now.keys()
        if any(then[split].sha256 != now[split].sha256 for split in shared):
            notes.append(f"{name}: the data differs from what the recorded run used.")
    return list(dict.fromkeys(notes))


def _manifest(
    settings: Settings, materials: Sequence[Material], models: Sequence[ModelWork]
) -> Manifest:
    loaded = {name: sys.modules[name] for name in _LIBRARIES if name in sys.modules}
    return Manifest(
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        experiment=settings.experiment.as_recorded(),
        budget=settings.execution.budget,
        read_from=str(settings.file) if settings.file else None,
        templates={
            each.task.name: {absolute_name(name): source for name, source in each.sources.items()}
            for each in materials
        },
        data={each.task.name: each.data_files() for each in materials},
        models={model.title: requests_of(model) for model in models},
        versions={
            "promptbench-sg": __version__,
            "parser": str(PARSER_VERSION),
            "python": sys.version.split()[0],
            **{name: str(getattr(module, "__version__", "")) for name, module in loaded.items()},
        },
    )
