"""`pbsg submit`: the zip that a leaderboard takes."""

import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from promptbench_sg.core.errors import InputError, unknown
from promptbench_sg.core.files import atomic_write
from promptbench_sg.core.text import counted
from promptbench_sg.runs.result import Result, by_cell
from promptbench_sg.runs.run import Run
from promptbench_sg.tasks.submission_format import (
    FILES,
    MEMBER_MARK,
    TEST_SPLIT_MARK,
    SubmissionFile,
)


@dataclass
class Written:
    lines: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def is_submission(path: Path) -> bool:
    """One of ours, by its comments. Another tool's has the same files."""
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        comments = {member.comment for member in archive.infolist()}
        return archive.comment == TEST_SPLIT_MARK or comments == {MEMBER_MARK}


def write_submission(
    run: Run, path: Path, allow_partial: bool, cell: str | None = None, suite: str | None = None
) -> Written:
    results = _one_cell(run, cell)
    suites = {result.task.suite for result in results.values() if result.task.suite}
    if suite is None and len(suites) > 1:
        raise InputError("The run has tasks of both suites. Choose one with --suite.")
    suite = suite or next(iter(suites), None)
    if suite not in suites:
        raise InputError(f"The run has no {suite or 'SuperGLUE or GLUE'} task to submit.")
    files = {name: file for name, file in FILES.items() if file.benchmark.task.suite == suite}
    present = {n: results[n] for n in files if n in results and results[n].task.suite == suite}
    gaps = [gap for name, file in files.items() if (gap := _gap(name, file, present.get(name)))]
    if gaps and not allow_partial:
        raise InputError(
            "The run is partial, and the leaderboard would not take it:\n  "
            + "\n  ".join(gaps)
            + "\nRun every task and diagnostic with --split test, or add --allow-partial."
        )
    written = Written(warnings=gaps)
    with atomic_write(path) as raw, zipfile.ZipFile(raw, "w", zipfile.ZIP_DEFLATED) as archive:
        if any(r.split == "test" and not r.task.diagnostic for r in present.values()):
            archive.comment = TEST_SPLIT_MARK
        for name, result in present.items():
            answer = result.task.answer
            filled = {
                r.id: answer.stand_in(r.question) for r in result.records if r.prediction is None
            }
            answers = [
                (r, filled[r.id] if r.prediction is None else r.prediction) for r in result.records
            ]
            archive.writestr(files[name].name, files[name].write(answers))
            archive.getinfo(files[name].name).comment = MEMBER_MARK
            line = f"{files[name].name}: {len(answers):,} predictions"
            if filled:
                used = set(filled.values())
                what = (
                    repr(files[name].spell(used.pop()))
                    if result.task.name != "record"
                    else "the first entity"
                )
                line += f", {len(filled):,} of them unparsed or missing and filled with {what}"
            written.lines.append(line)
    written.lines.append(f"Wrote {path}")
    return written


def _one_cell(run: Run, wanted: str | None) -> Mapping[str, Result]:
    if run.manifest.tuned and not wanted:  # each task has one result: its winner's
        return {result.task.name: result for result in run.results}
    cells = by_cell(run.results)
    chosen = [cell for cell in cells if wanted in (None, cell.id, cell.model)]
    if wanted and not chosen:
        raise unknown("setting", wanted, [cell.id for cell in cells])
    if len(chosen) != 1:
        listed = "".join(f"\n  {c.id}  {c.model}, {c.template}, {c.shots}-shot" for c in chosen)
        raise InputError(f"The run has {len(chosen)} settings. Choose one with --cell:{listed}")
    return cells[chosen[0]]


def _gap(name: str, file: SubmissionFile, result: Result | None) -> str | None:
    size = file.benchmark.sizes["test"]
    if result is None:
        return f"{name}: not in the run"
    if result.split != "test":
        return f"{name}: the {result.split} split, not test"
    if result.counts["failed"]:
        return f"{name}: {counted(result.counts['failed'], 'request')} failed"
    if len(result.records) != size:
        return f"{name}: {len(result.records):,} of {size:,} items"
    if {record.id for record in result.records} != set(map(str, range(size))):
        return f"{name}: the ids are not 0 to {size - 1}"
    return None
