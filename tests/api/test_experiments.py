"""Grids, calibration, comparison, tuning and rescoring, on models whose answers are known."""

import math
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers.stand_ins import ASKED

from promptbench_sg import InputError, compare, evaluate, load_run, rescore, run_experiment, tune
from promptbench_sg.core.hashing import digest
from promptbench_sg.plugin import Fault


def number_in(request):
    return next((int(word) for word in request.question.split() if word.isdecimal()), None)


def right_with(chance):
    """`chance` of a request -> a model that is right that often, independently for each prompt."""

    def answer(request):
        right = int(digest(request.text(), length=6), 16) / 16**6 < chance(request)
        return "odd" if number_in(request) % 2 == right else "even"

    return answer


def write_templates(*names):
    Path("t/parity").mkdir(parents=True)
    for name in names:
        Path(f"t/parity/{name}.jinja").write_text(name + " {{ number }} is")


def test_a_file_its_record_and_keywords_give_the_same_run(answers, monkeypatch):
    answers["a"] = right_with(lambda request: 0.7)
    Path("exp").mkdir()
    Path("exp/base.jinja").write_text("Is {{ number }} odd or even?")
    Path("exp/mine.jinja").write_text('{% extends "base" %}{% set instruction = "Think." %}')
    Path("exp/e.toml").write_text(
        'tasks = "parity"\ntemplate = ["mine.jinja", "plain"]\nshots = [0, 2]\nseeds = [0, 1]\n'
        'limit = 10\nout = "r"\n[[models]]\nmodel = "fake:a"\nmax_tokens = 5\n',
        encoding="utf-16",
    )
    run = run_experiment("exp/e.toml")
    assert len(run.results) == 8
    assert len(ASKED) == run.summary["usage"]["requests"] == 60  # zero shots need no seed
    same = evaluate(
        "fake:a,max_tokens=5",
        "parity",
        template="exp/mine.jinja,plain",
        shots=[0, 2],
        seeds="0,1",
        limit=10,
    )
    assert same.summary["results"] == run.summary["results"]

    for template in Path("exp").glob("*.jinja"):
        template.unlink()
    record = Path("exp/r").absolute()
    monkeypatch.chdir("exp")
    assert run_experiment(record, offline=True).items() == run.items() == load_run(record).items()


