"""Writing a pack."""

import json
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.experiment import (
    IN_MEMORY,
    Experiment,
    names_file,
)
from promptbench_sg.packs import archive
from promptbench_sg.packs.description import Anonymiser
from promptbench_sg.planning.material import gather
from promptbench_sg.runs.run import Run
from promptbench_sg.store.bundle import export_bundle
from promptbench_sg.store.cache import Cache
from promptbench_sg.tasks.own.table import field_name
from promptbench_sg.tasks.packed import packed


def write_pack(run: Run, path: Path, cache: Path | None, with_data: bool) -> int:
    """Gives the number of replies."""
    if run.manifest.experiment is None or run.manifest.predictions:
        raise InputError(
            "That run holds predictions made elsewhere, which a pack cannot repeat. Hand over its "
            "folder instead."
        )
    if any(step.parser for step in run.manifest.rescored):
        raise InputError(
            "That run was rescored by a Python function, and a pack holds no code. Pack the run "
            "that it came from."
        )
    if any(str(name).startswith(IN_MEMORY) for name in run.manifest.options.tasks):
        raise InputError("That run's rows came from memory. Save them to a file, and run on that.")
    names = Anonymiser()
    description = names.description(run)
    members: dict[str, Path | bytes] = dict(_own_data(run, names)) if with_data else {}
    with Cache(cache) as source, TemporaryDirectory() as scratch:
        members[archive.RESPONSES] = bundle = Path(scratch, archive.RESPONSES)
        count = export_bundle(source, bundle, run.cache_keys())
        archive.write(path, description.view(), members)
    return count


def own_files(experiment: Experiment) -> list[str]:
    """The user's files that a run reads, beside its templates."""
    tasks = [name for name in experiment.tasks if isinstance(name, str) and names_file(name)]
    others = experiment.rationales, *experiment.perturb
    return [*tasks, *(str(each) for each in others if isinstance(each, Path))]


def _own_data(run: Run, names: Anonymiser) -> Iterator[tuple[str, Path | bytes]]:
    experiment = run.manifest.options
    if changes := [each for each in experiment.perturb if isinstance(each, Path)]:
        raise InputError(
            f"A pack cannot hold {changes[0].name}. Leave out --with-data, and hand the data and "
            "that file over beside the pack."
        )
    tasks = {}
    for file in filter(names_file, map(str, experiment.tasks)):
        [material] = gather(replace(experiment, tasks=(file,)))
        task = replace(material.task, template=names.path(material.task.template))
        recorded = run.manifest.data.get(task.name, {}).get(experiment.split)
        if recorded and recorded.sha256 != material.split.sha256:
            raise InputError(f"{file} has changed since the run, so its replies no longer fit.")
        trains = run.manifest.tuned or any(experiment.shots)
        splits = dict.fromkeys([experiment.split, *(["train"] if trains else [])])
        used = [field_name(str(name)) for name in (experiment.rationales, *experiment.slice)]
        tasks[os.path.basename(file)] = packed(task, splits, hidden=used)
    if tasks:
        yield archive.TASKS, json.dumps(tasks).encode()
    if isinstance(experiment.rationales, Path):
        yield archive.RATIONALES, experiment.rationales
