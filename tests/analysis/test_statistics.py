"""Intervals and tests, by simulation and against SciPy."""

import numpy as np
import pytest
import simulation
from helpers.records import records
from scipy import stats
from sklearn.metrics import f1_score

from promptbench_sg.analysis.intervals import estimate, interval
from promptbench_sg.analysis.paired import difference, holm
from promptbench_sg.analysis.race import schedule
from promptbench_sg.tasks.registry import find_task

BOOLQ = find_task("boolq")


def scored(right, groups=None):
    return records(["true"] * len(right), ["true" if each else "false" for each in right], groups)


def ci95(task, rows):
    found = estimate(task, rows)
    return interval(found.score, found.draws)


@pytest.mark.parametrize("percent", [10, 20, 35, 50, 65, 80, 90])
def test_coverage_of_accuracy_summed_over_every_possible_outcome(percent):
    outcomes = np.arange(251)
    chances = stats.binom.pmf(outcomes, 250, percent / 100)
    covered = 0
    for right in outcomes[chances > 1e-4]:
        low, high = ci95(BOOLQ, scored(np.arange(250) < right))
        covered += chances[right] * (low <= percent <= high)
    assert 0.93 <= covered <= 0.97


@pytest.mark.parametrize("design", ["accuracy, 250 clusters of 4", "accuracy and F1, 250 items"])
def test_coverage_with_clusters_and_with_f1(design):
    assert 93 <= np.mean([simulation.coverage(design, a, 300) for a in (0.11, 0.5, 0.9)]) <= 97


def test_false_alarms_with_clusters():
    assert 2 <= simulation.false_alarms("accuracy, 250 clusters of 4", 2000) <= 6


def test_an_interval_does_not_collapse_at_the_ends():
    low, high = ci95(BOOLQ, scored([True] * 56))
    assert (93 < low < 97, high) == (True, 100)
    low, high = ci95(find_task("cb"), records(["neutral"] * 56, ["entailment"] * 56))
    assert (low, 1 < high < 8) == (0, True)


def test_copies_within_a_cluster_add_no_certainty():
    right = np.arange(100) < 60
    copies = scored(right.repeat(20), np.arange(100).repeat(20).tolist())
    assert ci95(BOOLQ, copies) == pytest.approx(ci95(BOOLQ, scored(right)), abs=0.7)


def test_the_interval_is_close_to_scipys():
    wilson = stats.binomtest(180, 277).proportion_ci(method="wilson")
    assert ci95(BOOLQ, scored(np.arange(277) < 180)) == pytest.approx(
        100 * np.array(wilson), abs=0.5
    )
    random = np.random.default_rng(0)
    gold = random.uniform(0, 5, 200)
    given = (gold + random.normal(0, 1.5, 200)).clip(0, 5)

    def score(x, y, axis):
        ranks = stats.rankdata(x, axis=axis), stats.rankdata(y, axis=axis)
        return 50 * (stats.pearsonr(x, y, axis=axis)[0] + stats.pearsonr(*ranks, axis=axis)[0])

    theirs = stats.bootstrap((gold, given), score, paired=True, method="percentile", rng=random)
    ours = ci95(find_task("stsb"), records(gold.tolist(), given.tolist()))
    assert ours == pytest.approx(theirs.confidence_interval, abs=0.6)


@pytest.mark.parametrize(("lost", "gained"), [(3, 12), (10, 10), (0, 1), (40, 22), (0, 0)])
def test_accuracy_gets_mcnemars_exact_test(lost, gained):
    a, b = [1] * lost + [0] * gained + [1, 0] * 20, [0] * lost + [1] * gained + [1, 0] * 20
    found = difference(BOOLQ, scored(a), scored(b))
    assert found.value == pytest.approx(100 * (gained - lost) / len(a))
    assert found.p_value == pytest.approx(
        stats.binomtest(lost, lost + gained).pvalue if gained else 1
    )


def test_other_metrics_get_scipys_permutation_test():
    gold, a, b = np.array(
        [[0, 0, 0, 1, 1, 1, 2, 2], [1, 0, 2, 0, 1, 0, 1, 2], [0, 0, 0, 1, 0, 1, 2, 1]]
    )

    def gap(x, y):
        return sum(
            sign * (f1_score(gold, p, average="macro") + np.mean(gold == p))
            for sign, p in ((-50, x), (50, y))
        )

    theirs = stats.permutation_test((a, b), gap, permutation_type="samples")
    cb = find_task("cb")
    found = difference(
        cb, *(records(*(np.take(cb.labels, v).tolist() for v in (gold, p))) for p in (a, b))
    )
    assert found.value == pytest.approx(theirs.statistic)
    assert found.p_value == pytest.approx(theirs.pvalue, abs=0.012)


def test_the_detectable_difference_is_the_textbooks():
    a, b = [1] * 50 + [0] * 50 + [1] * 400, [0] * 50 + [1] * 450
    assert difference(BOOLQ, scored(a), scored(b)).detectable == pytest.approx(
        280 * (0.2 / 500) ** 0.5, rel=0.05
    )


def test_holm():
    assert holm([0.01, None, 0.04, 0.03, 0.5]) == pytest.approx([0.04, None, 0.09, 0.09, 0.5])


@pytest.mark.parametrize("spread", [2, 5])
def test_a_race_is_cheap_and_picks_nearly_as_well_as_the_grid(spread):
    found = simulation.tuning(spread, trials=1000)
    assert found["requests"] <= 30
    assert found["race"] >= found["grid"] - 10


@pytest.mark.parametrize(("candidates", "items"), [(2, 10), (3, 32), (6, 250), (100, 5000)])
def test_a_schedule_starts_with_all_and_only_narrows(candidates, items):
    rounds = schedule(candidates, items)
    assert (rounds[0].candidates, rounds[-1].items) == (candidates, items)
    assert [each.items for each in rounds] == sorted({each.items for each in rounds})
