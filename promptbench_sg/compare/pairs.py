"""The test of one side against another, and its correction for the other tests."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from promptbench_sg.analysis.gap import LEVEL, Gap, holm
from promptbench_sg.compare.pairing import Basis, Shared
from promptbench_sg.compare.sides import Side
from promptbench_sg.core.frozen import Interval
from promptbench_sg.runs.verdict import Effect, Outcome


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
    b_leads_on: int | None
    over_prompts: bool
    p_value: float = 1.0
    """Corrected for the other pairs."""
    level: float = LEVEL
    """What its own p-value had to beat."""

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

    @cached_property
    def interval(self) -> Interval | None:
        return self.gap.interval(self.level) if self.is_tested else None

    def basis(self, place: int) -> Basis:
        """Of side a at 0, and of side b at 1."""
        return {task: (shared, place) for task, shared in self.shared.items()}

    def rival_of(self, side: Side) -> Side:
        return self.a if side is self.b else self.b

    def lead_of(self, side: Side) -> Interval:
        """The interval of that side minus the other."""
        low, high = self.interval or (-math.inf, math.inf)
        return (low, high) if side is self.b else (0.0 - high, 0.0 - low)

    def is_won_by(self, side: Side) -> bool:
        return self.lead_of(side)[0] > 0

    def outcome(self, margin: float | None) -> Outcome:
        low, high = self.lead_of(self.b)
        if margin is not None and -margin <= low and high <= margin:
            return "equivalent"
        return (
            "better" if self.is_won_by(self.b) else "worse" if self.is_won_by(self.a) else "unclear"
        )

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
        )


def corrected(pairs: Sequence[Pair]) -> list[Pair]:
    """As one family, so that the chance of any false claim among them stays at 5%."""
    tested = [pair for pair in pairs if pair.is_tested]
    found = dict(zip(tested, holm([pair.gap.p_value for pair in tested]), strict=True))
    return [
        replace(pair, p_value=found[pair][0], level=found[pair][1]) if pair in found else pair
        for pair in pairs
    ]
