"""What a comparison can claim, as typed values. `sentences` words them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from promptbench_sg.compare.comparison import Comparison
from promptbench_sg.compare.pairing import headline
from promptbench_sg.compare.pairs import Pair
from promptbench_sg.compare.settling import Settling, settling
from promptbench_sg.compare.sides import Side
from promptbench_sg.runs.verdict import RUN, Stopped

_PAIRS_SPELT_OUT = 12


@dataclass(frozen=True)
class Undefined:
    """No score is defined, so nothing was tested."""


@dataclass(frozen=True)
class Best:
    side: Side


@dataclass(frozen=True)
class Highest:
    """It has the top score, but is not clearly ahead of these."""

    side: Side
    close: Sequence[Side]


@dataclass(frozen=True)
class Tie:
    sides: Sequence[Side]


@dataclass(frozen=True)
class Lead:
    """By how much the leader is ahead of its nearest rival."""

    side: Side
    pair: Pair


@dataclass(frozen=True)
class Difference:
    """How one pair came out, where sides are not ranked against all the others."""

    pair: Pair


@dataclass(frozen=True)
class WorseOn:
    side: Side
    rival: Side
    tasks: Sequence[str]


@dataclass(frozen=True)
class Within:
    """These are shown to be within the margin of the best."""

    sides: Sequence[Side]


@dataclass(frozen=True)
class Cheapest:
    """The cheapest of those that are shown to be within the margin of the best."""

    side: Side


@dataclass(frozen=True)
class CheaperButUnproven:
    side: Side
    pair: Pair


@dataclass(frozen=True)
class NotCounted:
    """Tasks that are outside the headline score."""

    tasks: Sequence[str]


@dataclass(frozen=True)
class OnlyThesePrompts:
    count: int


Claim = (Undefined | Best | Highest | Tie | Lead | Difference | WorseOn | Settling) | (
    Within | Cheapest | CheaperButUnproven | NotCounted | OnlyThesePrompts | Stopped
)


def claims_of(found: Comparison) -> Iterator[Claim]:
    """In the order in which they are told."""
    leader = next(iter(found.standings))
    if found.standings[leader].score is None or not any(x.is_tested for x in found.headlines):
        yield Undefined()
        return
    count = len(found.sides)
    if found.by != RUN and len(found.pairs) == count * (count - 1) // 2:
        yield from _about_the_leader(found, leader)
        if found.how.margin is not None:
            yield from _about_the_margin(found, leader, found.how.margin)
    else:
        yield from _pair_by_pair(found)
    yield from _scope(found, leader)
    if found.stopped:
        yield found.stopped


def _about_the_leader(found: Comparison, leader: Side) -> Iterator[Claim]:
    rivals = found.against(leader)
    close = [rival for rival, pair in rivals.items() if not pair.is_won_by(leader)]
    nearest = (close or list(rivals))[0]
    if not close:
        yield Best(leader)
    elif rivals[nearest].gap.value == 0:
        yield Tie([leader, *(rival for rival in close if not rivals[rival].gap.value)])
    else:
        yield Highest(leader, close)
    yield Lead(leader, rivals[nearest])
    if undecided := [x for x in close if rivals[x].outcome(found.how.margin) == "unclear"]:
        yield settling(found, rivals[undecided[0]])
    own = (x for x in found.on_tasks if {x.a, x.b} == {leader, nearest})
    if tasks := [pair.task for pair in own if pair.is_won_by(nearest)]:
        yield WorseOn(leader, nearest, tasks)


def _pair_by_pair(found: Comparison) -> Iterator[Claim]:
    tested, margin = [pair for pair in found.headlines if pair.is_tested], found.how.margin
    for pair in tested[:_PAIRS_SPELT_OUT]:
        yield Difference(pair)
        own = (x for x in found.on_tasks if (x.a, x.b) == (pair.a, pair.b))
        if tasks := [x.task for x in own if x.outcome(margin) == "worse"]:
            yield WorseOn(pair.b, pair.a, tasks)
    if len(tested) == 1 and tested[0].outcome(margin) == "unclear":
        yield settling(found, tested[0])


def _about_the_margin(found: Comparison, leader: Side, margin: float) -> Iterator[Claim]:
    # One that another is clearly ahead of is not the best, so it sets no bar.
    could_be_best = {side for side, row in found.standings.items() if row.ranks[0] == 1} | {leader}

    def is_within(side: Side) -> bool:
        bars = [pair for rival, pair in found.against(side).items() if rival in could_be_best]
        return bool(bars) and all(pair.lead_of(side)[0] >= -margin for pair in bars)

    within = [side for side in found.standings if side is not leader and is_within(side)]
    prices = {
        x: row.cost_usd / row.n for x, row in found.standings.items() if row.cost_usd is not None
    }
    if within and {leader, *within} <= prices.keys() and any(prices[x] for x in (leader, *within)):
        yield Cheapest(min((leader, *within), key=prices.__getitem__))
        return
    yield Within(within)
    rivals = found.against(leader)
    close = [x for x in rivals if x in could_be_best and prices.get(x) and not within]
    if close and prices[cheapest := min(close, key=prices.__getitem__)] < prices.get(leader, 0.0):
        yield CheaperButUnproven(cheapest, rivals[cheapest])


def _scope(found: Comparison, leader: Side) -> Iterator[Claim]:
    basis = found.basis[leader]
    _, weights = headline(shared.task for shared, _ in basis.values())
    if outside := [task for task in basis if task not in weights]:
        yield NotCounted(outside)
    prompted = any(cell.scoring for side in found.sides for cell in side.cells)
    if prompted and found.by != "template" and not all(x.over_prompts for x in found.headlines):
        yield OnlyThesePrompts(max(pair.prompts for pair in found.headlines))
