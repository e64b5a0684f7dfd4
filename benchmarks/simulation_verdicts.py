"""Effects across prompts and `--until-clear`, by seeded simulation with known truth.

Made-up predictions go through the real metrics, clusters and verdicts. The tests run fewer trials.
"""

import argparse
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from unittest.mock import patch

import numpy as np

from promptbench_sg.analysis.metrics import Array
from promptbench_sg.analysis.stopping import Stratum
from promptbench_sg.compare.comparison import Comparison
from promptbench_sg.compare.sides import sides_by
from promptbench_sg.compare.stopping import Sequential
from promptbench_sg.core.cell import Cell
from promptbench_sg.core.experiment import Comparing, Experiment
from promptbench_sg.core.record import Record
from promptbench_sg.runs.manifest import Manifest
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.run import Run
from promptbench_sg.runs.verdict import Effect
from promptbench_sg.tasks.registry import find_task

DISAGREEING, BOTH_RIGHT = 0.15, 0.7
# task: (items, items in a group, items in a cluster, characters in a zero-shot prompt)
SUPERGLUE = {
    "boolq": (3270, 1, 1, 700),
    "cb": (56, 1, 1, 520),
    "copa": (100, 1, 1, 240),
    "multirc": (4848, 5, 60, 1750),
    "record": (10000, 1, 1.35, 1450),
    "rte": (277, 1, 1, 470),
    "wic": (638, 1, 1, 270),
    "wsc": (104, 1, 2.6, 320),
}
# Only the gaps are looked at, so the scores' own intervals need not be drawn well.
_quickly = patch("promptbench_sg.analysis.intervals.RESAMPLES", 2)


@dataclass(frozen=True)
class Items:
    """A task's items, each as a wrong and as a right record."""

    name: str
    records: Array
    groups: Array
    clusters: Array

    def result(self, cell: Cell, right: Array, kept: Array | None = None) -> Result:
        chosen = self.records[right.astype(int), np.arange(len(right))]
        records = (chosen if kept is None else chosen[kept]).tolist()
        return Result(cell, find_task(self.name), "val", len(records) < len(right), records)


@cache
def items_of(name: str, size: int, group: int = 1, cluster: float = 1) -> Items:
    task, random = find_task(name), np.random.default_rng(0)
    labels = task.labels or ("Ada Lane", "Bo Lane", "Cy Moor")
    golds = random.choice(len(labels), size, p=(0.41, 0.5, 0.09) if name == "cb" else None)
    wrong = (golds + random.integers(1, len(labels), size)) % len(labels)
    groups, clusters = np.arange(size) // group, (np.arange(size) / cluster).astype(int)
    records = np.empty((2, size), object)
    for n, (row, given) in product(range(size), enumerate((wrong, golds))):
        gold = labels[golds[n]] if task.labels else (labels[golds[n]],)
        place = {"group": str(groups[n]), "cluster": str(clusters[n]), "content": str(n)}
        records[row, n] = Record(str(n), gold, labels[given[n]], "ok", **place)
    return Items(name, records, groups, clusters)


def two_models(chance: Array, gap: Array | float) -> tuple[Array, Array]:
    """Who is right, from a uniform number for each item. `gap` is b's lead in accuracy."""
    b_alone = np.clip((DISAGREEING + gap / 100) / 2, 0, DISAGREEING)
    both = chance > 1 - BOTH_RIGHT
    return both | ((b_alone <= chance) & (chance < DISAGREEING)), both | (chance < b_alone)


def _tilt(items: Items, random: np.random.Generator) -> Array:
    """Where items come in clusters, each cluster favours one model by a few points."""
    count = items.clusters.max() + 1
    return random.normal(0, 4 if count < len(items.clusters) else 0, count)[items.clusters]


def effect_across_prompts(
    items: Items,
    prompts: int,
    seeds: int,
    gap: float,
    random: np.random.Generator,
    margin: float | None = None,
    spread: float = 2,
) -> Effect:
    """The gap varies by `spread` between prompts, and by 1 between seeds and between their pairs.

    Half of the items' outcomes are the same under every prompt.
    """
    size, results = len(items.clusters), []
    usual, tilt = random.random(size), _tilt(items, random)
    by_prompt, by_seed = random.normal(0, spread, prompts), random.normal(0, 1, seeds)
    for prompt, seed in product(range(prompts), range(seeds)):
        own = gap + by_prompt[prompt] + (by_seed[seed] + random.normal() if seeds > 1 else 0)
        chance = np.where(random.random(size) < 0.5, usual, random.random(size))
        for model, right in zip("ab", two_models(chance, own + tilt), strict=True):
            results.append(items.result(Cell(model, f"t{prompt}", 4, seed), right))
    return _effect(results, Manifest(), margin)


def _effect(results: Sequence[Result], manifest: Manifest, margin: float | None = None) -> Effect:
    sides = sides_by("model", [Run.of_results(results, manifest)])
    return Comparison(sides, "model", Comparing()).headlines[0].effect("model", margin)


