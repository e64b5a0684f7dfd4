"""Running an experiment from Python."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from promptbench_sg.api.settings import Models, Tasks, settle, settle_values
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.files import is_zip, user_path
from promptbench_sg.core.options import PathLike
from promptbench_sg.procedures.base import Settings
from promptbench_sg.procedures.plain import PlainRun
from promptbench_sg.procedures.session import carry_out
from promptbench_sg.runs.quote import Quote
from promptbench_sg.runs.run import Run, public_run


def evaluate(models: Models, tasks: Tasks, **options: Any) -> Run:
    """Evaluate every model on every task, as `pbsg run` does.

    The options are its flags, with `_` for `-`. The run is saved only if `out` is given. Bad input
    raises InputError before any request. Failed requests raise nothing: they leave `run.complete`
    false, and `run.summary["errors"]` says why.
    """
    return public_run(run_settings(settle({"models": models, "tasks": tasks, **options})))


def run_experiment(path: PathLike, **options: Any) -> Run:
    """Run an experiment file, or repeat a run from its folder or pack. Options override those."""
    with prepared(options, user_path(path)) as settings:
        return public_run(run_settings(settings))


@contextmanager
def prepared(options: Mapping[str, Any], file: Path | None) -> Iterator[Settings]:
    """The settings of a run. Those of a pack last only as long as the block."""
    if file and is_zip(file):
        from promptbench_sg.packs.repeating import unpacking

        with unpacking(file, options) as pack:
            settings = settle_values(pack.options, pack.manifest)
            yield replace(settings, packed=pack.description, file=file)
    else:
        yield settle(options, file)


def tune(models: Models, tasks: Tasks, **options: Any) -> Run:
    """Race a grid's settings on training items, and evaluate each task's winner.

    It takes the options of `evaluate`, and those of `pbsg tune`, such as `propose`. The run holds
    the winners' results, `summary["tuning"]` the races, and `summary["gains"]` the winners' tests
    against the starting prompt.
    """
    settings = settle({"models": models, "tasks": tasks, **options}, tunes=True)
    return public_run(tune_settings(settings))


def run_settings(settings: Settings) -> Run | Quote:
    """A run that was tuned or rescored is repeated with those steps."""
    repeated = settings.repeated
    if any(step.parser for step in repeated.rescored):
        raise InputError(
            "That run was rescored by a Python function, which its record does not hold. Repeat "
            "the run that it came from, and rescore that."
        )
    if repeated.tuned:
        run = _tuned(settings)
    elif settings.experiment.until_clear:
        run = _until_clear(settings)
    elif settings.experiment.perturb:
        from promptbench_sg.procedures.perturbed import PerturbedRun

        run = carry_out(settings, PerturbedRun)
    else:
        run = carry_out(settings, PlainRun)
    if isinstance(run, Quote):
        extracts = any(step.extract for step in repeated.rescored)
        return _with_extraction(run, settings) if extracts else run
    if settings.imported:
        run = settings.imported.joined_with(run)
    if repeated.rescored:
        from promptbench_sg.procedures.rescoring import apply_steps

        run = apply_steps(run, repeated.rescored, settings.execution)
    return run if isinstance(run, Quote) else _saved(run, settings)


def _until_clear(settings: Settings) -> Run | Quote:
    from promptbench_sg.procedures.until_clear import UntilClear

    if settings.experiment.vote:
        raise InputError("--until-clear cannot weigh a --vote. Add that later, with pbsg rescore.")
    outcome = carry_out(settings, partial(UntilClear, repeated=settings.repeated))
    if isinstance(outcome, Run):
        return outcome
    note = "This is the price if --until-clear needs every item. It stops as soon as it can."
    return outcome.changed(warnings=(*outcome.warnings, note))


def _with_extraction(quote: Quote, settings: Settings) -> Quote:
    """What an extraction costs depends on the replies, so it is known once the cache has those."""
    from promptbench_sg.procedures.rescoring import apply_steps

    if not quote.complete:
        note = "The extraction is not priced, since it depends on replies that are yet to come."
        return quote.changed(warnings=(*quote.warnings, note))
    cached = replace(settings.execution, dry_run=False, offline=True, out=None)
    run = run_settings(
        replace(settings, execution=cached, repeated=settings.repeated.changed(rescored=()))
    )
    assert isinstance(run, Run)
    more = apply_steps(run, settings.repeated.rescored, settings.execution)
    assert isinstance(more, Quote)
    return more.changed(
        estimates=quote.estimates + more.estimates, warnings=quote.warnings + more.warnings
    )


def tune_settings(settings: Settings) -> Run | Quote:
    run = _tuned(settings)
    return run if isinstance(run, Quote) else _saved(run, settings)


def _tuned(settings: Settings) -> Run | Quote:
    from promptbench_sg.procedures.tune import Tune, tunable

    settings = tunable(settings)
    return carry_out(settings, partial(Tune, settings=settings))


def _saved(run: Run, settings: Settings) -> Run:
    """A run that cannot be saved is still shown, with the reason among its errors."""
    if settings.packed and (warning := settings.packed.differs_from(run)):
        run = run.amended(warnings=(warning, *run.figures.warnings))
    if note := settings.execution.note:
        run = Run(run.figures, run.every_result, run.manifest.changed(note=note))
    if out := settings.execution.out:
        try:
            run.save(out)
        except InputError as error:
            return run.amended(errors=(*run.figures.errors, str(error)))
    return run
