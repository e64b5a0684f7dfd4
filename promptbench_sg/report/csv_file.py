"""Every figure of some runs as CSV."""

import csv
import io
import re
from typing import Any

from promptbench_sg.core.cell import AXES
from promptbench_sg.core.record import PROBLEMS
from promptbench_sg.core.text import printable_line
from promptbench_sg.report.entries import Entry
from promptbench_sg.report.sheet import Column, Sheet

OUTPUT = rb"setting,cell,model,template,shots,"
"""How such a file begins."""
_ONLY_IF_ANY = ("extracted", "too_long")


def as_csv(sheet: Sheet) -> str:
    entries = {
        (column, setting): column.entries[setting]
        for setting in sheet.settings
        for column in sorted(sheet.columns, key=lambda column: column.is_suite)
        if setting in column.entries
    }
    rows = [_csv_row(column, entry) for (column, _), entry in entries.items()]
    text = io.StringIO()
    names = dict.fromkeys(name for row in rows for name in row)
    # Columns that only some runs have come last, so that the others keep their places.
    for name in [name for name, axis in AXES.items() if name in names and not axis.always_listed]:
        names[name] = names.pop(name)
    for name in [x for x in _ONLY_IF_ANY if any(entry.counts[x] for entry in entries.values())]:
        names[name] = None
        for row, entry in zip(rows, entries.values(), strict=True):
            row[name] = entry.counts[name]
    writer = csv.DictWriter(text, list(names), lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: inert(value) for name, value in row.items()} for row in rows)
    return text.getvalue()


def _csv_row(column: Column, entry: Entry) -> dict[str, Any]:
    cell, (low, high) = entry.setting.cell, entry.ci95 or (None, None)
    return {
        "setting": entry.setting.name,
        "cell": cell.id,
        **cell.axes(),
        "task": column.name,
        "split": column.split,
        "partial": entry.partial or entry.counts["failed"] > 0,
        "n": sum(len(result.records) for result in entry.results),
        "n_scored": sum(len(result.scored) for result in entry.results),
        "score": entry.score,
        "ci_low": low,
        "ci_high": high,
        "majority_baseline": entry.baseline,
        "human_on_test": column.human,
        "unparsed_rate": entry.counts["unparsed"] / entry.answered if entry.answered else None,
        **{problem: entry.counts[problem] for problem in PROBLEMS if problem not in _ONLY_IF_ANY},
        "cost_usd": entry.cost_usd,
        **entry.metrics,
    }


def inert(value: Any) -> Any:
    """Text that no spreadsheet runs, even one that splits lines at semicolons."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return re.sub(r"""(^|;)(?=[\s"]*[=+\-@])""", r"\1'", printable_line(value))
    return value