def test_a_record_notices_changed_data(answers, sample):
    answers["a"] = lambda request: "neutral"
    shutil.copytree(sample / "CB", "d/CB")
    evaluate("fake:a", "cb", data="d", out="r")
    Path("d/CB/val.jsonl").write_text(Path("d/CB/val.jsonl").read_text().replace("Priya", "Pia"))
    assert "cb: the data differs" in run_experiment("r/run.json").summary["warnings"][0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("shot = 3", r"e\.toml: unknown key 'shot'\. Did you mean 'shots'"),
        ('shots = "many"', r"e\.toml: shots takes whole numbers"),
        ("offline = 1", "true or false"),
        ('[[models]]\nmodel = "hf:x"\ndtyp = "a"', "Did you mean 'dtype'"),
        ("models = 3", "needs a name"),
        ("tasks = [", "not valid TOML"),
        ("a = " + "[" * 9000, "too deeply"),
    ],
    ids=range(7),
)
def test_mistakes_in_a_file_are_explained(text, message):
    Path("e.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        run_experiment("e.toml")


def test_calibration_removes_a_bias_with_few_requests(answers):
    def biased(request):
        number = number_in(request)
        odd = 3 + (0 if number is None else 1 if number % 2 else -1)
        return [-math.log1p(math.exp(odd)), -math.log1p(math.exp(-odd))]

    answers["a"] = biased
    Path("t.jinja").write_text("Number: {{ number }}\nIt is")
    run = evaluate(
        "fake:a",
        "parity",
        template="t.jinja",
        scoring="logit",
        shots=1,
        calibrate="none,contextual,batch,pmi",
    )
    assert [row["score"] for row in run.rows()] == [50, 100, 100, 100]
    assert [(r.question, len(r.prefix.shots)) for r in ASKED if number_in(r) is None] == [
        ("Number: N/A\nIt is", 1),
        ("It is", 0),
    ]
    assert len(ASKED) == 202
    assert run.rows()[0]["ece"] == pytest.approx(
        50 * (1 / (1 + math.exp(-2)) + 1 - 1 / (1 + math.exp(-4)))
    )


def test_normalisation_and_ties(answers, sample):
    Path("t.jinja").write_text(
        '{% set choices = {"even": "e e e", "odd": "oooooooooooo"} %}{{ number }}'
    )
    answers["a"], answers["tied"] = lambda request: [-3, -2], lambda request: [-1, -1]
    options = {"template": "t.jinja", "scoring": "logit", "limit": 1}
    run = evaluate("fake:a", "parity", normalize="none,token,char", **options)
    assert [item["prediction"] for item in run.items()] == ["odd", "even", "odd"]
    assert evaluate("fake:tied", "parity", **options).items()[0]["status"] == "unparsed"
    again = rescore(evaluate("fake:a", "parity", **options), normalize="token")
    assert again.summary["results"] == run.summary["results"][1:2]


def test_logit_scoring_of_a_scale_takes_the_expected_value(answers, real_data):
    answers["a"] = lambda request: [math.log(p) for p in (0.1, 1e-9, 1e-9, 1e-9, 0.1, 0.2)]
    run = evaluate("fake:a", "stsb", scoring="logit", limit=2, data=real_data)
    assert run.items()[0]["prediction"] == pytest.approx(3.5)


def test_varying_the_order_exposes_a_model_that_always_says_a(answers, real_data):
    answers["a"] = lambda request: "A"
    run = evaluate("fake:a", "copa", vary="order:1,format:2", data=real_data)
    spread = {row["across"]: row for row in run.summary["spread"]}
    assert spread["order"]["levels"] == pytest.approx({"original": 55, "order:1": 45})
    assert (spread["format"]["sd"], len(spread["format"]["levels"]), len(ASKED)) == (0, 3, 400)


def test_a_grid_reports_spread_and_whether_the_ranking_holds(pbsg, answers):
    write_templates("x", "y")
    answers["steady"] = right_with(lambda request: 0.75)
    answers["moody"] = right_with(lambda request: 1 if request.question[0] == "x" else 0.4)
    answers["poor"] = right_with(lambda request: 0.1)
    grid = "run -t parity --template x,y --template-dir t --shots 1 --seeds 0,1,2 -m fake:steady -m"
    summary = pbsg(grid, "fake:moody", "--json").json
    spread = {(row["model"], row["across"]): row for row in summary["spread"]}
    assert spread["fake:moody", "template"]["sd"] > 10 * spread["fake:moody", "seed"]["sd"]
    assert spread["fake:moody", "template"]["max"] == 100
    assert [ranking["holds"] for ranking in summary["rankings"]] == [False]
    printed = pbsg(grid, "fake:poor", "--details").out
    assert "Standings on parity" in printed
    assert "optimistic" in printed


def test_compare_gives_b_minus_a_with_a_verdict_and_the_flipped_items(pbsg, answers):
    answers["a"] = lambda request: "odd"
    answers["b"] = lambda request: "even" if number_in(request) in range(0, 40, 2) else "odd"
    answers["c"] = lambda request: "even" if number_in(request) < 3 else "odd"
    a, b = (evaluate(f"fake:{name}", "parity", out=name) for name in "ab")
    [row] = pbsg("compare a b --json").json["comparisons"]
    assert (row["a"], row["b"]) == (a.rows()[0]["cell"], b.rows()[0]["cell"])
    assert (row["difference"], row["p_value"]) == pytest.approx((10, 2 * 0.5**20))
    assert 5 < row["ci95"][0] < 10 < row["ci95"][1] < 16
    assert (row["gained"], row["lost"]) == ([str(n) for n in range(0, 40, 2)], [])
    assert "fake:b is better than fake:a, by 10.0 points" in pbsg("compare a b --details").out

    rows = compare(evaluate(["fake:a", "fake:b", "fake:c"], "parity"))["comparisons"]
    assert [row["significant"] for row in rows] == [True, False, True]
    assert rows[0]["p_uncorrected"] < rows[0]["p_value"] <= 3 * rows[0]["p_uncorrected"]
    assert "no clear difference" in rows[1]["verdict"]


def test_compare_pairs_by_content_and_warns(answers):
    answers["a"] = lambda request: [-1, -2] if request.scoring == "logit" else "x"
    Path("d.csv").write_text("text,label\none,x\ntwo,y\ntwo,y\nthree,x\n")
    first = evaluate("fake:a", "d.csv")
    Path("d.csv").write_text("text,label\ntwo,y\nfour,x\none,x\n")
    found = compare(first, evaluate("fake:a", "d.csv", scoring="logit"))
    assert (found["comparisons"][0]["n"], found["comparisons"][0]["difference"]) == (2, 0)
    assert ["scoring method" in found["warnings"][0], "their data" in found["warnings"][1]] == [
        True
    ] * 2
    with pytest.raises(InputError, match="nothing to compare"):
        compare(first)


def test_compare_covers_the_suite_and_matches_like_cells(answers, sample):
    answers["a"], answers["b"] = lambda request: "yes", lambda request: "no"
    a, b = (evaluate(f"fake:{name}", "superglue", shots=[0, 1], data=sample) for name in "ab")
    rows = compare(a, b)["comparisons"]
    assert len(rows) == 2 * 9
    assert rows[8]["task"] == "superglue"
    assert rows[8]["difference"] == pytest.approx(
        b.summary["suites"][0]["score"] - a.summary["suites"][0]["score"]
    )


def test_tune_races_on_training_items_and_reports_once_on_validation(pbsg, answers):
    write_templates(*"abcdefghij")
    answers["m"] = right_with(lambda r: 0.95 if r.question[0] == "g" and r.prefix.shots else 0.6)
    command = "tune -m fake:m -t parity --template a,b,c,d,e,f,g,h,i,j --template-dir t --shots 0,2"
    planned = pbsg(command, "--dry-run", "--json").json["usage"]["requests"]
    assert ASKED == []
    summary = pbsg(command, "--json").json
    [row] = summary["results"]
    assert (row["template"], row["shots"], row["split"], row["n"]) == ("g", 2, "val", 200)
    assert len(ASKED) <= 0.3 * 20 * 500 + 2 * 200  # the winner, and the start
    assert len(ASKED) <= planned <= 2 * len(ASKED)  # which allows for ties
    assert sum(number_in(request) < 1000 for request in ASKED) == 2 * 200
    shots = {int(body.split()[1]) for request in ASKED for body, _ in request.prefix.shots}
    assert len(shots) == 2
    assert shots.isdisjoint(map(number_in, ASKED))
    assert "Winner: g, 2-shot" in pbsg(command).out


def test_tune_names_no_winner_when_it_is_stopped(answers):
    write_templates("a", "b", "c")
    answers["m"] = lambda request: "odd" if len(ASKED) < 220 else Fault("halt", "No credit")
    run = tune("fake:m", "parity", template_dir="t")
    assert (run.complete, run.summary["results"], run.summary["tuning"][0]["winner"]) == (
        False,
        [],
        None,
    )
    Path("d.csv").write_text("text,label\none,x\ntwo,y\n")
    with pytest.raises(InputError, match="inflated"):
        tune("fake:m", "d.csv", shots=[0, 1])


def test_tune_keeps_to_the_budget(pbsg, real_data, monkeypatch):
    from scripted import Provider

    with Provider(reply=lambda call: "yes") as provider:
        for name, value in provider.environ().items():
            monkeypatch.setenv(name, value)
        outcome = pbsg(
            "tune -m openai:gpt-6-luna -t rte --holdout 100 --budget 0.003 --json --data", real_data
        )
    assert outcome.status == 3
    assert len(outcome.json["tuning"][0]["rounds"]) >= 1
    assert 0.002 < outcome.json["usage"]["cost_usd"] <= 0.003


def test_rescore_needs_neither_model_nor_cache(pbsg, answers):
    answers["m"] = lambda request: f"code=x{'odd' if number_in(request) % 2 else 'even'}x"
    assert evaluate("fake:m", "parity", limit=10, out="r", cache="gone").rows()[0]["unparsed"] == 10
    shutil.rmtree("gone")
    summary = pbsg("rescore r --regex =x(.+)x --json").json
    assert (summary["results"][0]["score"], len(summary["changes"])) == (100, 10)
    Path("mine.py").write_text(
        "def read(reply, choices):\n    return 'odd' if 'odd' in reply else None\n"
    )
    outcome = pbsg("rescore r --parser mine.py:read --out again")
    assert (
        f"{sum(item['gold'] == 'odd' for item in load_run('r').items())} items changed"
        in outcome.out
    )
    assert compare("r", "again")["comparisons"][0]["difference"] > 0
    for arguments in (
        "--regex (",
        "--parser mine.py:none",
        "--normalize char",
        "--regex x --out r",
    ):
        assert pbsg(f"rescore r {arguments}").status == 2
    assert len(ASKED) == 10


def test_a_rescored_run_is_repeated_with_its_rule_or_refused(pbsg, answers):
    answers["m"] = lambda request: "odd, or rather even"
    first = evaluate("fake:m", "parity", limit=9)
    rescored = rescore(first, regex=r"^\w+", out="by-regex")
    assert {item["prediction"] for item in rescored.items()} == {"odd"}
    assert run_experiment("by-regex", offline=True).items() == rescored.items()
    assert "custom parser" in pbsg("report by-regex --format md").out
    by_index = rescore(first, parser=lambda reply, choices: 7, out="by-function")
    assert "the parser gave '7'" in by_index.summary["warnings"][0]
    assert "Python function" in pbsg("run by-function").err


def test_a_tuned_run_is_repeated_from_its_bundle(pbsg, answers):
    answers["m"] = lambda request: "odd"
    first = pbsg("tune -m fake:m -t parity --shots 0,1,2 --holdout 60 --out r --json").json
    pbsg("cache export b.gz --run r")
    pbsg("cache import b.gz --cache new")
    again = pbsg("run r --cache new --offline --json").json
    assert (again["results"], again["tuning"]) == (first["results"], first["tuning"])
    assert again["usage"]["cache_hits"] == first["usage"]["requests"]


def test_the_winners_of_all_tasks_make_a_suite_score(answers, sample):
    shutil.copytree(sample, "data")
    for path in Path("data").glob("*/train.jsonl"):
        path.write_text(path.read_text() * 6)
    answers["m"] = lambda request: "yes"
    run = tune("fake:m", "superglue", data="data", template="instruct,lettered")
    [suite] = run.summary["tuned_suites"]
    assert suite["score"] == pytest.approx(sum(row["score"] for row in run.rows()) / 8)


def test_zero_shot_seeds_count_once_and_a_sweep_gets_a_short_table(pbsg, answers):
    answers["m"] = lambda request: ("odd", "even")[len(request.text()) % 2]
    run = evaluate("fake:m", "parity", shots=np.array([0, 3]), seeds=np.arange(3), out="r")
    assert len(compare(run)["comparisons"]) == 6  # the pairs of four cells
    scores = [row["score"] for row in run.rows() if row["shots"]]
    table = pbsg("report r --format md").out
    assert table.count("| fake:m") == 2 + 1
    assert f"{np.mean(scores):.1f} ± {np.std(scores, ddof=1):.1f}" in table
    assert pbsg("report r --format csv").out.count("\n") == 1 + 6


def test_a_lead_that_the_correction_removes_is_called_so(answers):
    def model(wrong_below):
        def answer(request):
            number = int(request.question.split()[0])
            return ("even", "odd")[(number + (number < wrong_below)) % 2]

        return answer

    answers.update(a=model(6), b=model(0), c=model(0))
    row = compare(evaluate(["fake:a", "fake:b", "fake:c"], "parity"))["comparisons"][0]
    assert (row["p_uncorrected"], row["p_value"]) == pytest.approx((1 / 32, 3 / 32))
    assert "clear alone, but is not among 3 comparisons" in row["verdict"]


def test_a_template_without_fields_and_a_mistyped_label_are_flagged(answers):
    labels = ["good", "bad"] * 14 + ["godo"]
    Path("own.csv").write_text(
        "text,label\n" + "".join(f"row {n},{x}\n" for n, x in enumerate(labels))
    )
    Path("braces.jinja").write_text("Review: {text}")
    answers["m"] = lambda request: "good"
    assert "'godo' (1 of 29 rows)" in evaluate("fake:m", "own.csv").summary["warnings"][0]
    with pytest.raises(InputError, match="asks every item of own the same"):
        evaluate("fake:m", "own.csv", template="braces.jinja")
