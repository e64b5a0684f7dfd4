"""Runs beside published results, with a table for each way of forming a score."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from promptbench_sg.core.errors import unknown
from promptbench_sg.core.suites import TITLES
from promptbench_sg.core.text import counted, listed
from promptbench_sg.report import wording
from promptbench_sg.report.entries import Entry, Setting
from promptbench_sg.report.published import Published, is_assumed, published, task_and_metric
from promptbench_sg.report.sheet import Sheet, sheet_of
from promptbench_sg.report.table import NOTHING
from promptbench_sg.runs.run import Run

KINDS = ("prompting", "trained")
_BASES = {
    "official": ("official scores on the hidden test sets", "Ranks are among the rows shown."),
    "mean": ("plain {basis}", "These are not official scores."),
    "none": ("single tasks", "These rows have no overall score."),
    "unstated": ("scores of unstated basis", "They may have been formed in different ways."),
}
Row = dict[str, Any]


def boards(runs: Sequence[Run], kind: str | None = None) -> dict[str, Any]:
    """What `pbsg leaderboard --json` prints. Only rows with a `rank` are ranked."""
    if kind not in (None, *KINDS):
        raise unknown("kind", str(kind), KINDS)
    sheet = sheet_of(runs) if runs else Sheet([], [], [])
    groups: dict[tuple[Any, ...], list[Published]] = defaultdict(list)
    for row in published():
        if kind is None or row.kind in (kind, "human"):
            groups[row.suite, row.score_basis, tuple(row.columns)].append(row)
    ordered = sorted(groups.values(), key=lambda rows: _order(rows[0]))
    tables = [_table(rows, sheet) for rows in ordered]
    ours = [row for table in tables for row in table["rows"] if row["ours"]]
    applying = {
        wording.PARTIAL: any(row["partial"] for row in ours),
        wording.OPTIMISTIC: bool(ours) and sheet.is_grid,
        "These runs have no score on a task with published results.": bool(runs) and not ours,
    }
    notes = [note for note, applies in applying.items() if applies]
    return {"kind": kind, "tables": tables, "notes": notes}


def _basis(row: Published) -> str:
    return row.score_basis.split()[0]


def _order(row: Published) -> tuple[bool, int, bool, int]:
    assumed = any(map(is_assumed, row.columns))
    return row.suite == "glue", list(_BASES).index(_basis(row)), assumed, -len(row.columns)


def _table(group: Sequence[Published], sheet: Sheet) -> dict[str, Any]:
    first = group[0]
    basis = _basis(first)
    title, note = _BASES[basis]
    theirs = [_their_row(row) for row in group]
    ours = [row for setting in sheet.settings if (row := _our_row(sheet, setting, first))]
    if basis in ("official", "mean"):
        ranked = theirs + [row for row in ours if not row["unranked"]]
        ranked.sort(key=lambda row: -row["score"])
        for row in ranked:
            # To one decimal, which is all that most rows were published with.
            row["rank"] = 1 + sum(round(r["score"], 1) > round(row["score"], 1) for r in ranked)
        rows = ranked + [row for row in ours if row["unranked"]]
    else:
        rows = sorted(theirs, key=lambda row: (row["reported"], row["method"])) + ours
    assumed = [task_and_metric(column) for column in first.columns if is_assumed(column)]
    notes = [note]
    if assumed:
        notes.append("The sources name no metric for some columns.")
    if assumed and ours:
        metrics = listed([f"{TITLES[task]} {metric}" for task, metric in assumed])
        notes.append(f"For ours, we assume {metrics}.")
    return {
        "title": f"{TITLES[first.suite]}: {title.format(basis=first.score_basis)}",
        "suite": first.suite,
        "score_basis": first.score_basis,
        "columns": list(first.columns),
        "rows": rows,
        "notes": notes,
    }


def _their_row(row: Published) -> Row:
    return {
        "rank": None,
        "ours": False,
        "method": row.method,
        "setting": row.setting,
        "reported": row.reported,
        "kind": row.kind,
        "score": row.score,
        "partial": False,
        "columns": dict(row.columns),
    }


def _our_row(sheet: Sheet, setting: Setting, like: Published) -> Row | None:
    """A setting's figures in the columns of `like`, with its score formed the same way."""
    columns = [c for c in sheet.columns if c.suite == like.suite and setting in c.entries]
    entries = {column.name: column.entries[setting] for column in columns}
    values = {name: _value(entries, name) for name in like.columns}
    known = [value for value in values.values() if value is not None]
    if not known:
        return None
    tasks = dict.fromkeys(task_and_metric(name)[0] for name in like.columns)
    used = [entries[task] for task in tasks if task in entries]
    failed = any(entry.counts["failed"] for entry in used)
    partial = any(entry.partial for entry in used)
    split = used[0].results[0].split
    basis, score = _basis(like), None
    if basis == "official" and like.suite in entries:
        score = entries[like.suite].score
    elif basis == "mean" and len(known) == len(values) and not failed:
        score = fmean(known)
    lacking = len(tasks) - len(used)
    reasons = {
        "partial": partial,
        "failed requests": failed,
        f"lacks {counted(lacking, 'task')}": lacking and basis != "none",
        "a score is undefined": not lacking and len(known) < len(values),
        f"{split} split, not the hidden test": basis == "official",
        f"{split} split": basis != "official" and split != "val",
        "assumed metrics": any(map(is_assumed, like.columns)),
    }
    model = setting.cell.model
    axes = setting.axes()
    stated = dict.fromkeys(["template", "shots", "scoring", *sheet.varying])
    described = ", ".join(
        f"{key}={axes[key]}" for key in stated if key != "model" and axes[key] != NOTHING
    )
    twins = sum(other.axes() == axes for other in sheet.settings) > 1
    return {
        "rank": None,
        "ours": True,
        "method": setting.name if twins or setting.is_tuned else model,
        "setting": described,
        "cell": None if setting.is_tuned else setting.cell.id,
        "split": split,
        "kind": "prompting" if setting.cell.scoring else "imported",
        "score": score,
        "partial": partial,
        "columns": values,
        "unranked": [reason for reason, applies in reasons.items() if applies],
    }


def _value(entries: Mapping[str, Entry], column: str) -> float | None:
    task, metric = task_and_metric(column)
    if task not in entries:
        return None
    return entries[task].metrics[metric] if metric else entries[task].score
