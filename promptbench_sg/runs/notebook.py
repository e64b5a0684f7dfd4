"""How a run and a comparison look in a notebook."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

from promptbench_sg.core.cell import differing_axes
from promptbench_sg.core.frozen import Interval
from promptbench_sg.core.text import dollars, printable
from promptbench_sg.runs.summary import ScoreRow, SuiteRow, Summary

_MOST_ROWS = 60

Row = Mapping[str, object]


def run_html(figures: Summary, summary: Mapping[str, Any]) -> str:
    """`summary` is the public view, which after a dry run has estimates and no results."""
    rows: list[ScoreRow | SuiteRow] = [*figures.suites, *figures.results]
    cells = list(dict.fromkeys(row.cell for row in rows))
    axes = [axis for axis in differing_axes(cells) if axis.name != "model"]
    scores = [
        {
            "model": row.cell.model,
            **{axis.name: row.cell.level(axis) for axis in axes},
            "task": row.task,
            "n": row.n if isinstance(row, ScoreRow) else None,
            "score": _points(row.score),
            "95% interval": _interval(row.ci95),
            "remarks": _remarks(row),
        }
        for row in rows
    ]
    prices = [
        {
            "model": row["model"],
            "task": row["task"],
            "requests": row["requests"],
            "cached": row["cache_hits"],
            "expected cost": dollars(row["cost_usd"]),
            "at most": dollars(row["max_cost_usd"]),
        }
        for row in summary.get("estimates", ())
    ]
    notes = [*(f"Error: {text}" for text in figures.errors), *figures.warnings]
    if rows and figures.usage.models:
        usage = figures.usage
        notes.append(
            f"Requests sent: {usage.count('requests'):,}. From the cache: "
            f"{usage.count('cache_hits'):,}. Cost: {dollars(usage.dollars())}."
        )
    return _standings(summary) + _table(scores) + _table(prices) + _paragraphs(notes)


class ComparisonDict(dict[str, Any]):
    """What `compare` returns: a plain dict, which a notebook shows as tables."""

    def _repr_html_(self) -> str:
        effects = [
            _difference(row, row["a"], row["b"], row["outcome"]) for row in self.get("effects", ())
        ]
        pairs = [
            _difference(row, row["a_name"], row["b_name"], row["verdict"])
            for row in self["comparisons"]
        ]
        return _standings(self) + _table(effects or pairs) + _paragraphs(self["warnings"])


def _standings(view: Mapping[str, Any]) -> str:
    rows = [
        {
            "rank": " to ".join(map(str, dict.fromkeys(row["ranks"]))),
            "level": row["level"],
            "score": _points(row["score"]),
            "95% interval": _interval(row["ci95"]),
            "cost": dollars(row["cost_usd"]) if row["cost_usd"] else None,
            "remarks": "partial" if row["partial"] else "",
        }
        for row in view.get("standings", ())
    ]
    return _paragraphs(view.get("conclusion", ())) + _table(rows)


def _difference(row: Mapping[str, Any], a: str, b: str, outcome: str) -> Row:
    return {
        "a": a,
        "b": b,
        "task": row["task"],
        "b - a": _points(row["difference"], "+"),
        "95% interval": _interval(row["ci95"]),
        "p": None if row["p_value"] is None else f"{row['p_value']:.2g}",
        "outcome for b": outcome,
        "remarks": "partial" if row["partial"] else "",
    }


def _remarks(row: ScoreRow | SuiteRow) -> str:
    counts = row.counts if isinstance(row, ScoreRow) else {}
    remarks = [f"{count:,} {kind}" for kind, count in counts.items() if count]
    return ", ".join(["partial", *remarks] if row.partial else remarks)


def _points(value: float | None, sign: str = "") -> str | None:
    return None if value is None else f"{value:{sign}.1f}"


def _interval(interval: Interval | None) -> str | None:
    return f"{interval[0]:.1f} to {interval[1]:.1f}" if interval else None


def _table(rows: Sequence[Row]) -> str:
    if not rows:
        return ""
    shown = rows[:_MOST_ROWS]
    columns = [name for name in rows[0] if any(row[name] not in (None, "") for row in shown)]
    head = "".join(f"<th>{_text(name)}</th>" for name in columns)
    lines = ("".join(f"<td>{_text(row[name])}</td>" for name in columns) for row in shown)
    body = "".join(f"<tr>{line}</tr>" for line in lines)
    more = [f"The first {len(shown)} of {len(rows):,} rows."] if len(shown) < len(rows) else []
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{_paragraphs(more)}"


def _paragraphs(texts: Iterable[str]) -> str:
    return "".join(f"<p>{_text(text)}</p>" for text in texts)


def _text(value: object) -> str:
    """Each dollar sign has its own element, or a notebook sets what lies between two as maths."""
    return "" if value is None else escape(printable(str(value))).replace("$", "<span>$</span>")
