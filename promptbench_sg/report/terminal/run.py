"""A run's results in the terminal."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from promptbench_sg.core.suites import SUITE_TITLES
from promptbench_sg.core.text import printable
from promptbench_sg.report.terminal.layout import dollars, points, print_table, print_wrapped, span
from promptbench_sg.report.terminal.quote import print_estimate
from promptbench_sg.runs.run import Run

Row = Mapping[str, Any]

_CELLS_SHOWN_IN_FULL = 8
_CHANGES_SHOWN = 20
_CHOICES = ("template", "shots", "seed", "sampler", "calibration", "normalization", "variant")


def print_run(run: Run) -> None:
    summary = run.summary
    if summary.get("dry_run"):
        print_estimate(summary)
        return
    for race in summary.get("tuning", ()):
        _print_race(race)
    cells: dict[str, list[Row]] = defaultdict(list)
    for row in summary["results"]:
        cells[row["cell"]].append(row)
    if len(cells) <= _CELLS_SHOWN_IN_FULL:
        for cell, rows in cells.items():
            _print_cell(rows, [suite for suite in summary["suites"] if suite["cell"] == cell])
    else:
        _print_grid(run)
    if not summary["suites"]:
        _print_tuned_suites(summary.get("tuned_suites", ()))
    _print_spread(summary)
    _print_best(summary)
    if "changes" in summary:
        _print_changes(summary["changes"])
    _print_usage(summary["usage"])
    if run.path:
        print(f"Saved in {printable(str(run.path))}")


def describe(row: Row) -> str:
    if row["scoring"] is None:
        return f"{row['model']}: predictions made elsewhere"
    parts = [
        row["template"],
        f"{row['shots']}-shot",
        f"{row['scoring']} scoring",
        f"{row['form']} form",
    ]
    if row["shots"] or row["seed"]:
        parts[1] += f" ({row['sampler']}, seed {row['seed']})"
    parts += [f"{row[key]} {key}" for key in ("calibration", "normalization") if row[key]]
    parts += filter(None, [row["variant"], row["repeat"] and f"repeat {row['repeat']}"])
    return f"{row['model']}: {', '.join(parts)}"


def _remarks(row: Row) -> str:
    counts = row.get("counts", {}).items()
    problems = [f"{n} {kind}{' or not sent' * (kind == 'failed')}" for kind, n in counts if n]
    unscored = row.get("n_scored") == 0 and not row["counts"]["failed"]
    return ", ".join(["partial"] * row["partial"] + problems + ["no labels"] * unscored)


def _print_cell(rows: Sequence[Row], suites: Sequence[Row]) -> None:
    calibrated = any(row["ece"] is not None for row in rows)
    lines = []
    for row in (*rows, *suites):
        metrics = row.get("metrics", {})
        count = row.get("n_scored") or row.get("n")
        lines.append(
            [
                row.get("task") or SUITE_TITLES[row["suite"]],
                f"{count:,}" if count else "",
                points(row["score"]),
                span(row["ci95"]),
                points(row["baseline"]) if metrics else "",
                *([points(row["ece"]) if metrics else ""] * calibrated),
                ", ".join(f"{name} {points(value)}" for name, value in metrics.items()),
                _remarks(row),
            ]
        )
    header = [
        "task",
        ">n",
        ">score",
        ">95% interval",
        ">majority",
        *[">ece"] * calibrated,
        "metrics",
        "",
    ]
    title = f"{describe(rows[0])}, {rows[0]['split']} split [{rows[0]['cell']}]"
    print_table(header, lines, title, total=bool(suites))
    for row in rows:
        coarse = {name: each for name, each in row.get("categories", {}).items() if "/" not in name}
        if coarse:
            body = [
                [name, str(each["n"]), *(points(each[m]) for m in row["metrics"])]
                for name, each in coarse.items()
            ]
            print_table([row["task"], ">n", *(f">{metric}" for metric in row["metrics"])], body)


def _print_grid(run: Run) -> None:
    from promptbench_sg.runs.comparison import sides_of, without_twins

    sides = without_twins(sides_of([run])[0])
    rows = [*run.summary["results"], *run.summary["suites"]]
    scores = {(row["cell"], row.get("task") or SUITE_TITLES[row["suite"]]): row for row in rows}
    columns = list(dict.fromkeys(task for _, task in scores))

    def shown(row: Row | None) -> str:
        if row is None:
            return ""
        bounds = f" ({span(row['ci95'])})" if len(columns) <= 3 else ""
        return points(row["score"]) + bounds + ("*" if row["partial"] else " ")

    lines = [
        [side.cell.id, side.name, *(shown(scores.get((side.cell.id, task))) for task in columns)]
        for side in sides
    ]
    baselines = {row["task"]: row["baseline"] for row in run.summary["results"]}
    lines.append(["", "majority", *(points(baselines.get(task)) + " " for task in columns)])
    note = "* partial. " * any(row["partial"] for row in rows) + "pbsg report has every metric."
    print_table(
        ["cell", "setting", *(f">{task}" for task in columns)], lines, note=note, total=True
    )


def _setting(row: Row, among: Sequence[Row]) -> str:
    keys = ("model", "shots", "sampler", "form", "scoring", "calibration", "normalization")
    differing = [key for key in keys if len({other.get(key) for other in among}) > 1]
    words = (f"{row[k]}-shot" if k == "shots" else row[k] or f"no {k}" for k in differing)
    return ", ".join([row["task"] + " (partial)" * row["partial"], *words])


def _print_spread(summary: Row) -> None:
    if rows := summary["spread"]:
        print_table(
            ["across", "setting", ">levels", ">mean", ">range", ">sd"],
            [
                [
                    row["across"],
                    _setting(row, rows),
                    str(len(row["levels"])),
                    points(row["mean"]),
                    span([row["min"], row["max"]]),
                    points(row["sd"]),
                ]
                for row in rows
            ],
            "Spread",
        )
    for ranking in summary["rankings"]:
        orders = "; ".join(
            f"{name}: {' > '.join(order)}" for name, order in ranking["orders"].items()
        )
        verdict = (
            "holds across templates"
            if ranking["holds"]
            else f"changes with the template ({orders})"
        )
        print_wrapped(f"{_setting(ranking, summary['rankings'])}: the models' ranking {verdict}.")


def _print_best(summary: Row) -> None:
    groups = defaultdict(set)
    for row in summary["results"]:
        if row["score"] is not None:
            groups[row["model"], row["task"]].add(tuple(row[key] for key in _CHOICES))
    if any(len(settings) > 1 for settings in groups.values()):
        print_wrapped(
            "Reporting the best of these cells would be optimistic: it would be chosen on the "
            "items it is scored on.\n"
            "pbsg compare tests the differences, and pbsg tune chooses fairly.\n"
        )


def _print_race(race: Row) -> None:
    rounds = race["rounds"]
    if not rounds:
        return
    lines = [
        [name, *(points(each["scores"][name]) if name in each["scores"] else "" for each in rounds)]
        for name in rounds[0]["scores"]
    ]
    outcome = (
        f"Winner: {race['winner']}." if race["winner"] else "Stopped before a winner was found."
    )
    header = ["candidate", *(f">{each['items']} items" for each in rounds)]
    print_table(header, lines, f"{race['task']}: the race on held-out training items", outcome)


def _print_tuned_suites(suites: Sequence[Row]) -> None:
    for suite in suites:
        score = f"{points(suite['score'])} ({span(suite['ci95'])}){', partial' * suite['partial']}"
        print(f"{SUITE_TITLES[suite['suite']]}, with each task's winner: {score}\n")


def _print_changes(changes: Sequence[Row]) -> None:
    columns = ("cell", "task", "id", "gold", "before", "after")
    if changes:
        print_table(columns, [[str(c[key]) for key in columns] for c in changes[:_CHANGES_SHOWN]])
    rest = " All are listed in summary.json." * (len(changes) > _CHANGES_SHOWN)
    print(f"{len(changes):,} items changed.{rest}")


def _print_usage(usage: Row) -> None:
    for row in usage.get("models", ()):
        line = f"{row['model']}: {row['requests']:,} requests, {row['cache_hits']:,} from the cache"
        if row["requests"]:
            kinds = {
                "from the prompt cache": row["cache_read_tokens"],
                "written to it": row["cache_write_tokens"],
                "reasoning": row["reasoning_tokens"],
            }
            detail = ", ".join(f"{count:,} {kind}" for kind, count in kinds.items() if count)
            line += f"; {row['input_tokens']:,} tokens in, {row['output_tokens']:,} out"
            line += f" ({detail})" * bool(detail)
        if row["cost_usd"] != 0 or row["saved_usd"] != 0:
            line += f". Spent: {dollars(row['cost_usd'])}"
            line += f". Saved by the cache: {dollars(row['saved_usd'])}"
        if row["possibly_billed_usd"]:
            line += f". Lost attempts may add up to {dollars(row['possibly_billed_usd'])}"
        print_wrapped(line + ".")
    if len(usage.get("models", ())) > 1 and usage["cost_usd"] != 0:
        print(f"Spent in all: {dollars(usage['cost_usd'])}.")
