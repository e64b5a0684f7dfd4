"""What a reader must know of how a comparison's sides were matched."""

from collections.abc import Iterator, Sequence

from promptbench_sg.compare.comparison import Comparison
from promptbench_sg.core.cell import AXES
from promptbench_sg.core.text import counted, listed
from promptbench_sg.runs.run import Run
from promptbench_sg.runs.verdict import RUN, level_title


def notes_on(found: Comparison, runs: Sequence[Run]) -> list[str]:
    notes = (*_absent(found, runs), *_left_out(found), *_fewer_items(found), *_methods(found))
    return list(dict.fromkeys(notes))


def _absent(found: Comparison, runs: Sequence[Run]) -> Iterator[str]:
    models = dict.fromkeys(result.cell.model for run in runs for result in run.results)
    ranked = {cell.model for side in found.given for cell in side.cells}
    if absent := [model for model in models if model not in ranked]:
        scored = {result.cell.model for run in runs for result in run.results if result.scored}
        reason = f"not at each level of {found.by}" if scored >= set(absent) else "with no score"
        reason = "not in both runs" if found.by == RUN else reason
        yield f"Left out of the standings, {reason}: {listed(absent)}."
    if alone := [side.name for side in found.given if side not in found.basis]:
        yield f"Left out of the standings, with no items that another has: {listed(alone)}."


def _left_out(found: Comparison) -> Iterator[str]:
    levels: dict[str, set[str]] = {}
    for side, basis in found.basis.items():
        for task, (shared, place) in basis.items():
            used = [each.cell for each in shared.results[place]]
            for name, axis in AXES.items() if len(used) < len(side.results[task]) else ():
                unused = {each.cell.level(axis) for each in side.results[task]}
                unused -= {cell.level(axis) for cell in used}
                levels.setdefault(name, set()).update(map(axis.describe, unused))
    tasks = {t for side in found.sides for t in side.results if t not in found.basis[side]}
    for names in filter(None, map(sorted, [*levels.values(), tasks])):
        yield f"Left out of the standings, as not all sides have it: {listed(names)}."


def _fewer_items(found: Comparison) -> Iterator[str]:
    most = max(row.n for row in found.standings.values())
    dropped = found.stopped.dropped if found.stopped else {}
    fewer = [
        f"{level_title(found.by, row.level)} has only {row.n:,}"
        for row in found.standings.values()
        if row.n < most and row.level not in dropped
    ]
    if fewer:
        yield (
            f"Of the {counted(most, 'item')}, {listed(fewer)}. Scores on other items cannot be "
            "compared, so each pair is judged on the items that both have."
        )
    elif not found.stopped:
        shared = {task: each for task, (each, _) in found.basis[found.leader].items()}
        cut = [f"{t} {len(x.items):,} of {x.most:,}" for t, x in shared.items() if x.is_cut_down]
        if cut:
            yield f"The standings use the items that all sides have: {', '.join(cut)}."


def _methods(found: Comparison) -> Iterator[str]:
    methods = {frozenset(cell.scoring for cell in side.cells) for side in found.sides}
    if len(methods) > 1 and found.by != "scoring":
        used = listed(sorted({scoring or "imported" for each in methods for scoring in each}))
        yield f"The sides differ in scoring method ({used}), which alone can move a score."
