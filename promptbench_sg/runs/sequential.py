"""The state of a comparison that grows in rounds: who is still in it, and whether it can stop."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import comb
from statistics import fmean

from promptbench_sg.analysis.gap import LEVEL
from promptbench_sg.analysis.stopping import COST_AT_LOOKS, Look, Stratum, allocate
from promptbench_sg.core.cell import AXES, Cell
from promptbench_sg.runs.levels import Source, in_common, level_name, levels_of, pairs_of
from promptbench_sg.runs.measuring import Measured, Measurer
from promptbench_sg.runs.standings import concluded
from promptbench_sg.runs.verdict import Standing, Stopped, Verdict, Why

Pair = tuple[str, str]


class Sequential:
    """Take each set of sizes from `rounds`, and give `look` the results of the levels still in."""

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
        self._measurer: Measurer | None = None
        # The last that was known of each, which for a dropped level is from an earlier round.
        self._standings: dict[str, Standing] = {}
        self._headlines: dict[Pair, Measured] = {}
        self._details: dict[tuple[Pair, str], Measured] = {}

    def is_in(self, cell: Cell) -> bool:
        return level_name(AXES[self._by], cell) not in self._dropped

    def rounds(self) -> Iterator[dict[str, int]]:
        """Each task's number of items, counting those of earlier rounds."""
        whole = sum(each.size * each.price for each in self._strata.values())
        for share in COST_AT_LOOKS:
            sizes = dict(
                zip(self._strata, allocate(list(self._strata.values()), share), strict=True)
            )
            if all(sizes[name] <= each.seen for name, each in self._strata.items()):
                continue
            self._rounds += 1
            self._strata = {n: replace(each, seen=sizes[n]) for n, each in self._strata.items()}
            sent = sum(each.seen * each.price for each in self._strata.values()) / whole
            self._shares |= {name: sent for name in self._levels if name not in self._dropped}
            yield sizes
            if self._why:
                return

    def look(self, source: Source) -> None:
        levels = levels_of([source], self._by)
        if len(levels) < 2 or not (common := in_common(levels, self._by, [])):
            return
        self._measurer = measurer = Measurer(levels, common)
        self._standings |= {each.name: measurer.standing(n) for n, each in enumerate(levels)}
        looks = {(levels[a].name, levels[b].name): self._look_at(a, b) for a, b in pairs_of(levels)}
        leader = max((each.name for each in levels), key=lambda n: self._standings[n].score or 0.0)
        rivals = {
            b if a == leader else a: look for (a, b), look in looks.items() if leader in (a, b)
        }
        answers = {name: look.answer(self._level, self._margin) for name, look in rivals.items()}
        open_ones = [answer for answer in answers.values() if answer != "clear"]
        if not open_ones:
            self._why = "clear"
        elif set(open_ones) == {"equivalent"}:
            self._why = "equivalent"
        elif self._has_everything:
            self._why = "exhausted"
        elif None not in open_ones:
            self._why = "futile"
        else:
            self._dropped |= {x: self._rounds for x, answer in answers.items() if answer == "clear"}
            closest = max(
                (x for x in answers if not answers[x]),
                key=lambda x: self._standings[x].score or 0.0,
            )
            names = [each.name for each in levels]
            self._strata = self._learnt(*sorted(map(names.index, (leader, closest))))

    def verdict(self, cut_short: Why | None = None) -> tuple[Verdict | None, Stopped]:
        share = fmean(self._shares.values())
        why = cut_short or self._why or "exhausted"
        stopped = Stopped(why, self._rounds, None if cut_short else share, self._dropped)
        if self._measurer is None:
            return None, stopped
        standings = [
            each.changed(ranks=(1, len(self._standings))) for each in self._standings.values()
        ]
        headlines, details = list(self._headlines.values()), list(self._details.values())
        found = concluded(
            self._by, self._measurer, standings, headlines, details, self._margin, stopped
        )
        return found, stopped

    @property
    def _has_everything(self) -> bool:
        return all(each.seen >= each.size for each in self._strata.values())

    def _learnt(self, a: int, b: int) -> dict[str, Stratum]:
        """The tasks, with the variances of this pair."""
        assert self._measurer
        found = dict(self._strata)
        for name in self._measurer.common:
            variance = self._measurer.measure(a, b, name, exact=False).gap.item_variance
            found[name] = replace(found[name], variance=variance)
        return found

    def _look_at(self, a: int, b: int) -> Look:
        assert self._measurer
        measurer, only_look = self._measurer, self._rounds == 1 and self._has_everything
        # Fewer items than were asked for may have come back, as when the budget ran out.
        strata = {
            name: replace(each, seen=min(measurer.common[name].asked, each.size))
            for name, each in self._learnt(a, b).items()
            if name in measurer.common
        }
        whole = measurer.measure(a, b, exact=only_look)
        weighted = [
            replace(strata[name], weight=weight) for name, weight in measurer.weights.items()
        ]
        look = Look.at(whole.gap, weighted, only_look)
        self._headlines[whole.a, whole.b] = replace(whole, gap=look.gap)
        for name in [name for name in strata if name != whole.task]:
            row = measurer.measure(a, b, name, exact=only_look)
            gap = Look.at(row.gap, [replace(strata[name], weight=1.0)], only_look).gap
            self._details[(row.a, row.b), name] = replace(row, gap=gap)
        return look
