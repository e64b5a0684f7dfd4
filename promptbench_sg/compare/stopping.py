"""A comparison that grows in rounds: who is still in it, and whether it can stop."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import comb
from statistics import fmean

from promptbench_sg.analysis.gap import LEVEL
from promptbench_sg.analysis.stopping import COST_AT_LOOKS, Stratum, allocate, answer_at
from promptbench_sg.compare.comparison import Comparison
from promptbench_sg.compare.sides import level_name, sides_by
from promptbench_sg.core.cell import AXES, Cell
from promptbench_sg.core.experiment import Comparing
from promptbench_sg.runs.manifest import Looks, Manifest
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.run import Run
from promptbench_sg.runs.verdict import Stopped, Why


class Sequential:
    """Take each set of sizes from `rounds`, and give `look` all the results so far."""

    def __init__(
        self, by: str, levels: Sequence[str], strata: Mapping[str, Stratum], margin: float | None
    ) -> None:
        self._by, self._strata, self._margin = by, dict(strata), margin
        # Each pair is held to the strictest level, so that none is dropped and later found unclear.
        self._level = LEVEL / comb(len(levels), 2)
        self._levels = list(levels)
        self._dropped: dict[str, int] = {}
        self._rounds = 0
        self._shares: dict[str, float] = {}
        self._why: Why | None = None

    def is_in(self, cell: Cell) -> bool:
        return level_name(AXES[self._by], cell) not in self._dropped

    def rounds(self) -> Iterator[dict[str, int]]:
        """Each task's number of items, counting those of earlier rounds."""
        whole = sum(each.size * each.price for each in self._strata.values())
        for share in COST_AT_LOOKS:
            counts = allocate(list(self._strata.values()), share)
            sizes = dict(zip(self._strata, counts, strict=True))
            if all(sizes[name] <= each.seen for name, each in self._strata.items()):
                continue
            self._rounds += 1
            self._strata = {n: replace(each, seen=sizes[n]) for n, each in self._strata.items()}
            sent = sum(each.seen * each.price for each in self._strata.values()) / whole
            self._shares |= {name: sent for name in self._levels if name not in self._dropped}
            yield sizes
            if self._why:
                return

    def look(self, results: Sequence[Result]) -> None:
        run = Run.of_results(results, Manifest(looks=self.looks(results)))
        sides = [side for side in sides_by(self._by, [run]) if side.name not in self._dropped]
        found = Comparison(sides, self._by, Comparing(margin=self._margin))
        if not found.pairs:
            return
        leader = next(iter(found.standings))
        rivals = found.against(leader)
        answers = {
            rival: answer_at(pair.gap, pair.items, self._level, self._margin)
            for rival, pair in rivals.items()
        }
        undecided = [answer for answer in answers.values() if answer != "clear"]
        if not undecided:
            self._why = "clear"
        elif set(undecided) == {"equivalent"}:
            self._why = "equivalent"
        elif all(each.seen >= each.size for each in self._strata.values()):
            self._why = "exhausted"
        elif None not in undecided:
            self._why = "futile"
        else:
            self._dropped |= {x.name: self._rounds for x in answers if answers[x] == "clear"}
            closest = rivals[next(rival for rival in answers if not answers[rival])]
            for task, shared in found.measurer.shared(closest.a, closest.b).items():
                variance = found.measurer.item_variance(shared)
                self._strata[task] = replace(self._strata[task], variance=variance)

    def looks(self, results: Sequence[Result], cut_short: Why | None = None) -> Looks:
        share = None if cut_short else fmean(self._shares.values())
        why = cut_short or self._why or "exhausted"
        return Looks(
            {task: each.size for task, each in self._strata.items()},
            tuple(len(result.records) for result in results),
            Stopped(why, self._rounds, share, dict(self._dropped)),
        )
