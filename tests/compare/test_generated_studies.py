"""The quick form of benchmarks/studies, and what must hold in every study."""

import html
import sys
from dataclasses import replace

import pytest
from scipy import stats
from studies.designs import FAMILIES
from studies.judging import judged, rates_of
from studies.running import drawn, verdict
from studies.world import install

from promptbench_sg import compare, evaluate, rescore
from promptbench_sg.report.table import figure

CLAIMS = ("best", "cheapest", "conclusion", "effects", "standings", "slices")


@pytest.fixture(autouse=True)
def simulated(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    install(tmp_path)


def test_false_claims_are_rare_and_intervals_cover():
    outcomes = []
    for family in FAMILIES:
        for trial in range({"ten_models": 0, "small_tasks": 1}.get(family, 2)):
            with drawn(family, trial) as (world, options):
                outcomes += judged(world, verdict(world, options))
    rates = rates_of(outcomes)

    def summed(word):
        return map(sum, zip(*(each for name, each in rates.items() if word in name), strict=True))

    for name, (false, cases) in rates.items():
        assert "false" not in name or false <= stats.binom.ppf(0.95, cases, 0.06), name
    (covered, intervals), (found, gaps) = summed("covered"), summed("found")
    assert covered / intervals >= 0.92
    assert found / gaps >= 0.6


def test_the_judge_sees_a_wrong_verdict():
    with drawn("ten_models", 0) as (world, options):
        world.design = replace(world.design, items=200)
        found = verdict(world, options | world.write_files())
    worst = min(found["standings"], key=lambda row: world.truth(row["level"], "task0"))
    assert ("false best", True) in judged(world, found | {"best": worst["level"]})


@pytest.mark.parametrize("trial", range(4))
def test_what_holds_in_every_study(pbsg, trial):
    with drawn("mixed", trial) as (world, options):
        whole = evaluate(world.names, out="whole", **options)
        claims = {name: whole.summary[name] for name in CLAIMS}
        assert {name: rescore(whole).summary[name] for name in CLAIMS} == claims
        assert {name: compare("whole")[name] for name in CLAIMS} == claims

        backwards = evaluate(world.names[::-1], **options).summary
        for name in ("best", "cheapest", "conclusion", "standings"):
            assert backwards[name] == claims[name]

        if "until_clear" not in options and world.names[2:]:
            gaps = {(x["a"], x["b"], x["task"]): x["difference"] for x in claims["effects"]}
            for each in evaluate(world.names[:2], **options).summary["effects"]:
                assert gaps[each["a"], each["b"], each["task"]] == each["difference"]

        assert pbsg("report whole -o page.html").status == 0
        with open("page.html", encoding="utf-8") as page:
            screens = [page.read(), whole._repr_html_(), compare("whole")._repr_html_()]
        for screen in (pbsg("compare whole").out, *map(html.unescape, screens)):
            assert all(sentence in screen for sentence in claims["conclusion"])
            assert all(figure(row["score"]) in screen for row in claims["standings"])
