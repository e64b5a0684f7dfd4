"""`pbsg score`: a run from results that were made elsewhere."""

from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from promptbench_sg.api.settings import filled
from promptbench_sg.compare.findings import with_verdict
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.experiment import Experiment, read_options
from promptbench_sg.core.version import __version__
from promptbench_sg.importing.imported import Imported
from promptbench_sg.importing.logs.files import log_files
from promptbench_sg.importing.logs.gathering import import_logs
from promptbench_sg.importing.submissions import (
    has_submission_files,
    import_submission,
    is_submission,
)
from promptbench_sg.importing.tables.table import import_table
from promptbench_sg.runs.run import Run
from promptbench_sg.runs.summarise import summarise
from promptbench_sg.tasks.registry import find_tasks, is_file_task


def score_predictions(
    path: Path, name: str | None, metric: str | None, options: Mapping[str, Any]
) -> Run:
    values = read_options(options)
    experiment = filled(Experiment, values)
    imported = _imported(path, name, metric, experiment)
    manifest = imported.manifest.changed(
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        versions={"promptbench-sg": __version__, **imported.manifest.versions},
    )
    run = with_verdict(summarise(imported.results, manifest, notes=imported.notes))
    run.save(values["out"])
    return run


def _imported(path: Path, name: str | None, metric: str | None, experiment: Experiment) -> Imported:
    if not path.exists():
        raise InputError(f"Cannot read {path}: No such file or directory.")
    if not has_submission_files(path) and (logs := log_files(path)):
        return import_logs(logs, name, metric, experiment)
    if metric:
        raise InputError(f"--metric chooses among the scores in a tool's log, and {path} is none.")
    if not any(is_file_task(str(task)) for task in experiment.tasks):
        tasks = find_tasks(experiment.tasks, experiment.label, experiment.answer)
        asked = [task.name for task in tasks]
        if is_submission(path, asked):
            return import_submission(path, name or path.resolve().stem, asked, experiment)
    return import_table(path, name, experiment)
