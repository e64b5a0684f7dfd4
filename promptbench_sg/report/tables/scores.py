"""A run's own scores: cell by cell, as a grid, as their spread, and beside their votes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from promptbench_sg.compare.sides import sides_by_cell, without_copies
from promptbench_sg.core.cell import AXES, Cell, cell_names, differing_axes
from promptbench_sg.core.figures import mean
from promptbench_sg.core.suites import SUITE_TITLES
from promptbench_sg.core.text import price
from promptbench_sg.report.table import Field, Heading, Row, Table, figure, seconds, share, span
from promptbench_sg.runs.costs import latency_of, price_of_an_answer
from promptbench_sg.runs.run import Run
from promptbench_sg.runs.summary import ScoreRow, SuiteRow, Summary
from promptbench_sg.runs.votes import is_member

_CELLS_SHOWN_IN_FULL = 8
_MOST_VOTES = 20
_IN_EVERY_DESCRIPTION = ("model", "template", "shots", "seed", "sampler", "scoring", "form")
_DECIMALS = 2  # as leaderboards and papers have a single score


def score_tables(run: Run) -> Iterator[Table]:
    summary = run.figures
    cells: dict[Cell, list[ScoreRow]] = defaultdict(list)
    for row in summary.results:
        cells[row.cell].append(row)
    if len(cells) > _CELLS_SHOWN_IN_FULL:
        yield _grid(run)
    else:
        note = "" if summary.verdict.standings or len(cells) > 1 else _price_and_speed(run)
        for cell, rows in cells.items():
            suites = [suite for suite in summary.suites if suite.cell == cell]
            yield replace(_cell(rows, suites), note=note)
            yield from filter(None, map(_categories, rows))
    if summary.spread:
        yield _spread(summary)


def _price_and_speed(run: Run) -> str:
    """What the standings would show, for a run that has nothing to rank."""
    records = [record for result in run.results for record in result.scored]
    sentences = []
    if each := price_of_an_answer(records):
        sentences.append(f"1,000 answers cost {price(1000 * each)}.")
    if (latency := latency_of(records)).timed:
        part = "" if latency.timed >= 1 else f", on the {share(latency.timed)} that were timed"
        sentences.append(
            f"The median answer took {seconds(latency.median)} s, and the 95th percentile "
            f"{seconds(latency.slow)} s{part}."
        )
    return " ".join(sentences)


def _describe(cell: Cell) -> str:
    if cell.scoring is None:
        return f"{cell.model}: predictions made elsewhere"
    shots = cell.shots_in_words
    if cell.shots or cell.seed:
        shots = f"{shots} ({cell.sampler}, seed {cell.seed})"
    parts = [cell.template, shots, f"{cell.scoring} scoring", f"{cell.form} form"]
    parts += [
        axis.describe(cell.level(axis))
        for name, axis in AXES.items()
        if name not in _IN_EVERY_DESCRIPTION and cell.level(axis) != axis.default
    ]
    return f"{cell.model}: {', '.join(filter(None, parts))}"


def _score(row: ScoreRow | SuiteRow) -> Field:
    remarks = ["partial"] if row.partial else []
    if isinstance(row, ScoreRow):
        words = {"failed": "failed or not sent", "too_long": "too long"}
        remarks += [f"{n:,} {words.get(kind, kind)}" for kind, n in row.counts.items() if n]
        remarks += [] if row.n_scored or row.counts["failed"] else ["no labels"]
    return Field(
        figure(row.score, _DECIMALS), row.score, row.ci95, remarks=list(map(Field, remarks))
    )


def _cell(rows: Sequence[ScoreRow], suites: Sequence[SuiteRow]) -> Table:
    headings = [
        Heading("task"),
        Heading("n", "number"),
        Heading("score", "score"),
        Heading("majority", "number"),
        Heading("ece", "number"),
        Heading("its floor", "number"),
        Heading("metrics"),
    ]
    body = [
        Row(
            [
                Field(row.task),
                Field(f"{row.n_scored or row.n:,}"),
                _score(row),
                Field(figure(row.baseline, _DECIMALS)),
                Field(figure(row.ece) + (f" ({span(row.ece_ci95)})" if row.ece_ci95 else "")),
                Field(figure(row.ece_floor)),
                Field(", ".join(f"{x} {figure(v, _DECIMALS)}" for x, v in row.metrics.items())),
            ]
        )
        for row in rows
    ]
    blank = Field("")
    foot = [Row([Field(SUITE_TITLES[x.suite]), blank, _score(x), *[blank] * 4]) for x in suites]
    title = f"{_describe(rows[0].cell)}, {rows[0].split} split [{rows[0].cell.id}]"
    return Table(headings, body, title, foot=foot).without_empty_columns()


def _categories(row: ScoreRow) -> Table | None:
    body = [
        [name, str(each["n"]), *(figure(each[metric], _DECIMALS) for metric in row.metrics)]
        for name, each in row.categories.items()
        if "/" not in name
    ]
    return Table.of_texts([row.task, ">n", *(f">{x}" for x in row.metrics)], body) if body else None


def _grid(run: Run) -> Table:
    summary = run.figures
    scores: dict[tuple[Cell, str], ScoreRow | SuiteRow] = {
        **{(row.cell, row.task): row for row in summary.results},
        **{(row.cell, SUITE_TITLES[row.suite]): row for row in summary.suites},
    }
    columns = list(dict.fromkeys(task for _, task in scores))

    def shown(row: ScoreRow | SuiteRow | None) -> str:
        if row is None:
            return ""
        interval = f" ({span(row.ci95)})" if len(columns) <= 3 else ""
        return figure(row.score, _DECIMALS) + interval + ("*" if row.partial else " ")

    lines = [
        [side.cell.id, side.name, *(shown(scores.get((side.cell, task))) for task in columns)]
        for side in without_copies(sides_by_cell([run])[0])
    ]
    baselines = {row.task: row.baseline for row in summary.results}
    foot = ["", "majority", *(figure(baselines.get(task), _DECIMALS) + " " for task in columns)]
    note = "pbsg report has every metric."
    if any(row.partial for row in scores.values()):
        note = f"* partial. {note}"
    header = ["id", "setting", *(f">{task}" for task in columns)]
    return Table.of_texts(header, lines, note=note, foot=[foot])


def _spread(summary: Summary) -> Table:
    spreads = summary.spread
    differing = differing_axes([each.setting for each in spreads])
    rows = []
    for each in spreads:
        words = (axis.describe(each.setting.level(axis)) for axis in differing)
        setting = ", ".join([f"{each.task} (partial)" if each.partial else each.task, *words])
        figures = (
            figure(each.mean, _DECIMALS),
            span([each.min, each.max]),
            figure(each.sd, _DECIMALS),
        )
        rows.append([each.across, setting, str(len(each.levels)), *figures])
    return Table.of_texts(
        ["across", "setting", ">levels", ">mean", ">range", ">sd"], rows, "Spread"
    )


def votes_table(summary: Summary) -> Table | None:
    has_suite = any(row.cell.vote for row in summary.suites)
    rows: list[ScoreRow | SuiteRow] = list(summary.suites if has_suite else summary.results)
    if not (votes := [row for row in rows if row.cell.vote]):
        return None
    body = []
    for name, vote in zip(cell_names([x.cell for x in votes]), votes[:_MOST_VOTES], strict=False):
        members = [r.score for r in rows if r.task == vote.task and is_member(r.cell, vote.cell)]
        texts = (
            name,
            vote.task,
            str(len(members)),
            figure(mean(members) if members else None, _DECIMALS),
        )
        body.append(Row([*map(Field, texts), _score(vote)]))
    headings = [Heading("setting"), Heading("task")]
    headings += [
        Heading("members", "number"),
        Heading("their mean", "number"),
        Heading("vote", "score"),
    ]
    more = f"{len(votes) - _MOST_VOTES} more are under --details. " if votes[_MOST_VOTES:] else ""
    title = f"Majority over {', '.join(dict.fromkeys(str(row.cell.vote) for row in votes))}"
    return Table(headings, body, title, f"{more}pbsg compare RUN --by vote tests what a vote adds.")
