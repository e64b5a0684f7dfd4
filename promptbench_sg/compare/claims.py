"""What a comparison can claim, as typed values. `sentences` words them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from promptbench_sg.analysis.gap import LEVEL
from promptbench_sg.compare.caveats import averaged_in, unread_templates
from promptbench_sg.compare.comparison import Comparison
from promptbench_sg.compare.pairing import headline
from promptbench_sg.compare.pairs import Pair
from promptbench_sg.compare.settling import Settling, settling
from promptbench_sg.compare.sides import Side
from promptbench_sg.core.cell import Axis
from promptbench_sg.runs.edits import whole_text
from promptbench_sg.runs.verdict import RUN, Stopped

_PAIRS_SPELT_OUT = 12
_SHARE_WORTH_SAYING = 0.01
_TRIES_THAT_FLATTER = 5


@dataclass(frozen=True)
class Undefined:
    """No score is defined, so nothing was tested."""


@dataclass(frozen=True)
class Best:
    side: Side
    close_settings: Sequence[Side]
    """The same model's other settings that are not clearly behind."""


@dataclass(frozen=True)
class Highest:
    """The side that is ahead of all, and those that it is not clearly ahead of."""

    side: Side
    close: Sequence[Side]
    has_the_top_score: bool
    """Otherwise a rival's is higher, but on other items."""


@dataclass(frozen=True)
class Circle:
    """Each side is behind another, which takes pairs that differ in their items."""


@dataclass(frozen=True)
class Tie:
    sides: Sequence[Side]


@dataclass(frozen=True)
class Lead:
    """By how much a side is ahead of one rival."""

    side: Side
    pair: Pair


@dataclass(frozen=True)
class Difference:
    """How one pair came out, where sides are not ranked against all the others."""

    pair: Pair


@dataclass(frozen=True)
class Unread:
    """This side's unread replies account for its gap, so no winner is named."""

    side: Side
    templates: Sequence[str]
    """Those that stand out for it."""
    without_them: Comparison | None


@dataclass(frozen=True)
class Reverses:
    pair: Pair


@dataclass(frozen=True)
class WorseOn:
    side: Side
    tasks: Mapping[str, Pair]
    """Each with the pair in which it is furthest behind."""


@dataclass(frozen=True)
class Within:
    """The sides that are shown to be within the margin of the best."""

    sides: Sequence[Side]


@dataclass(frozen=True)
class Cheapest:
    """The cheapest of those that are within the margin, and fast enough."""

    side: Side
    is_undercut: bool
    """Another costs less, but by too little to count."""


@dataclass(frozen=True)
class CheaperButUnproven:
    side: Side
    pair: Pair


@dataclass(frozen=True)
class TooSlow:
    """The sides that were not recommended, as they are slower than allowed or were not timed."""

    sides: Sequence[Side]


@dataclass(frozen=True)
class FirstOfTheFast:
    """The first in the standings of those that are fast enough, where the leader is not."""

    side: Side
    others: Sequence[Side]
    close: Sequence[Side]
    """Those of the others that it is not clearly ahead of."""


@dataclass(frozen=True)
class OwnFailings:
    """Refusals and items that are too long, which count against the side."""

    side: Side
    shares: Mapping[str, float]


@dataclass(frozen=True)
class Averages:
    """Settings that each score is a mean over, although they are no noise."""

    axes: Sequence[Axis]


@dataclass(frozen=True)
class Optimistic:
    """The top score was chosen from this many tries on the items that score it."""

    tries: int


@dataclass(frozen=True)
class NotCounted:
    """Tasks that are outside the headline score."""

    tasks: Sequence[str]


@dataclass(frozen=True)
class OnlyThesePrompts:
    count: int


Claim = (
    (Undefined | Best | Highest | Circle | Tie | Lead | Difference | Unread | Reverses | Settling)
    | (Within | Cheapest | CheaperButUnproven | TooSlow | FirstOfTheFast | WorseOn)
    | (OwnFailings | Averages | Optimistic | NotCounted | OnlyThesePrompts | Stopped)
)


