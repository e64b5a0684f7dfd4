"""`pbsg score`: official metrics for predictions made elsewhere, in the submission format."""

import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from promptbench_sg.core.cell import Cell
from promptbench_sg.core.errors import InputError, unknown
from promptbench_sg.core.experiment import Experiment, read_options
from promptbench_sg.core.files import MEGABYTE, decode, read_bytes
from promptbench_sg.core.hashing import digest
from promptbench_sg.core.record import Record
from promptbench_sg.core.version import __version__
from promptbench_sg.planning.material import Material
from promptbench_sg.runs.manifest import Manifest
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.run import Run
from promptbench_sg.runs.summarise import summarise
from promptbench_sg.tasks.registry import find_task, find_tasks
from promptbench_sg.tasks.submission_format import FILES, TEST_SPLIT_MARK, Label

MAX_FILE_BYTES = 64 * MEGABYTE
_TASK_OF_FILE = {file.name.lower(): task for task, file in FILES.items()}


def score_predictions(path: Path, name: str | None, options: Mapping[str, Any]) -> Run:
    values = read_options(options)
    asked = [task.name for task in find_tasks(values.get("tasks", ()))]
    experiment = Experiment(split=values.get("split", "val"), data=values.get("data"))
    if experiment.split == "test":
        raise InputError("The test labels are not public, so only a leaderboard can score them.")
    cell = Cell(name or path.resolve().stem, template="none", sampler="none")
    files = _read_files(path, asked)
    if missing := [task for task in asked if task not in files]:
        raise InputError(f"{path} has no predictions for {missing[0]}.")
    results, data, hashes = [], {}, {}
    for task, file in FILES.items():
        if task in files and task in (asked or files):
            where, content = files[task]
            material = Material(find_task(task), experiment)
            records = _join(material, file.read(decode(content, where), where), where)
            partial = material.partial or len(records) < len(material.items)
            results.append(Result(cell, material.task, material.split_name, partial, records))
            data[task], hashes[task] = material.data_files(), digest(content.hex())
    manifest = Manifest(predictions=hashes, data=data, versions={"promptbench-sg": __version__})
    notes = [
        f"{result.task.name}: scored on {len(result.records):,} of {size:,} items, "
        "as no more are predicted whole."
        for result in results
        if len(result.records) < (size := data[result.task.name][result.split].n)
    ]
    notes += _signs_of_the_test_split(path, results)
    run = summarise(results, manifest, notes=notes)
    run.save(values["out"])
    return run


def _signs_of_the_test_split(path: Path, results: Sequence[Result]) -> Iterator[str]:
    if path.suffix.lower() == ".zip" and path.is_file():
        with zipfile.ZipFile(path) as archive:
            if archive.comment == TEST_SPLIT_MARK:
                yield f"{path} was written for the test split, so these scores are only noise."
    for result in results:
        if len(result.records) == FILES[result.task.name].benchmark.sizes["test"]:
            yield (
                f"{result.task.name}: the test split has the same ids. Make sure that these "
                f"predictions are for {result.split}."
            )


def _join(material: Material, predictions: Mapping[str, Label], where: str) -> list[Record]:
    items = material.items
    if strangers := predictions.keys() - {item.example.id for item in items}:
        raise InputError(
            f"{where}: the id {min(strangers, key=int)} and {len(strangers) - 1:,} more are "
            f"not in the {material.split_name} split of {material.task.name}. "
            "Are these for another split?"
        )
    # A test file that is shorter than the validation file fits its ids, and would score as noise.
    if len(items) > len(predictions) == FILES[material.task.name].benchmark.sizes["test"]:
        raise InputError(
            f"{where} has as many items as the test split, whose labels are not public."
        )
    lacking = {item.example.group for item in items if item.example.id not in predictions}
    records = [
        item.record(prediction=predictions[item.example.id], status="ok")
        for item in items
        if item.example.group not in lacking
    ]
    if not records:
        raise InputError(f"{where} holds no predictions.")
    return records


def _read_files(path: Path, asked: list[str]) -> dict[str, tuple[str, bytes]]:
    """Task -> (a name for messages, the file's bytes)."""
    if path.is_dir():
        named = [
            (p.name, str(p), read_bytes(p, MAX_FILE_BYTES))
            for p in path.iterdir()
            if p.name.lower() in _TASK_OF_FILE
        ]
    elif path.suffix.lower() == ".zip":
        named = _unzip(path)
    elif len(asked) == 1 and asked[0] in FILES:
        return {asked[0]: (str(path), read_bytes(path, MAX_FILE_BYTES))}
    else:
        named = [(path.name, str(path), read_bytes(path, MAX_FILE_BYTES))]
        if path.name.lower() not in _TASK_OF_FILE:
            error = unknown("submission file", path.name, [file.name for file in FILES.values()])
            raise InputError(f"{error} Or name its task with -t.")
    files = {_TASK_OF_FILE[name.lower()]: (where, content) for name, where, content in named}
    if len(files) < len(named):
        raise InputError(f"{path} has two files for one task.")
    if not files:
        raise InputError(f"{path} has no submission file, such as BoolQ.jsonl or CoLA.tsv.")
    return files


def _unzip(path: Path) -> list[tuple[str, str, bytes]]:
    try:
        with zipfile.ZipFile(path) as archive:
            names = {member: PurePosixPath(member.filename).name for member in archive.infolist()}
            members = [member for member, name in names.items() if name.lower() in _TASK_OF_FILE]
            if len(members) > len(FILES) or any(m.file_size > MAX_FILE_BYTES for m in members):
                raise InputError(
                    f"{path} may hold one file per task, of up to {MAX_FILE_BYTES // MEGABYTE} MB."
                )
            return [
                (names[m], f"{path}: {m.filename}", archive.open(m).read(MAX_FILE_BYTES))
                for m in members
            ]
    except (OSError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise InputError(
            f"Cannot read {path} as a zip: {getattr(error, 'strerror', None) or error}."
        ) from None
