import html
import re
import sys
from dataclasses import replace

import pytest
from helpers import hosted
from helpers.runs import cell, grid_run, mixed_run, result, run_of, suite_run

from promptbench_sg.report.html import render_html
from promptbench_sg.report.html.sections import categories, confusions
from promptbench_sg.report.sheet import sheet_of
from promptbench_sg.report.wording import OPTIMISTIC
from promptbench_sg.runs.manifest import Manifest, ModelRequests
from promptbench_sg.runs.summarise import summarise


def headline(*runs):
    return html.unescape(re.search("<h1>(.*)</h1>", render_html(runs))[1])


def lead(*runs):
    return html.unescape(re.search('class="lead">(.*)</p>', render_html(runs))[1])


def test_the_opening_for_one_setting():
    assert (
        headline(suite_run(skill=1, partial=True)) == "alpha scores 100.0 on SuperGLUE (partial)."
    )
    run = run_of(result(cell(), "rte", skill=1), result(cell(), "wic", skill=0))
    assert headline(run) == "alpha scores 50.0 on the mean of the tasks."
    assert headline(suite_run(split="test")) == "There are no scores."


def test_the_opening_for_several_seeds_is_their_mean():
    run = run_of(*(result(cell(shots=1, seed=n), "rte", skill=n) for n in (0, 1)))
    assert headline(run) == "alpha scores 50.0 on RTE."
    assert lead(run).startswith("That is its mean over 2 seeds. The majority baseline is 50.0.")


def test_runs_with_nothing_in_common_are_not_ranked():
    runs = [run_of(result(cell("a"), "rte")), run_of(result(cell("b"), "wic"))]
    assert "cannot be ranked" in headline(*runs)
    assert 'class="rank"' not in render_html(runs)


def test_a_rerun_shows_what_else_changed():
    def run(version):
        manifest = Manifest(models={"alpha": ModelRequests((version,), ())})
        return summarise([result(cell(), "rte")], manifest)

    assert "alpha-01 → alpha-02" in render_html([run("alpha-01"), run("alpha-02")])


def test_shots_get_a_table_of_differences_beside_the_models():
    page = render_html([grid_run()])
    assert re.findall('data-fold="(by .*?|single settings)"', page) == [
        "by shots",
        "single settings",
    ]


def test_an_incomplete_run_says_so():
    page = render_html([suite_run(problems=("failed",))])
    assert all(part in page for part in ("Incomplete.", ">withheld<", "1 failed"))
    assert "SuperGLUE" not in re.search("<h1>.*</h1>", page)[0]


def test_an_undefined_score_is_not_a_number():
    rated = result(cell("a"), "stsb")
    constant = replace(rated, records=[r.changed(prediction=1.0) for r in rated.records])
    page = render_html([run_of(constant, result(cell("b"), "stsb"))])
    assert ">undefined<" in page
    assert "A score is undefined" in page


def test_a_grid_is_charted_without_matplotlib(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    page = html.unescape(render_html([grid_run()]))
    assert page.count("<figure") == 3
    assert OPTIMISTIC in page


def test_many_seeds_are_compared_with_the_first_alone():
    run = run_of(*(result(cell(shots=1, seed=n), "rte", n=6) for n in range(13)))
    assert "12 comparisons" in render_html([run])


def test_the_page_grows_no_faster_than_the_run():
    def size(templates, items):
        cells = [cell(m, template=f"t{n}") for m in "ab" for n in range(templates)]
        return len(render_html([run_of(*(result(each, "rte", n=items) for each in cells))]))

    small = size(7, 10)
    assert size(28, 10) - small < 3.3 * (size(14, 10) - small)
    assert size(7, 160) - small < 5.5 * (size(7, 40) - small)


def test_a_stated_probability_is_not_called_a_log_probability(provider):
    page = render_html([hosted.evaluate("openai:gpt-6-luna,api=decisions", 2)])
    assert "Probability that the endpoint states" in page
    assert "Log-prob." not in page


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