def claims_of(found: Comparison) -> Iterator[Claim]:
    """All that a comparison supports, in the order in which it is told."""
    if found.standings[found.leader].score is None or not found.against(found.leader):
        yield Undefined()
        return
    if is_a_ranking(found):
        yield from about_the_leader(found)
        yield from _recommendation(found)
    else:
        yield from _pair_by_pair(found)
        yield from _too_slow(found)


def is_a_ranking(found: Comparison) -> bool:
    """Whether the sides are ranked, rather than set against an earlier run or a baseline."""
    is_a_rerun = found.by == RUN and (len(found.sides) == 2 or bool(found.how.fail_on))
    return found.is_a_contest and not is_a_rerun


def about_the_leader(found: Comparison) -> Iterator[Claim]:
    leader, pairs = found.leader, found.against(found.leader)
    contenders = found.contenders_of(leader) or list(pairs)
    close = [x for x in contenders if x not in pairs or pairs[x].winner is not leader]
    nearest = next(
        (pairs[x] for x in (*close, *contenders) if x in pairs), next(iter(pairs.values()))
    )
    if not close:
        settings = [x for x in pairs if x not in contenders and pairs[x].winner is not leader]
        yield Best(leader, settings)
    elif behind := [pair for pair in pairs.values() if pair.lead(leader) < 0]:
        yield Circle()
        nearest = behind[0]
    elif nearest.gap.value == 0:
        yield Tie([leader, *(x for x in close if x in pairs and not pairs[x].gap.value)])
    else:
        scores = [row.score for row in found.standings.values() if row.score is not None]
        unclear = [x for x in close if x not in pairs or not pairs[x].caveat]
        yield Highest(leader, unclear, scores[0] >= max(scores))
    yield Lead(leader, nearest)
    doubted = [pairs[x] for x in close if x in pairs and pairs[x].caveat]
    yield from _caveats(found, doubted[:2])
    undecided = (pairs[x] for x in close if x in pairs and not pairs[x].caveat)
    if open_pairs := [x for x in undecided if x.outcome(found.how.margin) == "unclear"]:
        # Under a margin, a side that is recommended has answered the question.
        is_answered = found.cheapest and not _cheaper_and_close(found, found.cheapest)
        gave_up = found.stopped and found.stopped.why == "futile"
        yield from () if is_answered or gave_up else settling(found, leader, open_pairs)


def _caveats(found: Comparison, pairs: Sequence[Pair]) -> Iterator[Claim]:
    for pair in pairs:
        if pair.caveat == "reverses":
            yield Reverses(pair)
        elif pair.caveat == "unread":
            side = pair.a if pair.gap.value > 0 else pair.b
            templates = unread_templates(side)
            yield Unread(side, templates, _without(found, templates) if templates else None)


def _without(found: Comparison, templates: Sequence[str]) -> Comparison | None:
    sides = [side.where(lambda r: r.cell.template not in templates) for side in found.sides]
    if not all(side.results for side in sides):
        return None
    other = Comparison(sides, found.by, found.how)
    return other if other.pairs and other.against(other.leader) else None


def _pair_by_pair(found: Comparison) -> Iterator[Claim]:
    tested, margin = [pair for pair in found.headlines if pair.is_tested], found.how.margin
    for pair in tested[:_PAIRS_SPELT_OUT]:
        yield Difference(pair)
        yield from _caveats(found, [pair])
        own = (x for x in found.on_tasks if (x.a, x.b) == (pair.a, pair.b))
        if tasks := {x.task: x for x in own if x.outcome(margin) == "worse"}:
            yield WorseOn(pair.b, tasks)
    if len(tested) == 1 and tested[0].outcome(margin) == "unclear" and not tested[0].caveat:
        yield from settling(found, found.leader, tested)


