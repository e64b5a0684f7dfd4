import io
import json
import re
from statistics import fmean

import pytest
from helpers.runs import HOSTILE, SUPERGLUE, cell, grid_run, result, run_of, suite_run
from rich.console import Console

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.suites import suite_score, suite_tasks
from promptbench_sg.report.leaderboard import boards
from promptbench_sg.report.published import human_score, published, task_and_metric
from promptbench_sg.report.terminal.leaderboard import print_leaderboard
from promptbench_sg.report.wording import OPTIMISTIC


def table_with(board, column, basis):
    tables = board["tables"]
    return next(t for t in tables if column in t["columns"] and t["score_basis"].startswith(basis))


def ours(table):
    [row] = [row for row in table["rows"] if row["ours"]]
    return row


def printed(board, width):
    console = Console(file=io.StringIO(), width=width)
    print_leaderboard(board, console)
    return console.file.getvalue()


def test_published_columns_reproduce_their_own_scores():
    for row in published():
        if row.score_basis == "official":
            scores = {
                task: fmean(
                    v for name, v in row.columns.items() if task_and_metric(name)[0] == task
                )
                for task in suite_tasks(row.suite)
            }
            assert suite_score(row.suite, scores) == pytest.approx(row.score, abs=0.051), row
        elif row.score_basis.startswith("mean"):
            assert row.score_basis == f"mean of {len(row.columns)} columns"
            assert fmean(row.columns.values()) == pytest.approx(row.score, abs=0.051), row


def test_human_baselines():
    assert (human_score("superglue", "superglue"), human_score("glue", "glue")) == (89.8, 87.1)
    assert (human_score("glue", "mnli_mm"), human_score("superglue", "axb")) == (92.8, None)


def test_every_row_is_in_one_table_of_like_scores():
    tables = boards([], None)["tables"]
    assert sum(len(table["rows"]) for table in tables) == len(published())
    for table in tables:
        ranked = table["score_basis"] not in ("none", "unstated")
        assert all(list(row["columns"]) == table["columns"] for row in table["rows"])
        assert all((row["rank"] is not None) == ranked for row in table["rows"])


@pytest.mark.parametrize("kind", ["prompting", "trained"])
def test_a_kind_keeps_the_humans(kind):
    tables = boards([], kind)["tables"]
    assert {row["kind"] for table in tables for row in table["rows"]} == {kind, "human"}


def test_our_mean_is_formed_like_theirs_and_ranked():
    run = suite_run()
    metrics = {row["task"]: row["metrics"] for row in run.summary["results"]}
    named = {"multirc": "f1a", "record": "em"}
    table = table_with(boards([run], None), "record_em", "mean")
    row = ours(table)
    assert row["score"] == pytest.approx(
        fmean(metrics[t][named.get(t, "accuracy")] for t in metrics)
    )
    assert (row["rank"], table["rows"][0]) == (1, row)


def test_ours_is_only_set_beside_the_hidden_test():
    run = suite_run(skill=1)
    table = table_with(boards([run], None), "boolq", "official")
    assert (ours(table)["rank"], ours(table)["score"]) == (None, run.summary["suites"][0]["score"])
    assert table["rows"][0]["method"] == "Vega v2"


def test_an_assumed_metric_is_stated_and_not_ranked():
    table = table_with(boards([suite_run()], None), "multirc_unstated", "mean")
    assert ours(table)["unranked"] == ["assumed metrics"]
    assert "MultiRC f1a" in table["notes"][-1]


@pytest.mark.parametrize(
    ("options", "reason"), [({"partial": True}, "partial"), ({"split": "train"}, "train split")]
)
def test_other_items_are_not_ranked(options, reason):
    row = ours(table_with(boards([suite_run(**options)], None), "record_em", "mean"))
    assert (row["rank"], row["unranked"]) == (None, [reason])


def test_missing_tasks_and_failed_requests_give_no_score():
    lacking = run_of(*(result(cell(), task) for task in SUPERGLUE if task != "wic"))
    for run in (lacking, suite_run(problems=("failed",))):
        rows = [row for t in boards([run], None)["tables"] for row in t["rows"] if row["ours"]]
        assert {(row["score"], row["rank"]) for row in rows} == {(None, None)}


def test_glue_has_its_human_baseline():
    run = run_of(*(result(cell(), task) for task in suite_tasks("glue")))
    table = json.loads(json.dumps(boards([run], None), allow_nan=False))["tables"][-1]
    assert [row["score"] for row in table["rows"]] == [87.1, run.summary["suites"][0]["score"]]
    assert None not in ours(table)["columns"].values()


def test_notes_and_errors():
    assert OPTIMISTIC in boards([grid_run()], None)["notes"]
    assert "no score" in boards([suite_run(split="test")], None)["notes"][0]
    with pytest.raises(InputError, match="prompting"):
        boards([], "prompted")


@pytest.mark.parametrize("width", [40, 80, 160])
def test_printing_cuts_no_figure_and_obeys_no_markup(width):
    run = run_of(result(cell(HOSTILE), "rte", partial=True))
    text = printed(boards([run], "prompting"), width)
    assert all(part in text for part in ("95.8/98.9", "partial", "[/red]"))
    assert not {"\x1b", "…"} & set(text)
    text.encode()


def test_it_fits_100_columns_with_the_name_first(pbsg):
    model = "openrouter:meta-llama/llama-3.3-70b-instruct"
    run_of(*(result(cell(model), x, n=4) for x in (*SUPERGLUE, *suite_tasks("glue")))).save("r")
    lines = pbsg("leaderboard r").out.splitlines()
    assert max(map(len, lines)) <= 100
    assert any(re.match(r"Vega v2 +1 +91\.3 ", line) for line in lines)
    assert any(line.startswith(f"Ours: {model}") for line in lines)
