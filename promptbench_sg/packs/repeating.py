"""Repeating the run that a pack holds, and taking its replies into a cache."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from promptbench_sg.backends.registry import backend_class, create_backend
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.experiment import Experiment, names_file, read_options, system_file
from promptbench_sg.core.files import user_folder
from promptbench_sg.core.frozen import checked
from promptbench_sg.core.model_spec import ModelSpec, parse_model
from promptbench_sg.core.options import options_of, read_values
from promptbench_sg.packs import archive
from promptbench_sg.packs.description import OF_THIS_MACHINE, Anonymiser, Description
from promptbench_sg.runs.manifest import Manifest, manifest_from
from promptbench_sg.store.bundle import MergeCounts, import_bundle
from promptbench_sg.store.cache import Cache
from promptbench_sg.store.migrations.runs import with_looks
from promptbench_sg.tasks.packed import unpacked

# A pack chooses what is run. Where things are read and written is the choice of whoever runs it.
_PACKED_OPTIONS = {k: v for k, v in options_of(Experiment).items() if k not in OF_THIS_MACHINE}
_NO_ADDRESS = "http://127.0.0.1:9/v1"


@dataclass(frozen=True)
class Unpacked:
    options: dict[str, Any]
    """The pack's and the user's, read and checked."""
    manifest: Manifest
    description: Description


@contextmanager
def unpacking(path: Path, options: Mapping[str, Any]) -> Iterator[Unpacked]:
    """What repeats a pack's run, always offline. It lasts only as long as the block.

    Its replies go to a cache of their own, so that they neither lose to the user's replies nor pass
    for them later.
    """
    given = read_options(options)
    home = given.get("cache") or user_folder("responses")
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with archive.opened(path) as opened, TemporaryDirectory(prefix="pack-", dir=home) as name:
        scratch = Path(name)
        description = checked(opened.description, Description, path)
        stored = with_looks(description.manifest, lambda: {"results": opened.description["scores"]})
        manifest = manifest_from(stored, path)
        values = read_values(_PACKED_OPTIONS, stored.get("experiment") or {}, str(path))
        places = [*filter(None, [given.get("data")]), path.parent, Path()]
        if "tasks" not in given:
            values["tasks"] = _tasks(values.get("tasks", ()), opened, places)
            # Its tasks, wherever they now come from, so that the run is known to be the same one.
            same = replace(manifest.options, tasks=values["tasks"])
            manifest = manifest.changed(experiment=manifest.experiment and same)
        if isinstance(file := values.get("rationales"), Path):
            inside = opened.has(archive.RATIONALES)
            target = scratch / f"rationales{file.suffix[:10]}"
            values["rationales"] = (
                opened.copy(archive.RATIONALES, target) if inside else _find(file.name, places)
            )
        if "perturb" not in given:
            sources = values.get("perturb", ())
            values["perturb"] = tuple(_changes(each, places) for each in sources)
        _check_names_no_file(values, path)
        values["models"] = list(
            map(_with_an_address, checked(values.get("models"), list[dict[str, Any]], path))
        )
        with Cache(scratch) as cache:
            _import(opened, cache)
        yield Unpacked(values | given | {"cache": scratch, "offline": True}, manifest, description)


def import_pack(cache: Cache, path: Path) -> MergeCounts:
    with archive.opened(path) as opened:
        return _import(opened, cache)


def _import(opened: archive.Pack, cache: Cache) -> MergeCounts:
    with TemporaryDirectory(dir=cache.folder) as scratch:
        bundle = opened.copy(archive.RESPONSES, Path(scratch, archive.RESPONSES))
        try:
            return import_bundle(cache, bundle)
        except InputError as error:
            raise InputError(str(error).replace(str(bundle), str(opened.path))) from None


def _tasks(names: tuple[str, ...], opened: archive.Pack, places: list[Path]) -> tuple[Any, ...]:
    inside = (
        checked(opened.json(archive.TASKS), dict, opened.path) if opened.has(archive.TASKS) else {}
    )

    def task(name: str) -> Any:
        if name in inside:
            return unpacked(inside[name], opened.path)
        return str(_find(os.path.basename(name), places)) if names_file(name) else name

    return tuple(map(task, names))


def _changes(source: str | Path | ModelSpec, places: list[Path]) -> str | Path | ModelSpec:
    if isinstance(source, ModelSpec):
        return parse_model(_with_an_address(source.to_table()))
    return _find(source.name, places) if isinstance(source, Path) else source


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


def _with_an_address(table: dict[str, Any]) -> dict[str, Any]:
    """A model's table, with a stand-in address if its provider has none. It is never used."""
    try:
        create_backend(parse_model(table))
    except InputError:
        if backend_class(parse_model(table).provider).capabilities.transport == "http":
            return table | {"base_url": _NO_ADDRESS}
    return table
