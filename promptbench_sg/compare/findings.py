"""All that `pbsg compare` finds for some runs, and the verdict that a run's summary holds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from promptbench_sg.compare.cells import (
    CellDifference,
    cell_differences,
    compare_cells,
    warnings_about,
)
from promptbench_sg.compare.claims import claims_of, scope_of
from promptbench_sg.compare.closer_look import CloserLook
from promptbench_sg.compare.closer_sentences import closer_sentences
from promptbench_sg.compare.comparison import MAX_SIDES, Comparison
from promptbench_sg.compare.differences import Change, changes_between
from promptbench_sg.compare.dividing import default_sides
from promptbench_sg.compare.gate import Gate, gate_of
from promptbench_sg.compare.notes import notes_on
from promptbench_sg.compare.pairs import Pair
from promptbench_sg.compare.rankings import rankings
from promptbench_sg.compare.sentences import sentences_of
from promptbench_sg.compare.sides import (
    Side,
    axis_named,
    sides_by,
    sides_by_cell,
    without_copies,
)
from promptbench_sg.core.cell import SETTINGS, differing_axes
from promptbench_sg.core.errors import InputError, unknown
from promptbench_sg.core.experiment import Comparing
from promptbench_sg.core.frozen import view
from promptbench_sg.runs.run import Run
from promptbench_sg.runs.verdict import Verdict

CellPairs = Literal["all", "if they add", "none"]
"""Which pairs of single cells to test too. A large grid has thousands."""
_MOST_CELLS_IN_PAIRS = 12


@dataclass(frozen=True)
class Findings:
    runs: Sequence[Run]
    comparison: Comparison | None
    """None where there are not two sides with something in common."""
    closer: CloserLook
    verdict: Verdict
    cells: Mapping[Pair, CellDifference]
    changes: Sequence[Change]
    warnings: Sequence[str]
    gate: Gate | None

    def view(self) -> dict[str, Any]:
        """What `pbsg compare --json` prints."""
        return {
            "comparisons": view(self.cells.values()),
            "warnings": list(self.warnings),
            **Verdict.empty_view(),
            **self.verdict.view(),
            "differences": view(self.changes),
            **({"gate": self.gate.view()} if self.gate else {}),
        }


def compare_runs(runs: Sequence[Run], how: Comparing, cells: CellPairs = "all") -> Findings:
    each_cell = sides_by_cell(runs)
    if len(runs) == 1:
        how = replace(how, **runs[0].manifest.options.asked() | how.asked())
    how.check()
    if how.by:
        sides = sides_by(by := axis_named(how.by), runs)
    else:
        by, sides = default_sides(runs, gating=bool(how.fail_on))
    first_cell = _cell_named(how.baseline, each_cell, sides) if how.baseline else None
    found = _comparison(sides, by, how, first_cell)
    if how.by and not found:
        raise InputError(
            f"There is nothing to compare: it takes two levels of {by}, with items in common."
        )
    rows: Mapping[Pair, CellDifference] = {}
    warnings: list[str] = []
    distinct = [side for run in each_cell for side in without_copies(run)]
    are_few = len(distinct) <= _MOST_CELLS_IN_PAIRS
    if cells == "all" or not found or (cells != "none" and are_few and len(sides) < len(distinct)):
        if found and how.baseline:
            first_cell = first_cell or found.given[0]
        if cells == "if they add" and not are_few:
            first_cell = first_cell or distinct[0]  # the pairs of many seeds grow with their square
        known = [*found.headlines, *found.on_tasks] if found else []
        of_cells = compare_cells(each_cell, first_cell)
        rows, warnings = cell_differences(of_cells, known), list(warnings_about(of_cells))
    if how.fail_on and not found:
        problem = "--fail-on needs two runs or levels with items in common."
        raise InputError(" ".join([problem, *dict.fromkeys(warnings)]))
    closer = CloserLook(found, sides or _as_one_side(runs), by, how)
    return Findings(
        runs,
        found,
        closer,
        verdict_of(closer),
        rows,
        list(changes_between(found)) if found else [],
        list(dict.fromkeys([*warnings, *(notes_on(found, runs) if found else ())])),
        gate_of(found, runs) if found and how.fail_on else None,
    )


def further_comparisons(found: Findings) -> Iterator[Comparison]:
    """A comparison by each other setting that every model has several levels of, such as shots."""
    if found.comparison is None or any(run.manifest.tuned for run in found.runs):
        return
    cells = [result.cell for run in found.runs for result in run.results]
    varying = [differing_axes([x for x in cells if x.model == m]) for m in {x.model for x in cells}]
    for axis in SETTINGS:
        if axis.name != found.comparison.by and all(axis in axes for axes in varying):
            how = Comparing(by=axis.name, margin=found.comparison.how.margin)
            sides = sides_by(axis.name, found.runs)
            if len(sides) <= MAX_SIDES and (further := _comparison(sides, axis.name, how, None)):
                yield further


def with_verdict(run: Run) -> Run:
    """The run, with the standings of whatever it varies."""
    by, sides = ("", []) if run.manifest.tuned else default_sides([run])
    how = Comparing(**run.manifest.options.asked())
    found = _comparison(sides, by, how, None)
    verdict = verdict_of(CloserLook(found, sides or _as_one_side([run]), by, how))
    conclusion = (*verdict.conclusion, *(notes_on(found, [run]) if found else ()))
    return run.amended(
        verdict=verdict.changed(conclusion=conclusion), rankings=tuple(rankings(run.figures))
    )


def verdict_of(closer: CloserLook) -> Verdict:
    subject, search = next((each.name for each in closer.worse_on_slices), ""), closer.cascade
    verdict = Verdict(
        conclusion=tuple(closer_sentences(closer)),
        slices=tuple(each.figures(subject) for each in closer.slices),
        thresholds=tuple(closer.thresholds),
        cascade=search.cascade if search and search.outcome == "recommended" else None,
        robustness=tuple(each.figures for each in closer.carried),
    )
    if (found := closer.found) is None:
        return verdict
    opening, scope = (sentences_of(found, told(found)) for told in (claims_of, scope_of))
    return verdict.changed(
        effects=found.effects(),
        standings=tuple(found.standings.values()),
        conclusion=(*opening, *verdict.conclusion, *scope),
        best=found.best.name if found.best else None,
        cheapest=found.cheapest.name if found.cheapest else None,
    )


def _as_one_side(runs: Sequence[Run]) -> list[Side]:
    """The only side of runs that vary nothing but noise, if they have any scores."""
    scored = [(result, run) for run in runs for result in run.results if result.scored]
    side = Side(scored[0][0].cell.model if scored else "")
    for result, run in scored:
        side.add(result, run)
    return [side] if scored else []


def _comparison(
    sides: list[Side], by: str, how: Comparing, first_cell: Side | None
) -> Comparison | None:
    if len(sides) > MAX_SIDES and not how.baseline:
        if how.by:
            raise InputError(
                f"{by} has {len(sides):,} levels. Above {MAX_SIDES}, name a --baseline."
            )
        return None
    pairs = None
    if how.baseline and sides:
        named = [side for side in sides if side.name == how.baseline]
        named += [side for side in sides if side.model == how.baseline]
        named += [x for x in sides if first_cell and x.run_of.keys() & first_cell.run_of.keys()]
        first = (named or sides)[0]
        sides = [first, *(side for side in sides if side is not first)]
        pairs = [(first, side) for side in sides[1:] if side.group == first.group]
    found = Comparison(sides, by, how, pairs)
    return found if found.pairs else None


def _cell_named(name: str, cells: Sequence[Sequence[Side]], sides: Sequence[Side]) -> Side | None:
    """The single cell of that name, or None if only a pooled side has the name."""
    named = {x: side for run in cells[::-1] for side in run for x in (side.name, side.cell.id)}
    levels = [name for side in sides for name in (side.name, side.model) if name]
    if name not in named and name not in levels:
        raise unknown("setting", name, [*named, *levels])
    return named.get(name)
