"""The standings in a few plain sentences. Each claims only what an effect's interval supports."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from promptbench_sg.analysis.pooling import FEWEST_PROMPTS
from promptbench_sg.core.cell import AXES
from promptbench_sg.core.suites import TITLES
from promptbench_sg.core.text import counted, dollars, listed
from promptbench_sg.runs.levels import RUN
from promptbench_sg.runs.measuring import Measurer
from promptbench_sg.runs.settling import what_would_settle
from promptbench_sg.runs.verdict import MEAN, Effect, Standing, Stopped

_NAMES_SHOWN = 4
_WHY = {
    "clear": "as the answer was clear",
    "equivalent": "as the leaders were within the margin",
    "futile": "as the remaining {items} were very unlikely to settle it",
    "budget": "at the budget",
    "exhausted": "as the {items} were used up",
    "failed": "as requests failed",
}


@dataclass(frozen=True)
class Findings:
    by: str
    standings: Sequence[Standing]
    headlines: Sequence[Effect]
    of_tasks: Sequence[Effect]
    margin: float | None
    stopped: Stopped | None
    measurer: Measurer
    levels: Mapping[tuple[str, str], float]
    """The level of significance that each headline was held to."""

    def name(self, level: str) -> str:
        return level_title(self.by, level)

    def against(self, level: str) -> dict[str, Effect]:
        """Each rival that it was tested against, from the highest score down."""
        own = {e.a if e.b == level else e.b: e for e in self.headlines if level in (e.a, e.b)}
        ordered = (each.level for each in self.standings if each.level in own)
        return {rival: own[rival] for rival in ordered if own[rival].ci95}


def level_title(by: str, level: str) -> str:
    """A level in its axis's words, such as "4-shot" for 4."""
    if by not in AXES or level == AXES[by].describe(None):
        return level
    return AXES[by].describe(level)


def in_points(margin: float) -> str:
    return "1 point" if margin == 1 else f"{margin:g} points"


def headline_title(standing: Standing) -> str:
    title = TITLES.get(standing.task, standing.task)
    if standing.task == MEAN:
        title = "the mean of the tasks"
    return f"{title} (partial)" if standing.partial else title


def conclusion(found: Findings) -> Iterator[str]:
    leader = found.standings[0]
    if leader.score is None or not any(effect.ci95 for effect in found.headlines):
        yield f"The scores on {headline_title(leader)} are undefined, so nothing can be compared."
        return
    all_pairs = len(found.headlines) == math.comb(len(found.standings), 2)
    if all_pairs and found.by != RUN:
        yield from _about_the_leader(found, leader)
    else:
        yield from _pair_by_pair(found, leader)
    if found.margin is not None and all_pairs and found.by != RUN:
        yield from _cheapest(found, found.margin)
    yield from _scope(found)
    if stopped := found.stopped:
        rounds = counted(stopped.rounds, "round")
        limit = found.measurer.levels[0].sources[0].manifest.option("limit")
        why = _WHY[stopped.why].format(items=f"items of --limit {limit}" if limit else "items")
        early = stopped.share and stopped.share < 1
        share = f" It sent {stopped.share:.1%} of what the whole run would." if early else ""
        yield f"The run stopped after {rounds}, {why}.{share}"
        if dropped := [f"{found.name(x)} after round {n}" for x, n in stopped.dropped.items()]:
            yield (
                f"It dropped those that were clearly behind: {listed(dropped)}. Against the others "
                "they were tested on few items, so the ranks are wider than the scores suggest."
            )


def _about_the_leader(found: Findings, leader: Standing) -> Iterator[str]:
    name, where, rivals = (
        found.name(leader.level),
        headline_title(leader),
        found.against(leader.level),
    )
    close = [rival for rival, effect in rivals.items() if _low(effect, leader.level) <= 0]
    nearest = (close or list(rivals))[0]
    effect = rivals[nearest]
    if not close:
        yield f"{name} is clearly best on {where}."
    elif effect.difference == 0:
        tied = [
            found.name(x)
            for x in (leader.level, *close)
            if x == leader.level or not rivals[x].difference
        ]
        yield f"{_some(tied)} tie on {where}, so none of them is best."
    else:
        yield (
            f"{name} scores highest on {where}, but is not clearly ahead of "
            f"{_some([found.name(rival) for rival in close])}."
        )
    yield _lead(found, effect, leader.level)
    if open_question := next((rivals[x] for x in close if rivals[x].outcome == "unclear"), None):
        yield from _advice(found, open_question)
    reversed_on = [
        TITLES.get(row.task, row.task)
        for row in found.of_tasks
        if (row.a, row.b) == (effect.a, effect.b) and row.ci95 and _low(row, nearest) > 0
    ]
    if reversed_on:
        yield f"On {listed(reversed_on)}, {found.name(nearest)} is clearly ahead of {name}."


