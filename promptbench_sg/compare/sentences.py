"""A comparison's claims in plain sentences."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from promptbench_sg.analysis.pooling import FEWEST_PROMPTS
from promptbench_sg.compare import claims, settling
from promptbench_sg.compare.caveats import UNREAD
from promptbench_sg.compare.comparison import SAVING, Comparison
from promptbench_sg.compare.pairing import headline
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


def slower_than(most: float, times: Mapping[str, float | None]) -> Iterator[str]:
    """The sentences on the sides that are too slow, or were not timed.

    `times` has the 95th percentile of each side that is not fast enough, by its name.
    """
    if slow := [f"{name} ({_above(x, most)} s)" for name, x in times.items() if x is not None]:
        yield f"Slower than {most:g} s at the 95th percentile: {some_of(slow)}."
    if untimed := [name for name, seconds in times.items() if seconds is None]:
        yield f"Not timed, and so not recommended: {some_of(untimed)}."


def _above(value: float, limit: float) -> str:
    """The value, with as many figures as it takes to tell it from the limit."""
    return next(text for n in range(3, 18) if float(text := f"{value:.{n}g}") > limit)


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
            has_logs = any(run.manifest.logs for side in self._found.sides for run in side.runs)
            yield _settling(claim, self._found.how.margin is not None, has_logs)

    def _ranking(self, claim: claims.Claim) -> Iterator[str]:
        name, where = self._name, self._where
        match claim:
            case claims.Undefined():
                yield f"The scores on {where} are undefined, so nothing can be compared."
            case claims.Best(side, close):
                yield f"{self._at_its_best(side)} is clearly best on {where}."
                if close:
                    at = "in" if all(map(_is_a_run, close)) else "at"
                    yield f"It may do as well {at} {some_of(list(map(_setting, close)), 'or')}."
            case claims.Tie(sides):
                none = "none of them" if sides[2:] else "neither"
                yield f"{self._some(sides)} tie on {where}, so {none} is best."
            case claims.Highest(side, close, has_the_top_score):
                first = f"scores highest on {where}"
                if not has_the_top_score:
                    first = "is ahead of each rival on the items that they share"
                but = f", but is not clearly ahead of {some_of(list(map(name, close)), 'or')}"
                yield f"{self._at_its_best(side)} {first}{but if close else ''}."
            case claims.Circle():
                yield "Each side is behind another on the items that they share, so none is best."
            case claims.Lead(side, pair):
                yield self._lead(side, pair)
            case claims.Difference(pair):
                yield self._difference(pair)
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
        fast = "" if all(map(found.is_fast_enough, found.sides)) else "fast enough and "
        match claim:
            case claims.TooSlow(sides):
                times = {name(side): found.standings[side].seconds_p95 for side in sides}
                yield from slower_than(found.how.max_seconds or 0.0, times)
            case claims.FirstOfTheFast(side, []):
                yield f"Only {name(side)} is fast enough."
            case claims.FirstOfTheFast(side, _, []):
                yield f"Of those that are fast enough, {name(side)} is clearly best."
            case claims.FirstOfTheFast(side, _, close):
                yield (
                    f"Of those that are fast enough, {name(side)} scores highest, but is not "
                    f"clearly ahead of {some_of(list(map(name, close)), 'or')}."
                )
            case claims.Within([]) if not any(map(found.is_fast_enough, found.sides)):
                yield "None is shown to be fast enough."
            case claims.Within([]):
                other = "other" if found.is_fast_enough(found.leader) else "side"
                fast_enough = " that is fast enough" if fast else ""
                yield f"No {other}{fast_enough} is shown to be within {margin} of the best."
            case claims.Within(sides):
                yield f"Shown to be {fast}within {margin} of the best: {self._some(sides)}."
            case claims.Cheapest(side) if side is found.leader:
                yield (
                    f"Of those {fast}within {margin} of the best, none is cheaper than "
                    f"{name(side)} by {SAVING:.0%} or more."
                )
            case claims.Cheapest(side, is_undercut):
                aside = f" A saving of under {SAVING:.0%} does not count." if is_undercut else ""
                yield (
                    f"The cheapest that is shown to be {fast}within {margin} of the best is "
                    f"{name(side)}{self._prices(side, found.leader)}.{aside}"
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
            best = "in its best run" if _is_a_run(side) else "at its best setting"
            return f"{side.model}, {best} ({_setting(side)}),"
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
        against = f" against {price(theirs)}" if not self._found.is_cheaper(other, side) else ""
        return f", at {price(own)} for 1,000 items{against}"

    def _losses(self, side: Side, pairs: Mapping[str, Pair]) -> str:
        return listed(
            [
                f"{TITLES.get(task, task)} ({points(-pair.lead(side))} points behind "
                f"{self._name(pair.rival_of(side))})"
                for task, pair in pairs.items()
            ]
        )

    def _other_tasks(self, pair: Pair) -> str:
        """What the pair is judged on, where that is not what the standings are."""
        basis = self._found.basis[self._found.leader]
        if pair.weights.keys() == headline(shared.task for shared, _ in basis.values())[1].keys():
            return ""
        titles = some_of([TITLES.get(task, task) for task in pair.weights])
        return f"{titles} (partial)" if pair.partial else titles

    def _lead(self, side: Side, pair: Pair) -> str:
        lead, rival = pair.lead(side), self._name(pair.rival_of(side))
        where = f" on {tasks}" if (tasks := self._other_tasks(pair)) else ""
        opening = f"It leads {rival}{where} by"
        if lead <= 0:  # no one side was named before, so "it" would be none
            opening = f"The difference of {self._name(side)} from {rival}{where} is"
        figures = f"{points(lead)} points {span(pair.lead_of(side))}"
        prompts, within = _prompts(pair, side), ""
        if pair.outcome(self._found.how.margin) == "equivalent":
            within = ". That is within the margin" if prompts else ", which is within the margin"
        return f"{opening} {figures}{prompts}{within}."

    def _difference(self, pair: Pair) -> str:
        outcome = _OUTCOMES[pair.outcome(self._found.how.margin)].format(margin=self._margin)
        if pair.caveat:
            outcome = f"scores {'higher' if pair.gap.value > 0 else 'lower'} than"
        return (
            f"{self._name(pair.b)} {outcome} {self._name(pair.a)} on "
            f"{self._other_tasks(pair) or self._where}: {pair.gap.value:+z.1f} points "
            f"{span(pair.lead_of(pair.b))}{_prompts(pair, pair.b)}."
        )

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
                if not isinstance(each, settling.Settling)
                for text in wording.of(each)
            )
            yield " ".join([f"Without {names}, {first}", *rest])
        elif unread.get("truncated", 0.0) > share / 2:
            yield "Most were cut off: raise the limit with max_tokens=N after the model's name."
        else:
            yield "pbsg show RUN --only unparsed has them, and pbsg rescore can read them again."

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


def _is_a_run(side: Side) -> bool:
    """Whether only its run's name sets it apart from its model's other sides."""
    return side.name.startswith(f"{side.model} (")


def _setting(side: Side) -> str:
    words = side.name.removeprefix(side.model).strip(", ")
    return words[1:-1] if _is_a_run(side) else words or "the default"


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


def _settling(claim: settling.Settling, has_margin: bool, has_logs: bool) -> str:
    hint = "" if has_margin else " --margin can show that they are close enough."
    match claim:
        case settling.MoreItems(count, limit, chance, cost, is_in_the_files):
            how = f"--limit {limit}" if limit else f"The other {counted(count, 'item')}"
            if has_logs and limit:
                how = f"New logs of {limit:,} items a task"
            elif not is_in_the_files:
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
                "would settle it four times in five."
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
