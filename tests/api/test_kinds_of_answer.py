"""Free answers and sets of labels, from the data file to the report."""

from pathlib import Path

import pytest
from helpers import stand_ins
from helpers.own_tasks import CASES, golds, labelled, own_task, task_file, warnings

from promptbench_sg import InputError, evaluate, load_run

OPEN = f"-t {CASES / 'open_answer.jsonl'} --label answer --answer text"
MULTI = f"-t {CASES / 'multi.csv'} --answer labels"


def doubled(request):
    return f"That makes {2 * int(request.question.split()[4])}.0 eggs in two boxes."


def test_a_free_answer(answers, pbsg):
    answers.update(right=doubled, wrong=lambda request: "4")
    outcome = pbsg(f"run -m fake:right -m fake:wrong {OPEN} --shots 2 --out run --json")
    right, wrong = outcome.json["results"]
    assert right["metrics"] == {"em": 100, "f1": 100} and right["ci95"][0] < 100
    assert wrong["score"] == pytest.approx(100 / wrong["n"])
    prefix = stand_ins.ASKED[0].prefix
    assert prefix.instruction == "Answer with only a number."
    assert all(answer.isdecimal() for _, answer in prefix.shots)


def test_several_acceptable_answers_and_token_f1(answers):
    rows = [
        {"q": "Who wrote it?", "label": "Ann Lee|A. Lee"},
        {"q": "Where is it?", "label": "New York City"},
    ]
    answers["m"] = lambda request: "It was a. lee." if "Who" in request.question else "New York"
    run = evaluate("fake:m", str(task_file(rows, 'separator = "|"')), answer="text")
    assert run.summary["results"][0]["metrics"] == {"em": 50, "f1": pytest.approx(90)}
    assert "Lee" not in str(stand_ins.ASKED)


def test_a_pattern_takes_the_gold_out_of_a_longer_cell():
    cells = ["So it is (x). No, it is (y).", "As it is (z), " + "we are done " * 9]
    assert golds(labelled(cells, "answer = 'text'\npattern = 'it is \\((.)\\)'")) == ["y", "z"]
    assert "set `pattern`" in warnings(labelled(cells, "answer = 'text'"))


def test_what_is_no_result_among_exact_numbers():
    assert "a number but '(3)'" in warnings(labelled([18, 2, "(3)"], 'answer = "text"'))
    rows = [{"q": q, "label": n} for q, n in [("One?", 1), ("Two?", 2), ("Total", 3)]]
    with pytest.raises(InputError, match="sums up the others"):
        own_task(rows, 'answer = "text"')


def test_a_rating_without_a_range_takes_that_of_the_data():
    task = labelled([1, 2.5, 4], 'answer = "number"')
    assert task.scale == (1, 4) and "from 1 to 4" in warnings(task)


def test_a_set_of_labels(answers, pbsg):
    answers["m"] = lambda request: "joy, anger"
    [row] = pbsg(f"run -m fake:m {MULTI} --shots 3 --sampler balanced --json").json["results"]
    expected = {"micro_f1": 600 / 7, "macro_f1": 600 / 7, "em": 50}
    assert row["metrics"] == pytest.approx(expected)
    assert "anger, joy" in {answer for each in stand_ins.ASKED for _, answer in each.prefix.shots}


def test_the_empty_set_is_an_answer_and_an_unread_reply_is_not(answers):
    rows = [{"text": text, "label": x} for text, x in [("a", []), ("b", []), ("c", ["x", "y"])]]
    answers["m"] = lambda request: "Hm." if "b\n" in request.question else "none"
    run = evaluate("fake:m", str(task_file(rows)), answer="labels", out="run")
    assert [r.prediction for r in load_run("run").results[0].records] == [(), None, ()]
    assert run.summary["results"][0]["metrics"]["em"] == pytest.approx(100 / 3)


@pytest.mark.parametrize(("task", "shown"), [(OPEN, "gold: 6"), (MULTI, "joy")])
def test_run_folders_comparisons_and_reports(answers, pbsg, task, shown):
    answers.update(a=lambda request: "joy 4", b=lambda request: "anger and joy: 8")
    made = pbsg(f"run -m fake:a -m fake:b {task} --out run --json").json["results"]
    assert pbsg("rescore run --json").json["results"] == made
    assert pbsg("run run/run.json --offline --json").json["results"] == made
    compared = pbsg("compare run --json").json["comparisons"][0]
    assert compared["difference"] == pytest.approx(made[1]["score"] - made[0]["score"])
    assert shown in pbsg("show run --only wrong").out
    assert pbsg("report run -o page.html").status == 0 and Path("page.html").stat().st_size
    assert pbsg(f"prompt {task}").status == 0


@pytest.mark.parametrize("task", [OPEN, MULTI])
@pytest.mark.parametrize("option", ["--scoring logit", "--constrain"])
def test_methods_that_need_one_choice_are_refused(answers, pbsg, task, option):
    outcome = pbsg(f"run -m fake:m {task} {option}")
    assert outcome.status == 2 and "not one of some choices" in outcome.err


def test_a_metric_must_suit_the_kind(answers):
    path = task_file([{"q": "a", "label": "x"}], 'answer = "text"\nmetrics = ["mcc"]')
    with pytest.raises(InputError, match="unknown metric 'mcc'"):
        evaluate("fake:m", str(path))
    with pytest.raises(InputError, match="--answer is the kind of gold in your own"):
        evaluate("fake:m", "parity", answer="text")
