"""The tables of slices, thresholds and changed items."""

from collections.abc import Sequence
from typing import TypeVar

from promptbench_sg.core.suites import TITLES
from promptbench_sg.core.text import counted, listed, some_of
from promptbench_sg.report.table import NOTHING, Field, Heading, Link, Row, Table, figure, share
from promptbench_sg.report.wording import CAVEATS
from promptbench_sg.runs.verdict import (
    Beyond,
    Effect,
    Robustness,
    Slice,
    Verdict,
    clear_side_of,
    level_title,
)

T = TypeVar("T")

_SIDES_ACROSS = 4
_ROWS_SHOWN = 12
_TOO_FEW = "too few to tell"
_WHOLE_SCALES = ((-100, 100), (-200, 200))
_ON_A_SLICE = {
    "better": "clearly ahead of",
    "worse": "clearly behind",
    "equivalent": "within the margin of",
    "unclear": "no clear gap to",
}


def closer_tables(verdict: Verdict, details: bool = False) -> list[Table]:
    tables = [*slice_tables(verdict, details), thresholds_table(verdict)]
    return list(filter(None, [*tables, robustness_table(verdict, details)]))


def slice_tables(verdict: Verdict, details: bool = False) -> list[Table]:
    """One for each column."""
    columns = dict.fromkeys(each.column for each in verdict.slices)
    by_column = ([each for each in verdict.slices if each.column == x] for x in columns)
    return [_slice_table(verdict, slices, details) for slices in by_column]


def _slice_table(verdict: Verdict, slices: Sequence[Slice], details: bool) -> Table:
    recommended = next((each.closest.b for each in slices if each.closest), None)
    present = dict.fromkeys(row.level for each in slices for row in each.standings)
    levels = [row.level for row in verdict.standings if row.level in present] or list(present)
    every = len(levels)
    if not details:
        others = [level for level in levels if level != recommended][: _SIDES_ACROSS - 1]
        levels = [level for level in levels if level == recommended or level in others]
    is_single = len(levels) == 1
    scores = [
        Heading(level_title(verdict.by, x), "score" if is_single else "number", "level")
        for x in levels
    ]
    lead = []
    if recommended:
        title = f"lead of {level_title(verdict.by, recommended)}"
        lead = [Heading(title, "difference", "gap"), Heading("verdict", key="verdict")]
    opening = [Heading(slices[0].column, key="column"), Heading("items", "number")]
    headings = [*opening, *_in_order(scores, lead)]
    is_behind = [bool(each.closest and each.closest.outcome == "worse") for each in slices]
    shown = [x for n, x in enumerate(slices) if details or n < _ROWS_SHOWN or is_behind[n]]
    metrics_differ = not all(each.by_accuracy for each in slices)
    rows = [_slice_row(x, levels, verdict.by, bool(recommended), metrics_differ) for x in shown]
    notes = [
        "The lead is over a rival that is clearly ahead there, or else over the strongest one. "
        "It is corrected across the slices."
    ]
    notes = notes if recommended else []
    fewer = {row.level for each in shown for row in each.standings if row.n < each.n}
    if names := [level_title(verdict.by, level) for level in levels if level in fewer]:
        notes.append(f"{some_of(names)} {'have' if names[1:] else 'has'} only some of these items.")
    if len(verdict.standings) > every:
        notes.append(f"Only {every} of the {len(verdict.standings)} in the standings are sliced.")
    hidden = {"slice": len(slices) - len(shown), "column": every - len(levels)}
    if more := [counted(count, f"more {noun}") for noun, count in hidden.items() if count]:
        notes.append(f"--details has {listed(more)}.")
    partial = " (partial)" if any(row.partial for x in slices for row in x.standings) else ""
    return Table(headings, rows, f"By {slices[0].column}{partial}", " ".join(notes))


def _in_order(scores: Sequence[T], lead: Sequence[T]) -> list[T]:
    """The lead and its verdict go before many scores, which would push them out of view."""
    return [*lead, *scores] if len(scores) > _SIDES_ACROSS else [*scores, *lead]


