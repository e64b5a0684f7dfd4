"""The metrics, against scikit-learn, SciPy and the published tables."""

import csv

import numpy as np
import pytest
from helpers.records import records
from scipy import stats
from sklearn import metrics as sk

from promptbench_sg.analysis.diagnosis import calibration_error, majority_baseline
from promptbench_sg.analysis.metrics import exact_metrics, scorer
from promptbench_sg.core.suites import suite_score
from promptbench_sg.tasks.registry import find_task


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("name", ["boolq", "cb", "multirc", "axb", "ax", "cola", "mrpc", "qqp"])
def test_classification_agrees_with_scikit_learn(name, seed):
    task, random = find_task(name), np.random.default_rng(seed)
    gold = random.choice(task.labels, 80).tolist()
    given = [
        g if random.random() < 0.4 else [*task.labels, None][random.integers(len(task.labels) + 1)]
        for g in gold
    ]
    filled = [p or next(x for x in task.labels if x != g) for g, p in zip(gold, given, strict=True)]
    positive = {"multirc": "true", "mrpc": "equivalent", "qqp": "duplicate"}.get(name)
    f1 = sk.f1_score(
        gold, filled, **({"pos_label": positive} if positive else {"average": "macro"})
    )
    groups = [n // 4 for n in range(80)]
    expected = {
        "accuracy": sk.accuracy_score(gold, filled),
        "f1": f1,
        "f1a": f1,
        "mcc": sk.matthews_corrcoef(gold, filled),
        "em": np.equal(gold, filled).reshape(20, 4).all(axis=1).mean(),
    }
    found = exact_metrics(task, records(gold, given, groups))
    assert found == pytest.approx({metric: 100 * expected[metric] for metric in task.metrics})


def test_correlations_agree_with_scipy_under_ties_and_resampling():
    random = np.random.default_rng(0)
    gold = random.integers(0, 26, 60) / 5
    given = np.clip((gold + random.normal(0, 1, 60)).round(), 0, 5)
    weights = np.stack([np.ones(60, dtype=int), random.multinomial(60, np.full(60, 1 / 60))])
    found = scorer(find_task("stsb"), [records(gold.tolist(), given.tolist())]).metrics(
        np.arange(60), weights
    )
    for row, counts in enumerate(weights):
        pair = gold.repeat(counts), given.repeat(counts)
        assert found["pearson"][row] == pytest.approx(100 * stats.pearsonr(*pair)[0])
        assert found["spearman"][row] == pytest.approx(100 * stats.spearmanr(*pair)[0])


def test_an_unread_number_is_the_far_end_and_a_constant_is_undefined():
    stsb, gold = find_task("stsb"), [0.5, 4.5, 2.0, 3.0]
    assert exact_metrics(stsb, records(gold, [None, None, 2.0, 3.0])) == exact_metrics(
        stsb, records(gold, [5.0, 0.0, 2.0, 3.0])
    )
    assert exact_metrics(stsb, records(gold, [3.3] * 4)) == {"pearson": None, "spearman": None}


def test_record_normalises_and_takes_the_best_gold():
    gold = [("The U.S.",), ("Ann Lee", "Lee"), ("Ann Lee",), ("Ann Lee",), ("Bo",)]
    found = exact_metrics(find_task("record"), records(gold, ["us", "Lee", "Lee", "Bo", None]))
    assert found == pytest.approx({"em": 40, "f1": 100 * (1 + 1 + 2 / 3) / 5})


def test_gender_parity_counts_an_unread_pair_as_disagreeing():
    yes, no = "entailment", "not_entailment"
    found = exact_metrics(
        find_task("axg"),
        records([yes] * 8, [yes, yes, no, no, yes, no, None, None], [0, 0, 1, 1, 2, 2, 3, 3]),
    )
    assert found == {"accuracy": 37.5, "gender_parity": 50.0}


def test_always_yes_on_the_real_validation_sets(real_data):
    for name, expected in {
        "boolq": {"accuracy": 62.17},
        "multirc": {"f1a": 59.95, "em": 0.84},
    }.items():
        task = find_task(name)
        examples = task.load("val", real_data).examples
        yes = records(
            [e.gold for e in examples], ["true"] * len(examples), [e.group for e in examples]
        )
        assert exact_metrics(task, yes) == pytest.approx(expected, abs=0.005)
        assert majority_baseline(task, yes) == pytest.approx(
            np.mean(list(expected.values())), abs=0.005
        )


def test_the_suite_formula_gives_every_official_score(real_data):
    with (real_data / "published-superglue.csv").open() as file:
        official = [row for row in csv.DictReader(file) if row["score_basis"] == "official"]
    assert len(official) == 11
    for row in official:
        scores = {}
        for name in ("boolq", "cb", "copa", "multirc", "record", "rte", "wic", "wsc"):
            columns = [name] if name in row else [f"{name}_{m}" for m in find_task(name).metrics]
            scores[name] = np.mean([float(row[column]) for column in columns])
        assert suite_score("superglue", scores) == pytest.approx(float(row["score"]), abs=0.1)


def test_the_human_row_gives_the_glue_score():
    human = {
        "cola": 66.4, "sst2": 97.8, "mrpc": (86.3 + 80.8) / 2, "stsb": (92.7 + 92.6) / 2,
        "qqp": (59.5 + 80.4) / 2, "mnli_m": 92.0, "mnli_mm": 92.8, "qnli": 91.2, "glue_rte": 93.6,
        "wnli": 95.9,
    }  # fmt: skip
    assert suite_score("glue", human) == pytest.approx(87.1, abs=0.051)


def test_calibration_error():
    plain = records(["true"] * 4, ["true", "false", "true", "true"])
    sure = [r.changed(confidence=c) for r, c in zip(plain, [0.95, 0.95, 0.65, 0.65], strict=True)]
    assert calibration_error(find_task("boolq"), sure).value == pytest.approx(
        100 * (0.5 * 0.45 + 0.5 * 0.35)
    )
    assert calibration_error(find_task("boolq"), plain) is None
