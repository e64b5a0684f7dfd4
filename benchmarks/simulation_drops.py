"""The test of changed items alone, on more trials and harsher changes than whole studies allow.

python benchmarks/simulation_drops.py [--trials N]
"""

import argparse
from collections.abc import Callable, Iterable

import numpy as np
from studies.designs import HARDER

from promptbench_sg.analysis.drops import Drop, Scale, beyond
from promptbench_sg.analysis.gap import LEVEL
from promptbench_sg.analysis.jackknife import Jackknife
from promptbench_sg.analysis.metrics import Array
from promptbench_sg.analysis.pooling import Pool
from promptbench_sg.core.cell import Cell
from promptbench_sg.tasks.registry import find_task

MODELS, ITEMS, ALIKE, MEMORISED = 4, 500, 0.7, 0.1
CHANGES = {**HARDER, "harder by half of the lead": lambda skill: (skill + 0.5) / 2}
_TASK = find_task("rte")


def _pool(right: Array) -> Pool:
    deviations = 100 * (right - right.mean()) / np.sqrt(ITEMS * (ITEMS - 1))
    figures = [Jackknife(100 * float(right.mean()), deviations)]
    return Pool(_TASK, [Cell("m", "t")], figures, right, 100 / ITEMS)


def is_any_named(
    places: Iterable[int],
    change: Callable[[Array], Array],
    memorised: float,
    random: np.random.Generator,
) -> bool:
    """One draw of the models of `studies.designs.changed_items`. The first has memorised."""
    skills = random.uniform(0.65, 0.88, MODELS)
    chances = np.stack([skills + memorised * (np.arange(MODELS) == 0), change(skills)], axis=1)
    shape = MODELS, 2, ITEMS
    hardness = np.where(random.random(shape) < ALIKE, random.random(ITEMS), random.random(shape))
    right = (hardness < chances[:, :, None]).astype(float)
    drops = [Drop([(_pool(before), _pool(after), 1.0)]) for before, after in right]
    majority = float(random.binomial(ITEMS, 0.5)) / ITEMS
    scale, level = Scale(0, 100 * max(majority, 1 - majority), 100), 2 * LEVEL / MODELS
    found = (beyond(drops[n], drops[:n] + drops[n + 1 :], scale, level) for n in places)
    return any(excess and excess.interval[1] < 0 for excess in found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    trials, random = range(parser.parse_args().trials), np.random.default_rng(26)
    for name, change in CHANGES.items():
        found = np.mean([is_any_named([0], change, MEMORISED, random) for _ in trials])
        false = np.mean([is_any_named(range(MODELS), change, 0.0, random) for _ in trials])
        print(f"{name}: a memoriser is found {found:.1%}, a fair model is named {false:.1%}")


if __name__ == "__main__":
    main()
