"""Predictions in the leaderboards' submission format: a zip, a folder or one file."""

import re
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.experiment import Experiment
from promptbench_sg.core.files import MEGABYTE, decode, read_bytes
from promptbench_sg.core.hashing import digest
from promptbench_sg.importing.imported import (
    Imported,
    cell_of_predictions,
    check_has_gold,
    data_options,
    notes_on,
    result_of,
)
from promptbench_sg.planning.material import Material
from promptbench_sg.runs.manifest import Manifest
from promptbench_sg.tasks.registry import find_task
from promptbench_sg.tasks.submission_format import FILES, MEMBER_MARK, TEST_SPLIT_MARK, Label

MAX_FILE_BYTES = 64 * MEGABYTE
_TASK_OF_FILE = {file.name.lower(): task for task, file in FILES.items()}
_OPENINGS = {
    "superglue": re.compile(r'\s*(?:$|\{(?!.*"prediction"))', re.DOTALL),
    "glue": re.compile(r'\s*(?:$|"?(?:index|idx|id|[\d.]+)"? *\t[^\t\r\n]*+\s*(?:[\r\n]|$))'),
}
"""How a suite's files begin, in lower case, unlike a table of predictions."""


def has_submission_files(folder: Path) -> bool:
    return folder.is_dir() and any(each.name.lower() in _TASK_OF_FILE for each in folder.iterdir())


def is_submission(path: Path, asked: list[str]) -> bool:
    if path.is_dir() or path.suffix.lower() == ".zip":
        return True
    task = asked[0] if len(asked) == 1 else _TASK_OF_FILE.get(path.name.lower())
    if task not in FILES:
        return False
    if not path.is_file():  # a pipe can be read only once
        return True
    with path.open("rb") as file:
        start = file.read(4096).replace(b"\0", b"").decode("ascii", "ignore").lower()
    return bool(_OPENINGS[str(FILES[task].benchmark.task.suite)].match(start))


def import_submission(path: Path, name: str, asked: list[str], experiment: Experiment) -> Imported:
    files = _read_files(path, asked)
    if missing := [task for task in asked if task not in files]:
        raise InputError(f"{path} has no predictions for {missing[0]}.")
    results, notes, data, hashes = [], [], {}, {}
    for task in (each for each in FILES if each in (asked or files)):
        material = Material(find_task(task), experiment)
        check_has_gold(material)
        where, content = files[task]
        predictions = FILES[task].read(decode(content, where), where)
        if not material.task.diagnostic:
            notes += _check_split(path, files, material, predictions)
        _check_ids(material, predictions, where)
        outcomes = {key: {"prediction": x, "status": "ok"} for key, x in predictions.items()}
        results.append(result_of(cell_of_predictions(name), material, outcomes, where))
        notes += notes_on(material, results[-1:])
        data[task], hashes[task] = material.data_files(), digest(content.hex())
    manifest = Manifest(predictions=hashes, data=data, data_options=data_options(experiment))
    return Imported(results, manifest, notes)


def _check_split(
    path: Path,
    files: Mapping[str, tuple[str, bytes]],
    material: Material,
    predictions: Mapping[str, Label],
) -> list[str]:
    """Refuses test predictions. Both splits count from 0, so they would score as noise."""
    task, split = material.task.name, material.split_name

    def refusal(sign: str) -> InputError:
        return InputError(f"{sign} the test split, whose labels are not public.")

    def is_test_sized(task: str, count: int) -> bool:
        sizes = FILES[task].benchmark.sizes
        return count == sizes["test"] != sizes.get(split, count)

    sizes, count = FILES[task].benchmark.sizes, len(predictions)
    is_marked = False
    if path.suffix.lower() == ".zip" and path.is_file():
        with zipfile.ZipFile(path) as archive:
            is_marked = archive.comment == TEST_SPLIT_MARK
            # A zip from before the members had a mark was marked for its diagnostics as well.
            is_recent = archive.infolist()[0].comment == MEMBER_MARK
        if is_marked and (is_recent or not any(FILES[x].benchmark.task.diagnostic for x in files)):
            raise refusal(f"{path} was written for")
    if is_test_sized(task, count):
        raise refusal(f"{files[task][0]} has as many items as")
    if count != sizes["test"] and (not is_marked or count == sizes[split]):
        return []
    # This file does not tell its split, but one beside it may.
    for other, (where, content) in files.items():
        if is_test_sized(other, len(FILES[other].read(decode(content, where), where))):
            raise refusal(f"{where} has as many items as")
    return [
        f"{task}: the test split has the same ids. Make sure that these predictions are for "
        f"{split}."
    ]


def _check_ids(material: Material, predictions: Mapping[str, Label], where: str) -> None:
    if strangers := predictions.keys() - {item.example.id for item in material.items}:
        raise InputError(
            f"{where}: the id {min(strangers, key=int)} and {len(strangers) - 1:,} more are "
            f"not in the {material.split_name} split of {material.task.name}. "
            "Are these for another split?"
        )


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
    else:
        task = asked[0] if len(asked) == 1 else _TASK_OF_FILE[path.name.lower()]
        return {task: (str(path), read_bytes(path, MAX_FILE_BYTES))}
    files = {_TASK_OF_FILE[name.lower()]: (where, content) for name, where, content in named}
    if len(files) < len(named):
        raise InputError(f"{path} has two files for one task.")
    if not files:
        raise InputError(f"{path} has no submission file, such as BoolQ.jsonl, and no tool's log.")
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
