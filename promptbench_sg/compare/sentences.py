"""A comparison's claims in plain sentences."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from promptbench_sg.analysis.pooling import FEWEST_PROMPTS
from promptbench_sg.compare import claims, settling
from promptbench_sg.compare.caveats import UNREAD
from promptbench_sg.compare.comparison import SAVING, Comparison
from promptbench_sg.compare.pairs import Pair
from promptbench_sg.compare.sides import Side
from promptbench_sg.core.cell import Axis
from promptbench_sg.core.suites import TITLES
from promptbench_sg.core.text import counted, listed, price, some_of
from promptbench_sg.runs.verdict import Stopped, level_title

_WHY = {
    "clear": "as the gaps were clear",
    "equivalent": "as it was known which are within the margin",
    "futile": "as the remaining {items} were very unlikely to settle it",
    "budget": "at the budget",
    "exhausted": "as the {items} were used up",
    "failed": "as requests failed",
}
_OUTCOMES = {
    "better": "is clearly better than",
    "worse": "is clearly worse than",
    "equivalent": "is within {margin} of",
    "unclear": "is not clearly different from",
}


def in_points(margin: float) -> str:
    return "1 point" if margin == 1 else f"{margin:g} points"


def points(value: float) -> str:
    """A difference as text, with more decimals where one would pass it off as zero."""
    return f"{value:.3f}" if 0 < abs(value) < 0.05 else f"{value:z.1f}"


def span(interval: Sequence[float]) -> str:
    return f"({' to '.join(map(points, interval))})"


def sentences_of(found: Comparison, told: Iterable[claims.Claim]) -> list[str]:
    wording = _Wording(found)
    return [text for claim in told for text in wording.of(claim)]


class _Wording:
    def __init__(self, found: Comparison) -> None:
        self._found = found
        self._where = found.standings[found.leader].headline
        self._margin = in_points(found.how.margin or 0)

    def of(self, claim: claims.Claim) -> Iterator[str]:
        for part in (self._ranking, self._recommendation, self._scope):
            yield from part(claim)
        if isinstance(claim, settling.Settling):
            yield _settling(claim, has_margin=self._found.how.margin is not None)

    def _ranking(self, claim: claims.Claim) -> Iterator[str]:
        name, where = self._name, self._where
        match claim:
            case claims.Undefined():
                yield f"The scores on {where} are undefined, so nothing can be compared."
            case claims.Best(side, close):
                yield f"{self._at_its_best(side)} is clearly best on {where}."
                if close:
                    yield f"It may do as well at {some_of(list(map(_setting, close)), 'or')}."
            case claims.Tie(sides):
                none = "none of them" if sides[2:] else "neither"
                yield f"{self._some(sides)} tie on {where}, so {none} is best."
            case claims.Highest(side, close):
                yield (
                    f"{self._at_its_best(side)} scores highest on {where}, but is not clearly "
                    f"ahead of {some_of(list(map(name, close)), 'or')}."
                )
            case claims.Lead(side, pair):
                yield self._lead(side, pair)
            case claims.Difference(pair):
                outcome = _OUTCOMES[pair.outcome(self._found.how.margin)].format(
                    margin=self._margin
                )
                yield (
                    f"{name(pair.b)} {outcome} {name(pair.a)} on {where}: {pair.gap.value:+z.1f} "
                    f"points {span(pair.lead_of(pair.b))}{_prompts(pair, pair.b)}."
                )
            case claims.Unread():
                yield from self._unread(claim)
            case claims.Reverses(pair) if pair.reversal:
                ahead = pair.a if pair.gap.value > 0 else pair.b
                yield (
                    f"But the order reverses, so no winner is named: with {pair.reversal.where}, "
                    f"{name(ahead)} is clearly ahead, by {points(pair.reversal.points)} points."
                )

    def _recommendation(self, claim: claims.Claim) -> Iterator[str]:
        name, margin, found = self._name, self._margin, self._found
        match claim:
            case claims.TooSlow():
                yield from self._too_slow(claim)
            case claims.Within([]) if not any(map(found.is_fast_enough, found.sides)):
                yield "None is shown to be fast enough."
            case claims.Within([]):
                other = (
                    "other" if found.is_fast_enough(found.leader) else "side that is fast enough"
                )
                yield f"No {other} is shown to be within {margin} of the best."
            case claims.Within(sides):
                yield f"Shown to be within {margin} of the best: {self._some(sides)}."
            case claims.Cheapest(side) if side is found.leader:
                yield (
                    f"Of those within {margin} of the best, none is cheaper than {name(side)} by "
                    f"{SAVING:.0%} or more."
                )
            case claims.Cheapest(side):
                yield (
                    f"The cheapest that is shown to be within {margin} of the best is "
                    f"{name(side)}{self._prices(side, found.leader)}."
                )
            case claims.CheaperButUnproven(side, pair):
                yield (
                    f"{name(side)} is cheaper{self._prices(side, found.recommended)}, and may be "
                    f"within the margin too. It could be up to {-pair.lead_of(side)[0]:.1f} points "
                    "behind."
                )
            case claims.WorseOn(side, tasks):
                yield f"{name(side)} is clearly worse on {self._losses(side, tasks)}."

    def _scope(self, claim: claims.Claim) -> Iterator[str]:
        match claim:
            case claims.OwnFailings(side, shares):
                words = {
                    "refused": "refused {:.0%} of the items",
                    "too_long": "cannot take {:.0%} of the items, which are too long for it",
                }
                what = listed([words[status].format(share) for status, share in shares.items()])
                yield f"{self._name(side)} {what}. Those count as wrong."
            case claims.Averages(axes):
                yield f"Each score is an average over {listed(list(map(self._levels, axes)))}."
            case claims.Optimistic(tries):
                yield (
                    f"The best of {tries} tries is optimistic, as it was chosen on the items that "
                    "score it. pbsg tune chooses on other items."
                )
            case claims.NotCounted(tasks):
                titles = some_of([TITLES.get(task, task) for task in tasks])
                yield f"The headline score does not count {titles}."
            case claims.OnlyThesePrompts(count):
                yield (
                    f"This holds for {'this prompt' if count == 1 else 'these prompts'} only. "
                    f"A claim across prompts takes {FEWEST_PROMPTS} or more templates."
                )
            case Stopped():
                yield from self._stopped(claim)

    def _name(self, side: Side) -> str:
        return level_title(self._found.by, side.name)

    def _at_its_best(self, side: Side) -> str:
        """A model that ran at several settings is named with the one that it did best at."""
        if side.model and sum(other.model == side.model for other in self._found.sides) > 1:
            return f"{side.model}, at its best setting ({_setting(side)}),"
        return self._name(side)

    def _some(self, sides: Sequence[Side]) -> str:
        return some_of(list(map(self._name, sides)))

    def _levels(self, axis: Axis) -> str:
        cells = (cell for side in self._found.sides for cell in side.cells)
        return some_of(list(dict.fromkeys(axis.describe(cell.level(axis)) for cell in cells)))

    def _prices(self, side: Side, other: Side) -> str:
        own, theirs = self._found.price(side), self._found.price(other)
        if not (own or theirs):
            return ""
        return f", at {price(own)} for 1,000 items against {price(theirs)}"

    def _losses(self, side: Side, pairs: Mapping[str, Pair]) -> str:
        return listed(
            [
                f"{TITLES.get(task, task)} ({points(-pair.lead(side))} points behind "
                f"{self._name(pair.rival_of(side))})"
                for task, pair in pairs.items()
            ]
        )

    def _lead(self, side: Side, pair: Pair) -> str:
        lead, rival = pair.lead(side), self._name(pair.rival_of(side))
        opening = f"It leads {rival} by" if lead > 0 else f"Its difference from {rival} is"
        if not lead:  # a tie is told of both, so "it" would be neither
            opening = f"The difference of {self._name(side)} from {rival} is"
        figures = f"{points(lead)} points {span(pair.lead_of(side))}"
        is_within = pair.outcome(self._found.how.margin) == "equivalent"
        within = ", which is within the margin" if is_within else ""
        return f"{opening} {figures}{within}{_prompts(pair, side)}."

    def _unread(self, claim: claims.Unread) -> Iterator[str]:
        unread = self._found.standings[claim.side].unread
        share = sum(unread.get(status, 0.0) for status in UNREAD)
        names = listed(claim.templates)
        under = (
            f", mostly under the template{'s' * (len(claim.templates) > 1)} {names}"
            if names
            else ""
        )
        yield (
            f"But {share:.0%} of the replies of {self._name(claim.side)} could not be read{under}. "
            "That accounts for its gap, so no winner is named."
        )
        if claim.without_them:
            wording = _Wording(claim.without_them)
            first, *rest = (
                text
                for each in claims.about_the_leader(claim.without_them)
                if isinstance(each, claims.Best | claims.Highest | claims.Tie | claims.Lead)
                for text in wording.of(each)
            )
            yield " ".join([f"Without {names}, {first}", *rest])
        elif unread.get("truncated", 0.0) > share / 2:
            yield "Most were cut off: raise the limit with max_tokens=N after the model's name."
        else:
            yield "pbsg show RUN --only unparsed has them, and pbsg rescore can read them again."

    def _too_slow(self, claim: claims.TooSlow) -> Iterator[str]:
        rows, most = self._found.standings, self._found.how.max_seconds
        times = {side: rows[side].seconds_p95 for side in claim.sides}
        if slow := [f"{self._name(x)} ({t:.3g} s)" for x, t in times.items() if t is not None]:
            yield f"Slower than {most:g} s at the 95th percentile: {some_of(slow)}."
        if untimed := [side for side, seconds in times.items() if seconds is None]:
            yield f"Not timed, and so not recommended: {self._some(untimed)}."
        if claim.fastest_leader and claim.fastest_leader is not self._found.leader:
            name = self._name(claim.fastest_leader)
            yield f"Of those that are fast enough, {name} scores highest."

    def _stopped(self, stopped: Stopped) -> Iterator[str]:
        limit = self._found.leader.runs[0].manifest.options.limit
        why = _WHY[stopped.why].format(items=f"items of --limit {limit}" if limit else "items")
        early = stopped.share and stopped.share < 1
        share = f" It sent {stopped.share:.1%} of what the whole run would." if early else ""
        yield f"The run stopped after {counted(stopped.rounds, 'round')}, {why}.{share}"
        by = self._found.by
        if dropped := [f"{level_title(by, x)} after round {n}" for x, n in stopped.dropped.items()]:
            yield (
                f"It dropped {some_of(dropped)} for being clearly behind. What was dropped has "
                "fewer items, so its rank is less certain than its score suggests."
            )


def _setting(side: Side) -> str:
    return (
        side.name.removeprefix(side.model).strip(", ").removeprefix("(").removesuffix(")")
        or "the default"
    )


def _prompts(pair: Pair, side: Side) -> str:
    if pair.prompts == 1:
        return ""
    text = f" on average over {pair.prompts} prompts"
    if pair.b_leads_on is None or not pair.gap.value:
        return text
    ahead = pair.b_leads_on if side is pair.b else pair.a_leads_on
    if ahead == pair.prompts:
        return f"{text}, and is ahead on {'both' if ahead == 2 else 'all of them'}"
    return f"{text}, and is ahead on {ahead or 'none'} of them"


def _settling(claim: settling.Settling, has_margin: bool) -> str:
    hint = "" if has_margin else " --margin can show that they are close enough."
    match claim:
        case settling.MoreItems(count, limit, chance, cost, is_in_the_files):
            how = f"--limit {limit}" if limit else f"The other {counted(count, 'item')}"
            if not is_in_the_files:
                how = "Some data files are not complete. " + (
                    f"The full files with --limit {limit}" if limit else "The whole benchmark"
                )
            return f"{how} would settle it {_chance(chance)}{_for(cost)}."
        case settling.MorePrompts(count, chance, cost):
            return (
                f"The gap changes with the prompt. {count} prompts on all the items would settle "
                f"it {_chance(chance)}{_for(cost)}."
            )
        case settling.MoreRows(count, _) if count:
            return (
                f"If the gap is as it seems, about {float(f'{count:.2g}'):,.0f} more labelled rows "
                "would settle it."
            )
        case settling.MoreRows(_, visible):
            return (
                f"These rows can show a gap of about {visible:.1f} points, and one as small as "
                f"this would take over 50 times as many.{hint}"
            )
        case settling.AllUsed(visible):
            return (
                f"Every item is used, and they can show a gap of about {visible:.1f} points.{hint}"
            )
        case settling.OtherData():
            return (
                "The two were run on different data, and share few items. To pair changed items "
                "with their originals, use --perturb."
            )
    return "There are too few items to tell."


def _chance(chance: float) -> str:
    """Forecasts above 90% come true less often than that."""
    if chance < 0.05:
        return "with a chance of under 5%"
    return f"with a chance of about {min(round(chance, 1), 0.9):.0%}"


def _for(cost: float | None) -> str:
    return f", for about {price(cost)} more" if cost else ""
