"""Standings, effects, the gate and `--until-clear`, on models whose answers are known."""

import csv
import json
import random
import re
from pathlib import Path

import pytest
from helpers.hosted import CLAUDE, GPT, number, write_items
from helpers.stand_ins import ASKED

from promptbench_sg import InputError, compare, evaluate, load_run
from promptbench_sg.plugin import Response
from promptbench_sg.report.terminal.warnings import folded


def model(right, cost=0.0, salt="", version=None):
    """Right on that share of prompts. Models with one salt find the same prompts hard."""

    def answer(request):
        odd = int(request.question.split()[0]) % 2 == 1
        is_right = random.Random(salt + request.text()).random() < right
        return Response("odd" if odd == is_right else "even", cost_usd=cost, version=version)

    return answer


def templates(count):
    for n in range(count):
        Path(f"t{n}.jinja").write_text("{{ number }} is" + ", then" * n)
    return [f"t{n}.jinja" for n in range(count)]


def numbers(count):
    rows = "".join(f"{n},{'odd' if n % 2 else 'even'}\n" for n in range(count))
    Path("numbers.csv").write_text("number,label\n" + rows)
    return {"tasks": "numbers.csv", "template": templates(1)}


def test_a_lead_over_many_prompts_is_one_clear_effect(pbsg, answers):
    answers.update(a=model(0.7, salt="a"), b=model(0.7, salt="b"), c=model(0.8, salt="c"))
    grid = {"template": templates(6), "shots": "0,1", "seeds": "0,1,2", "limit": 100}
    run = evaluate(["fake:a", "fake:b", "fake:c"], "parity", out="r", **grid)
    found = compare("r", by="model")
    assert "Each score is an average over 0-shot and 1-shot." in found["conclusion"]
    assert (len(run.summary["standings"]), compare("r")["effects"]) == (6, run.summary["effects"])
    assert [(e["a"], e["b"], e["outcome"], e["prompts"]) for e in found["effects"]] == [
        ("fake:a", "fake:b", "unclear", 6),
        ("fake:a", "fake:c", "better", 6),
        ("fake:b", "fake:c", "better", 6),
    ]
    assert [s["ranks"] for s in found["standings"]] == [[1, 1], [2, 3], [2, 3]]
    scores = [row["score"] for row in run.rows() if row["model"] == "fake:c"]
    assert found["standings"][0]["score"] == pytest.approx(sum(scores) / len(scores))
    printed = pbsg("compare r --by model").out
    assert "fake:c is clearly best" in printed
    assert "on average over 6 prompts, and" in printed
    assert len(printed.splitlines()) < 15
    [shots] = compare("r", by="shots")["effects"]
    assert (shots["a"], shots["b"], shots["outcome"]) == ("0", "1", "unclear")


def test_seeds_of_one_template_are_one_prompt(answers):
    answers.update(a=model(0.6), b=model(0.9))
    summary = evaluate(["fake:a", "fake:b"], "parity", shots=1, seeds=range(6)).summary
    assert (summary["effects"][0]["prompts"], summary["effects"][0]["over_prompts"]) == (1, False)
    assert any("for this prompt only" in text for text in summary["conclusion"])


def test_the_cheapest_within_the_margin_is_named(answers):
    answers.update(best=model(0.9, 0.01), near=model(0.89, 0.002), poor=model(0.6, 0.001))
    models = ["fake:best", "fake:near", "fake:poor"]
    summary = evaluate(models, **numbers(600), margin=4, seeds="0,1").summary
    assert [s["cost_usd"] for s in summary["standings"]] == pytest.approx([6, 1.2, 0.6])
    assert summary["effects"][0]["outcome"] == "equivalent"
    assert any("within 4 points of the best is fake:near" in text for text in summary["conclusion"])


def test_an_unclear_answer_says_what_would_settle_it(answers):
    answers.update(a=model(0.7, 0.001, "a"), b=model(0.8, 0.001, "b"), c=model(0.705, 0.001, "c"))
    few = evaluate(["fake:a", "fake:b"], **numbers(2000), limit=60).summary
    assert few["effects"][0]["outcome"] == "unclear"
    [advice] = [text for text in few["conclusion"] if "would settle it with a chance" in text]
    limit = int(advice.split("--limit ")[1].split()[0])
    more = evaluate(["fake:a", "fake:b"], **numbers(2000), limit=limit).summary
    (low, high), gap = more["effects"][0]["ci95"], abs(few["effects"][0]["difference"])
    assert gap / 3 < (high - low) / 2 < gap * 0.8
    assert f"${more['usage']['cost_usd']:.2f} more" in advice
    everything = evaluate(["fake:a", "fake:c"], "parity").summary
    assert any("more labelled rows would settle it" in text for text in everything["conclusion"])


def test_equal_scores_name_no_winner(answers):
    answers.update(a=lambda request: "?", b=lambda request: "?")
    summary = evaluate(["fake:a", "fake:b"], "parity", template=templates(2), limit=20).summary
    assert "tie" in summary["conclusion"][0]
    assert [each["ranks"] for each in summary["standings"]] == [[1, 2], [1, 2]]
    assert summary["rankings"][0]["holds"] is None


