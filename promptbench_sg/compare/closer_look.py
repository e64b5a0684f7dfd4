"""What is found beside the standings: slices, thresholds, a cascade, and changed items."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from promptbench_sg.compare.cascade import CascadeSearch, search_for_a_cascade
from promptbench_sg.compare.claims import is_a_ranking
from promptbench_sg.compare.comparison import Comparison
from promptbench_sg.compare.pairs import Pair
from promptbench_sg.compare.robustness import (
    Carried,
    OnBothForms,
    carried_over,
    sides_on_both_forms,
)
from promptbench_sg.compare.sides import Side
from promptbench_sg.compare.slices import Sliced, slices_of
from promptbench_sg.compare.slicing import OTHER
from promptbench_sg.compare.standings import standing_alone
from promptbench_sg.compare.thresholds import has_confidences, thresholds_of
from promptbench_sg.core.experiment import Comparing
from promptbench_sg.runs.verdict import Standing, Threshold

_SIDES_SLICED = 10


@dataclass(frozen=True)
class WorseOnSlices:
    name: str
    slices: Sequence[tuple[Sliced, Pair]]
    """Each with the pair in which that side, as b, is furthest behind. It may be none of them."""
    is_behind_within_the_margin: bool


@dataclass(frozen=True)
class SlicedByAccuracy:
    slices: Sequence[Sliced]
    are_all: bool
    """Of their column."""


@dataclass(frozen=True)
class SpeedAlone:
    """How a side with no rival meets `--max-seconds`."""

    row: Standing
    most: float


@dataclass(frozen=True)
class NothingToSlice:
    column: str


@dataclass(frozen=True)
class Thresholds:
    found: Sequence[Threshold]
    without_confidence: Sequence[Side]


@dataclass(frozen=True)
class CarryingOver:
    input: str
    rows: Sequence[Carried]
    writers: Sequence[str]
    """The models that reworded the items."""


@dataclass(frozen=True)
class RankingOnChanged:
    input: str
    leader: Side
    """On the original items."""
    changed: Comparison
    was_best: bool
    lacks_rivals: bool
    """Some sides have no changed items."""


CloserClaim = (
    WorseOnSlices | SlicedByAccuracy | NothingToSlice | SpeedAlone | Thresholds | CascadeSearch
) | (CarryingOver | RankingOnChanged)


class CloserLook:
    """The slices, thresholds, cascade and changed items of some sides.

    `found` is None where there is nothing to compare. A single side has these figures too.
    """

    def __init__(
        self, found: Comparison | None, sides: Sequence[Side], by: str, how: Comparing
    ) -> None:
        self.found, self.by, self.how = found, by, how
        self.sides = list(found.standings) if found else list(sides)
        self.recommended = found.recommended if found else next(iter(sides), None)

    @cached_property
    def slices(self) -> list[Sliced]:
        if not (self.how.slice and self.recommended):
            return []
        baseline = self.found.given[0] if self.found and self.how.baseline else None
        sides = filter(None, [*self.sides[:_SIDES_SLICED], self.recommended, baseline])
        return slices_of(list(dict.fromkeys(sides)), self.by, self.how, baseline)

    @cached_property
    def worse_on_slices(self) -> list[WorseOnSlices]:
        """The slices that the recommended side, or the later ones, lose.

        The table is about the first.
        """
        if not (self.found and self.slices):
            return []
        subjects = [self.found.recommended]
        if not is_a_ranking(self.found):
            subjects = list(dict.fromkeys(pair.b for pair in self.found.headlines))
        claims = list(filter(None, map(self._worse_on_slices, subjects)))
        return [each for each in claims if each.slices] or claims[:1]

    @cached_property
    def thresholds(self) -> list[Threshold]:
        return list(thresholds_of(self.sides, self.how.precision)) if self.how.precision else []

    @cached_property
    def cascade(self) -> CascadeSearch | None:
        return search_for_a_cascade(self.found) if self.how.cascade else None

    @cached_property
    def on_both_forms(self) -> list[OnBothForms]:
        return sides_on_both_forms(self.sides)

    @cached_property
    def carried(self) -> list[Carried]:
        return carried_over(self.on_both_forms, self.how.margin)

    def claims(self) -> Iterator[CloserClaim]:
        if self.how.max_seconds is not None and not self.found:
            rows = filter(None, map(standing_alone, self.sides))
            yield from (SpeedAlone(row, self.how.max_seconds) for row, _ in rows)
        yield from self._about_slices()
        if self.cascade:
            yield self.cascade
        if self.how.precision and self.sides:
            lacking = [side for side in self.sides if not has_confidences(list(side.run_of))]
            # The members of a vote need no advice on how to get one.
            voted = {cell.model for side in self.sides for cell in side.cells if cell.vote}
            yield Thresholds(self.thresholds, [x for x in lacking if x.cell.model not in voted])
        yield from self._about_changed_items()

    def _about_slices(self) -> Iterator[CloserClaim]:
        named = [each for each in self.slices if each.value != OTHER]
        columns = dict.fromkeys(each.column for each in self.slices)
        yield from (NothingToSlice(x) for x in columns if all(y.column != x for y in named))
        yield from self.worse_on_slices if named else ()
        for column in columns:
            own = [each for each in self.slices if each.column == column]
            if lacking := [each for each in own if each.by_accuracy]:
                yield SlicedByAccuracy(lacking, len(lacking) == len(own))

    def _worse_on_slices(self, side: Side) -> WorseOnSlices | None:
        """The slices that a side loses. None for a side that was not sliced."""
        pairs = [(each, pair) for each in self.slices if (pair := each.worst_pair_of(side.name))]
        lost = [(each, pair) for each, pair in pairs if pair.is_lost_by(pair.b, self.how.margin)]
        is_behind = any(pair.winner is pair.a for _, pair in pairs)
        return WorseOnSlices(side.name, lost, is_behind and not lost) if pairs else None

    def _about_changed_items(self) -> Iterator[CloserClaim]:
        by_input = defaultdict(list)
        for row in self.carried:
            by_input[row.both_forms.input].append(row)
        for name, rows in by_input.items():
            sides = list(dict.fromkeys(row.both_forms.changed for row in rows))
            specs = (run.manifest.options.rewording_model for side in sides for run in side.runs)
            writers = {spec.title for spec in specs if spec and name == "paraphrase"}
            yield CarryingOver(name, rows, sorted(writers))
            if self.found and self.found.is_a_contest:
                changed, leader = Comparison(sides, self.by, Comparing()), self.found.leader
                own = [side for side in changed.sides if side.name == leader.name]
                if own and changed.against(own[0]):
                    lacks_rivals = len(changed.sides) < len(self.found.sides)
                    was_best = self.found.best is not None
                    yield RankingOnChanged(name, own[0], changed, was_best, lacks_rivals)
