"""Metrics over many labels, and over sets of them."""

import random
import tracemalloc

import numpy as np
import pytest
from sklearn import metrics as sklearn
from sklearn.preprocessing import MultiLabelBinarizer

from promptbench_sg.analysis import label_counts
from promptbench_sg.analysis.intervals import estimate
from promptbench_sg.analysis.metrics import exact_metrics, scorer
from promptbench_sg.core.record import Record
from promptbench_sg.core.task import Task


def classified(labels, items, per_cluster=1):
    draw, names = random.Random(0), tuple(map(str, range(labels)))
    golds = draw.choices(names, k=items)
    given = [draw.choice([gold, gold, draw.choice(names)]) for gold in golds]
    records = [
        Record(str(n), gold, label, "ok", group=str(n), cluster=str(n // per_cluster))
        for n, (gold, label) in enumerate(zip(golds, given, strict=True))
    ]
    return Task("many", ("f1", "mcc"), names), records, golds, given


def test_many_classes_agree_with_scikit_learn():
    task, records, golds, given = classified(40, 300, per_cluster=3)
    assert exact_metrics(task, records) == pytest.approx(
        {
            "f1": 100 * sklearn.f1_score(golds, given, average="macro"),
            "mcc": 100 * sklearn.matthews_corrcoef(golds, given),
        }
    )


def test_sparse_counts_give_the_draws_of_full_ones(monkeypatch):
    task, records, *_ = classified(12, 90, per_cluster=2)
    sparse = estimate(task, records).draws
    twice = np.array([3, 0, 3, 45]), np.array([[1.0, 2, 3, 4]])
    repeated = scorer(task, [records]).metrics(*twice)["f1"]
    monkeypatch.setattr(label_counts, "_DENSE_UP_TO", 12)
    assert sparse == pytest.approx(estimate(task, records).draws)
    assert repeated == pytest.approx(scorer(task, [records]).metrics(*twice)["f1"])


def test_memory_follows_the_items_and_not_the_labels():
    task, records, *_ = classified(1000, 3000)
    tracemalloc.start()
    exact_metrics(task, records)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000 * 1000 * 8 / 4  # a quarter of one full matrix


@pytest.mark.parametrize("labels", [3, 20])
def test_sets_agree_with_scikit_learn(labels):
    draw, names = random.Random(1), tuple(map(str, range(labels)))
    golds, given = (
        [tuple(draw.sample(names, draw.randrange(3))) for _ in range(200)] for _ in "ab"
    )
    records = [
        Record(str(n), gold, label, "ok", group=str(n), cluster=str(n))
        for n, (gold, label) in enumerate(zip(golds, given, strict=True))
    ]
    task = Task("sets", ("micro_f1", "macro_f1", "em"), names, kind="labels")
    x, y = map(MultiLabelBinarizer(classes=names).fit_transform, (golds, given))
    assert exact_metrics(task, records) == pytest.approx(
        {
            "micro_f1": 100 * sklearn.f1_score(x, y, average="micro"),
            "macro_f1": 100 * sklearn.f1_score(x, y, average="macro"),
            "em": 100 * sklearn.accuracy_score(x, y),
        }
    )
