"""The statistics, checked by seeded simulation with known truth. The tests run smaller ones."""

import argparse
import time
from functools import cache
from unittest.mock import patch

import numpy as np

from promptbench_sg.analysis.intervals import estimate, interval
from promptbench_sg.analysis.metrics import Array
from promptbench_sg.analysis.race import Halving
from promptbench_sg.compare.measuring import Measurer
from promptbench_sg.compare.sides import side_of
from promptbench_sg.core.cell import Cell
from promptbench_sg.core.record import Record
from promptbench_sg.runs.manifest import Manifest
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.run import Run
from promptbench_sg.tasks.registry import find_task

# name: (task, clusters, groups in a cluster, items in a group, the labels' shares)
DESIGNS = {
    "accuracy, 250 items": ("boolq", 250, 1, 1, (0.6, 0.4)),
    "accuracy, 250 clusters of 4": ("wsc", 250, 4, 1, (0.4, 0.6)),
    "accuracy and F1, 250 items": ("cb", 250, 1, 1, (0.41, 0.5, 0.09)),
    "F1a and EM, 250 clusters of 8": ("multirc", 250, 2, 4, (0.43, 0.57)),
    "CB's size: 56 items": ("cb", 56, 1, 1, (0.41, 0.5, 0.09)),
    "MultiRC's size: 83 clusters of 55": ("multirc", 83, 11, 5, (0.43, 0.57)),
}
CONCENTRATION = 6  # of the clusters' own accuracies round the mean: a correlation of 1/7


def draw(
    design: str, accuracy: float, random: np.random.Generator, sides: int = 1, times: int = 1
) -> list[list[Record]]:
    """Predictions of `sides` equally good models, which find the same clusters hard."""
    name, clusters, groups, size, shares = DESIGNS[design]
    labels, count = find_task(name).labels, clusters * times * groups * size
    gold = random.choice(len(labels), count, p=shares)

    def ease() -> Array:
        by_cluster = random.beta(
            CONCENTRATION * accuracy, CONCENTRATION * (1 - accuracy), clusters * times
        )
        return by_cluster.repeat(groups * size)

    common, found = ease(), []
    for _ in range(sides):
        right = random.random(count) < (common if sides == 1 else (common + ease()) / 2)
        given = np.where(right, gold, (gold + random.integers(1, len(labels), count)) % len(labels))
        found.append(
            [
                Record(
                    str(n),
                    labels[g],
                    labels[p],
                    "ok",
                    group=str(n // size),
                    cluster=str(n // size // groups),
                )
                for n, (g, p) in enumerate(zip(gold.tolist(), given.tolist(), strict=True))
            ]
        )
    return found


@cache
def truth(design: str, accuracy: float) -> float:
    """The score in the whole population, in closed form."""
    name, _, _, size, shares = DESIGNS[design]
    share = np.array(shares)
    predicted = accuracy * share + (1 - accuracy) * (1 - share) / (len(share) - 1)
    f1 = 2 * accuracy * share / (share + predicted)
    em = np.prod([(CONCENTRATION * accuracy + k) / (CONCENTRATION + k) for k in range(size)])
    metrics = {"accuracy": accuracy, "f1": f1.mean(), "f1a": f1[0], "em": em}
    return float(100 * np.mean([metrics[metric] for metric in find_task(name).metrics]))


def coverage(design: str, accuracy: float, trials: int) -> float:
    random, task = np.random.default_rng([1, round(100 * accuracy)]), find_task(DESIGNS[design][0])
    covered = 0
    for _ in range(trials):
        found = estimate(task, draw(design, accuracy, random)[0])
        low, high = interval(found.score, found.draws) or (0, 0)
        covered += low <= truth(design, accuracy) <= high
    return 100 * covered / trials


@patch("promptbench_sg.analysis.paired.SWAPS_AT_ONCE", 400)
@patch("promptbench_sg.analysis.paired.MOST_SWAPS", 400)
def false_alarms(design: str, trials: int) -> float:
    """Many trials of few swaps each: the test is exact at any number of them."""
    random, task = np.random.default_rng(2), find_task(DESIGNS[design][0])
    alarms = 0
    for _ in range(trials):
        sides = draw(design, 0.7, random, sides=2)
        a, b = ({task.name: Result(Cell("m", "t"), task, "val", False, each)} for each in sides)
        sides = (side_of("", each.values(), Run.of_results((), Manifest())) for each in (a, b))
        alarms += Measurer("").pair(*sides).gap.p_value < 0.05
    return 100 * alarms / trials


def tuning(spread: float, trials: int, candidates: int = 20, items: int = 2000) -> dict[str, float]:
    """Candidates err independently, which is the hardest case for a race."""
    random, totals = np.random.default_rng(3), np.zeros(3)
    for _ in range(trials):
        true = random.normal(70, spread, candidates)
        right = (random.random((candidates, items)) < true[:, None] / 100).cumsum(axis=1)
        asked = np.zeros(candidates)
        race = Halving(range(candidates), items)
        for alive, count in race.stages():
            asked[alive] = count
            race.rank({each: right[each, count - 1] for each in alive})
        picks = race.leader, right[:, -1].argmax()
        totals += [asked.mean() / items, *(true.max() - true[pick] <= 1 for pick in picks)]
    return dict(zip(("requests", "race", "grid"), (100 * totals / trials).tolist(), strict=True))


def seconds_for_superglue() -> float:
    """Intervals for made-up predictions, in the sizes and clusters of the validation sets."""
    random, work = np.random.default_rng(4), []
    sizes = {
        "boolq": 3270,
        "cb": 56,
        "copa": 100,
        "multirc": 4848,
        "record": 10000,
        "rte": 277,
        "wic": 638,
        "wsc": 104,
    }
    for name, size in sizes.items():
        task = find_task(name)
        labels = task.labels or [f"Name{n % 9} Family{n % 7}" for n in range(40)]
        per_cluster = {"multirc": 58, "record": 1.34, "wsc": 2.6}.get(name, 1)
        records = []
        for n, (g, p) in enumerate(random.integers(len(labels), size=(size, 2)).tolist()):
            cluster = str(int(n / per_cluster))
            group = f"{cluster}-{n // 5}" if name == "multirc" else str(n)
            gold = labels[g] if task.labels else (labels[g],)
            records.append(
                Record(str(n), gold, labels[g if n % 2 else p], "ok", group=group, cluster=cluster)
            )
        work.append((task, records))
    start = time.perf_counter()
    for task, records in work:
        found = estimate(task, records)
        interval(found.score, found.draws)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    trials = parser.parse_args().trials
    print(f"Intervals for all of SuperGLUE: {seconds_for_superglue():.2f} s")
    for spread in (2, 5):
        print(f"tune, true scores spread by {spread}, in %:", tuning(spread, trials))
    print("design | true score: coverage in % | false alarms in %")
    for design, (name, *_) in DESIGNS.items():
        fewer = trials // 4 if name == "multirc" else trials  # these are far slower
        levels = (0.25, 0.7, 0.96) if name == "multirc" else (0.11, 0.5, 0.9)
        covered = (f"{truth(design, a):.0f}: {coverage(design, a, fewer):.1f}" for a in levels)
        print(
            f"{design} | {', '.join(covered)} | {false_alarms(design, fewer * 4):.1f}", flush=True
        )


if __name__ == "__main__":
    main()
