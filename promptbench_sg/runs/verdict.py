"""The answer to "which is best, and by how much?", as a run's summary stores it."""

from typing import Any, Literal

from promptbench_sg.core.cell import AXES
from promptbench_sg.core.frozen import Frozen, Interval
from promptbench_sg.core.suites import TITLES

Outcome = Literal["better", "worse", "equivalent", "unclear"]
Caveat = Literal["unread", "reverses"]
Why = Literal["clear", "equivalent", "futile", "budget", "exhausted", "failed"]
RUN = "run"
"""What sides are divided by, where that is no axis."""
MEAN = "mean"
"""The headline's name where the tasks make no suite."""


def level_title(by: str, level: str) -> str:
    """A level in its axis's words, such as "4-shot" for 4."""
    if by not in AXES or level == AXES[by].describe(None):
        return level
    return AXES[by].describe(level)


def clear_side_of(interval: Interval | None) -> Outcome:
    """What a difference's interval says of side b, whatever the margin."""
    low, high = interval or (0, 0)
    return "better" if low > 0 else "worse" if high < 0 else "unclear"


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
    caveat: Caveat | None = None
    """Why the outcome is `unclear` although the interval leaves out zero."""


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
    model: str | None = None
    cost_per_1000_usd: float | None = None
    """Of 1,000 answers by direct calls."""
    seconds_p50: float | None = None
    seconds_p95: float | None = None
    timed: float = 0.0
    """The share of its replies that those two rest on."""

    def view(self) -> dict[str, Any]:
        return dict.fromkeys(self.__struct_fields__) | {"timed": 0.0} | super().view()

    @property
    def headline(self) -> str:
        """What its score is on, in words."""
        is_a_mean = self.task.startswith(MEAN) and self.task not in self.tasks
        title = "the mean of the tasks" if is_a_mean else TITLES.get(self.task, self.task)
        return f"{title} (partial)" if self.partial else title


class Stopped(Frozen, frozen=True):
    """How `--until-clear` ended."""

    why: Why
    rounds: int
    share: float | None
    """Of the whole run's prompts, by their length. None if it was cut short."""
    dropped: dict[str, int]
    """Level -> the round after which it was clearly behind."""


class Slice(Frozen, frozen=True):
    """The items that have one value in a column. Its tests are corrected across all the slices."""

    column: str
    value: str
    n: int
    standings: tuple[Standing, ...]
    effects: tuple[Effect, ...]
    closest: Effect | None = None
    """The recommended side, as b, against the rival that leads it most clearly, or the best."""
    by_accuracy: bool = False
    """It lacks a label that a task's own metric needs, so that task is scored by accuracy."""


class Threshold(Frozen, frozen=True):
    """The confidence above which a side's answers are shown to have the wanted precision."""

    level: str
    threshold: float | None
    coverage: float
    """The share of the items that reach it."""
    precision: float | None
    """On those items, in percent. The choice of the threshold flatters it."""
    task: str
    n: int
    promised: float
    """The precision that was asked for, and is shown."""


class Cascade(Frozen, frozen=True):
    """One side answers, and passes the items below a confidence on to another."""

    first: str
    then: str
    threshold: float
    escalated: float
    """The share of the items that are passed on."""
    cost_per_1000_usd: float
    score: float
    at_most_behind: float
    """In points, against `then` alone."""


class Beyond(Frozen, frozen=True):
    """A side's change of score, minus the mean change of the other models."""

    difference: float | None
    ci95: Interval | None
    outcome: Outcome


class Robustness(Frozen, frozen=True):
    """A side's score on changed items, minus that on their originals."""

    model: str
    input: str
    task: str
    difference: float | None
    ci95: Interval | None
    outcome: Outcome
    beyond_others: Beyond | None
    """None where no other model had these items."""
    level: str
    n: int
    partial: bool
    original_score: float | None
    score: float | None
    both_right: float
    """The share of the pairs."""


class Verdict(Frozen, frozen=True):
    effects: tuple[Effect, ...] = ()
    standings: tuple[Standing, ...] = ()
    """The leader first."""
    conclusion: tuple[str, ...] = ()
    """In plain sentences."""
    best: str | None = None
    """The level that is clearly best."""
    cheapest: str | None = None
    """The level that is recommended under a margin."""
    slices: tuple[Slice, ...] = ()
    thresholds: tuple[Threshold, ...] = ()
    cascade: Cascade | None = None
    """Only one that is recommended."""
    robustness: tuple[Robustness, ...] = ()

    def view(self) -> dict[str, Any]:
        shown = super().view()
        return Verdict.empty_view() | shown if shown else {}

    @staticmethod
    def empty_view() -> dict[str, Any]:
        lists = ("effects", "standings", "conclusion", "slices", "thresholds", "robustness")
        return {**{name: [] for name in lists}, "best": None, "cheapest": None, "cascade": None}

    @property
    def by(self) -> str:
        return self.effects[0].by if self.effects else "model"