def _pair_by_pair(found: Findings, leader: Standing) -> Iterator[str]:
    words = {
        "better": "is clearly better than",
        "worse": "is clearly worse than",
        "equivalent": f"is within {in_points(found.margin or 0)} of",
        "unclear": "is not clearly different from",
    }
    tested = [effect for effect in found.headlines if effect.ci95]
    for effect in tested[: 3 * _NAMES_SHOWN]:
        a, b = found.name(effect.a), found.name(effect.b)
        yield (
            f"{b} {words[effect.outcome]} {a} on {headline_title(leader)}: "
            f"{effect.difference:+z.1f} points {_span(effect, effect.b)}"
            f"{_prompts(effect, effect.b)}."
        )
        worse = (
            r for r in found.of_tasks if (r.a, r.b, r.outcome) == (effect.a, effect.b, "worse")
        )
        if tasks := [TITLES.get(row.task, row.task) for row in worse]:
            yield f"{b} is clearly worse on {listed(tasks)}."
    if len(tested) == 1 and tested[0].outcome == "unclear":
        yield from _advice(found, tested[0])


def _lead(found: Findings, effect: Effect, leader: str) -> str:
    other = found.name(effect.a if leader == effect.b else effect.b)
    figures = f"{_points(abs(effect.difference or 0))} points {_span(effect, leader)}"
    opening = f"It leads {other} by" if effect.difference else "The difference is"
    within = ", which is within the margin" if effect.outcome == "equivalent" else ""
    return f"{opening} {figures}{_prompts(effect, leader)}{within}."


def _low(effect: Effect, level: str) -> float:
    return (effect.lead_of(level) or (-math.inf,))[0]


def _points(value: float) -> str:
    """With more decimals where one would pass it off as zero."""
    return f"{value:.3f}" if 0 < abs(value) < 0.05 else f"{value:z.1f}"


def _span(effect: Effect, level: str) -> str:
    return f"({' to '.join(map(_points, effect.lead_of(level) or ()))})"


def _prompts(effect: Effect, level: str) -> str:
    if effect.prompts == 1:
        return ""
    scope = "over prompts like these" if effect.over_prompts else "on average over these"
    text = f" {scope} {effect.prompts}" + ("" if effect.over_prompts else " prompts")
    if effect.b_leads_on is None or not effect.difference:
        return text
    if level == effect.b:
        return f"{text}, and is ahead on {effect.b_leads_on or 'none'} of them"
    return f"{text}, and is ahead or level on {effect.prompts - effect.b_leads_on} of them"


def _advice(found: Findings, effect: Effect) -> Iterator[str]:
    names = [level.name for level in found.measurer.levels]
    if effect.a in names and effect.b in names:
        a, b, level = names.index(effect.a), names.index(effect.b), found.levels[effect.a, effect.b]
        yield what_would_settle(found.measurer, a, b, level, found.margin)


def _cheapest(found: Findings, margin: float) -> Iterator[str]:
    leader = found.standings[0]
    # One that another is clearly ahead of is not the best, so it sets no bar.
    could_be_best = {each.level for each in found.standings if each.ranks[0] == 1} | {leader.level}

    def is_within(level: str) -> bool:
        bars = [e for rival, e in found.against(level).items() if rival in could_be_best]
        return bool(bars) and all(_low(effect, level) >= -margin for effect in bars)

    within = [each for each in found.standings[1:] if is_within(each.level)]
    points = in_points(margin)
    prices = {s.level: s.cost_usd / s.n for s in (leader, *within) if s.cost_usd is not None}
    if not within:
        yield f"No other is shown to be within {points} of the best."
        yield from _cheaper_and_close(found, leader)
    elif len(prices) <= len(within) or not any(prices.values()):
        names = [found.name(each.level) for each in within]
        yield f"Shown to be within {points} of the best: {_some(names)}."
    elif (cheapest := min(prices, key=prices.__getitem__)) == leader.level:
        yield f"{found.name(cheapest)} is also the cheapest of those within {points} of the best."
    else:
        yield (
            f"The cheapest that is shown to be within {points} of the best is "
            f"{found.name(cheapest)}, at {dollars(1000 * prices[cheapest])} for 1,000 items "
            f"against {dollars(1000 * prices[leader.level])}."
        )


def _cheaper_and_close(found: Findings, leader: Standing) -> Iterator[str]:
    rivals = found.against(leader.level)
    close = [s for s in found.standings if s.level in rivals and s.ranks[0] == 1 and s.cost_usd]
    prices = {each.level: 1000 * (each.cost_usd or 0.0) / each.n for each in (leader, *close)}
    if (cheapest := min(prices, key=prices.__getitem__)) != leader.level:
        yield (
            f"The cheapest that is not clearly behind is {found.name(cheapest)}, at "
            f"{dollars(prices[cheapest])} for 1,000 items against {dollars(prices[leader.level])}. "
            f"It could be up to {-_low(rivals[cheapest], cheapest):.1f} points worse."
        )


def _scope(found: Findings) -> Iterator[str]:
    cells = [cell for level in found.measurer.levels for cell in level.cells]
    if outside := [t for t in found.measurer.common if t not in found.measurer.weights]:
        yield f"The headline score does not count {_some([TITLES.get(t, t) for t in outside])}."
    prompted = any(cell.scoring for cell in cells)
    if found.by == "template" or not prompted or all(e.over_prompts for e in found.headlines):
        return
    prompts = "this prompt" if max(e.prompts for e in found.headlines) == 1 else "these prompts"
    yield (
        f"This holds for {prompts} only. A claim across prompts takes {FEWEST_PROMPTS} or more "
        "templates."
    )


def _some(names: Sequence[str]) -> str:
    if len(names) <= _NAMES_SHOWN:
        return listed(names)
    return listed([*names[: _NAMES_SHOWN - 1], f"{len(names) - _NAMES_SHOWN + 1} others"])
