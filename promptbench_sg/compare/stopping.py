"""A comparison that grows in rounds: who is still in it, and whether it can stop."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from promptbench_sg.analysis.gap import LEVEL
from promptbench_sg.analysis.stopping import (
    COST_AT_LOOKS,
    Stratum,
    allocate,
    can_be_trusted,
    is_hopeless,
)
from promptbench_sg.compare.comparison import Comparison
from promptbench_sg.compare.dividing import default_sides
from promptbench_sg.compare.pairs import Pair
from promptbench_sg.compare.sides import Side
from promptbench_sg.core.cell import Cell
from promptbench_sg.core.experiment import Comparing
from promptbench_sg.runs.manifest import Looks, Manifest
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.run import Run
from promptbench_sg.runs.verdict import Stopped, Why


class Sequential:
    """Take each set of sizes from `rounds`, and give `look` all the results so far."""

    def __init__(self, strata: Mapping[str, Stratum], manifest: Manifest) -> None:
        self._strata, self._manifest = dict(strata), manifest
        self._margin = manifest.options.margin
        self._dropped: dict[str, int] = {}
        self._dropped_cells: set[Cell] = set()
        self._rounds = 0
        self._why: Why | None = None

    def is_in(self, cell: Cell) -> bool:
        return cell not in self._dropped_cells

    def rounds(self) -> Iterator[dict[str, int]]:
        """Each task's number of items, counting those of earlier rounds."""
        for share in COST_AT_LOOKS:
            counts = allocate(list(self._strata.values()), share)
            sizes = dict(zip(self._strata, counts, strict=True))
            if all(sizes[name] <= each.seen for name, each in self._strata.items()):
                continue
            self._rounds += 1
            self._strata = {n: replace(each, seen=sizes[n]) for n, each in self._strata.items()}
            yield sizes
            if self._why:
                return

    def look(self, results: Sequence[Result]) -> None:
        run = Run.of_results(results, self._manifest.changed(looks=self.looks(results)))
        by, sides = default_sides([run])
        found = Comparison(sides, by, Comparing(**self._manifest.options.asked()))
        if not found.pairs or not (rivals := found.against(found.leader)):
            return
        undecided = self._undecided(found, rivals)
        if not undecided:
            self._why = "equivalent" if set(found.within_margin) - {found.leader} else "clear"
        elif all(each.seen >= each.size for each in self._strata.values()):
            self._why = "exhausted"
        elif all(is_hopeless(x.gap, x.items, found.level_of_best, self._margin) for x in undecided):
            self._why = "futile"
        else:
            # Decided anew at each look, so a side comes back if a new leader has yet to beat it.
            behind = [side for side, pair in rivals.items() if self._can_drop(found, side, pair)]
            self._dropped = {x.name: self._dropped.get(x.name, self._rounds) for x in behind}
            self._dropped_cells = {cell for side in behind for cell in side.cells}
            for task, shared in found.measurer.shared(undecided[0].a, undecided[0].b).items():
                variance = found.measurer.item_variance(shared)
                self._strata[task] = replace(self._strata[task], variance=variance)

    def looks(self, results: Sequence[Result], cut_short: Why | None = None) -> Looks:
        strata = [self._strata[result.task.name] for result in results]
        sent = sum(len(r.records) * each.price for r, each in zip(results, strata, strict=True))
        share = None if cut_short else sent / sum(each.size * each.price for each in strata)
        why = cut_short or self._why or "exhausted"
        return Looks(
            {task: each.size for task, each in self._strata.items()},
            tuple(len(result.records) for result in results),
            Stopped(why, self._rounds, share, dict(self._dropped)),
        )

    def _undecided(self, found: Comparison, rivals: Mapping[Side, Pair]) -> list[Pair]:
        """The leader's pairs that the question still hangs on."""
        leader, margin = found.leader, self._margin
        untrusted = [x for x in rivals.values() if not can_be_trusted(x.gap, x.items)]
        if any(self.is_in(pair.rival_of(leader).cells[0]) for pair in untrusted):
            return untrusted
        if margin is None:
            contenders = [rivals[side] for side in found.contenders_of(leader) if side in rivals]
            undecided = [x for x in contenders if x.lead_at(leader, found.level_of_best)[0] <= 0]
            fast, pick = _among_the_fast(found), found.recommended
            others = (fast[side] for side in found.contenders_of(pick) if side in fast)
            return [*undecided, *(x for x in others if x.lead_of(pick)[0] <= 0)]
        unsettled = [
            side
            for side, pair in rivals.items()
            if side not in found.within_margin and pair.lead_at(leader, LEVEL)[0] <= margin
        ]
        if found.cheapest and found.price(found.cheapest) is not None:
            cheapest = found.cheapest
            unsettled = [
                x for x in unsettled if found.price(x) is None or found.is_cheaper(x, cheapest)
            ]
        if not (unsettled or found.within_margin):
            return list(rivals.values())
        return [rivals[side] for side in unsettled]

    def _can_drop(self, found: Comparison, side: Side, pair: Pair) -> bool:
        """Whether a side is so far behind that the final correction cannot bring it back."""
        leader, strictest = found.leader, LEVEL / len(found.pairs)
        if fast := _among_the_fast(found):
            if side is found.recommended:
                return False
            leader, pair = (found.recommended, fast[side]) if side in fast else (leader, pair)
        if not can_be_trusted(pair.gap, pair.items) or pair.lead_at(leader, strictest)[0] <= 0:
            return False
        if self._margin is None or pair.lead_at(leader, LEVEL)[0] > self._margin:
            return True
        return bool(found.price(side) and found.price(leader)) and not found.is_cheaper(
            side, leader
        )


def _among_the_fast(found: Comparison) -> dict[Side, Pair]:
    """The pairs of the first side that is fast enough, where the leader is too slow."""
    if found.how.margin is not None or found.recommended is found.leader:
        return {}
    rivals = found.against(found.recommended)
    return {side: pair for side, pair in rivals.items() if found.is_fast_enough(side)}