@pytest.mark.parametrize(
    ("right", "flags", "status"),
    [
        (0.73, "--fail-on worse", 1),
        (0.73, "--fail-on worse --margin 10", 0),
        (0.73, "", 0),
        (0.8, "--fail-on worse", 0),
        (0.8, "--fail-on unproven --margin 3", 0),
        (0.79, "--fail-on unproven --margin 1", 1),
        (0.9, "--fail-on unproven", 0),
    ],
)
def test_the_gate(pbsg, answers, right, flags, status):
    answers.update(m=model(0.8, version="june"), other=model(0.99), third=model(0.5))
    evaluate(["fake:other", "fake:m", "fake:third"], "parity", out="old")
    answers["m"] = model(right, version="july")
    evaluate("fake:m", "parity", cache_tag="july", out="new")
    outcome = pbsg(f"compare old new {flags}")
    assert outcome.status == status
    assert "model version: june -> july" in outcome.out
    found = pbsg(f"compare old new --json {flags}")
    assert found.status == status
    assert [(e["by"], e["a"], e["b"]) for e in found.json["effects"]] == [("run", "old", "new")]
    assert len(found.json["comparisons"]) == 1


def test_the_gate_does_not_pass_what_it_has_not_seen(pbsg, answers):
    answers["m"] = model(0.8, 0.01)
    evaluate("fake:m", "parity", out="old")
    evaluate("fake:m", "parity", out="cached")
    assert "new --cache-tag" in pbsg("compare old cached --fail-on worse").err
    answers["m"] = model(0.65, 0.01, "other")
    starved = evaluate("fake:m", "parity", cache_tag="new", budget=0.125, out="starved")
    done = pbsg("compare old starved --fail-on worse")
    assert (done.status, "were not answered" in done.out) == (3, True)
    limit, price = re.search(
        r"--limit (\d+) would .*, for about \$([\d.]+) more", done.out
    ).groups()
    assert float(price) == pytest.approx(int(limit) / 100 - starved.summary["usage"]["cost_usd"])


def test_a_cheap_model_that_may_be_good_enough_is_named(answers):
    answers.update(dear=model(0.85, 0.01, "a"), cheap=model(0.8, 0.001, "b"))
    said = evaluate(["fake:dear", "fake:cheap"], "parity", margin=1).summary["conclusion"]
    assert any("fake:cheap is cheaper, at $1.00" in text for text in said)


def test_one_models_regression_is_not_hidden_by_the_others(answers):
    answers.update(a=model(0.8), b=model(0.8))
    old = evaluate(["fake:a", "fake:b"], "parity")
    answers.update(a=model(0.9), b=model(0.7))
    new = evaluate(["fake:a", "fake:b"], "parity", cache_tag="new")
    found = compare(old, new, fail_on="worse")
    assert [each["outcome"] for each in found["effects"]] == ["better", "worse"]
    assert found["gate"]["reasons"] == ["fake:b (run 2) is clearly worse than fake:b (run 1)."]


def test_compare_takes_any_number_of_runs_and_shows_a_changed_template(pbsg, answers):
    answers["m"] = model(0.8)
    for name in ("one", "two", "three"):
        Path("mine.jinja").write_text(f"{{{{ number }}}} is\nsaid {name}")
        evaluate("fake:m", "parity", template="mine.jinja", out=name)
    assert len(compare("one", "two", "three")["standings"]) == 3
    assert "-said one\n    +said three" in pbsg("compare one two three").out
    assert [e["a"] for e in compare(["one", "two", "three"], baseline="two")["effects"]] == [
        "two"
    ] * 2
    assert "Did you mean 'shots'" in pbsg("compare one --by shot").err
    assert "two levels of shots" in pbsg("compare one --by shots").err


def test_a_run_that_the_budget_stops_still_has_a_suite_score(answers, sample):
    answers.update(a=lambda r: Response("yes", cost_usd=1), b=lambda r: Response("no", cost_usd=1))
    run = evaluate(["fake:a", "fake:b"], "superglue", data=sample, budget=70)
    assert (run.complete, run.summary["suites"]) == (False, [])
    assert [(s["task"], s["partial"]) for s in run.summary["standings"]] == [
        ("superglue", True)
    ] * 2
    assert run.summary["effects"][0]["task"] == "superglue"


