"""One side's row of the standings: its score, its price and its speed."""

import math
from collections import Counter

from promptbench_sg.compare.measuring import Measurer
from promptbench_sg.compare.pairing import Basis, headline, records_behind
from promptbench_sg.compare.sides import Side
from promptbench_sg.core.figures import total
from promptbench_sg.core.record import PROBLEMS
from promptbench_sg.runs.costs import latency_of, price_of_an_answer, spent_on
from promptbench_sg.runs.verdict import Standing


def standing_of(side: Side, basis: Basis, measurer: Measurer) -> Standing:
    """A side's row of the standings, with its ranks left for the comparison to give."""
    name, weights = headline(shared.task for shared, _ in basis.values())
    score = measurer.score(basis, weights)
    scores = {task: measurer.score(basis, {task: 1}) for task in basis}
    by_task = [records_behind(basis, task) for task in weights]
    records = [record for each in by_task for record in each]
    statuses = Counter(record.status for record in records)
    price = price_of_an_answer(records)
    latency = latency_of(records)
    models = {cell.model for cell in side.cells}
    return Standing(
        side.name,
        None if math.isnan(score) else score,
        measurer.interval(basis, weights),
        ranks=(1, 1),
        cost_usd=total(list(map(spent_on, by_task))),
        task=name,
        n=sum(len(basis[task][0].items) for task in weights),
        partial=any(basis[task][0].partial for task in weights),
        tasks={task: None if math.isnan(each) else each for task, each in scores.items()},
        unread={kind: statuses[kind] / len(records) for kind in PROBLEMS if statuses[kind]},
        versions=side.versions,
        model=models.pop() if len(models) == 1 else None,
        cost_per_1000_usd=None if price is None else 1000 * price,
        seconds_p50=latency.median,
        seconds_p95=latency.slow,
        timed=latency.timed,
    )


def standing_alone(side: Side) -> tuple[Standing, Basis] | None:
    """The score of any cells together, on their suite or else the mean of their tasks."""
    measurer = Measurer("")
    basis = {task: (shared, 0) for task, shared in measurer.shared(side).items()}
    return (standing_of(side, basis, measurer), basis) if basis else None
