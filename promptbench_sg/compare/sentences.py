"""A comparison's claims in plain sentences."""

from collections.abc import Iterator, Sequence

from promptbench_sg.analysis.pooling import FEWEST_PROMPTS
from promptbench_sg.compare import claims
from promptbench_sg.compare.comparison import Comparison
from promptbench_sg.compare.pairs import Pair
from promptbench_sg.compare.settling import Settling
from promptbench_sg.compare.sides import Side
from promptbench_sg.core.suites import TITLES
from promptbench_sg.core.text import counted, dollars, listed
from promptbench_sg.runs.verdict import RUN, Stopped, level_title

_NAMES_SHOWN = 4
_WHY = {
    "clear": "as the answer was clear",
    "equivalent": "as the leaders were within the margin",
    "futile": "as the remaining {items} were very unlikely to settle it",
    "budget": "at the budget",
    "exhausted": "as the {items} were used up",
    "failed": "as requests failed",
}


def in_points(margin: float) -> str:
    return "1 point" if margin == 1 else f"{margin:g} points"


def sentences_of(found: Comparison) -> tuple[str, ...]:
    wording = _Wording(found)
    return tuple(text for claim in claims.claims_of(found) for text in wording.of(claim))


class _Wording:
    def __init__(self, found: Comparison) -> None:
        self._found = found
        self._leader, top = next(iter(found.standings.items()))
        self._where, self._margin = top.headline, in_points(found.how.margin or 0)

    def of(self, claim: claims.Claim) -> Iterator[str]:
        name, where, margin = self._name, self._where, self._margin
        match claim:
            case claims.Undefined():
                yield f"The scores on {where} are undefined, so nothing can be compared."
            case claims.Best(side):
                yield f"{name(side)} is clearly best on {where}."
            case claims.Tie(sides):
                yield f"{self._some(sides)} tie on {where}, so none of them is best."
            case claims.Highest(side, close):
                yield (
                    f"{name(side)} scores highest on {where}, but is not clearly ahead of "
                    f"{self._some(close)}."
                )
            case claims.Lead(side, pair):
                yield self._lead(side, pair)
            case claims.Difference(pair):
                yield self._difference(pair)
            case claims.WorseOn(side, rival, tasks):
                titles = listed([TITLES.get(task, task) for task in tasks])
                if (
                    self._found.by != RUN
                    and len(self._found.pairs)
                    >= len(self._found.sides) * (len(self._found.sides) - 1) // 2
                ):
                    yield f"On {titles}, {name(rival)} is clearly ahead of {name(side)}."
                else:
                    yield f"{name(side)} is clearly worse on {titles}."
            case claims.Within([]):
                yield f"No other is shown to be within {margin} of the best."
            case claims.Within(sides):
                yield f"Shown to be within {margin} of the best: {self._some(sides)}."
            case claims.Cheapest(side) if side is self._leader:
                yield f"{name(side)} is also the cheapest of those within {margin} of the best."
            case claims.Cheapest(side):
                yield (
                    f"The cheapest that is shown to be within {margin} of the best is "
                    f"{name(side)}, {self._prices(side)}."
                )
            case claims.CheaperButUnproven(side, pair):
                yield (
                    f"The cheapest that is not clearly behind is {name(side)}, "
                    f"{self._prices(side)}. It could be up to "
                    f"{-pair.lead_of(side)[0]:.1f} points worse."
                )
            case claims.NotCounted(tasks):
                titles = _some([TITLES.get(task, task) for task in tasks])
                yield f"The headline score does not count {titles}."
            case claims.OnlyThesePrompts(count):
                yield (
                    f"This holds for {'this prompt' if count == 1 else 'these prompts'} only. "
                    f"A claim across prompts takes {FEWEST_PROMPTS} or more templates."
                )
            case Settling():
                yield claim.text
            case Stopped():
                yield from self._stopped(claim)

    def _name(self, side: Side) -> str:
        return level_title(self._found.by, side.name)

    def _some(self, sides: Sequence[Side]) -> str:
        return _some(list(map(self._name, sides)))

    def _prices(self, side: Side) -> str:
        rows = (self._found.standings[each] for each in (side, self._leader))
        own, leaders = (dollars(1000 * (row.cost_usd or 0.0) / row.n) for row in rows)
        return f"at {own} for 1,000 items against {leaders}"

    def _lead(self, side: Side, pair: Pair) -> str:
        opening = f"It leads {self._name(pair.rival_of(side))} by"
        figures = f"{_points(abs(pair.gap.value))} points {_span(pair, side)}{_prompts(pair, side)}"
        is_within = pair.outcome(self._found.how.margin) == "equivalent"
        ending = ", which is within the margin" if is_within else ""
        return f"{opening if pair.gap.value else 'The difference is'} {figures}{ending}."

    def _difference(self, pair: Pair) -> str:
        words = {
            "better": "is clearly better than",
            "worse": "is clearly worse than",
            "equivalent": f"is within {self._margin} of",
            "unclear": "is not clearly different from",
        }[pair.outcome(self._found.how.margin)]
        return (
            f"{self._name(pair.b)} {words} {self._name(pair.a)} on {self._where}: "
            f"{pair.gap.value:+z.1f} points {_span(pair, pair.b)}{_prompts(pair, pair.b)}."
        )

    def _stopped(self, stopped: Stopped) -> Iterator[str]:
        limit = self._leader.runs[0].manifest.options.limit
        why = _WHY[stopped.why].format(items=f"items of --limit {limit}" if limit else "items")
        early = stopped.share and stopped.share < 1
        share = f" It sent {stopped.share:.1%} of what the whole run would." if early else ""
        yield f"The run stopped after {counted(stopped.rounds, 'round')}, {why}.{share}"
        by = self._found.by
        if dropped := [f"{level_title(by, x)} after round {n}" for x, n in stopped.dropped.items()]:
            yield (
                f"It dropped those that were clearly behind: {listed(dropped)}. Against the others "
                "they were tested on few items, so the ranks are wider than the scores suggest."
            )


def _points(value: float) -> str:
    """With more decimals where one would pass it off as zero."""
    return f"{value:.3f}" if 0 < abs(value) < 0.05 else f"{value:z.1f}"


def _span(pair: Pair, side: Side) -> str:
    return f"({' to '.join(map(_points, pair.lead_of(side)))})"


def _prompts(pair: Pair, side: Side) -> str:
    if pair.prompts == 1:
        return ""
    scope = "over prompts like these" if pair.over_prompts else "on average over these"
    text = f" {scope} {pair.prompts}" + ("" if pair.over_prompts else " prompts")
    if pair.b_leads_on is None or not pair.gap.value:
        return text
    if side is pair.b:
        return f"{text}, and is ahead on {pair.b_leads_on or 'none'} of them"
    return f"{text}, and is ahead or level on {pair.prompts - pair.b_leads_on} of them"


def _some(names: Sequence[str]) -> str:
    if len(names) <= _NAMES_SHOWN:
        return listed(names)
    return listed([*names[: _NAMES_SHOWN - 1], f"{len(names) - _NAMES_SHOWN + 1} others"])
