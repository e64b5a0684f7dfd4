"""The sheet that the reports share."""

import pytest
from helpers.runs import SUPERGLUE, cell, grid_run, mixed_run, result, run_of, suite_run

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.task import Task
from promptbench_sg.report.html import render_html
from promptbench_sg.report.pooled import pooled
from promptbench_sg.report.sheet import sheet_of
from promptbench_sg.report.table import figure, percent
from promptbench_sg.report.wording import OPTIMISTIC
from promptbench_sg.runs.manifest import Manifest
from promptbench_sg.runs.summarise import summarise
from promptbench_sg.runs.summary import Race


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
    assert (column.best, column.n) == (None, None)


def test_a_tuned_run_is_one_row_with_its_suite_score():
    winners = [result(cell(shots=n % 2), task) for n, task in enumerate(SUPERGLUE)]
    races = tuple(Race(each.task.name, "winner", (), each.cell.id) for each in winners)
    run = summarise(winners, Manifest(), tuning=races)
    sheet = sheet_of([run])
    [setting], [suite] = sheet.settings, sheet.columns[0].scored
    assert (setting.name, setting.axes()["shots"]) == ("alpha, tuned", "tuned")
    assert suite.score == run.summary["tuned_suites"][0]["score"]
    assert f"<h1>alpha, tuned scores {suite.text} on SuperGLUE.</h1>" in render_html([run])
    assert len(sheet_of([run], every_cell=True).settings) == 2


def test_a_suite_is_pooled_though_each_task_has_templates_of_its_own():
    run = run_of(*(result(cell(template=f"{x}-{n}"), x, n=6) for n in (1, 2) for x in SUPERGLUE))
    [suite] = pooled(sheet_of([run])).columns[0].scored
    assert suite.score == pytest.approx(sum(row["score"] for row in run.rows()) / 16)
    assert f'scored=yes">{suite.text}</a>' in render_html([run]).partition('id="scores"')[2]


def test_a_pooled_suite_with_a_failed_request_is_withheld():
    problems = {"a": (), "b": ("failed",)}
    results = (
        result(cell(template=t), x, n=6, problems=problems[t]) for t in "ab" for x in SUPERGLUE
    )
    suite, boolq, *_ = pooled(sheet_of([run_of(*results)])).columns
    assert [entry.text for entry in suite.entries.values()] == ["withheld"]
    assert [(entry.n, entry.partial) for entry in boolq.scored] == [(5, True)]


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
