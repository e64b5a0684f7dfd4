"""Why a clear gap may still name no winner: unread replies, or an order that reverses."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from promptbench_sg.analysis.gap import LEVEL
from promptbench_sg.analysis.metrics import exact_metrics, score_range
from promptbench_sg.compare.measuring import Measurer
from promptbench_sg.compare.pairing import Basis
from promptbench_sg.compare.pairs import Pair, Reversal
from promptbench_sg.compare.sides import Side
from promptbench_sg.core.cell import SETTINGS, Axis, differing_axes
from promptbench_sg.core.figures import mean
from promptbench_sg.core.record import Record
from promptbench_sg.runs.result import Result

UNREAD = ("unparsed", "truncated")
"""These may hide a right answer. A refusal, or an item that is too long, is the model's own."""


class Caveats:
    def __init__(self, measurer: Measurer, by: str) -> None:
        self._measurer, self._by = measurer, by
        self._read_scores: dict[object, float | None] = {}

    def added_to(self, pair: Pair) -> Pair:
        if not pair.is_tested:
            return pair
        # Between one model's templates or settings, being readable is part of what is tested.
        if {cell.model for cell in pair.a.cells}.isdisjoint(cell.model for cell in pair.b.cells):
            a, b = (self._lost_to_unread(pair, pair.basis(place)) for place in (0, 1))
            pair = replace(pair, shift_if_read=b - a)
        if pair.winner and (reversal := self._reversal(pair, pair.winner)):
            pair = replace(pair, reversal=reversal)
        return pair

    def _lost_to_unread(self, pair: Pair, basis: Basis) -> float:
        """What the side would gain if those replies were as often right as its others."""
        results = (result for shared, place in basis.values() for result in shared.results[place])
        if not any(result.counts[status] for result in results for status in UNREAD):
            return 0.0
        scores = {task: self._score_of_read(basis, task) for task in basis}
        known = [score for score in scores.values() if score is not None]
        if_read = 0.0
        for task, score in scores.items():
            highest = score_range(basis[task][0].task)[1]
            stand_in = sum(known) / len(known) if known else highest
            if_read += pair.weights[task] * (stand_in if score is None else score)
        return max(if_read - self._measurer.score(basis, pair.weights), 0.0)

    def _score_of_read(self, basis: Basis, task: str) -> float | None:
        shared, place = basis[task]
        key = *shared.results[place], shared.identity
        if key not in self._read_scores:
            points = count = 0.0
            for result in shared.results[place]:
                read = [r for r in shared.records_of(result) if r.status not in UNREAD]
                score = mean(exact_metrics(shared.task, read).values()) if read else None
                if score is not None:
                    points, count = points + len(read) * score, count + len(read)
            self._read_scores[key] = points / count if count else None
        return self._read_scores[key]

    def _reversal(self, pair: Pair, winner: Side) -> Reversal | None:
        """The setting that most favours the loser, among those that the pair averages over."""
        if not (axes := averaged_in(pair, self._by)):
            return None
        parts: dict[str, tuple[Side, Side]] = defaultdict(lambda: (Side("a"), Side("b")))
        for shared in pair.shared.values():
            for place, side in enumerate((pair.a, pair.b)):
                for result in shared.results[place]:
                    where = ", ".join(axis.describe(result.cell.level(axis)) for axis in axes)
                    parts[where][place].add(result, side.run_of[result])
        found = []
        for where, sides in parts.items():
            if self._measurer.shared(*sides):
                gap = self._measurer.pair(*sides, exact=False).gap
                behind = -gap.value if winner is pair.b else gap.value
                found += [Reversal(where, behind)] if behind > 0 and gap.p_value < LEVEL else []
        return max(found, key=lambda each: each.points, default=None)


def averaged_in(pair: Pair, by: str) -> list[Axis]:
    """The settings that differ within one of its sides. They are no noise."""
    sides = (side for shared in pair.shared.values() for side in shared.results)
    differing = {x for side in sides for x in differing_axes([r.cell.effective() for r in side])}
    return [axis for axis in SETTINGS if axis in differing and axis.name != by]


def unread_share(records: Sequence[Record]) -> float:
    return sum(record.status in UNREAD for record in records) / len(records)


def unread_templates(side: Side) -> list[str]:
    """The templates under which its replies are unread far more often than under its best."""
    by_template: dict[str, list[Result]] = defaultdict(list)
    for result in side.run_of:
        by_template[result.cell.template].append(result)
    tasks = {name: {result.task.name for result in each} for name, each in by_template.items()}
    shares = {
        x: unread_share([r for y in each for r in y.scored]) for x, each in by_template.items()
    }
    # A template is only set against those that have all of its tasks.
    least = {x: min(shares[y] for y in shares if tasks[x] <= tasks[y]) for x in shares}
    return sorted(name for name, share in shares.items() if share > 2 * least[name] + 0.02)
