"""`--vote`, and the repeats that it draws on."""

import json
import re
from pathlib import Path

import pytest
from helpers.stand_ins import ASKED

from promptbench_sg import InputError, evaluate, load_run, rescore, run_experiment
from promptbench_sg.core.answers import Classes, Number
from promptbench_sg.core.open_answers import LabelSet, Text
from promptbench_sg.plugin import Fault, Response


def by_repeat(answers, *replies):
    """Item n gets the words of `replies[n]`, one for each repeat."""
    Path("t.csv").write_text(
        "n,label\n" + "".join(f"{n},{('cat', 'dog')[n % 2]}\n" for n in range(len(replies)))
    )

    def reply(request):
        word = replies[int(request.question)].split()[request.repeat]
        return Fault("item", "down") if word == "FAIL" else Response(word, cost_usd=0.25)

    answers["m"] = reply
    return {"template": "{{ n }}", "scoring": "generate", "repeats": len(replies[0].split())}


def voted(run):
    return [result for result in run.results if result.cell.vote]


def test_the_rule_for_majorities_ties_and_missing_answers(answers):
    options = by_repeat(
        answers,
        "dog cat cat cat",
        "hm hm hm dog",
        "hm dog cat hm",
        "hm hm hm hm",
        "cat cat cat FAIL",
    )
    run = evaluate("fake:m", "t.csv", vote="repeat", **options)
    [result] = voted(run)
    assert [(r.prediction, r.status, r.votes) for r in result.records] == [
        ("cat", "ok", {"cat": 3, "dog": 1}),
        ("dog", "ok", {"dog": 1}),
        ("dog", "ok", {"dog": 1, "cat": 1}),
        (None, "unparsed", None),
        (None, "failed", None),
    ]
    row = run.summary["results"][-1]
    assert (row["vote"], row["score"], row["partial"], row["cost_usd"]) == ("repeat", 50, True, 4)
    assert all("vote" not in each for each in run.summary["results"][:-1])
    assert len(ASKED) == 20 and run.summary["usage"]["cost_usd"] == 19 * 0.25


def test_rescore_adds_the_same_vote_and_a_new_reading_votes_again(answers, pbsg):
    options = by_repeat(answers, "dog cat cat", "x-dog/cat x-dog/cat cat")
    together = evaluate("fake:m", "t.csv", vote="repeat", out="together", **options)
    evaluate("fake:m", "t.csv", out="alone", **options)
    shown = pbsg("rescore alone --vote repeat --out later").out
    assert re.search(r"Majority over repeat\n.*\n.*\nfake:m +t +3 +33.33 +50.00 ", shown)
    assert load_run("later").rows() == together.rows()
    assert run_experiment("later", offline=True).rows() == together.rows()
    assert together.rows()[-1]["score"] == 50
    reread = rescore("together", regex="cat|dog")
    assert [row["score"] for row in reread.rows() if "vote" in row] == [100]
    assert rescore(rescore("alone", regex="cat|dog"), vote="repeat").rows() == reread.rows()
    assert len(ASKED) == 6
    for command in ("show later --only all", "report later -o r.html", "compare later"):
        assert pbsg(command).status == 0


def test_templates_vote_by_label_whatever_their_words_and_order(answers, sample, pbsg):
    answers["m"] = lambda request: [
        -(len(request.question + c) % 7) - n / 9 for n, c in enumerate(request.choices)
    ]
    Path("own.jinja").write_text('{% extends "instruct" %}')
    options = {"data": sample, "scoring": "logit", "vote": "template"}
    run = evaluate(
        "fake:m", "superglue", template="panel-c*,panel-e*,own.jinja", out="r", **options
    )
    assert [(s["template"], s["vote"]) for s in run.summary["suites"] if "vote" in s] == [
        ("ensemble", "template")
    ]
    for result in voted(run):
        members = [r for r in run.results if r.task == result.task and not r.cell.vote]
        for position, record in enumerate(result.records):
            cast = [member.records[position].prediction for member in members]
            assert cast.count(record.prediction) == max(map(cast.count, cast))
    other = evaluate("fake:m", "superglue", template="own.jinja,panel-e*,panel-c*", **options)
    assert [r.row() for r in voted(other)] == [r.row() for r in voted(run)]
    for command in ("show r --only all", "report r -o r.html", "report r -o r.md"):
        assert pbsg(command).status == 0


def test_seeds_vote_only_where_there_are_shots(answers):
    answers["m"] = lambda request: "odd"
    run = evaluate(
        "fake:m", "parity", scoring="generate", shots="0,2", seeds="1,2,3", vote="seed", limit=4
    )
    assert [(result.cell.shots, result.cell.vote) for result in voted(run)] == [(2, "seed")]


@pytest.mark.parametrize(
    "options", [{"vote": "repeat"}, {"vote": "template"}, {"vote": "seed", "seeds": "0,1"}]
)
def test_a_vote_without_members_is_refused_before_any_request(answers, options):
    with pytest.raises(InputError, match="two or more"):
        evaluate("fake:m", "parity", **options)
    assert not ASKED


@pytest.mark.parametrize(
    ("answer", "cast", "majority"),
    [
        (Classes(("a", "b")), ["b", "a", "a", "b"], "b"),
        (Number(0, 5), [0.0, 3.0, 3.5], 3.0),
        (Text(), ["Rome", "the Paris.", "paris"], "the Paris."),
        (Text(), ["7", "1,000", "1000"], "1,000"),
        (LabelSet(("a", "b", "c")), [("c",), ("a", "b"), ("a", "c")], ("a", "c")),
        (LabelSet(("a", "b", "c")), [("b",), ("a",)], ("b",)),
        (LabelSet(("a", "b")), [("a",), (), ()], ()),
    ],
)
def test_each_kind_of_answer_has_its_majority(answer, cast, majority):
    assert answer.majority(cast) == majority


def test_each_repeat_has_its_own_seed_and_the_first_keeps_its_key(provider):
    Path("t.csv").write_text("n,label\n0,cat\n1,dog\n")
    provider.reply = lambda call: f"cat{'!' * call.body.get('seed', 0)}"
    model = "openai:gpt-6-luna,temperature=1,seed=7"
    evaluate(model, "t.csv", limit=1)
    run = evaluate(model, "t.csv", limit=1, repeats=3)
    assert sorted(call.body["seed"] for call in provider.billed) == [7, 8, 9]
    assert "repeat" not in json.dumps(run.summary["warnings"])
    greedy = evaluate("openai:gpt-6-luna,temperature=0", "t.csv", repeats=3, dry_run=True)
    assert "temperature" in json.dumps(greedy.summary["warnings"])


@pytest.mark.parametrize(
    ("answer", "golds", "replies"),
    [
        ("text", ["Paris", "Rome"], ["Oslo paris. Paris", "Rome Oslo ROME"]),
        ("labels", ["cat;dog", "cat"], ["cat cat,dog dog", "dog cat cat"]),
        ("number", ["1", "4"], ["4 1 1", "4 1 4"]),
    ],
)
def test_the_other_kinds_of_answer_vote_in_a_run(answers, answer, golds, replies):
    options = by_repeat(answers, *replies)
    Path("t.csv").write_text("n,label\n" + "".join(f"{n},{x}\n" for n, x in enumerate(golds)))
    evaluate("fake:m", "t.csv", answer=answer, vote="repeat", out="run", **options)
    first, *_, vote = load_run("run").rows()
    assert first["score"] != vote["score"] == pytest.approx(100)
