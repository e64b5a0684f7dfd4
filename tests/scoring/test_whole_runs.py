"""Replies that were once misread, from a user's file to its score. The files are model-written."""

import json
import re
from pathlib import Path

import pytest

from promptbench_sg import evaluate, load_run, rescore
from promptbench_sg.scoring.parsing import PARSER_VERSION


def outcomes(run):
    return [(item["status"], item["prediction"]) for item in run.items()]


@pytest.mark.parametrize("layout", ["{}", "Answer: {}", "So the answer is ({})."])
def test_labels_in_brackets(answers, layout):
    pairs = [(1, 2), (2, 1), (3, 4), (4, 3), (5, 6), (6, 5)]
    examples = [
        {"input": f"Which is larger?\nOptions:\n(A) {a}\n(B) {b}", "target": f"({'AB'[b > a]})"}
        for a, b in pairs
    ]
    Path("parens.json").write_text(json.dumps({"examples": examples}))

    def larger(request):
        a, b = re.findall(r"\d", request.question)
        return layout.format("AB"[b > a])

    answers["m"] = larger
    run = evaluate("fake:m", "parens.json", label="target")
    assert outcomes(run) == [("ok", "(B)"), ("ok", "(A)")] * 3


def test_a_label_with_a_question_mark(answers):
    Path("question_mark.csv").write_text(
        "text,label\nWhy did it bounce?,payment_reversed?\nWhere is it?,card_arrival\n"
    )
    answers["m"] = lambda request: (
        "Label: payment_reversed?" if "bounce" in request.question else "Label: card_arrival"
    )
    run = evaluate("fake:m", "question_mark.csv")
    assert outcomes(run) == [("ok", "payment_reversed?"), ("ok", "card_arrival")]


def test_a_count_in_a_sentence(answers):
    rows = [
        {"input": f"I own {n} pears and one plum. How many fruits?", "label": n + 1}
        for n in (2, 3, 4) * 2
    ]
    Path("counts.jsonl").write_text("\n".join(map(json.dumps, rows)))
    answers["m"] = lambda request: (
        f"You have **{int(re.findall('[0-9]', request.question)[0]) + 1}** fruits."
    )
    assert outcomes(evaluate("fake:m", "counts.jsonl")) == [("ok", n) for n in "345345"]


@pytest.fixture
def notes():
    rows = (f"note {n},{'yes' if n % 2 else 'no'}" for n in range(40))
    Path("plain.csv").write_text("\n".join(["text,label", *rows]))
    return "plain.csv"


def right_answer(request):
    return "yes" if int(re.findall(r"\d+", request.question)[0]) % 2 else "no"


@pytest.mark.parametrize("form", ["text", "chat"])
def test_the_answer_after_an_echoed_prompt(answers, notes, form):
    answers["m"] = lambda request: (
        "\n".join(message["content"] for message in request.messages())
        + f" {right_answer(request)}"
    )
    run = evaluate("fake:m", notes, shots=3, limit=12, form=form)
    assert outcomes(run) == [("ok", item["gold"]) for item in run.items()]
    assert {item["gold"] for item in run.items()} == {"yes", "no"}


def test_an_echo_alone_is_no_answer(answers, notes):
    answers["m"] = lambda request: request.text()[:70]
    assert outcomes(evaluate("fake:m", notes, shots=3, limit=4)) == [("unparsed", None)] * 4


@pytest.mark.parametrize(
    ("kind", "pairs"),
    [
        ("class", {"small": "small", "large": "large", "big": "large"}),
        ("class", {"in": "indoors", "out": "outdoors", "inside": "indoors"}),
        ("text", {"Oslo": "Oslo", "teh cat": "the cat", "we saw it at noon": "we saw it at noon."}),
    ],
)
def test_an_answer_that_repeats_its_question_is_no_echo(answers, kind, pairs):
    rows = [{"text": text, "label": label} for text, label in pairs.items()]
    Path("rows.json").write_text(json.dumps(rows))
    Path("bare.jinja").write_text("{{ text }}")
    Path("task.toml").write_text('test = "rows.json"\n' + 'answer = "text"' * (kind == "text"))
    answers["m"] = lambda request: pairs[request.question]
    assert evaluate("fake:m", "task.toml", template="bare.jinja").rows()[0]["score"] == 100


def test_a_run_records_the_version_that_read_its_replies(answers, notes):
    answers["m"] = right_answer
    evaluate("fake:m", notes, limit=2, out="old")
    record = json.loads(Path("old/run.json").read_text())
    assert record["versions"].pop("parser") == str(PARSER_VERSION)
    Path("old/run.json").write_text(json.dumps(record))
    rescore("old", out="new")
    assert load_run("new").manifest.versions["parser"] == str(PARSER_VERSION)