def _slice_row(
    each: Slice, levels: Sequence[str], by: str, has_lead: bool, metrics_differ: bool
) -> Row:
    place, rows = (each.column, each.value), {row.level: row for row in each.standings}
    name = f"{each.value} (accuracy)" if each.by_accuracy and metrics_differ else each.value
    opening, scores = [Field(name), Field(f"{each.n:,}", each.n)], []
    for row in map(rows.get, levels):
        if row is None:
            scores.append(Field(NOTHING))
            continue
        link, interval = Link(row.task, row.level, slice=place), None if levels[1:] else row.ci95
        scores.append(Field(figure(row.score), row.score, interval, link, side=row.level))
    if not (effect := each.closest):
        return Row([*opening, *_in_order(scores, [Field("")] * (2 * has_lead))])
    link = Link(effect.task, effect.a, effect.b, slice=place)
    says_nothing = effect.outcome == "unclear" and effect.ci95 in _WHOLE_SCALES
    interval = None if says_nothing else effect.ci95
    lead = [
        Field(figure(effect.difference, signed=True), effect.difference, interval, link),
        Field(_TOO_FEW if says_nothing else _on_a_slice(effect, level_title(by, effect.a))),
    ]
    return Row([*opening, *_in_order(scores, lead)], is_clear=effect.outcome != "unclear")


def _on_a_slice(effect: Effect, rival: str) -> str:
    if effect.caveat and effect.outcome == "unclear":
        return f"a gap to {rival}, but {CAVEATS[effect.caveat]}"
    if effect.outcome == "equivalent" and clear_side_of(effect.ci95) == "worse":
        return f"behind {rival}, within the margin"
    return f"{_ON_A_SLICE[effect.outcome]} {rival}"


def thresholds_table(verdict: Verdict) -> Table | None:
    if not (found := verdict.thresholds):
        return None
    has_tasks = len({each.task for each in found}) > 1
    rows = []
    for each in found:
        accepted = Link(each.task, each.level, status="accepted") if each.coverage else None
        fields = [
            Field(level_title(verdict.by, each.level), side=each.level),
            *([Field(TITLES.get(each.task, each.task))] if has_tasks else []),
            Field("none" if each.threshold is None else f"{each.threshold:.15g}"),
            Field(share(each.coverage), each.coverage, link=accepted),
            Field(NOTHING if each.precision is None else share(each.precision / 100)),
        ]
        rows.append(Row(fields))
    headings = [
        Heading(verdict.by),
        *[Heading("task")] * has_tasks,
        *(Heading(x, "number") for x in ("threshold", "items accepted", "of those, right")),
    ]
    title = f"Thresholds of confidence for a precision of {found[0].promised:g}%"
    note = f"On new items, count on {found[0].promised:g}% rather than on the last column."
    has_any = any(each.threshold is not None for each in found)
    return Table(headings, rows, title, note if has_any else "")


def robustness_table(verdict: Verdict, details: bool = False) -> Table | None:
    """A long one has each side's headline, and only the tasks on which it stands out."""
    if not (found := verdict.robustness):
        return None
    headlines = {(each.level, each.input): each for each in reversed(found)}.values()
    shown = [
        each
        for each in found
        if details or len(found) <= _ROWS_SHOWN or each in headlines or _stands_out(each)
    ]
    headings = [
        Heading(verdict.by),
        Heading("items"),
        Heading("original", "number"),
        Heading("change", "difference", "gap"),
        Heading("both right", "number"),
        Heading("beyond others", "difference", "gap"),
    ]
    hidden = len(found) - len(shown)
    note = "A change is the score on the changed items, minus that on their originals."
    if any(each.beyond_others for each in shown):
        note += " The last interval allows for harder items costing unequal models unequal points."
    note += f" --details has {counted(hidden, 'more row')}." if hidden else ""
    rows = [_robustness_row(each, verdict.by) for each in shown]
    return Table(headings, rows, "On changed items", note).without_empty_columns()


def _stands_out(row: Robustness) -> bool:
    return row.beyond_others is not None and row.beyond_others.outcome == "worse"


def _robustness_row(row: Robustness, by: str) -> Row:
    beyond = row.beyond_others or Beyond(None, None, "unclear")
    link = Link(row.task, row.level, input=row.input)
    about = [Field(counted(row.n, "pair")), *[Field("partial", partial=True)] * row.partial]
    about += [Field(_TOO_FEW)] * (row.ci95 is None and row.difference is not None)
    fields = [
        Field(level_title(by, row.level), side=row.level),
        Field(f"{TITLES.get(row.task, row.task)}, {row.input}", remarks=about),
        Field(figure(row.original_score), row.original_score),
        Field(figure(row.difference, signed=True), row.difference, row.ci95, link),
        Field(share(row.both_right), row.both_right),
        Field(figure(beyond.difference, signed=True), beyond.difference, beyond.ci95),
    ]
    return Row(fields, is_clear=_stands_out(row) or row.outcome == "worse")
