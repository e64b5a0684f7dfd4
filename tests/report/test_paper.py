"""What goes into a paper: the table's marks, sweeps, the methods and the references."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from helpers import ROOT
from helpers.runs import HOSTILE, SUPERGLUE, cell, hostile_run, mixed_run, result, run_of

from promptbench_sg import compare
from promptbench_sg.core.experiment import Comparing
from promptbench_sg.core.suites import TITLES
from promptbench_sg.report import citations
from promptbench_sg.report.chart_data import further_charts, score_chart
from promptbench_sg.report.files import report_text
from promptbench_sg.report.pooled import pooled
from promptbench_sg.report.sheet import sheet_of
from promptbench_sg.report.tables.standings import standings_table


def latex(*runs):
    return report_text(runs, "latex", Comparing())


def marks(*runs):
    """Model -> how its first score is marked."""
    return dict(re.findall(r"(?m)^(m\w*) & (?:\\(textbf|underline))?", latex(*runs)))


def three_models(task, **axes):
    skills = {"mbest": 0.92, "mclose": 0.88, "mfar": 0.5}
    return [result(cell(x, **axes), task, n=90, skill=skill) for x, skill in skills.items()]


def test_the_table_has_both_metrics_and_marks_by_the_comparisons_tests():
    run = run_of(*three_models("cb"))
    first, second, last = (each["level"] for each in compare(run)["standings"])
    assert [each["ranks"][0] for each in compare(run)["standings"]] == [1, 1, 3]
    assert marks(run) == {first: "textbf", second: "underline", last: ""}
    for row in run.summary["results"]:
        assert "{accuracy:.1f}/{f1:.1f}".format(**row["metrics"]) in latex(run)
    assert latex(run).count(r"\begin{tabular}") == 1


def test_pooled_rows_have_each_metrics_mean():
    run = run_of(*three_models("cb", template="a"), *three_models("cb", template="b"))
    a, b = (row["metrics"] for row in run.summary["results"] if row["model"] == "mfar")
    assert "/".join(f"{(a[x] + b[x]) / 2:.1f}" for x in ("accuracy", "f1")) in latex(run)


def test_each_task_has_its_own_leader_among_many_models():
    skills = {f"m{n}": (0.3, 0.3) for n in range(12)} | {"mrte": (1, 0), "mwic": (0.8, 1)}
    run = run_of(
        *(
            result(cell(model), task, n=80, skill=skill)
            for model, own in skills.items()
            for task, skill in zip(("rte", "wic"), own, strict=True)
        )
    )
    assert {model: mark for model, mark in marks(run).items() if mark} == {"mrte": "textbf"}


def test_scores_with_no_items_in_common_are_not_marked():
    first, second = result(cell("ma"), "rte", skill=1), result(cell("mb"), "rte")
    second.records[:] = [record.changed(content=f"other {record.id}") for record in second.records]
    assert marks(run_of(first), run_of(second)) == {"ma": "", "mb": ""}


def shown(run):
    return [row.fields[1].text for row in standings_table(run.figures.verdict, 2).rows]


def test_a_sweep_of_shots_is_whole_and_in_its_own_order():
    skills = {16: 0.7, 0: 0.5, 4: 1}
    run = run_of(*(result(cell(shots=k), "rte", n=60, skill=x) for k, x in skills.items()))
    assert shown(run) == ["0-shot", "4-shot", "16-shot"]
    assert re.findall(r"alpha & (\d+) &", latex(run)) == ["0", "4", "16"]
    assert run.summary["standings"][0]["level"] == "4"


def test_every_table_and_chart_has_a_sweeps_order():
    cells = [cell(shots=k, seed=seed) for k in (16, 0, 4) for seed in (0, 1)]
    run = run_of(*(result(each, "rte") for each in cells))
    folded = pooled(sheet := sheet_of([run]))
    assert list(score_chart(folded).ticks.values()) == ["0-shot", "4-shot", "16-shot"]
    assert list(further_charts(sheet, folded)[0].ticks.values()) == ["4-shot", "16-shot"]
    assert re.findall(r"alpha & (\d+) &", latex(run)) == ["0", "4", "16", "4", "16"]


def test_a_long_table_goes_on_in_another_and_a_wide_one_wraps_its_names():
    long = latex(run_of(*(result(cell(f"m{n}"), "rte", n=6) for n in range(20))))
    parts = [re.findall(r"(?m)^m(\d+) &", each) for each in long.split(r"\begin{table*}")[1:]]
    assert [list(map(int, each)) for each in parts] == [list(range(10)), list(range(10, 20))]
    name = "router:some-maker/a-model-70b-instruct-long-context-preview"
    wide = latex(run_of(*(result(cell(name), task, n=6) for task in SUPERGLUE)))
    assert "\nrouter:some-maker/a-model-70b- & " in wide
    assert "\ninstruct-long-context-preview & " in wide


def test_the_best_models_sweep_comes_first():
    skills = {"poor": 0, "good": 1}
    run = run_of(
        *(result(cell(x, shots=k), "rte", skill=skills[x]) for x in skills for k in (2, 0, 1))
    )
    assert shown(run) == [f"{model}, {k}-shot" for model in ("good", "poor") for k in range(3)]


@pytest.mark.parametrize(
    "names",
    [
        ["hf:p,revision=step512", "hf:p,revision=step2000", "hf:p,revision=main"],
        ["hf:out/checkpoint-900", "hf:out/checkpoint-1800", "hf:out/checkpoint-10000"],
    ],
)
def test_checkpoints_are_in_their_own_order_with_a_curve(names):
    run = run_of(*(result(cell(names[n]), "rte", skill=x) for n, x in ((2, 0.6), (0, 0), (1, 1))))
    assert shown(run) == names
    [chart] = further_charts(sheet_of([run]), sheet_of([run]))
    assert [score for _, score in chart.panels[0].lines[0].points][:2] == [0, 100]


def test_models_with_numbers_in_their_names_are_no_sweep():
    run = run_of(*(result(cell(f"gpt-{n}"), "rte", skill=n / 2) for n in range(3)))
    assert shown(run) == ["gpt-2", "gpt-1"]


@pytest.fixture
def study(pbsg, answers, sample):
    answers["a"], answers["b"] = (lambda request: "yes"), (lambda request: "Hmm")
    options = "-t rte,boolq --shots 0,2 --seeds 1,2 --limit 3 --margin 2 --out r --data"
    assert pbsg(f"run -m fake:a -m fake:b {options}", sample).status == 0


def test_the_methods_say_what_was_run_and_cite_its_data(pbsg, study):
    text = pbsg("report r --format methods").out
    for part in (
        "We evaluated fake:a (temperature 0) and fake:b (temperature 0) with promptbench-sg",
        "validation split of SuperGLUE (Wang et al., 2019)",
        "3 items of a partial or unofficial copy of BoolQ (Clark et al., 2019)",
        "the template instruct",
        "0 or 2 labelled examples, drawn at random with seeds 1 and 2",
        "read from a generated reply",
        "replies of fake:b, 18 (100.0%) had no readable answer",
        "Holm's correction",
        "within 2 points",
    ):
        assert part in text
    assert re.search(r"obtained on \d{4}-\d\d-\d\d", text)
    cited = {
        "promptbench-sg",
        *(x for t in ("superglue", "rte", "boolq") for x in citations.PAPERS[t]),
    }
    assert set(re.findall(r"@\w+\{(.*),", text)) == cited


def test_the_methods_of_an_import_claim_no_prompt_of_ours(pbsg):
    pbsg("score --out r", ROOT / "tests/fixtures/logs/lm-eval")
    text = pbsg("report r --format methods").out
    assert "logged by lm-eval 0.4.13" in text
    assert "what lm-eval calls acc for things" in text
    assert not re.search("We prompted|SuperGLUE \\(", text)


def test_references_that_the_user_added_to_are_not_replaced(pbsg, study):
    for name in ("refs.bib", "methods.tex", "methods.txt"):
        assert [pbsg("report r --format methods -o", name).status for _ in "12"] == [0, 0]
    with open("refs.bib", "a") as file:
        file.write("\n@misc{mine,\n  title = {Mine},\n}\n")
    assert "--force" in pbsg("report r -o refs.bib").err


def test_every_data_set_has_its_references_and_ours_agree():
    assert citations.PAPERS.keys() == TITLES.keys()
    keys = {x for each in (*citations.PAPERS.values(), *citations.TWINS.values()) for x in each}
    assert keys | {citations.SOFTWARE} == citations.entries().keys()
    title = yaml.safe_load((ROOT / "CITATION.cff").read_text())["title"]
    assert title in re.sub("[{}]", "", citations.entries()[citations.SOFTWARE])


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex and bibtex")
def test_latex_compiles_the_tables_and_the_methods():
    runs = [mixed_run(), hostile_run(), run_of(result(cell(HOSTILE + "\x01a\x02"), "cb"))]
    methods = report_text(runs, "methods", Comparing(), ".tex")
    Path("refs.bib").write_text("\n".join(citations.entries().values()))
    Path("paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}\nocite{*}"
        + "\n".join([methods, *map(latex, runs), latex(run_of(*three_models("cb")))])
        + r"\bibliographystyle{plain}\bibliography{refs}\end{document}"
    )
    compiling = ["pdflatex", "-halt-on-error", "-draftmode", "-no-shell-escape", "paper"]
    for command in (compiling, ["bibtex", "paper"], compiling):
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        assert (done.returncode, "Warning--" in done.stdout) == (0, False), done.stdout