@_quickly
def outcomes(
    items: Items, prompts: int, seeds: int, gap: float, trials: int, **more: float
) -> dict[str, float]:
    """The share of each outcome, in percent."""
    random = np.random.default_rng([5, prompts, seeds, round(gap)])
    found = Counter(
        effect_across_prompts(items, prompts, seeds, gap, random, **more).outcome
        for _ in range(trials)
    )
    shares = {name: 100 * found[name] / trials for name in ("better", "worse", "equivalent")}
    return {**shares, "clear": shares["better"] + shares["worse"]}


class Suite:
    """One draw of two models' predictions on all of SuperGLUE, and of the order of its items."""

    def __init__(self, gap: float, random: np.random.Generator) -> None:
        self._tasks = {}
        for name, (size, group, cluster, _) in SUPERGLUE.items():
            items = items_of(name, size, group, cluster)
            rights = two_models(random.random(size), gap + _tilt(items, random))
            ranks = random.permutation(items.groups.max() + 1)[items.groups] * group
            self._tasks[name] = items, rights, ranks

    def results(self, sizes: dict[str, int]) -> list[Result]:
        return [
            items.result(Cell(model, "t"), right, ranks < sizes[name])
            for name, (items, rights, ranks) in self._tasks.items()
            for model, right in zip("ab", rights, strict=True)
        ]

    def with_limit(self, limit: int) -> tuple[Effect, float]:
        """The effect, and its share of the whole suite's cost."""
        sizes = {name: min(size, limit) for name, (size, *_) in SUPERGLUE.items()}
        effect = _effect(self.results(sizes), Manifest())
        costs = [
            (sizes[name] * price, size * price) for name, (size, *_, price) in SUPERGLUE.items()
        ]
        return effect, sum(part for part, _ in costs) / sum(whole for _, whole in costs)

    def until_clear(self, margin: float | None = None) -> tuple[Effect, float]:
        strata = {
            name: Stratum(1 / 8, size, price) for name, (size, *_, price) in SUPERGLUE.items()
        }
        comparison = Sequential(strata, Manifest(experiment=Experiment(margin=margin)))
        for sizes in comparison.rounds():
            comparison.look(results := self.results(sizes))
        looks = comparison.looks(results)
        assert looks.stopped and looks.stopped.share
        return _effect(results, Manifest(looks=looks), margin), looks.stopped.share


@_quickly
def stopping(gap: float, trials: int, ways: Sequence[str]) -> dict[str, dict[str, float]]:
    """For each way to buy: how often the gap is called clear, and the mean share of the cost."""
    random, found = np.random.default_rng([6, round(10 * gap)]), {way: [] for way in ways}
    for _ in range(trials):
        suite = Suite(gap, random)
        for way in ways:
            effect, cost = (
                suite.until_clear() if way == "until-clear" else suite.with_limit(int(way))
            )
            found[way].append((100 * (effect.outcome != "unclear"), 100 * cost, effect.difference))
    names = "clear", "cost", "gap seen"
    return {
        way: dict(zip(names, np.mean(rows, axis=0).tolist(), strict=True))
        for way, rows in found.items()
    }


def _across_prompts(trials: int) -> None:
    plain = items_of("boolq", 1000)
    designs = {
        "accuracy, 1,000 items": (plain, trials),
        "accuracy and F1, 250 items": (items_of("cb", 250), trials // 2),
        "MCC, 500 items": (items_of("cola", 500), trials // 2),
        "F1a and EM, 50 clusters of 20": (items_of("multirc", 1000, 5, 20), trials // 2),
    }
    for (name, (items, count)), prompts, seeds in product(designs.items(), (5, 10), (1, 3)):
        if items is plain or (prompts, seeds) in ((5, 1), (5, 3)):
            alarms = outcomes(items, prompts, seeds, 0, count)["clear"]
            print(f"false alarms, {name}, {prompts} prompts x {seeds} seeds: {alarms:.1f}%")
    small = items_of("boolq", 500)
    for seeds in (1, 3):
        power = outcomes(small, 10, seeds, 5, trials // 4)["better"]
        print(f"a gap of 5 is found, 10 prompts x {seeds} seeds x 500 items: {power:.1f}%")
    for prompts, spread in ((1, 0), (5, 2), (10, 2)):
        wrongly = outcomes(plain, prompts, 1, 4, trials // 2, margin=4, spread=spread)["equivalent"]
        print(f"called equivalent at a gap equal to the margin, {prompts} prompts: {wrongly:.1f}%")


def _until_clear(trials: int) -> None:
    equal = stopping(0, trials, ["until-clear"])["until-clear"]
    print(f"equal models: {equal['clear']:.1f}% false alarms, {equal['cost']:.1f}% of the cost")
    for gap in (0, 2, 3, 4.6, 10):
        rows = stopping(gap, trials // 4, ("until-clear", "500", "10000"))
        shown = (
            f"{way}: {row['clear']:.1f}% clear, {row['cost']:.1f}% of the cost"
            for way, row in rows.items()
        )
        print(f"suite gap {rows['10000']['gap seen']:.1f} |", " | ".join(shown))


def main() -> None:
    parts = {"prompts": _across_prompts, "stopping": _until_clear}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--only", choices=parts)
    args = parser.parse_args()
    for name, part in parts.items():
        if args.only in (None, name):
            part(args.trials)


if __name__ == "__main__":
    main()
