"""Intervals where few items carry the score: rare labels, large clusters and copies."""

import numpy as np
import pytest
from helpers.records import compared, records

from promptbench_sg.analysis.diagnosis import calibration_error
from promptbench_sg.compare.sides import side_of
from promptbench_sg.compare.standings import standing_alone
from promptbench_sg.core.cell import Cell
from promptbench_sg.core.task import Task
from promptbench_sg.runs.manifest import Manifest
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.run import Run

ACCURACY = Task("t", ("accuracy",), ("0", "1"))


def share_of(trial, trials):
    random = np.random.default_rng(0)
    return np.mean([trial(random) for _ in range(trials)])


def numbered(gold, predicted, clusters=None):
    return records(*([str(int(n)) for n in each] for each in (gold, predicted)), clusters)


def covers(task, cells, truth):
    results = [Result(Cell("m", f"t{n}"), task, "val", False, x) for n, x in enumerate(cells)]
    low, high = standing_alone(side_of("m", results, Run.of_results([], Manifest())))[0].ci95
    return low <= truth <= high


@pytest.mark.parametrize(
    ("shares", "recalls", "items", "templates"),
    [
        (1 / np.arange(1, 78), [0.8] * 77, 100, 1),
        (np.ones(77), [0.6] * 77, 200, 2),
        (np.array([41, 50, 9]), [0.98, 0.98, 0.2], 56, 1),
    ],
    ids=["a long tail", "two templates", "a weak rare class"],
)
def test_macro_f1_is_covered(shares, recalls, items, templates):
    labels, shares = len(shares), shares / shares.sum()
    task = Task("t", ("f1",), tuple(map(str, range(labels))))
    confusion = np.outer(1 - np.array(recalls), np.ones(labels)) / (labels - 1)
    np.fill_diagonal(confusion, recalls)
    joint = shares[:, None] * confusion
    truth = 100 * np.mean(2 * np.diag(joint) / (joint.sum(0) + joint.sum(1)))

    def trial(random):
        gold = random.choice(labels, items, p=shares)
        predicted = [random.choice(labels, p=confusion[each]) for each in gold]
        return covers(task, [numbered(gold, predicted)] * templates, truth)

    assert share_of(trial, 40) >= 0.92


def test_a_score_is_covered_where_a_few_rows_have_many_copies():
    def trial(random):
        rows = np.where(random.random(200) < 0.6, random.integers(5, size=200), 5 + np.arange(200))
        right = (random.random(205) < 0.85)[rows]
        return covers(ACCURACY, [numbered(np.ones(200), right, rows.tolist())], 85)

    assert share_of(trial, 200) >= 0.92


def test_a_loss_of_rare_hits_is_not_ruled_out():
    """One side finds a quarter of a class of 3%, and the other half of those."""
    task = Task("t", ("f1",), ("0", "1"), positive="1")
    loss = 200 * (0.25 / 1.25 - 0.125 / 1.125)

    def trial(random):
        gold, ease = random.random(500) < 0.03, random.random(500)
        row = compared(task, *(numbered(gold, gold & (ease < x)) for x in (0.25, 0.125)))
        return row.ci95 is not None and row.ci95[0] >= -loss

    assert share_of(trial, 150) <= 0.06


def test_copies_raise_the_floor_of_the_calibration_error():
    def trial(random):
        confidence = 0.5 + random.random(60) / 2
        right = random.random(60) < confidence
        rows = numbered(np.ones(300), right.repeat(5), np.arange(60).repeat(5).tolist())
        rated = [x.changed(confidence=c) for x, c in zip(rows, confidence.repeat(5), strict=True)]
        return calibration_error(ACCURACY, rated).interval[0] == 0

    assert share_of(trial, 200) >= 0.92
