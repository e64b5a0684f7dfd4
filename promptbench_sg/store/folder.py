"""The run folder. docs/formats.md describes it."""

import json
import os
import shutil
import sys
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import msgspec

from promptbench_sg.core.cell import Cell
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.experiment import VOTING_AXES
from promptbench_sg.core.files import MEGABYTE, parse_json
from promptbench_sg.core.frozen import checked
from promptbench_sg.core.task import Kind, RowLayout, Task
from promptbench_sg.store.items import (
    FIELDS,
    ITEMS,
    PROMPTS,
    Answered,
    PromptLines,
    field_lines,
    item_lines,
    read_part,
)
from promptbench_sg.store.migrations.runs import with_looks

FORMAT = 1
_FORMAT_WITH_SHARED_CHOICES = 2
"""Only a folder that needs it has it, so that earlier releases still open the others."""
MANIFEST, SUMMARY = "run.json", "summary.json"
FILES = (MANIFEST, SUMMARY, ITEMS, PROMPTS, FIELDS)
_WHAT_RAN = ("experiment", "rescored", "predictions")
# These do not make an experiment a different one.
_INCIDENTAL = ("data", "base_url", "concurrency", "timeout", "api_key_env", "price_in", "price_out")
_PUTTING_IN_PLACE = threading.Lock()


class StoredTask(msgspec.Struct, omit_defaults=True):
    """What it takes to score a task's records again, and to ask about new items."""

    name: str
    metrics: tuple[str, ...]
    labels: tuple[str, ...]
    scale: tuple[float, float] | None
    positive: str | None
    suite: str | None
    diagnostic: bool
    kind: Kind = ""
    numbered: bool = False
    gold_column: str = ""
    text_fields: tuple[str, ...] = ()
    layout: RowLayout | None = None


class _Index(msgspec.Struct):
    """The part of `run.json` that the other files refer to."""

    cells: dict[str, Cell]
    tasks: dict[str, StoredTask]


@dataclass(frozen=True)
class StoredFigures:
    manifest: dict[str, Any]
    summary: dict[str, Any]
    cells: Mapping[str, Cell]
    tasks: Mapping[str, Task]


def read_figures(path: Path) -> StoredFigures:
    if not (path / MANIFEST).is_file():
        raise InputError(f"{path} is not a run folder: it has no {MANIFEST}.")
    manifest = read_manifest(path / MANIFEST)
    index = checked(manifest, _Index, path / MANIFEST)
    if odd := {cell.vote for cell in index.cells.values()} - {None, *VOTING_AXES}:
        raise InputError(f"{path / MANIFEST} is damaged: there is no vote over {odd.pop()!r:.40}.")
    tasks = {name: Task(**msgspec.structs.asdict(task)) for name, task in index.tasks.items()}
    return StoredFigures(manifest, _read_json(path / SUMMARY), index.cells, tasks)


def read_manifest(path: Path) -> dict[str, Any]:
    manifest = _read_json(path)
    version = manifest.get("format")
    if not isinstance(version, int):
        raise InputError(f"{path} is not a run's record.")
    if version > _FORMAT_WITH_SHARED_CHOICES:
        raise InputError(f"{path} has format {version}, from a newer promptbench-sg. Upgrade.")
    return with_looks(manifest, partial(_read_json, path.with_name(SUMMARY)))


def _read_json(path: Path) -> dict[str, Any]:
    return checked(parse_json(read_part(path), path), dict, path)


def check_target(path: Path, manifest: Mapping[str, Any]) -> None:
    """Fail now, before anything is spent, if the run could not be saved here."""
    with _PUTTING_IN_PLACE:
        _check_target(path, manifest)


def _check_target(path: Path, manifest: Mapping[str, Any]) -> None:
    try:
        if path.exists() and (path.is_file() or any(path.iterdir())):
            if not (path / MANIFEST).is_file():
                raise InputError(f"{path} exists and is not a run folder. Choose another --out.")
            there = _read_json(path / MANIFEST)
            if any(_essence(there.get(key)) != _essence(manifest.get(key)) for key in _WHAT_RAN):
                raise InputError(
                    f"{path} holds a different run, which is never overwritten. Choose another "
                    "--out; cached responses are reused wherever the run goes."
                )
        if path.resolve() == Path.cwd():
            raise InputError("A run needs a folder of its own, not the current one.")
        nearest = next(parent for parent in path.absolute().parents if parent.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise InputError(f"Cannot write {path}: {nearest} is not a writable folder.")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def _stored_task(task: Task) -> Any:
    return msgspec.to_builtins(msgspec.convert(task, StoredTask, from_attributes=True))


def _essence(value: Any) -> Any:
    """A switch that is off counts as absent, as it is in a run from before it existed."""
    if isinstance(value, Mapping):
        kept = {k: each for k, each in value.items() if k not in _INCIDENTAL and each is not False}
        return {key: _essence(each) for key, each in kept.items()}
    return list(map(_essence, value)) if isinstance(value, list) else value


def write(
    path: Path, summary: Mapping[str, Any], manifest: Mapping[str, Any], results: Sequence[Answered]
) -> Path:
    """The folder appears whole. An earlier run of the same experiment is kept beside it."""
    check_target(path, manifest)
    target = path.resolve()
    draft = target.with_name(f".{os.urandom(16).hex()}.part")
    stored = {
        **manifest,
        "format": FORMAT,
        "cells": {r.cell.id: {**r.cell.axes(), "details": r.cell.details} for r in results},
        "tasks": {r.task.name: _stored_task(r.task) for r in results},
    }
    prompts, fields = PromptLines(), list(map(_as_json, field_lines(results)))
    stored["fields"] = len(fields)
    try:
        draft.mkdir(parents=True)
        _write_lines(draft / ITEMS, map(_as_json, item_lines(results, prompts)))
        _write_lines(draft / PROMPTS, map(_as_json, prompts.lines))
        if prompts.shares_choices:
            stored["format"] = _FORMAT_WITH_SHARED_CHOICES
        _write_lines(draft / FIELDS, fields)
        _write_lines(draft / MANIFEST, [json.dumps(stored, indent=1).encode()])
        _write_lines(draft / SUMMARY, [json.dumps(summary, indent=1).encode()])
        with _PUTTING_IN_PLACE:
            _check_target(path, manifest)  # another thread may have saved there meanwhile
            _make_room(target)
            draft.rename(target)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. The responses that were cached are safe."
        ) from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return path


def _make_room(target: Path) -> None:
    if (target / MANIFEST).exists():
        names = (target.with_name(f"{target.name}.previous-{n}") for n in count(1))
        aside = target.rename(next(name for name in names if not name.exists()))
        print(f"The run that was in {target.name} is now in {aside.name}.", file=sys.stderr)
    elif target.exists():
        target.rmdir()


def _as_json(value: object) -> bytes:
    """ASCII JSON. msgspec is far quicker, but escapes no letters and writes -Infinity as null."""
    try:
        line = msgspec.json.encode(value)
        if line.isascii() and b"null" not in line:
            return msgspec.json.format(line, indent=0)  # spaced as Python does it
    except (TypeError, UnicodeError):
        pass
    return json.dumps(value).encode()


def _write_lines(path: Path, lines: Iterable[bytes]) -> None:
    with path.open("wb", buffering=MEGABYTE) as file:
        for line in lines:
            file.write(line)
            file.write(b"\n")
