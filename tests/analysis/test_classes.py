import random

import pytest
from helpers.records import records
from sklearn.metrics import precision_recall_fscore_support

from promptbench_sg.analysis.classes import Confusion, class_report
from promptbench_sg.core.task import Task


def test_the_figures_of_24_classes_are_those_of_scikit_learn():
    labels = tuple(f"intent {n}" for n in range(24))
    chance = random.Random(0)
    gold = chance.choices(labels, k=900)
    given = [g if chance.random() < 0.6 else chance.choice([*labels, None]) for g in gold]
    found = class_report(Task("t", ("accuracy",), labels), records(gold, given)).classes
    expected = precision_recall_fscore_support(gold, [x or "" for x in given], labels=labels)
    for name, values in zip(("precision", "recall", "f1"), expected[:3], strict=True):
        assert [getattr(each, name) for each in found] == pytest.approx(100 * values)
    assert [each.n for each in found] == list(expected[3])
    assert sum(each.unanswered for each in found) == given.count(None)


def test_confusions_come_commonest_first_and_what_is_undefined_is_not_zero():
    items = records("aaaabbb", ["b", "b", "a", None, "a", "b", None])
    items[-1] = items[-1].changed(status="failed")
    report = class_report(Task("t", ("accuracy",), ("a", "b", "c")), items)
    assert report.confusions == (Confusion("a", "b", 2, 50), Confusion("b", "a", 1, 50))
    unseen = report.classes[2]
    assert (unseen.precision, unseen.recall, unseen.f1) == (None, None, None)


def test_numbers_and_unlabelled_items_have_no_classes():
    assert class_report(Task("t", ("pearson",), scale=(0, 5)), records([1.0], [2.0])) is None
    assert class_report(Task("t", ("accuracy",), ("a", "b")), records([None], ["a"])) is None