def test_until_clear_stops_drops_and_resumes(answers):
    answers.update(a=model(0.8, 0.01, "a"), b=model(0.9, 0.01, "b"), poor=model(0.3, 0.01, "c"))
    options = {"models": ["fake:a", "fake:b", "fake:poor"], "until_clear": True, **numbers(3000)}
    assert evaluate(**options, dry_run=True).summary["usage"]["requests"] == 9000
    cut = evaluate(**options, budget=4)
    assert (cut.summary["stopped"]["why"], cut.complete) == ("budget", False)
    run = evaluate(**options, out="r")
    stopped, sizes = run.summary["stopped"], [row["n"] for row in run.rows()]
    assert (stopped["why"], list(stopped["dropped"]), run.complete) == (
        "clear",
        ["fake:poor"],
        True,
    )
    assert sizes[2] < sizes[0] == sizes[1] < 3000
    assert len(ASKED) == sum(sizes)
    assert all(row["partial"] for row in run.rows())
    assert run.summary["standings"][0]["ranks"] == [1, 1]
    plain = evaluate(["fake:a", "fake:b"], **numbers(3000), limit=sizes[0], offline=True)
    narrow, wide = (each.summary["effects"][0]["ci95"] for each in (plain, run))
    assert wide[0] < narrow[0] < narrow[1] < wide[1]
    assert compare("r")["effects"] == load_run("r").summary["effects"] == run.summary["effects"]
    lenient = compare("r", margin=50)
    assert (lenient["standings"], lenient["effects"][0]["outcome"]) == (
        run.summary["standings"],
        "equivalent",
    )
    assert compare("r", baseline="fake:a")["effects"][0]["ci95"][1] >= wide[1]
    assert evaluate(**options, offline=True).summary["stopped"] == stopped


@pytest.mark.parametrize(
    ("options", "why"),
    [({"margin": 8}, "equivalent"), ({}, "futile"), ({"limit": 90}, "exhausted")],
)
def test_until_clear_on_equal_models(answers, options, why):
    answers.update(a=model(0.9, salt="a"), b=model(0.9, salt="b"))
    run = evaluate(["fake:a", "fake:b"], **numbers(2000), until_clear=True, **options)
    assert run.summary["stopped"]["why"] == why
    assert run.rows()[0]["n"] < 2000


def test_until_clear_works_through_batch_jobs(provider):
    write_items(600)
    provider.reply = lambda call: "yes" if "claude" in call.model or number(call) % 2 == 0 else "no"
    run = evaluate([GPT, CLAUDE], "boolq", data="data", until_clear=True, batch=True, budget=1)
    assert run.summary["stopped"]["why"] == "clear"
    assert len(provider.billed) == run.summary["usage"]["requests"] < 600


def test_until_clear_needs_something_to_compare(answers):
    with pytest.raises(InputError, match="something to compare"):
        evaluate("fake:m", "parity", until_clear=True)


def test_a_grid_on_superglue_fits_one_screen(pbsg, answers, sample):
    answers.update(a=lambda r: "yes", b=lambda r: "no", c=lambda r: Response("so", "length"))
    models = "-m fake:a -m fake:b -m fake:c"
    done = pbsg(
        f"run {models} -t superglue --template instruct,lettered --shots 0,1 --data", sample
    )
    lines = (done.out + done.err).splitlines()
    assert sum(1 + max(len(line) - 1, 0) // 100 for line in lines) <= 45
    assert ("truncated" in done.out, "unparsed" in done.out) == (True, True)


def test_like_warnings_fold_and_others_stay():
    unread = "{} on {} (plain, 0-shot): {} of 9 replies have no readable answer (1 unparsed)."
    warnings = [unread.format(*each) for each in (("a", "cb", 2), ("a", "rte", 3), ("b", "cb", 9))]
    assert folded([*warnings, "Other.", "cb: few shots."]) == [
        f"{warnings[0]} The like goes for a on rte and b on cb.",
        "Other.",
        "cb: few shots.",
    ]


def replay(answers, matrix):
    """Real models' recorded predictions, as a task with a template for each of their prompts."""
    rows = list(csv.DictReader(matrix.open()))
    columns = [name.split("|") for name in rows[0] if "|" in name]
    lines = (json.dumps({"row": row["item"], "label": f"is {row['gold']}"}) for row in rows)
    Path("items.jsonl").write_text("\n".join(lines))
    by_item = {row["item"]: row for row in rows}
    models = list(dict.fromkeys(name for name, _ in columns))
    prompts = [
        p for p in dict.fromkeys(p for _, p in columns) if all([m, p] in columns for m in models)
    ]
    for prompt in prompts:
        Path(f"{prompt}.jinja").write_text("{{ row }}|" + prompt)
    for name in models:
        answers[name] = lambda request, name=name: (
            "is "
            + (by_item[request.question.split("|")[0]][f"{name}|{request.question.split('|')[1]}"])
        )
    return {
        "models": [f"fake:{name}" for name in models],
        "tasks": "items.jsonl",
        "template": [f"{prompt}.jinja" for prompt in prompts],
    }


def test_on_real_predictions_of_wic(answers, real_data):
    summary = evaluate(**replay(answers, real_data / "matrices/wic_dev.csv")).summary
    assert [summary["standings"][0][key] for key in ("level", "ranks")] == [
        "fake:gpt-4o-2024-05-13",
        [1, 1],
    ]
    effects = {(e["a"], e["b"]): e for e in summary["effects"]}
    close = effects["fake:gpt-3.5-turbo-1106", "fake:mistral-7B"]
    assert (close["outcome"], close["prompts"], 0 < close["b_leads_on"] < 8) == ("unclear", 8, True)
