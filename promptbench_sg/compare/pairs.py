"""The test of one side against another, and its correction for the other tests."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from promptbench_sg.analysis.gap import LEVEL, Gap, holm
from promptbench_sg.compare.pairing import Basis, Shared
from promptbench_sg.compare.sides import Side
from promptbench_sg.core.frozen import Interval
from promptbench_sg.runs.verdict import Caveat, Effect, Outcome


@dataclass(frozen=True)
class Reversal:
    """A setting at which the side that is behind on average is clearly ahead."""

    where: str
    points: float


@dataclass(frozen=True, eq=False)
class Pair:
    """Side b minus side a, on one task or on a weighted mean of tasks."""

    a: Side
    b: Side
    task: str
    weights: Mapping[str, float]
    shared: Mapping[str, Shared]
    """The results and items that it rests on, for each of those tasks."""
    gap: Gap
    prompts: int
    a_leads_on: int | None
    b_leads_on: int | None
    over_prompts: bool
    p_value: float = 1.0
    """Corrected for the other pairs."""
    level: float = LEVEL
    """What its own p-value had to beat."""
    bounds: Interval = (-math.inf, math.inf)
    """What a test of the margin has shown beside that."""
    shift_if_read: float = 0.0
    """How the gap would move if unread replies were as often right as each side's others."""
    reversal: Reversal | None = None

    @property
    def is_tested(self) -> bool:
        """A gap between scores that are undefined is no test."""
        return not math.isnan(self.gap.value)

    @property
    def items(self) -> int:
        return sum(len(each.items) for each in self.shared.values())

    @property
    def partial(self) -> bool:
        return any(each.partial for each in self.shared.values())

    @property
    def subject(self) -> object:
        """Equal for pairs that rest on the same results."""
        return frozenset((task, *map(tuple, x.results)) for task, x in self.shared.items())

    @cached_property
    def interval(self) -> Interval | None:
        if not self.is_tested:
            return None
        low, high = self.gap.interval(self.level)
        return max(low, self.bounds[0]), min(high, self.bounds[1])

    @cached_property
    def caveat(self) -> Caveat | None:
        """Why a gap that is clear names no winner."""
        ahead = self.b if self.gap.value > 0 else self.a
        lowest, taken = self.lead_of(ahead)[0], -self._shift_for(ahead)
        if 0 < lowest <= taken and 2 * taken >= self.lead(ahead):
            return "unread"
        return "reverses" if self.reversal else None

    @cached_property
    def winner(self) -> Side | None:
        clear = (side for side in (self.a, self.b) if self.lead_of(side)[0] > 0)
        return None if self.caveat else next(clear, None)

    def basis(self, place: int) -> Basis:
        """What a score rests on: that of side a at 0, and of side b at 1."""
        return {task: (shared, place) for task, shared in self.shared.items()}

    def rival_of(self, side: Side) -> Side:
        return self.a if side is self.b else self.b

    def lead(self, side: Side) -> float:
        return self.gap.value if side is self.b else 0.0 - self.gap.value

    def lead_of(self, side: Side) -> Interval:
        """The interval of that side minus the other."""
        interval = self.interval or (-math.inf, math.inf)
        return interval if side is self.b else _negated(interval)

    def lead_at(self, side: Side, level: float) -> Interval:
        """The same at a level of one's own."""
        interval = self.gap.interval(level)
        return interval if side is self.b else _negated(interval)

    def worst_case(self, side: Side, level: float) -> float:
        """The side's least lead, also if the other's unread replies were read."""
        lowest = max(self.lead_at(side, level)[0], self.lead_of(side)[0])
        return lowest + min(self._shift_for(side), 0.0)

    def at_most_behind(self, side: Side, lowest: float) -> "Pair":
        own = min(lowest, 0.0), math.inf
        low, high = own if side is self.b else _negated(own)
        return replace(self, bounds=(max(low, self.bounds[0]), min(high, self.bounds[1])))

    def reversed(self) -> "Pair":
        return replace(
            self,
            a=self.b,
            b=self.a,
            shared={task: each.reversed() for task, each in self.shared.items()},
            gap=replace(self.gap, value=0.0 - self.gap.value),
            a_leads_on=self.b_leads_on,
            b_leads_on=self.a_leads_on,
            bounds=_negated(self.bounds),
            shift_if_read=-self.shift_if_read,
        )

    def outcome(self, margin: float | None) -> Outcome:
        low, high = self.lead_of(self.b)
        if margin is not None and -margin <= low and high <= margin:
            return "equivalent"
        return "unclear" if not self.winner else "better" if self.winner is self.b else "worse"

    def is_lost_by(self, side: Side, margin: float | None) -> bool:
        """Whether that side is clearly behind, and is not shown to be within the margin."""
        is_decided = side in (self.a, self.b) and self.outcome(margin) in ("better", "worse")
        return is_decided and self.winner is not side

    def _shift_for(self, side: Side) -> float:
        return self.shift_if_read if side is self.b else -self.shift_if_read

    def effect(self, by: str, margin: float | None) -> Effect:
        return Effect(
            by,
            self.a.name,
            self.b.name,
            self.task,
            difference=self.gap.value if self.is_tested else None,
            ci95=self.interval,
            p_value=self.p_value if self.is_tested else None,
            prompts=self.prompts,
            b_leads_on=self.b_leads_on,
            outcome=self.outcome(margin),
            over_prompts=self.over_prompts,
            n=self.items,
            partial=self.partial,
            caveat=self.caveat,
        )


def _negated(interval: Interval) -> Interval:
    return 0.0 - interval[1], 0.0 - interval[0]


def corrected(pairs: Sequence[Pair]) -> list[Pair]:
    """The pairs as one family, so that the chance of any false claim among them stays at 5%."""
    tested = [pair for pair in pairs if pair.is_tested]
    found = dict(zip(tested, holm([pair.gap.p_value for pair in tested]), strict=True))
    return [
        replace(pair, p_value=found[pair][0], level=found[pair][1]) if pair in found else pair
        for pair in pairs
    ]
