import math
import re
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from helpers.runs import cell, grid_run, hostile_run, mixed_run, result, run_of, suite_run

from promptbench_sg.core.errors import InputError
from promptbench_sg.report.chart_data import further_charts, score_chart
from promptbench_sg.report.charts import write_charts
from promptbench_sg.report.pooled import pooled
from promptbench_sg.report.sheet import sheet_of


@pytest.fixture
def matplotlib():
    return pytest.importorskip("matplotlib", reason="needs the plot extra")


def charts_of(*runs):
    sheet = sheet_of(runs)
    return {chart.title: chart for chart in further_charts(sheet, pooled(sheet))}


def test_only_charts_that_the_runs_support():
    assert not charts_of(suite_run())
    charts = charts_of(grid_run())
    assert list(charts) == ["Spread across templates", "Score against shots", "Score against cost"]
    assert {panel.title for chart in charts.values() for panel in chart.panels} == {"RTE (partial)"}


def test_a_line_joins_means_over_seeds_across_runs():
    zero = run_of(result(cell(), "rte"))
    few = run_of(*(result(cell(shots=2, seed=n), "rte", skill=n) for n in (0, 1)))
    [line] = charts_of(zero, few)["Score against shots"].panels[0].lines
    assert line.points == [(0, zero.summary["results"][0]["score"]), (1, 50)]


def test_no_line_joins_scores_on_different_items():
    assert not charts_of(*(run_of(result(cell(shots=k), "rte", n=10 + k)) for k in (0, 2)))


def test_cost_is_per_thousand_answers_and_leaves_out_the_unpriced():
    costs = {"a": 0.001, "b": 0.02, "free": 0.0, "unpriced": None}
    run = run_of(*(result(cell(model), "rte", cost=cost) for model, cost in costs.items()))
    marks = charts_of(run)["Score against cost"].panels[0].marks
    assert [mark.at for mark in marks] == pytest.approx([0, math.log10(20), -1])
    assert charts_of(run)["Score against cost"].ticks[-1] == "free"


def test_the_cost_chart_has_the_standings_prices_and_rings_what_is_not_beaten():
    sides = {"good": (1, 0.01), "cheap": (0.7, 0.001), "dear": (0.7, 0.02), "bad": (0, 0.001)}
    results = [result(cell(x), "rte", skill=skill, cost=cost) for x, (skill, cost) in sides.items()]
    in_a_batch = [r.changed(cost_usd=0.0005, direct_cost_usd=0.01) for r in results[0].records]
    run = run_of(replace(results[0], records=in_a_batch), *results[1:])
    [panel] = charts_of(run)["Score against cost"].panels
    prices = {each.level: each.cost_per_1000_usd for each in run.figures.verdict.standings}
    assert {mark.model: 10**mark.at for mark in panel.marks} == pytest.approx(prices)
    assert [mark.model for mark in panel.marks if mark.is_unbeaten] == ["good", "cheap"]
    assert "no other beats cheap and good" in panel.note


def test_scores_on_other_items_beat_nothing():
    run = run_of(*(result(cell(str(n)), "rte", n=n, cost=0.01 * n) for n in (10, 20)))
    assert not any(x.is_unbeaten for x in charts_of(run)["Score against cost"].panels[0].marks)


def test_a_file_has_long_names_whole_and_each_templates_score(matplotlib):
    model = "openrouter:mistralai/mistral-small-3.2-24b-instruct-2506"
    cells = {cell(model, template="good"): 1, cell(model, template="poor"): 0}
    run = run_of(*(result(each, "rte", skill=skill) for each, skill in cells.items()))
    write_charts([run], Path("a.svg"), "templates")
    texts = re.findall("<!-- (.*) -->", Path("a.svg").read_text())
    assert {model, "good", "poor", "100.0 best", "0.0 worst", "spread 100.0"} <= set(texts)


def test_axes_enclose_every_interval():
    for panel in score_chart(sheet_of([mixed_run()])).panels:
        low, *_, high = panel.score_ticks()
        assert all(low <= end <= high for mark in panel.marks for end in mark.interval)


@pytest.mark.parametrize(
    ("name", "start", "run"),
    [
        ("a.pdf", b"%PDF", grid_run),
        ("a.PNG", b"\x89PNG", hostile_run),
        ("a.svg", b"<?xml", hostile_run),
    ],
)
def test_each_format_is_written(matplotlib, tmp_path, name, start, run):
    assert write_charts([run()], tmp_path / name) == [tmp_path / name]
    assert (tmp_path / name).read_bytes().startswith(start)


def test_each_chart_can_be_a_file_of_its_own(matplotlib, pbsg):
    cells = [cell(model, template=template) for model in "ab" for template in "xy"]
    run_of(*(result(each, "rte") for each in cells)).save("run")
    assert pbsg("report run -o all.svg --chart each").out.split() == [
        "Wrote",
        "all-scores.svg",
        "all-templates.svg",
    ]
    assert "Spread across" not in Path("all-scores.svg").read_text()
    assert "a, x" not in Path("all-scores.svg").read_text()
    assert pbsg("report run -o long.svg --chart scores --details").status == 0
    assert "a, x" in Path("long.svg").read_text()
    assert "They have scores and templates." in pbsg("report run -o a.svg --chart cost").err
    assert "--chart" in pbsg("report run -o a.md --chart scores").err


def test_bad_requests_write_nothing(matplotlib, tmp_path):
    with pytest.raises(InputError, match=r"\.pdf, \.svg or \.png"):
        write_charts([grid_run()], tmp_path / "a.gif")
    with pytest.raises(InputError, match="no scores"):
        write_charts([suite_run(split="test")], tmp_path / "a.png")
    assert not list(tmp_path.iterdir())


def test_the_missing_extra_is_named(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(InputError, match="'plot' extra"):
        write_charts([grid_run()], tmp_path / "a.png")
