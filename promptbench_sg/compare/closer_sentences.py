"""The claims of a closer look in plain sentences."""

from collections.abc import Iterator, Sequence

from promptbench_sg.analysis.thresholds import items_to_show
from promptbench_sg.compare import closer_look as look
from promptbench_sg.compare.cascade import CascadeSearch
from promptbench_sg.compare.robustness import Carried
from promptbench_sg.compare.sentences import in_points, points, slower_than, span
from promptbench_sg.compare.slices import Sliced
from promptbench_sg.compare.slicing import EMPTY, OTHER
from promptbench_sg.compare.thresholds import HOW_TO_GET_A_CONFIDENCE
from promptbench_sg.core.suites import TITLES
from promptbench_sg.core.text import counted, listed, price, some_of
from promptbench_sg.runs.verdict import MEAN, Threshold, level_title

_THRESHOLDS_SPELT_OUT = 3
_CHANGED = {
    "typos": "the items with typos",
    "twins": "the items' twins",
    "paraphrase": "the reworded items",
}


def closer_sentences(found: look.CloserLook) -> list[str]:
    wording = _Wording(found)
    return [text for claim in found.claims() for text in wording.of(claim)]


class _Wording:
    def __init__(self, found: look.CloserLook) -> None:
        self._found = found

    def of(self, claim: look.CloserClaim) -> Iterator[str]:
        match claim:
            case look.NothingToSlice(column):
                yield f"No value of {column} has enough items for a slice of its own."
            case look.WorseOnSlices(name, [], True):
                yield f"Where {self._name(name)} is clearly behind, it is within the margin."
            case look.WorseOnSlices(name, []):
                yield f"On no slice is {self._name(name)} clearly behind a rival."
            case look.WorseOnSlices(name, slices):
                losses = [
                    f"where {_where(each)} ({points(-pair.gap.value)} points behind "
                    f"{self._name(pair.a.name)})"
                    for each, pair in sorted(slices, key=lambda each: each[1].gap.value)
                ]
                yield f"{self._name(name)} is clearly worse {some_of(losses)}."
            case look.SlicedByAccuracy():
                yield self._by_accuracy(claim)
            case look.SpeedAlone(row, most) if row.seconds_p95 is None or row.seconds_p95 > most:
                yield from slower_than(most, {self._name(row.level): row.seconds_p95})
            case look.SpeedAlone(row, most):
                yield (
                    f"{self._name(row.level)} is within {most:g} s at the 95th percentile "
                    f"({row.seconds_p95:.3g} s)."
                )
            case look.Thresholds():
                yield from self._thresholds(claim)
            case CascadeSearch():
                yield self._cascade(claim)
            case look.CarryingOver():
                yield from self._carrying_over(claim)
            case look.RankingOnChanged():
                yield from self._ranking(claim)

    def _name(self, level: str) -> str:
        return level_title(self._found.by, level)

    def _by_accuracy(self, claim: look.SlicedByAccuracy) -> str:
        where = f"Where {some_of(list(map(_where, claim.slices)), 'or')}"
        if claim.are_all:
            where = f"In each slice of {claim.slices[0].column}"
        tasks = sorted({TITLES.get(task, task) for x in claim.slices for task in x.by_accuracy})
        has_tasks = any(len(side.results) > 1 for side in self._found.sides)
        on = f" on {some_of(tasks)}" if has_tasks else ""
        return f"{where}, not every label occurs, so the score{on} there is accuracy."

    def _thresholds(self, claim: look.Thresholds) -> Iterator[str]:
        percent = self._found.how.precision or 0.0
        has_tasks = len({each.task for each in claim.found}) > 1

        def name(each: Threshold) -> str:
            return self._name(each.level) + (f" on {each.task}" if has_tasks else "")

        shown = [each for each in claim.found if each.threshold is not None]
        for each in sorted(shown, key=lambda each: -each.coverage)[:_THRESHOLDS_SPELT_OUT]:
            yield (
                f"{name(each)} is shown to be right at least {percent:g}% of the time from a "
                f"confidence of {each.threshold:.15g}, which {_percent(each.coverage)} of the "
                "items reach."
            )
        if failing := [each for each in claim.found if each.threshold is None]:
            yield (
                f"No threshold is shown to give a precision of {percent:g}% for "
                f"{some_of(list(map(name, failing)), 'or')}. That takes at least "
                f"{items_to_show(percent / 100):,} confident answers, and more if any is wrong."
            )
        if names := [self._name(side.name) for side in claim.without_confidence]:
            has = "has" if len(names) == 1 else "have"
            yield f"{some_of(names)} {has} no confidence. {HOW_TO_GET_A_CONFIDENCE}"

    def _cascade(self, search: CascadeSearch) -> str:
        margin, found = in_points(self._found.how.margin or 0), self._found.found
        if search.outcome == "no rivals":
            return "A cascade needs two or more sides that are ranked against one another."
        if search.outcome == "no prices":
            return "No cascade can be priced, since the best side is free or has no known price."
        if search.outcome == "no confidence":
            return (
                "A cascade needs a side that is cheaper than the best and has a confidence. "
                f"{HOW_TO_GET_A_CONFIDENCE}"
            )
        if not (found and search.cascade and search.single):
            most = self._found.how.max_seconds
            in_time = "" if most is None else f" and to answer within {most:g} s"
            return f"No cascade is shown to stay within {margin} of the best{in_time}."
        cascade, single = search.cascade, self._name(search.single.name)
        first, then = self._name(cascade.first), self._name(cascade.then)
        alone = f"{price(search.single_price)} for {single} alone"
        prices = f"{price(cascade.cost_per_1000_usd)} for 1,000 items, against {alone}"
        if search.outcome == "no saving":
            return f"No cascade clearly saves money. The cheapest would cost {prices}."
        [row] = (row for row in found.standings.values() if row.level == cascade.first)
        free = f" That counts {first} as free." if row.cost_per_1000_usd is None else ""
        return (
            f"A cascade is shown to stay within {margin} of {then} alone: ask {first}, and pass "
            f"the {_percent(cascade.escalated)} of items below a confidence of "
            f"{cascade.threshold:.15g} on to {then}. It costs {prices}.{free}"
        )

    def _carrying_over(self, claim: look.CarryingOver) -> Iterator[str]:
        items = _changed_items(claim.input)
        failing = [row for row in claim.rows if _fails_to_carry_over(row)]
        falling = [row for row in claim.rows if row.pair.winner is row.pair.a]
        for level in dict.fromkeys(row.figures.level for row in failing):
            first, *others = (row.figures for row in failing if row.figures.level == level)
            excess = first.beyond_others
            assert first.difference and excess and excess.difference and excess.ci95
            tasks = [TITLES.get(each.task, each.task) for each in others]
            also = f" That also holds for {some_of(tasks)}." if tasks else ""
            yield (
                f"The score of {self._name(level)} on {_task(first.task)} does not carry over to "
                f"{items}. It falls by {points(-first.difference)} points, which is "
                f"{points(-excess.difference)} {span([-x for x in excess.ci95[::-1]])} more than "
                f"the other models' scores do.{also}"
            )
        if not failing:
            yield self._no_excess(claim.rows, falling, items)
        if claim.writers:
            yield (
                f"The rewordings are model-written, by {listed(claim.writers)}, and a rewording "
                "can change the right answer."
            )

    def _no_excess(self, rows: Sequence[Carried], falling: Sequence[Carried], items: str) -> str:
        pairs = counted(max(row.figures.n for row in rows), "pair")
        if not falling:
            return f"No score clearly falls on {items}. On {pairs}, a small fall could go unseen."
        if all(row.figures.outcome == "equivalent" for row in falling):
            return f"Where a score clearly falls on {items}, it stays within the margin."
        if further := dict.fromkeys(row.figures.level for row in falling if row.falls_further):
            return (
                f"On {items}, the score falls further for {some_of(list(map(self._name, further)))}"
                " than for the other models, but not clearly further than their different skill "
                "could explain. Those items may just be harder."
            )
        levels = dict.fromkeys(row.figures.level for row in falling)
        names = some_of(list(map(self._name, levels)))
        if any(row.figures.beyond_others for row in falling):
            if all(row.figures.level in levels for row in rows):
                return (
                    f"On {items}, every score falls, but none clearly further than the others. "
                    "Those items may just be harder."
                )
            return (
                f"On {items}, the score falls for {names}, but not clearly further than for the "
                "other models. Those items may just be harder."
            )
        return (
            f"On {items}, the score falls for {names}. Without another model to compare, that may "
            "only mean that they are harder."
        )

    def _ranking(self, claim: look.RankingOnChanged) -> Iterator[str]:
        """The sentence on whether the ranking survives. Only a clear first place can."""
        changed, items = claim.changed, _changed_items(claim.input)
        leader, top = self._name(claim.leader.name), self._name(changed.leader.name)
        rivals = changed.against(claim.leader)
        contenders = (side for side in changed.contenders_of(claim.leader) if side in rivals)
        if ahead := [self._name(side.name) for side in contenders if rivals[side].winner is side]:
            yield (
                f"The ranking does not survive: on {items}, {leader} is clearly behind "
                f"{some_of(ahead)}."
            )
        elif not claim.was_best:
            return
        elif changed.best and changed.best not in changed.contenders_of(claim.leader):
            among = " of those that were asked them" if claim.lacks_rivals else ""
            yield f"The first place survives: on {items}, {top} is clearly the best{among}."
        else:
            found = f"{top} scores highest on {items}, but is not clearly "
            found += "best" if changed.leader is claim.leader else f"ahead of {leader}"
            yield f"It is unclear whether the ranking survives: {found}."


def _where(each: Sliced) -> str:
    said = {OTHER: "has a rare value", EMPTY: "is empty"}.get(each.value, f"is {each.value}")
    return f"{each.column} {said}"


def _percent(share: float) -> str:
    """A share as a percentage that never rounds a few down to none, or most up to all."""
    text = f"{share:.0%}"
    return {"0%": "under 1%", "100%": "over 99%"}.get(text, text) if 0 < share < 1 else text


def _task(name: str) -> str:
    return "the mean of the tasks" if name == MEAN else TITLES.get(name, name)


def _changed_items(name: str) -> str:
    return _CHANGED.get(name, f"the items of {name}")


def _fails_to_carry_over(row: Carried) -> bool:
    figures = row.figures
    is_beyond = figures.beyond_others is not None and figures.beyond_others.outcome == "worse"
    return is_beyond and (figures.difference or 0.0) < 0
