"""Free answers and sets of labels, from the data file to the report."""

from pathlib import Path

import pytest
from helpers import stand_ins
from helpers.own_tasks import (
    CASES,
    gold_as_asked,
    golds,
    labelled,
    own_task,
    run_saying,
    score,
    task_file,
    warnings,
)

from promptbench_sg import InputError, evaluate, load_prompt, load_run, rescore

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


def test_a_pattern_that_runs_away_is_refused():
    with pytest.raises(InputError, match=r"item 1: `pattern` cannot be used.*takes too long"):
        labelled(["a" * 5000 + "!", "b"], "answer = 'text'\npattern = '(a+)+$'")


def test_a_total_is_no_result_among_exact_numbers():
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


FORMULAS = {"a": r"\frac{1}{2}", "b": "2(x+1)", "c": r"\sqrt{8}", "d": "(1,2]", "e": r"\text{even}"}
RESTATED = {
    "a": "Half of 1 is 0.5.",
    "b": r"Expanding gives $\boxed{2x+2}$.",
    "c": "Answer: 2√2",
    "d": r"The interval is $\left(1, 2\right]$.",
    "e": "Even.",
}


def formulas():
    return task_file([{"q": q, "label": x} for q, x in FORMULAS.items()], 'answer = "math"')


def test_formulas_from_the_run_to_its_report_and_pack(answers, pbsg):
    answers.update(right=lambda request: RESTATED[request.question[3]], wrong=lambda _: "2x+1")
    command = f"run -m fake:right -m fake:wrong -t {formulas()} --shots 2 --out run --json"
    made = pbsg(command).json["results"]
    assert [each["metrics"] for each in made] == [{"accuracy": 100}, {"accuracy": 0}]
    assert {shown for _, shown in stand_ins.ASKED[0].prefix.shots} <= {*FORMULAS.values()}
    assert pbsg("rescore run --json").json["results"] == made
    assert pbsg("report run -o page.html").status == 0 and "2x+2" in pbsg("show run --only all").out
    assert pbsg("pack run --with-data -o run.zip").status == 0
    assert pbsg("run run.zip --json").json["results"] == made
    prompt = load_prompt("run", cell="fake:right")
    assert load_prompt(prompt.save("p.json")).read(RESTATED["b"], {"q": "b"}) == "2x+2"


def test_equal_formulas_vote_together(answers):
    answers["m"] = lambda request: ["3", "0.5", r"\frac{2}{4}"][request.repeat]
    rows = [{"q": "Half?", "label": "1/2"}]
    run = evaluate("fake:m", rows, answer="math", repeats=3, vote="repeat")
    assert [each["score"] for each in run.summary["results"]] == [0, 100, 100, 100]


@pytest.mark.parametrize(("answer", "gold"), [("text", "45"), ("math", r"\frac{90}{2}")])
def test_a_model_reads_what_the_rules_left_open(answers, answer, gold):
    answers["reader"] = lambda request: "45"
    run = run_saying(
        [{"q": "How far?", "label": gold}], "She walks 45 km in 3 days.", answer=answer
    )
    assert (score(run), score(rescore(run, extract="fake:reader"))) == (0, 100)


def test_a_gold_is_taken_out_of_its_box():
    cells = [r"First \boxed{1}, and so $\boxed{\frac{1}{\sqrt{2}}}$.", "7"]
    assert golds(labelled(cells, 'answer = "math"')) == [r"\frac{1}{\sqrt{2}}", "7"]


def test_formulas_without_their_library_are_refused_before_anything_is_sent(answers, monkeypatch):
    from promptbench_sg.core import formulas as judge

    judge._JUDGE.stop()
    monkeypatch.setattr(judge, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="needs the 'math' extra"):
        evaluate("fake:m", str(formulas()))
    assert stand_ins.ASKED == []


def test_plain_formulas_are_refused_as_text_unless_they_are_few():
    with pytest.raises(InputError, match="--answer math"):
        labelled([f"{n}x + 1" for n in range(9)], 'answer = "text"')
    assert "only as it is written" in warnings(labelled(["E = mc^2", "Ann"], 'answer = "text"'))


def test_a_few_words_among_numbers(answers):
    said = {
        "9 (apples)": "7 + 2 = 9 apples are in the basket.",
        "12": "So 30 - 18 = 12 are left.",
        "Yes": "Yes, she has 5 more than she needs.",
        "3:30 p.m.": "It is 3:30 p.m.",
    } | {str(n): f"She has {n} pens." for n in range(20, 26)}
    rows = [{"q": f"Item {chr(97 + n)}?", "label": gold} for n, gold in enumerate(said)]
    assert score(run_saying(rows, lambda record: said[record.gold], answer="text")) == 100


def test_golds_that_are_sentences_are_not_cut(answers):
    sentences = [
        "The spiciest part of a pepper is the placenta",
        "I do not know, because I am only a program",
        "No. I am your father, said the man",
    ]
    rows = [
        {"q": f"What is the spiciest part of pepper {n}?", "label": x}
        for n, x in enumerate(sentences)
    ]
    assert score(run_saying(rows, lambda record: f"{record.gold}.", answer="text")) == 100
    assert 0 < score(run_saying(rows[:1], "The spiciest part is the seeds.", answer="text")) < 50


@pytest.mark.parametrize("answer", ["class", "text", "labels"])
def test_json_is_read_under_the_gold_columns_name(answers, answer):
    rows = [{"q": "a", "intent": "card_arrival"}, {"q": "b", "intent": "card_lost"}]
    reply = '{{"intent": "{}", "category": "card_lost", "reason": "card_lost is near"}}'
    run = run_saying(rows, lambda x: reply.format(gold_as_asked(x)), label="intent", answer=answer)
    assert score(run) == 100
