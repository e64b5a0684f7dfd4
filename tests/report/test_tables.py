import csv
import io
import re
from dataclasses import replace

import pytest
from helpers.browser import study, with_first
from helpers.runs import cell, grid_run, hostile_run, mixed_run, result, run_of, suite_run

from promptbench_sg import compare
from promptbench_sg.core.experiment import Comparing
from promptbench_sg.report.files import report_text
from promptbench_sg.report.wording import HUMAN, OPTIMISTIC


def render_table(runs, format, details=False):
    return report_text(runs, format, Comparing(details=details))


def rows_of(*runs):
    return list(csv.DictReader(io.StringIO(render_table(runs, "csv"))))


def markdown_rows(*runs):
    lines = [
        line
        for line in render_table(runs, "md").split("\n\n")[0].splitlines()
        if line.startswith("|")
    ]
    return [[field.strip() for field in re.split(r"(?<!\\)\|", line)[1:-1]] for line in lines]


def test_markdown_states_how_the_scores_were_got():
    hosted = cell(scoring="generate", shots=3)
    run = run_of(result(hosted, "rte", n=20, skill=1, problems=["unparsed"], partial=True))
    low, high = run.summary["results"][0]["ci95"]
    head, _, scores, *foot = markdown_rows(run)
    assert head == ["Model", "RTE (partial)", "Unparsed"]
    assert scores == ["alpha", f"95.0 [{low:.1f}, {high:.1f}] (5.0% unparsed)", "5.0%"]
    assert {row[0]: row[1] for row in foot} == {
        "Majority baseline": "50.0",
        "Human (test sets)": "93.6",
        "Metric": "accuracy",
        "Split": "val",
        "n": "20",
    }
    text = render_table([run], "md")
    assert all(part in text for part in ("Template: plain", "shots: 3", "scoring: generate", HUMAN))


@pytest.mark.parametrize("format", ["md", "latex"])
def test_caveats_reach_every_format(format):
    grid = render_table([grid_run()], format)
    assert OPTIMISTIC in grid
    assert grid.count("partial") == 2  # the column of the scores, and that of their spread
    assert "withheld" in render_table([suite_run(problems=("failed",))], format)
    assert "no score" in render_table([suite_run(split="test")], format)


def test_the_first_table_is_models_by_tasks_with_cost_and_versions():
    run = study()
    head, _, *rows = markdown_rows(run)
    assert head[:3] + head[-2:] == [
        "Model",
        "SuperGLUE (partial)",
        "BoolQ (partial)",
        "No answer",
        "Cost",
    ]
    rows = [[re.sub(r"\*\*|_", "", field) for field in row] for row in rows]
    for row, standing in zip(rows, compare(run)["standings"], strict=False):
        low, high = standing["ci95"]
        assert row[0] == standing["level"]
        assert row[1].startswith(f"{standing['score']:.1f} [{low:.1f}, {high:.1f}]")
        assert [field.split()[0] for field in row[2:-2]] == [
            f"{score:.1f}" for score in standing["tasks"].values()
        ]
    assert [row[-1] for row in rows[:3]] == [r"\$0.1920", r"\$1.92", ""]
    for format in ("md", "latex"):
        text = render_table([run], format)
        assert "Each score is a mean over 2 templates (plain, terse)." in text
        assert "Model versions: alpha is alpha-2026-01; beta is beta-2026-01." in text


def test_details_add_a_row_for_every_setting():
    brief, long = (render_table([grid_run()], "md", details) for details in (False, True))
    assert long.startswith(brief)
    assert (brief.count("| terse"), long.count("| terse")) == (0, 4)
    assert render_table([mixed_run()], "md", True) == render_table([mixed_run()], "md")


def test_a_few_unread_replies_show_in_their_row_and_many_beside_their_score():
    few, many = (
        result(cell(), x, n=n, problems=["unparsed"]) for x, n in (("rte", 40), ("wic", 10))
    )
    _, rte, wic, rate = markdown_rows(run_of(few, many))[2]
    assert (rte[-1], wic.partition("] ")[2], rate) == ("]", "(10.0% unparsed)", "4.0%")
    assert "2.5% unparsed" in render_table([run_of(few, many)], "md", details=True)


def test_a_reply_that_settings_share_is_paid_for_once():
    def keyed(made):
        return replace(made, records=[r.changed(keys=(r.id,)) for r in made.records])

    run = run_of(*(keyed(result(cell(template=x), "rte", n=10, cost=0.5)) for x in "ab"))
    assert markdown_rows(run)[2][-1] == r"\$5.00"


def test_csv_keeps_its_columns_and_adds_new_ones_at_the_end():
    plain = result(cell(scoring="generate"), "rte")
    read = with_first(result(cell(scoring="generate", system="Hi"), "rte"), extracted_by="reader")
    [before], (first, second) = rows_of(run_of(plain)), rows_of(run_of(read, plain))
    assert list(first) == [*before, "system", "extracted"]
    assert (first["extracted"], second["extracted"]) == ("1", "0")
    assert "4.2% extracted" in render_table([run_of(read)], "md")


def test_a_size_that_varies_is_given_with_each_score():
    runs = [run_of(result(cell(), "rte", n=n)) for n in (10, 20)]
    _, _, first, second, *_, sizes = markdown_rows(*runs)
    assert first[1] != second[1]
    assert ("(n = 10)" in first[2], "(n = 20)" in second[2], sizes[2]) == (True, True, "varies")


def test_markdown_keeps_text_as_text():
    text = render_table([hostile_run()], "md")
    assert len({len(row) for row in markdown_rows(hostile_run())}) == 1
    assert not re.search(r"[<>\x1b\ud800]|\]\(|(?<!\\)[$_]", text)


def test_latex_keeps_text_as_text():
    text = render_table([hostile_run()], "latex")
    ours = "usepackage begin end centering resizebox ifdim width linewidth else fi caption"
    ours += " toprule midrule bottomrule scriptsize textbackslash textless textgreater textbar pm"
    ours += " addlinespace"
    assert set(re.findall(r"\\([a-z]+)", text)) <= {*ours.split(), "setlength", "tabcolsep"}
    rows = [line for line in text.split("\n\n")[0].splitlines() if line.endswith(r"\\")]
    assert len({len(re.findall(r"(?<!\\)&", row)) for row in rows}) == 1
    assert not any(re.search(r"(?<!\\)[$_%#]", row.replace("$-$", "")) for row in rows)


def test_csv_has_the_summary_unrounded():
    run = mixed_run()
    rows = {(row["cell"], row["task"]): row for row in rows_of(run)}
    for expected in run.summary["results"]:
        row = rows[expected["cell"], expected["task"]]
        assert [float(row[k]) for k in ("score", "ci_low", "ci_high")] == [
            expected["score"],
            *expected["ci95"],
        ]
        assert float(row["unparsed_rate"]) == expected["counts"]["unparsed"] / expected["n"]
    assert "-100.0" in {row["score"] for row in rows.values()}


def test_csv_leaves_a_withheld_score_empty():
    suite = rows_of(suite_run(problems=("failed",)))[-1]
    assert (suite["task"], suite["score"], suite["partial"]) == ("superglue", "", "true")


@pytest.mark.parametrize("name", ["=1+1", "+a", "-a", "@a", " =a", "\t=a", "\r=a", "a;=b"])
def test_a_csv_cell_is_never_a_formula(name):
    [row] = rows_of(run_of(result(cell(name, template=name), "rte")))
    parts = [part for value in row.values() for part in value.split(";")]
    assert not any(part.lstrip().startswith(tuple("=+-@")) for part in parts)
