"""The run folder, format 1. docs/formats.md describes it."""

import json
import os
import shutil
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from itertools import count
from pathlib import Path
from typing import Any

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.experiment import Cell
from promptbench_sg.core.files import MEGABYTE, parse_json, read_bytes
from promptbench_sg.core.messages import Prefix, Question
from promptbench_sg.core.record import Record
from promptbench_sg.core.task import Task
from promptbench_sg.runs.result import Result

FORMAT = 1
RECORD = "run.json"
_MAX_BYTES = 8192 * MEGABYTE
_ALWAYS = ("id", "gold", "prediction", "status")
_WHEN_SET = tuple(f.name for f in fields(Record) if f.name not in (*_ALWAYS, "prefix", "question"))
_TASK_FIELDS = ("name", "metrics", "labels", "scale", "positive", "suite", "diagnostic")
_SUMMARY_KEYS = ("complete", "suites", "usage", "spread", "rankings", "warnings", "errors")
_WHAT_RAN = ("experiment", "rescored", "predictions")
# These do not make an experiment a different one.
_INCIDENTAL = ("data", "base_url", "concurrency", "timeout", "api_key_env", "price_in", "price_out")


def item_row(result: Result, record: Record) -> dict[str, Any]:
    cell = result.cell
    row: dict[str, Any] = {"cell": cell.id, "model": cell.model, "task": result.task.name}
    row |= {name: getattr(record, name) for name in _ALWAYS}
    row["logprobs" if cell.scoring == "logit" else "reply"] = None
    for name in _WHEN_SET:
        if (value := getattr(record, name)) not in (None, ()):
            row[name] = value
    return {name: list(value) if type(value) is tuple else value for name, value in row.items()}


def check_target(path: Path, record: Mapping[str, Any]) -> None:
    """Fail now, before anything is spent, if the run could not be saved here."""
    try:
        if path.exists() and (path.is_file() or any(path.iterdir())):
            if not (path / RECORD).is_file():
                raise InputError(f"{path} exists and is not a run folder. Choose another --out.")
            there = _read_json(path / RECORD)
            if any(_essence(there.get(key)) != _essence(record.get(key)) for key in _WHAT_RAN):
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


def _essence(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _essence(each) for key, each in value.items() if key not in _INCIDENTAL}
    return list(map(_essence, value)) if isinstance(value, list) else value


def write(
    path: Path, summary: dict[str, Any], record: Mapping[str, Any], results: Sequence[Result]
) -> Path:
    """The folder appears whole. An earlier run of the same experiment is kept beside it."""
    check_target(path, record)
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}.part")
    aside = None
    if (target / RECORD).exists():
        names = (target.with_name(f"{target.name}.previous-{n}") for n in count(1))
        aside = next(name for name in names if not name.exists())
    prompts = _Prompts()
    stored = {
        **record,
        "format": FORMAT,
        "cells": {result.cell.id: _cell_json(result.cell) for result in results},
        "tasks": {r.task.name: {n: getattr(r.task, n) for n in _TASK_FIELDS} for r in results},
    }
    rows = ({**item_row(x, r), **prompts.refer(r)} for x in results for r in x.records)
    try:
        draft.mkdir(parents=True, exist_ok=True)
        _write_lines(draft / "items.jsonl", map(json.dumps, rows))
        _write_lines(draft / "prompts.jsonl", map(json.dumps, prompts.lines))
        _write_lines(draft / RECORD, [json.dumps(stored, indent=1)])
        _write_lines(draft / "summary.json", [json.dumps(summary, indent=1)])
        if aside:
            target.rename(aside)
        elif target.exists():
            target.rmdir()
        draft.rename(target)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. The responses that were cached are safe."
        ) from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    if aside:
        print(f"The run that was in {path.name} is now in {aside.name}.", file=sys.stderr)
    return path


def _cell_json(cell: Cell) -> dict[str, Any]:
    return {**cell.axes(), "details": cell.details}


