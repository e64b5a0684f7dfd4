"""Writing a pack, and repeating the run that one holds."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from promptbench_sg.api.settings import settle, settle_values, system_file
from promptbench_sg.backends.registry import backend_class, create_backend
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.experiment import IN_MEMORY, Experiment, names_file, read_options
from promptbench_sg.core.files import user_folder
from promptbench_sg.core.frozen import checked
from promptbench_sg.core.model_spec import parse_model
from promptbench_sg.core.options import options_of, read_values
from promptbench_sg.planning.material import gather
from promptbench_sg.procedures.base import Settings
from promptbench_sg.runs.run import Run
from promptbench_sg.runs.study import OF_THIS_MACHINE, Anonymiser, Study
from promptbench_sg.store import pack
from promptbench_sg.store.bundle import Imported, export_bundle, import_bundle
from promptbench_sg.store.cache import Cache
from promptbench_sg.tasks.packed import packed, unpacked

# A pack chooses what is run. Where things are read and written is the choice of whoever runs it.
_PACKED_OPTIONS = {k: v for k, v in options_of(Experiment).items() if k not in OF_THIS_MACHINE}
_NO_ADDRESS = "http://127.0.0.1:9/v1"


def write_pack(run: Run, path: Path, cache: Path | None, with_data: bool) -> int:
    """Gives the number of replies."""
    experiment = run.manifest.experiment
    if experiment is None:
        raise InputError("That run holds predictions made elsewhere, and has no replies to pack.")
    if any(step.parser for step in run.manifest.rescored):
        raise InputError(
            "That run was rescored by a Python function, and a pack holds no code. Pack the run "
            "that it came from."
        )
    if any(name.startswith(IN_MEMORY) for name in experiment["tasks"]):
        raise InputError("That run's rows came from memory. Save them to a file, and run on that.")
    names = Anonymiser()
    study = names.study(run)
    members: dict[str, Path | bytes] = dict(_own_data(run, names)) if with_data else {}
    with Cache(cache) as source, TemporaryDirectory() as scratch:
        members[pack.RESPONSES] = bundle = Path(scratch, pack.RESPONSES)
        count = export_bundle(source, bundle, run.cache_keys())
        pack.write(path, study.view(), members)
    return count


def own_files(experiment: Mapping[str, Any]) -> list[str]:
    """The user's files that a run reads, beside its templates."""
    named = [*experiment.get("tasks", ()), experiment.get("rationales")]
    return [name for name in named if isinstance(name, str) and names_file(name)]


def _own_data(run: Run, names: Anonymiser) -> Iterator[tuple[str, Path | bytes]]:
    assert run.path
    experiment = settle({"dry_run": True}, run.path).experiment
    tasks = {}
    for file in filter(names_file, map(str, experiment.tasks)):
        [material] = gather(replace(experiment, tasks=(file,)))
        task = replace(material.task, template=names.path(material.task.template))
        recorded = run.manifest.data.get(task.name, {}).get(experiment.split)
        if recorded and recorded.sha256 != material.split.sha256:
            raise InputError(f"{file} has changed since the run, so its replies no longer fit.")
        trains = run.manifest.tuned or any(experiment.shots)
        splits = dict.fromkeys([experiment.split, *(["train"] if trains else [])])
        tasks[os.path.basename(file)] = packed(task, splits, hidden=[str(experiment.rationales)])
    if tasks:
        yield pack.TASKS, json.dumps(tasks).encode()
    if isinstance(experiment.rationales, Path):
        yield pack.RATIONALES, experiment.rationales


@contextmanager
def unpacking(path: Path, options: Mapping[str, Any]) -> Iterator[Settings]:
    """The settings that repeat a pack's run, always offline.

    Its replies go to a cache of their own, so that they neither lose to the user's replies nor pass
    for them later.
    """
    given = read_options(options)
    home = given.get("cache") or user_folder("responses")
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with pack.opened(path) as opened, TemporaryDirectory(prefix="pack-", dir=home) as name:
        scratch = Path(name)
        study = checked(opened.study, Study, path)
        values = read_values(_PACKED_OPTIONS, study.manifest.experiment or {}, str(path))
        places = [*filter(None, [given.get("data")]), path.parent, Path()]
        if "tasks" not in given:
            values["tasks"] = _tasks(values.get("tasks", ()), opened, places)
        if isinstance(file := values.get("rationales"), Path):
            inside = opened.has(pack.RATIONALES)
            target = scratch / f"rationales{file.suffix[:10]}"
            values["rationales"] = (
                opened.copy(pack.RATIONALES, target) if inside else _find(file.name, places)
            )
        _check_names_no_file(values, path)
        values["models"] = list(
            map(_constructible, checked(values.get("models"), list[dict[str, Any]], path))
        )
        with Cache(scratch) as cache:
            _import(opened, cache)
        settings = settle_values(
            values | given | {"cache": scratch, "offline": True}, study.manifest
        )
        yield replace(settings, packed=study)


def import_pack(cache: Cache, path: Path) -> Imported:
    with pack.opened(path) as opened:
        return _import(opened, cache)


def _import(opened: pack.Pack, cache: Cache) -> Imported:
    with TemporaryDirectory(dir=cache.folder) as scratch:
        bundle = opened.copy(pack.RESPONSES, Path(scratch, pack.RESPONSES))
        try:
            return import_bundle(cache, bundle)
        except InputError as error:
            raise InputError(str(error).replace(str(bundle), str(opened.path))) from None


def _tasks(names: tuple[str, ...], opened: pack.Pack, places: list[Path]) -> tuple[Any, ...]:
    inside = checked(opened.json(pack.TASKS), dict, opened.path) if opened.has(pack.TASKS) else {}

    def task(name: str) -> Any:
        if name in inside:
            return unpacked(inside[name], opened.path)
        return str(_find(os.path.basename(name), places)) if names_file(name) else name

    return tuple(map(task, names))


def _find(name: str, places: list[Path]) -> Path:
    if found := next((place / name for place in places if (place / name).is_file()), None):
        return found
    raise InputError(
        f"The pack does not hold {name}. Put that file beside it, or have the run packed with "
        "--with-data."
    )


def _check_names_no_file(values: Mapping[str, Any], path: Path) -> None:
    reads = [text for text in values.get("system", ()) if system_file(text)]
    reads += [name for name in values.get("template", ()) if Anonymiser().path(name) != name]
    if reads:
        raise InputError(
            f"{path} names a file outside itself ({reads[0]:.80}), which no pack does."
        )


def _constructible(table: dict[str, Any]) -> dict[str, Any]:
    """Some providers have no address of their own. Offline, none is ever used."""
    try:
        create_backend(parse_model(table))
    except InputError:
        if backend_class(parse_model(table).provider).capabilities.transport == "http":
            return table | {"base_url": _NO_ADDRESS}
    return table
