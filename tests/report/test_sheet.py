"""The sheet that the reports share."""

import pytest
from helpers.runs import cell, grid_run, mixed_run, result, run_of, suite_run

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.task import Task
from promptbench_sg.report.sheet import sheet_of
from promptbench_sg.report.wording import OPTIMISTIC, figure, percent


def test_no_results_are_refused():
    for runs in ([], [run_of()]):
        with pytest.raises(InputError, match="no results"):
            sheet_of(runs)


def test_a_suite_with_a_failed_request_is_withheld():
    suite = sheet_of([suite_run(problems=("failed",))]).columns[0]
    [entry] = suite.entries.values()
    assert (suite.title, entry.score, entry.text) == ("SuperGLUE", None, "withheld")


def test_splits_of_one_task_are_separate_columns():
    runs = [run_of(result(cell(), "rte", split=split)) for split in ("val", "train")]
    assert [column.title for column in sheet_of(runs).columns] == ["RTE (val)", "RTE (train)"]


def test_scores_on_different_items_have_no_leader():
    runs = [run_of(result(cell(model), "rte", n=n)) for model, n in (("a", 10), ("b", 20))]
    [column] = sheet_of(runs).columns
    assert (column.leaders, column.n) == ([], None)


def test_only_a_grid_is_called_optimistic():
    assert OPTIMISTIC in sheet_of([grid_run()]).notes()
    assert OPTIMISTIC not in sheet_of([mixed_run()]).notes()


def test_an_own_task_never_borrows_a_human_baseline():
    own = Task("rte", ("accuracy",), ("yes", "no"))
    assert sheet_of([run_of(result(cell(), own))]).columns[0].human is None
    assert sheet_of([run_of(result(cell(), "cb"))]).columns[0].human == pytest.approx(97.35)


def test_rounding_hides_nothing():
    assert [percent(k, 5000) for k in (0, 1, 4999, 5000)] == ["0.0%", "<0.1%", ">99.9%", "100.0%"]
    assert figure(-0.01) == "0.0"