def _write_lines(path: Path, lines: Iterable[str]) -> None:
    with path.open("w", encoding="ascii", newline="\n") as file:
        file.writelines(line + "\n" for line in lines)


class _Prompts:
    """Shots, prefixes and questions, each written once and referred to by line number."""

    def __init__(self) -> None:
        self.lines: list[dict[str, Any]] = []
        self._numbers: dict[object, int] = {}

    def refer(self, record: Record) -> dict[str, int]:
        prefix, question = record.prefix, record.question
        if prefix is None or question is None:
            return {}
        if prefix not in self._numbers:
            line = {name: getattr(prefix, name) for name in ("form", "instruction", "separator")}
            shots = [self._add(shot, {"shot": shot}) for shot in prefix.shots]
            self._add(prefix, {**line, "shot_separator": prefix.shot_separator, "shots": shots})
        line = {"text": question.text, "choices": question.choices, "aliases": question.aliases}
        return {"prefix": self._numbers[prefix], "question": self._add(id(question), line)}

    def _add(self, key: object, line: dict[str, Any]) -> int:
        if key not in self._numbers:
            self._numbers[key] = len(self.lines)
            self.lines.append(line)
        return self._numbers[key]


def read_record(path: Path) -> dict[str, Any]:
    record = _read_json(path)
    version = record.get("format")
    if not isinstance(version, int):
        raise InputError(f"{path} is not a run's record.")
    if version > FORMAT:
        raise InputError(f"{path} has format {version}, from a newer promptbench-sg. Upgrade.")
    return record


def read(path: Path) -> tuple[dict[str, Any], list[Result], dict[str, Any]]:
    if not (path / RECORD).is_file():
        raise InputError(f"{path} is not a run folder: it has no {RECORD}.")
    record, summary = read_record(path / RECORD), _read_json(path / "summary.json")
    try:
        if lacking := [key for key in _SUMMARY_KEYS if key not in summary]:
            raise ValueError(f"summary.json lacks {lacking[0]}")
        prompts: list[Any] = []
        for line in _read_lines(path / "prompts.jsonl"):
            prompts.append(_prompt_part(line, prompts))
        items = defaultdict(list)
        for line in _read_lines(path / "items.jsonl"):
            known = {name: _frozen(line[name]) for name in (*_ALWAYS, *_WHEN_SET) if name in line}
            known |= {name: prompts[line[name]] for name in ("prefix", "question") if name in line}
            items[line["cell"], line["task"]].append(Record(**known))
        cells = {key: Cell(**cell) for key, cell in record.pop("cells").items()}
        tasks = {
            name: Task(**{key: _frozen(value) for key, value in task.items()})
            for name, task in record.pop("tasks").items()
        }
        results = []
        for row in summary["results"]:
            records = items[row["cell"], row["task"]]
            if len(records) != row["n"]:
                raise ValueError(f"{row['task']} has {len(records)} of its {row['n']} items")
            results.append(
                Result(
                    cells[row["cell"]], tasks[row["task"]], row["split"], row["partial"], records
                )
            )
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"The run folder {path} is damaged: {error!r}.") from None
    return summary, results, record


def _prompt_part(line: dict[str, Any], earlier: Sequence[Any]) -> Any:
    if "shot" in line:
        return tuple(line["shot"])
    if "shots" in line:
        return Prefix(**{**line, "shots": tuple(earlier[number] for number in line["shots"])})
    return Question(**line)


def _frozen(value: Any) -> Any:
    return tuple(value) if type(value) is list else value


def _read_json(path: Path) -> dict[str, Any]:
    value = parse_json(read_bytes(path, _MAX_BYTES), path)
    if not isinstance(value, dict):
        raise InputError(f"{path} is damaged: it holds no JSON object.")
    return value


def _read_lines(path: Path) -> Iterable[Any]:
    for number, line in enumerate(read_bytes(path, _MAX_BYTES).splitlines(), 1):
        yield parse_json(line, f"{path}, line {number}")
