"""Labelling new rows with a run's prompt and model."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from promptbench_sg.api.in_memory import plain_rows
from promptbench_sg.api.settings import filled, models_of, with_defaults
from promptbench_sg.api.trust import Origin, vetted
from promptbench_sg.core import terminal
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.experiment import (
    OPTIONS,
    PREDICTING_OPTIONS,
    Execution,
    Experiment,
    ModelDefaults,
    names_file,
)
from promptbench_sg.core.files import atomic_write, user_path
from promptbench_sg.core.model_spec import ModelSpec
from promptbench_sg.core.options import PathLike, read_values
from promptbench_sg.export.recipe import draws_for_each_item
from promptbench_sg.labelling.labeller import Label, Labeller
from promptbench_sg.labelling.method import Method, result_to_repeat
from promptbench_sg.labelling.new_items import NewItems
from promptbench_sg.labelling.outcome import Labelled, Predictions
from promptbench_sg.labelling.output import ADDED, Output, is_labelled_file, output_for
from promptbench_sg.labelling.pricing import price_of
from promptbench_sg.labelling.rows import NewRows
from promptbench_sg.labelling.sources import file_of, tables_in
from promptbench_sg.labelling.spool import Spool
from promptbench_sg.procedures.base import Settings
from promptbench_sg.procedures.session import opened
from promptbench_sg.runs.manifest import Rescoring
from promptbench_sg.runs.quote import Quote
from promptbench_sg.runs.run import Run, as_run
from promptbench_sg.scoring.decide import Parser
from promptbench_sg.store.outputs import check_output

_TAKEN = {name: OPTIONS[name] for name in (*PREDICTING_OPTIONS, "precision", "models")}


def predict(
    run: Run | PathLike,
    rows: Any,
    *,
    task: str | None = None,
    cell: str | None = None,
    parser: Parser | None = None,
    out: PathLike | None = None,
    force: bool = False,
    **options: Any,
) -> Predictions:
    """Label new rows with the prompt, shots and model of a run, as `pbsg predict` does.

    `rows` is a file, a data frame, a list of dicts, or a list of texts. Each comes back with
    `prediction`, `confidence` and `status`, and under `precision` with `accepted`. With `out`,
    they go to that file instead, and are never all in memory. The other options are the command's
    flags. A failed request raises nothing: its row has the status `failed`.
    """
    outcome, labelled = predicted(run, rows, task, cell, parser, out, force, options)
    return Predictions(labelled, outcome.view())


def predicted(
    run: Run | PathLike,
    source: Any,
    task: str | None,
    cell: str | None,
    parser: Parser | None,
    out: PathLike | None,
    force: bool,
    options: Mapping[str, Any],
) -> tuple[Labelled | Quote, list[dict[str, Any]]]:
    """Label new rows. It gives the summary, and the rows unless they were written to `out`."""
    run, values, file = as_run(run), read_values(_TAKEN, options), file_of(source)
    if run.manifest.experiment is None:
        raise InputError("That run holds predictions made elsewhere, and has no model to ask.")
    method = Method(run, result_to_repeat(run, task, cell), parser, values.get("precision"))
    settings = _settings(run, method, values, file)
    how = settings.execution
    output = output_for(user_path(out), method.result.task) if out else None
    folder = _made_ready(output.path, file, run, force, how.dry_run) if output else None
    with closing(NewRows(folder)) as rows:
        items = NewItems(method.wordings)
        rows.read(tables_in(source if file else plain_rows(source), items), items, output)
        if method.precision is not None and method.threshold is None:
            rows.warnings.append(
                f"The run shows no threshold for a precision of {method.precision:g}%, so no row "
                "is accepted. Ask for less, or evaluate on more labelled items."
            )
        if how.dry_run:
            return price_of(method, rows, settings), []
        return _labelled(method, rows, settings, output)


def _labelled(
    method: Method, rows: NewRows, settings: Settings, output: Output | None
) -> tuple[Labelled, list[dict[str, Any]]]:
    _warn(rows.warnings, settings)
    quiet = replace(settings, execution=replace(settings.execution, progress=False))
    added = ADDED[:-1] if method.precision is None else ADDED
    with closing(Spool[Label](output.path.parent if output else None)) as labels:
        with opened(quiet) as session:
            labeller = Labeller(method, settings, session)
            for portion in labeller.labels(rows):
                labels.extend(portion)
        labelled = rows.beside(added, labels)
        if output:
            with atomic_write(output.path) as file:
                output.write(file, [*rows.columns, *added], labelled)
        outcome = labeller.outcome([*rows.warnings, *(output.warnings if output else ())])
        _warn([text for text in outcome.warnings if text not in rows.warnings], settings)
        return outcome.changed(output=str(output.path) if output else None), [] if output else list(
            labelled
        )


def _warn(warnings: Sequence[str], settings: Settings) -> None:
    for text in warnings if settings.execution.progress else ():
        terminal.say(f"warning: {text}")


def _made_ready(
    path: Path, source: Path | None, run: Run, force: bool, dry_run: bool
) -> Path | None:
    """Gives the output's folder, which has room for the rows where a temporary one may not."""
    if not force and source and path.exists() and source.exists() and path.samefile(source):
        raise InputError(f"{path} is the input. Name another file, or add --force to replace it.")
    if not force and path.is_file() and _is_data_of(run, path):
        raise InputError(f"{path} is the run's data. Name another file, or add --force.")
    check_output(path, is_labelled_file, force)
    if dry_run:
        return None
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    return path.parent


