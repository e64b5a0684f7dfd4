"""Each sentence of the methods, and of a table's caption, is true of the run."""

from pathlib import Path

import pytest
from helpers import ROOT
from helpers.made_up_models import model, run, sure, templates, tickets
from helpers.runs import cell, result, run_of

from promptbench_sg.analysis import intervals
from promptbench_sg.core.cell import SHOTS_NOT_STATED
from promptbench_sg.core.experiment import Comparing
from promptbench_sg.importing.imported import cell_of_predictions
from promptbench_sg.report.files import report_text

CLAIMS = (
    "permutation",
    "t test",
    "called best",
    "slices",
    "Learn-then",
    "counts as none",
    "other m",
)


def methods(found, **how):
    return report_text([found], "methods", Comparing(**how))


def claimed(found, **how):
    text = methods(found, **how)
    return {claim for claim in CLAIMS if claim in text}


def test_only_the_tests_that_were_made_are_claimed(answers):
    answers.update({name: model(0.8, salt=name) for name in "abcdefghijklm"}, sure=sure())
    tickets(40)
    asked = {"slice": ("gold",), "precision": 90, "margin": 5}
    assert claimed(run("a", perturb="typos"), **asked) == set()
    assert claimed(run("sure", scoring="logit"), **asked) == {"Learn-then"}
    assert claimed(run("a b", perturb="typos")) == {"permutation", "other m"}
    assert claimed(run("a b", template=templates(2))) == {"t test"}
    assert claimed(run("a b", slice="gold", margin=5)) == {
        "permutation",
        "slices",
        "counts as none",
    }
    assert claimed(run("a b c")) == {"permutation", "called best"}
    assert claimed(run("a b c"), baseline="fake:b") == {"permutation"}
    thirteen = run("a b c d e f g h i j k l m")
    assert claimed(thirteen) == {"t test", "called best"}
    assert methods(thirteen).count("temperature 0") == 1


def test_the_intervals_are_those_that_were_made():
    most = intervals.RATINGS_TO_RESAMPLE
    few, enough, groups = (
        methods(run_of(result(cell(), task, n=n)))
        for task, n in (("stsb", 8), ("stsb", 2 * most), ("multirc", 8))
    )
    assert (f"under {most} ratings" in few, "bootstrap" in few) == (True, False)
    assert ("Fisher" in enough, "bootstrap" in enough) == (False, True)
    assert "related items" in groups


def test_only_the_items_that_were_changed_are_said_to_be(answers):
    answers["a"] = model(0.8)
    tickets(20)
    Path("some.csv").write_text("id,text\n3,see to ticket 3\n4,see to ticket 4\n")
    text = methods(run("a", perturb="typos,some.csv"))
    assert "Each item was also asked with a seeded typo" in text
    assert "Of the 20 items, 2 were also asked as changed in some.csv." in text


def test_a_prompt_that_did_not_fit_is_no_reply():
    problems = ("too_long", "too_long", "refused")
    text = methods(run_of(result(cell(scoring="generate"), "rte", n=10, problems=problems)))
    assert "Of the 10 prompts for alpha, 2 (20.0%) did not fit it." in text
    assert "Of the 8 replies of alpha, 1 (12.5%) declined" in text


def test_a_caption_says_which_scores_are_means(answers):
    answers["a"] = model(0.8)

    def table(found):
        return report_text([found], "md", Comparing())

    assert "Each score is a mean over 3 repeats" in table(run("a", tickets(20), repeats=3))
    assert "Each score but a vote's is a mean" in table(run("a", repeats=3, vote="repeat"))
    cells = [cell(), cell(shots=2), cell(shots=2, seed=1)]
    assert "a mean over up to 2 seeds" in table(run_of(*(result(x, "rte") for x in cells)))


@pytest.mark.parametrize(
    ("imported", "row"),
    [
        (cell_of_predictions("old"), "old & -- & -- & -- & imported &"),
        (cell("old", details=SHOTS_NOT_STATED), "old & -- & "),
    ],
)
def test_an_import_has_no_settings_that_it_does_not_state(imported, row):
    runs = [run_of(result(each, "rte")) for each in (cell(shots=2), imported)]
    assert row in report_text(runs, "latex", Comparing())
    assert "none" not in report_text(runs[1:], "md", Comparing())
    assert report_text(runs[1:], "csv", Comparing()).splitlines()[1].split(",")[4] == "0"


def test_a_logs_shots_have_no_seed_of_ours(pbsg):
    pbsg("score --out r", ROOT / "tests/fixtures/logs/lm-eval")
    assert not any(word in pbsg("report r --format md").out.lower() for word in ("seed", "sampler"))
