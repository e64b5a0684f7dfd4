import html
import re
import sys
from dataclasses import replace

import pytest
from helpers.runs import cell, grid_run, mixed_run, result, run_of, suite_run

from promptbench_sg.report.html import render_html
from promptbench_sg.report.html.sections import categories, confusions
from promptbench_sg.report.sheet import sheet_of
from promptbench_sg.report.wording import OPTIMISTIC


def headline(*runs):
    return html.unescape(re.search("<h1>(.*)</h1>", render_html(runs))[1])


def test_the_verdict_on_one_setting():
    assert (
        headline(suite_run(skill=1, partial=True)) == "alpha scores 100.0 on SuperGLUE (partial)."
    )
    run = run_of(result(cell(), "rte", skill=1), result(cell(), "wic", skill=0))
    assert headline(run) == "alpha is clearly above the majority baseline on 1 of 2 tasks."
    assert headline(suite_run(split="test")) == "There are no scores."


def test_the_verdict_claims_only_a_clear_lead():
    best = run_of(result(cell("a"), "rte", skill=1))
    far = run_of(result(cell("b"), "rte", skill=0))
    near = run_of(result(cell("b"), "rte", skill=1, problems=["unparsed"]))
    assert headline(far, best) == "a scores highest on RTE, with 100.0, clearly ahead of b (0.0)."
    assert "not clearly ahead of b" in headline(best, near)
    assert "tie" in headline(best, run_of(result(cell("b"), "rte", skill=1)))
    assert "not ranked" in headline(best, run_of(result(cell("b"), "rte", n=10)))


def test_the_verdict_on_one_model_is_its_range():
    run = run_of(*(result(cell(seed=n), task, skill=n) for n in (0, 1) for task in ("rte", "axb")))
    assert headline(run) == "Across 2 settings, alpha scores from -100.0 to 100.0 on AX-b."


def test_the_verdict_counts_a_shared_top_score():
    skills = {("a", "rte"): 1, ("a", "wic"): 1, ("b", "rte"): 1, ("b", "wic"): 0}
    run = run_of(*(result(cell(model), task, skill=k) for (model, task), k in skills.items()))
    assert headline(run) == "a scores highest on 2 of 2 tasks, counting ties."


def test_an_incomplete_run_says_so():
    page = render_html([suite_run(problems=("failed",))])
    assert all(part in page for part in ("Incomplete.", ">withheld<", "1 failed"))
    assert "SuperGLUE" not in re.search("<h1>.*</h1>", page)[0]


def test_an_undefined_score_is_not_a_number():
    rated = result(cell("a"), "stsb")
    constant = replace(rated, records=[replace(r, prediction=1.0) for r in rated.records])
    page = render_html([run_of(constant, result(cell("b"), "stsb"))])
    assert ">undefined<" in page
    assert "A score is undefined" in page


def test_a_grid_is_charted_without_matplotlib(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    page = html.unescape(render_html([grid_run()]))
    assert page.count('class="plot"') == 3
    assert OPTIMISTIC in re.search('class="lead">.*', page)[0]


def test_a_large_grid_is_compared_with_its_first_setting():
    run = run_of(*(result(cell(template=f"t{n}"), "rte") for n in range(13)))
    page = render_html([run])
    assert "12 comparisons" in page


def test_what_repeats_is_stored_once():
    page = render_html([grid_run()])
    for text in ("Answer briefly.", "Example 1?", "The ferry number 2 "):
        assert page.count(text) == 1


def test_confusions_count_unreadable_replies_apart():
    run = run_of(result(cell(), "rte", n=6, skill=1, problems=["refused", "failed"]))
    [[matrix]] = confusions(sheet_of([run])).values()
    classes = matrix.report.classes
    assert [[matrix.count(gold, given) for given in classes] for gold in classes] == [
        [2, 0],
        [0, 2],
    ]
    assert [gold.unanswered for gold in classes] == [1, 0]


def test_categories_follow_the_summary():
    [table] = categories(sheet_of([mixed_run()]))
    assert list(table.rows) == ["Logic", "Logic/Kind 0", "Logic/Kind 1", "Logic/Kind 2"]
    assert table.rows["Logic/Kind 0"][::2] == [pytest.approx((100, 8)), pytest.approx((-100, 8))]