def _is_data_of(run: Run, path: Path) -> bool:
    """An earlier output becomes that once its labels are corrected, and still looks like ours."""
    named = (Path(x) for x in run.manifest.options.tasks if isinstance(x, str) and names_file(x))
    if any(each.exists() and each.samefile(path) for each in named):
        return True
    with path.open("rb") as file:  # a task file may name it
        checksum = hashlib.file_digest(file, "sha256").hexdigest()
    return any(each.sha256 == checksum for x in run.manifest.data.values() for each in x.values())


def _settings(run: Run, method: Method, values: Mapping[str, Any], file: Path | None) -> Settings:
    """The run's own cap was for its own items, and so does not hold here."""
    manifest, cell, defaults = run.manifest, method.result.cell, filled(ModelDefaults, values)
    method.extractors = [with_defaults(each, defaults) for each in method.extractors]
    experiment = Experiment(
        models=(_model(run, cell.model, values),),
        cache_tag=values.get("cache_tag", manifest.options.cache_tag),
    )
    steps = tuple(Rescoring(extract=each.to_table()) for each in method.extractors)
    settings = Settings(experiment, filled(Execution, values), manifest.changed(rescored=steps))
    if not manifest.read_from:
        return settings
    sent = [file] if file else []
    if draws_for_each_item(manifest, cell):
        sent += [Path(x) for x in manifest.options.tasks if isinstance(x, str) and names_file(x)]
    origin = Origin(Path(manifest.read_from), frozenset(values), (), defaults.base_url, sent)
    return vetted(settings, origin)


def _model(run: Run, title: str, values: Mapping[str, Any]) -> ModelSpec:
    """The run's, with any address, price or timeout that the user gives in place of its own."""
    if (model := run.manifest.model(title)) is None:
        raise InputError(f"That run does not say how to reach {title}.")
    if "models" in values:
        given = models_of(values["models"], ModelDefaults())
        if not (function := next((x.function for x in given if x.name == model.name), None)):
            raise InputError(f"`models` hands over a run's Python function, and it ran {title}.")
        model = replace(model, function=function)
    bare = replace(model, base_url=None, timeout=None, price_in=None, price_out=None)
    typed = with_defaults(bare, filled(ModelDefaults, values))
    return replace(model, **typed.settings())
