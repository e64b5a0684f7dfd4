"""The answer to "which is best, and by how much?", as typed values."""

from typing import Literal

from promptbench_sg.core.frozen import Frozen, Interval

Outcome = Literal["better", "worse", "equivalent", "unclear"]
Why = Literal["clear", "equivalent", "futile", "budget", "exhausted", "failed"]
MEAN = "mean"
"""The headline's name where the tasks make no suite."""


class Effect(Frozen, frozen=True):
    """Level b minus level a, pooled over their prompts."""

    by: str
    a: str
    b: str
    task: str
    difference: float | None
    ci95: Interval | None
    p_value: float | None
    prompts: int
    b_leads_on: int | None
    outcome: Outcome
    over_prompts: bool
    """It speaks of prompts like these, rather than of these alone."""
    n: int
    partial: bool

    def lead_of(self, level: str) -> Interval | None:
        """The interval of that side minus the other."""
        if self.ci95 is None or level == self.b:
            return self.ci95
        return 0.0 - self.ci95[1], 0.0 - self.ci95[0]


class Standing(Frozen, frozen=True):
    level: str
    score: float | None
    ci95: Interval | None
    ranks: tuple[int, int]
    """The best and the worst rank that it could hold."""
    cost_usd: float | None
    """What the replies behind the score cost when they were bought."""
    task: str
    n: int
    partial: bool
    tasks: dict[str, float | None]
    """Its pooled score on each task."""
    unread: dict[str, float]
    """Status -> the share of its replies that gave no answer."""
    versions: tuple[str, ...]


class Stopped(Frozen, frozen=True):
    """How `--until-clear` ended."""

    why: Why
    rounds: int
    share: float | None
    """Of the whole run's prompts, by their length. None if it was cut short."""
    dropped: dict[str, int]
    """Level -> the round after which it was clearly behind."""


class Verdict(Frozen, frozen=True):
    standings: tuple[Standing, ...]
    """The highest score first."""
    effects: tuple[Effect, ...]
    conclusion: tuple[str, ...]
    """In plain sentences."""
    warnings: tuple[str, ...] = ()
