"""Testing what `tune` chose against the prompt that it started from."""

from collections.abc import Mapping, Sequence

from promptbench_sg.compare.cells import CellDifference, cell_differences, compare_cells
from promptbench_sg.compare.sides import side_of
from promptbench_sg.core.cell import Cell
from promptbench_sg.core.figures import mean
from promptbench_sg.core.suites import suite_tasks
from promptbench_sg.runs.costs import price_of_an_answer
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.run import Run
from promptbench_sg.runs.summary import Gain


def gains(
    starts: Sequence[Result], tuned: Run, names: Mapping[tuple[str, Cell], str]
) -> tuple[Gain, ...]:
    """A row for a whole suite, then one for each task. They are corrected for one another."""
    before = {each.task.name: each for each in starts if not each.counts["failed"]}
    after = {each.task.name: each for each in tuned.results if not each.counts["failed"]}
    if not before.keys() & after.keys():
        return ()
    found = []
    sides = [side_of("start", before.values(), tuned), side_of("chosen", after.values(), tuned)]
    for row in cell_differences(compare_cells([sides], sides[0])).values():
        if row.task in after:
            start, chosen = before[row.task], after[row.task]
            gain = _gain(row, [start], [chosen]).changed(
                start=names[row.task, start.cell], chosen=names[row.task, chosen.cell]
            )
            found.append(gain)
        else:
            tasks = suite_tasks(row.task)
            found.insert(0, _gain(row, [before[x] for x in tasks], [after[x] for x in tasks]))
    return tuple(found)


def _gain(row: CellDifference, starts: Sequence[Result], chosen: Sequence[Result]) -> Gain:
    gain = Gain(
        task=row.task,
        start=None,
        chosen=None,
        outcome="unclear",
        n=row.n,
        partial=row.partial,
        start_score=row.a_score,
        score=row.b_score,
        difference=row.difference,
        ci95=row.ci95,
        p_value=row.p_value,
        fixed=row.gained,
        broken=row.lost,
        start_cost_per_item_usd=_cost(starts),
        cost_per_item_usd=_cost(chosen),
        start_tokens_per_item=_tokens(starts),
        tokens_per_item=_tokens(chosen),
    )
    if all(a.cell.effective() == b.cell.effective() for a, b in zip(starts, chosen, strict=True)):
        return gain.changed(outcome="unchanged")
    if row.significant and row.difference:
        return gain.changed(outcome="better" if row.difference > 0 else "worse")
    return gain


def _cost(results: Sequence[Result]) -> float | None:
    return price_of_an_answer(record for result in results for record in result.records)


def _tokens(results: Sequence[Result]) -> float | None:
    counts = (record.tokens for result in results for record in result.records)
    return mean([each[0] + each[1] if each else None for each in counts])