def _too_slow(found: Comparison) -> Iterator[Claim]:
    if slow := [side for side in found.standings if not found.is_fast_enough(side)]:
        yield TooSlow(slow)


def _recommendation(found: Comparison) -> Iterator[Claim]:
    yield from _too_slow(found)
    fast = list(filter(found.is_fast_enough, found.standings))
    if fast and fast[0] is not found.leader:
        beaten = [x for x, pair in found.against(fast[0]).items() if pair.winner is fast[0]]
        yield FirstOfTheFast(fast[0], fast[1:], [x for x in fast[1:] if x not in beaten])
    if found.how.margin is not None:
        within = [side for side in found.within_margin if found.is_fast_enough(side)]
        others = [side for side in within if side is not found.leader]
        if found.cheapest and others:
            own, *prices = (found.price(side) or 0.0 for side in (found.cheapest, *within))
            yield Cheapest(found.cheapest, min(prices) < own and not math.isclose(min(prices), own))
        else:
            yield Within(others)
        if unproven := _cheaper_and_close(found, found.recommended):
            yield CheaperButUnproven(unproven, found.against(found.leader)[unproven])
    side = found.recommended
    behind = (x for x in found.on_tasks if x.is_lost_by(side, found.how.margin))
    if tasks := {x.task: x for x in sorted(behind, key=lambda x: -x.lead(side))}:
        yield WorseOn(side, tasks)


def _cheaper_and_close(found: Comparison, than: Side) -> Side | None:
    """The cheapest that is neither shown to be within the margin nor to be outside it.

    Of several that cost about the same, it is the highest in the standings.
    """
    margin = found.how.margin or 0.0
    candidates = [
        side
        for side, pair in found.against(found.leader).items()
        if found.is_cheaper(side, than) and found.is_fast_enough(side)
        if pair.lead_of(side)[0] < -margin <= pair.lead_at(side, LEVEL)[1]
    ]
    cheapest = (x for x in candidates if not any(found.is_cheaper(y, x) for y in candidates))
    return next(cheapest, None)


def scope_of(found: Comparison) -> Iterator[Claim]:
    """What its claims rest on, which is told last."""
    if not found.against(found.leader):
        return
    for side, row in found.standings.items():
        own = {x: row.unread.get(x, 0.0) for x in ("refused", "too_long")}
        if shares := {x: share for x, share in own.items() if share >= _SHARE_WORTH_SAYING}:
            yield OwnFailings(side, shares)
    if axes := list(
        dict.fromkeys(x for pair in found.headlines for x in averaged_in(pair, found.by))
    ):
        yield Averages(axes)
    one_model = len({cell.model for side in found.sides for cell in side.cells}) == 1
    tries = len(found.sides) - (0 if one_model else len(found.contenders_of(found.leader)))
    if found.is_a_contest and tries >= _TRIES_THAT_FLATTER:
        yield Optimistic(tries)
    basis = found.basis[found.leader]
    _, weights = headline(shared.task for shared, _ in basis.values())
    if outside := [task for task in basis if task not in weights]:
        yield NotCounted(outside)
    cells = [cell for side in found.sides for cell in side.cells]
    are_edits = found.by == RUN and one_model and len(set(map(_prompts_of, found.sides))) > 1
    is_about_prompts = found.by == "template" or are_edits
    were_prompted = any(cell.scoring for cell in cells)
    if were_prompted and not (is_about_prompts or all(x.over_prompts for x in found.headlines)):
        yield OnlyThesePrompts(max(pair.prompts for pair in found.headlines))
    if found.stopped:
        yield found.stopped


def _prompts_of(side: Side) -> frozenset[tuple[str, str | None]]:
    """The texts of its templates, each with the system text that goes before it."""
    return frozenset(
        (whole_text(source), result.cell.system)
        for result, run in side.run_of.items()
        if (source := run.manifest.template(result.task.name, result.cell.template))
    )
