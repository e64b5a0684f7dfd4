"""Intervals and tests, by simulation and against SciPy."""

import numpy as np
import pytest
import simulation
from helpers.records import compared, records
from scipy import stats
from sklearn.metrics import f1_score

from promptbench_sg.analysis.diagnosis import by_category
from promptbench_sg.analysis.intervals import estimate, generator, interval, resample
from promptbench_sg.analysis.race import schedule
from promptbench_sg.analysis.student import critical, two_sided_p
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
    assert 2 <= simulation.false_alarms("accuracy, 250 clusters of 4", 800) <= 6


def test_an_interval_does_not_collapse_at_the_ends():
    low, high = ci95(BOOLQ, scored([True] * 56))
    assert (93 < low < 97, high) == (True, 100)
    low, high = ci95(find_task("cb"), records(["neutral"] * 56, ["entailment"] * 56))
    assert (low, 1 < high < 8) == (0, True)


def test_copies_within_a_cluster_add_no_certainty():
    right = np.arange(100) < 60
    copies = scored(right.repeat(20), np.arange(100).repeat(20).tolist())
    assert ci95(BOOLQ, copies) == pytest.approx(ci95(BOOLQ, scored(right)), abs=0.7)


def test_cells_that_share_their_draws_get_the_intervals_of_fresh_ones(monkeypatch):
    task, groups = find_task("boolq"), [size for size in range(1, 9) for _ in range(size)]
    cells = [scored([n % step > 0 for n in range(len(groups))], groups) for step in (2, 3, 5)]
    shared = [ci95(task, rows) for rows in cells]
    monkeypatch.setattr(
        "promptbench_sg.analysis.intervals._resamples_for",
        lambda name, counts: resample(counts, generator("interval", name)),
    )
    assert shared == [ci95(task, rows) for rows in cells]
    assert len(set(shared)) == len(cells)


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
    found = compared(BOOLQ, scored(a), scored(b))
    assert found.difference == pytest.approx(100 * (gained - lost) / len(a))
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
    found = compared(
        cb, *(records(*(np.take(cb.labels, v).tolist() for v in (gold, p))) for p in (a, b))
    )
    assert found.difference == pytest.approx(theirs.statistic)
    assert found.p_value == pytest.approx(theirs.pvalue, abs=0.02)


def test_the_detectable_difference_is_the_textbooks():
    a, b = [1] * 50 + [0] * 50 + [1] * 400, [0] * 50 + [1] * 450
    assert compared(BOOLQ, scored(a), scored(b)).detectable == pytest.approx(
        280 * (0.2 / 500) ** 0.5, rel=0.05
    )


def test_tied_items_can_show_only_a_gap_of_enough_flips():
    tied = scored([1, 0] * 50)
    promised = compared(BOOLQ, tied, tied).detectable
    assert stats.binom.sf(5, 100, promised / 100) == pytest.approx(0.8, abs=0.02)  # six flips
    for size in (1, 5):
        row = compared(BOOLQ, scored([0] * size), scored([1] * size))
        assert (row.detectable, row.significant) == (None, False)
        assert "too few items" in row.verdict


def test_few_large_clusters_give_an_interval_that_agrees_with_the_test():
    random = np.random.default_rng(0)
    gold = random.choice(["true", "false"], 550)
    other = np.where(gold == "true", "false", "true")
    chance, groups = random.random(550), np.arange(550) // 5

    def side(skill):
        found = records(
            gold.tolist(), np.where(chance < skill, gold, other).tolist(), groups.tolist()
        )
        return [each.changed(cluster=str(int(each.id) // 55)) for each in found]

    row = compared(find_task("multirc"), side(0.85), side(0.78))
    assert row.p_value == pytest.approx(2 / 2**10, abs=0.001)
    assert -25 < row.ci95[0] < row.difference < row.ci95[1] < 0


def test_a_swap_tests_p_value_has_no_floor():
    cb = find_task("cb")
    gold = [cb.labels[n % 3] for n in range(56)]
    assert 2 / 2**56 < compared(cb, records(gold, gold), records(gold, [None] * 56)).p_value < 1e-9


def test_a_few_ratings_give_no_narrow_interval():
    stsb = find_task("stsb")
    assert ci95(stsb, records([1.0, 2.0, 4.0], [1.1, 2.3, 3.9])) is None
    gold, given = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0], [0.5, 1.9, 1.5, 3.5, 3.0, 4.5]
    pearson = estimate(stsb, records(gold, given)).metric_intervals["pearson"]
    assert pearson == pytest.approx(
        100 * np.array(stats.pearsonr(gold, given).confidence_interval()), abs=5
    )


def test_a_categorys_undefined_correlation_is_no_zero():
    axb, (yes, no) = find_task("axb"), find_task("axb").labels
    cases = {"one gold": ([yes, yes], [yes, no]), "one answer": ([yes, no], [no, no])}
    cases["none"] = [yes, yes, no, no], [yes, no, yes, no]
    rows = [r.changed(categories=(name,)) for name, case in cases.items() for r in records(*case)]
    found = {name: each["mcc"] for name, each in by_category(axb, rows).items()}
    assert found == {"one gold": None, "one answer": None, "none": 0}


@pytest.mark.parametrize("degrees", [1, 2, 4.5, 30, 999, 1e9])
def test_students_t_is_scipys(degrees):
    for t in (0, 0.3, 2, 6, 25):
        assert two_sided_p(t, degrees) == pytest.approx(2 * stats.t.sf(t, degrees), rel=1e-2)
    for level in (0.05, 1e-6):
        assert critical(level, degrees) == pytest.approx(stats.t.isf(level / 2, degrees), rel=1e-4)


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
