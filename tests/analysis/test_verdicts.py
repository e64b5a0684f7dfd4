"""Effects across prompts and early stopping, against known truth. benchmarks/ has more trials."""

import numpy as np
import pytest
import simulation_verdicts as simulation
from helpers.records import records
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from promptbench_sg.analysis.gap import holm
from promptbench_sg.analysis.stopping import Stratum, allocate
from promptbench_sg.compare.findings import compare_runs
from promptbench_sg.core.cell import Cell
from promptbench_sg.core.experiment import Comparing
from promptbench_sg.runs.manifest import Manifest
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.summarise import summarise
from promptbench_sg.tasks.registry import find_task

ITEMS = simulation.items_of("boolq", 500)


def at_most(percent, found, trials):
    """Allowing for the few trials that a test can afford."""
    return found / 100 * trials <= stats.binom.ppf(0.9, trials, percent / 100)


@pytest.mark.parametrize(("prompts", "seeds", "trials"), [(5, 1, 150), (5, 3, 50), (10, 1, 50)])
def test_a_gap_that_only_varies_between_prompts_is_no_gap(prompts, seeds, trials):
    found = simulation.outcomes(ITEMS, prompts, seeds, 0, trials, spread=4)
    assert at_most(6, found["clear"], trials)


def test_a_gap_of_five_points_is_found():
    assert simulation.outcomes(ITEMS, 10, 1, 5, 40)["better"] >= 80


def test_a_gap_at_the_margin_is_not_called_equivalent():
    assert at_most(
        6, simulation.outcomes(ITEMS, 1, 1, 5, 100, margin=5, spread=0)["equivalent"], 100
    )
    assert simulation.outcomes(ITEMS, 1, 1, 0, 20, margin=8, spread=0)["equivalent"] >= 80


def test_until_clear_is_cheap_and_right():
    equal, apart = (
        simulation.stopping(gap, 20, ["until-clear"])["until-clear"] for gap in (0, 4.6)
    )
    assert at_most(6, equal["clear"], 20)
    assert (equal["cost"] <= 10, apart["cost"] <= 5, apart["clear"] >= 94) == (True, True, True)


def test_the_small_tasks_are_bought_first():
    sizes = simulation.SUPERGLUE
    strata = [Stratum(1 / 8, size, price) for size, *_, price in sizes.values()]
    bought = dict(zip(sizes, allocate(strata, 0.06), strict=True))
    assert [name for name in sizes if bought[name] == sizes[name][0]][:3] == ["cb", "copa", "rte"]
    assert bought["record"] < bought["boolq"] < 500


def test_holms_correction():
    assert [p for p, _ in holm([0.01, 0.04, 0.03, 0.5])] == pytest.approx([0.04, 0.09, 0.09, 0.5])


def made_up(task, cell, size, cluster, skill, seed):
    random, same = np.random.default_rng(seed), np.random.default_rng(0)
    answers = task.labels or (0.0, 2.5, 5.0)
    gold = [answers[n] for n in same.integers(len(answers), size=size)]
    guesses = [*answers, None]
    given = [g if random.random() < skill else guesses[random.integers(len(guesses))] for g in gold]
    return Result(
        cell, task, "val", False, records(gold, given, [n // cluster for n in range(size)])
    )


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(
    tasks=st.sets(
        st.sampled_from(["boolq", "cb", "multirc", "cola", "stsb"]), min_size=1, max_size=2
    ),
    skills=st.lists(st.sampled_from([0, 0.5, 0.7, 0.8, 1]), min_size=2, max_size=3),
    size=st.sampled_from([1, 2, 5, 7, 12, 40, 90]),
    cluster=st.sampled_from([1, 1, 4]),
    grid=st.sampled_from([(1, 1), (1, 1), (2, 1), (5, 1), (1, 3)]),
    margin=st.sampled_from([None, 5, 30]),
)
def test_in_every_row_interval_p_value_and_outcome_agree(
    tasks, skills, size, cluster, grid, margin
):
    results = [
        made_up(
            find_task(task), Cell(f"m{m}", f"t{t}", 2, s), size, cluster, skill, [m, t, s, size]
        )
        for task in sorted(tasks)
        for m, skill in enumerate(skills)
        for t in range(grid[0])
        for s in range(grid[1])
    ]
    cells = "all" if grid == (1, 1) else "none"
    found = compare_runs([summarise(results, Manifest())], Comparing(margin=margin), cells)
    for row in (*found.verdict.effects, *found.cells.values()):
        if row.difference is None:
            assert (row.ci95, row.p_value) == (None, None)
            continue
        low, high = row.ci95
        assert low <= row.difference <= high
        assert (low > 0 or high < 0) == (row.p_value < 0.05)
        if row in found.cells.values():
            is_clear = row.p_value < 0.05 and "unread replies" not in row.verdict
            assert row.significant == is_clear == ("is better than" in row.verdict)
            low, high = row.ci95_uncorrected
            assert (low > 0 or high < 0) == (row.p_uncorrected < 0.05)
        elif margin is not None and -margin <= low and high <= margin:
            assert row.outcome == "equivalent"
        elif row.caveat:
            assert row.outcome == "unclear"
        else:
            assert row.outcome == ("better" if low > 0 else "worse" if high < 0 else "unclear")
    for rank, standing in enumerate(found.verdict.standings, 1):
        assert standing.ranks[0] <= rank <= standing.ranks[1]
