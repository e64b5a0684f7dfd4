"""Running an experiment from Python."""

from dataclasses import replace
from typing import Unpack

from promptbench_sg.api.options import Models, Options, PathLike, Tasks
from promptbench_sg.api.session import Session, saved
from promptbench_sg.api.settings import Settings, settle
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.files import user_path
from promptbench_sg.runs.run import Run


def evaluate(models: Models, tasks: Tasks, **options: Unpack[Options]) -> Run:
    """Evaluate every model on every task, as `pbsg run` does.

    The run is saved only if `out` is given. Bad input raises InputError before any request. Failed
    requests raise nothing: they leave `run.complete` false, and `run.summary["errors"]` says why.
    """
    return run_settings(settle({"models": models, "tasks": tasks, **options}))


def run_experiment(path: PathLike, **options: Unpack[Options]) -> Run:
    """Run an experiment file, or repeat a run from its folder. Options override the file."""
    return run_settings(settle(options, user_path(path)))


def run_settings(settings: Settings) -> Run:
    """A run that was tuned or rescored is repeated with those steps."""
    steps = settings.record.get("rescored", ())
    if any("parser" in step for step in steps):
        raise InputError(
            "That run was rescored by a Python function, which its record does not hold. Repeat "
            "the run that it came from, and rescore that."
        )
    run = _tuned(settings) if "tuned" in settings.record else _plain(settings)
    if settings.execution.dry_run:
        return run
    for step in steps:
        from promptbench_sg.api.rescore import rescore

        again = rescore(run, regex=step.get("regex"), normalize=step.get("normalize"))
        spent = {key: run.summary[key] for key in ("usage", "errors")}
        run = replace(again, summary=again.summary | spent)
    return saved(run, settings.execution.out)


def _tuned(settings: Settings) -> Run:
    from promptbench_sg.api.tune import tuned_run

    return tuned_run(settings, settings.record["tuned"]["holdout"])


def _plain(settings: Settings) -> Run:
    with Session(settings).opened() as session:
        units = session.plan(session.materials)
        if settings.execution.dry_run:
            return session.price()
        session.execute()
        return session.finish(units)
