"""`--perturb`: the changed items, their pairing, and what is said of them."""

import csv
import json
import re
from pathlib import Path

import pytest
from helpers.hosted import GPT
from helpers.made_up_models import model, number, run, said, templates, tickets
from helpers.stand_ins import ASKED

from promptbench_sg import InputError, compare, evaluate, load_run, rescore, run_experiment
from promptbench_sg.plugin import Fault, Response


def is_original(request):
    return re.match(r"please handle ticket \d+ before tomorrow morning", request.question)


def pairs_in(found):
    originals = {(x.task.name, r.id): r for x in found.results for r in x.records}
    return [(originals[x.task.name, r.original], r) for x in found.perturbed for r in x.records]


def test_a_memorised_score_does_not_carry_over(answers, pbsg):
    answers.update(a=model(0.75, salt="a"), b=model(0.7, salt="b"))
    answers["seen"] = model(lambda r: 0.9 if is_original(r) else 0.6)
    found = run("a b seen", tickets(300), perturb="typos", out="r")
    summary = found.summary
    assert summary["standings"] == run("a b seen").summary["standings"]
    assert len(summary["results"]) == len(found.rows()) == 3
    rows = {row["model"]: row for row in summary["robustness"]}
    seen = rows["fake:seen"]
    assert (seen["input"], seen["task"], seen["outcome"], seen["n"]) == (
        "typos",
        "tickets",
        "worse",
        300,
    )
    assert seen["beyond_others"]["difference"] == pytest.approx(seen["difference"])
    assert (rows["fake:a"]["difference"], seen["both_right"]) == (
        0,
        pytest.approx(seen["score"] / 100),
    )
    assert "The score of fake:seen on tickets does not carry over to the items with typos" in said(
        found
    )
    assert "The ranking does not survive" in said(found)
    assert not re.search("contaminat|clean", pbsg("compare r").out)
    assert compare("r")["robustness"] == rescore("r").summary["robustness"] == summary["robustness"]
    assert "also asked with a seeded typo" in pbsg("report r --format methods").out
    assert "~typos" in pbsg("show r --cell typos").out
    assert "~typos" not in pbsg("show r").out
    assert pbsg("pack r -o r.zip --with-data").status == 0
    assert run_experiment("r.zip").summary["robustness"] == summary["robustness"]


def test_items_that_are_harder_for_all_accuse_nobody(answers):
    for name, skill in {"weak": 0.56, "also": 0.58, "strong": 0.95}.items():
        answers[name] = model(lambda r, x=skill: x if is_original(r) else (x + 0.5) / 2, salt=name)
    found = run("weak also strong", tickets(500), perturb="typos")
    assert "does not carry over" not in said(found)
    assert "Those items may just be harder" in said(found)
    assert "Without another model" in said(run("strong", perturb="typos"))


@pytest.mark.parametrize("options", [{"per_item_shots": True}, {"sampler": "similar"}, {}])
def test_a_changed_item_has_the_prompt_and_shots_of_its_original(answers, options):
    answers["m"] = model(0.8)
    found = run("m", tickets(30), shots=2, perturb="typos", template="plain", **options)
    for before, after in pairs_in(found):
        assert after.prefix is before.prefix
        assert (after.gold, after.question.choices) == (before.gold, before.question.choices)
        assert {name for name, x in after.fields.items() if x != before.fields[name]} == {"text"}


@pytest.mark.parametrize("source", ["sample", "real_data"])
def test_typos_spare_the_choices_and_the_words_that_a_task_points_to(answers, request, source):
    answers["m"] = lambda request: "yes"
    data = request.getfixturevalue(source)
    options = {"data": data, "limit": 40, "perturb": "typos", "vary": "order:1"}
    found = evaluate("fake:m", "superglue", **options)
    assert [len(x.records) for x in found.perturbed] == [len(x.records) for x in found.results]
    for original, changed in zip(found.results, found.perturbed, strict=True):
        for before, after in zip(original.records, changed.records, strict=True):
            old, new = before.fields, after.fields
            assert after.question.text != before.question.text
            assert list(after.question.choices.items()) == list(before.question.choices.items())
            pointers = ("word", "word1", "word2", "span1_text", "span2_text", "choice1", "choice2")
            assert all(new[name] == old[name] for name in pointers if name in old)
            for words, text in [
                ("word1", "sentence1"),
                ("word2", "sentence2"),
                ("span1_text", "text"),
            ]:
                assert words not in old or new[text].count(old[words]) >= old[text].count(
                    old[words]
                )
            if "entities" in old:
                assert "@placeholder" in new["query"]
                assert all(entity in new["passage"] for entity in old["entities"])
            if "marked_text" in old:
                assert new["marked_text"].replace("*", "") == new["text"]
                assert f"*{old['span2_text']}*".lower() in new["marked_text"].lower()
    assert evaluate("fake:m", "superglue", offline=True, **options).complete


def test_typos_keep_their_bytes(answers):
    answers["m"] = model(1)
    [(_, changed), *_] = pairs_in(run("m", tickets(4), perturb="typos"))
    assert changed.fields["text"] == "please handle ticket 0 brfore tomorrow morning"


def test_a_model_rewords_each_text_once_without_its_gold(answers, pbsg):
    answers.update(a=model(0.9, 0.001), b=model(0.8, 0.001))
    replies = {0: Response("kindly deal", "length"), 1: Response("Yes", cost_usd=0.01)}
    answers["writer"] = lambda r: (
        replies.get(number(r))
        or Response(
            f"Here is the reworded text:\n\nkindly deal with ticket {number(r)} by the morning",
            cost_usd=0.01,
        )
    )
    options = {"perturb": "paraphrase:fake:writer", "template": templates(2)}
    assert run("a b", tickets(20), dry_run=True, **options).summary["usage"]["requests"] == 180
    assert not run("a b", budget=0.1, **options).complete
    found = run("a b", out="r", **options)
    rewording = [each for each in ASKED if each.prefix.instruction.startswith("Reword")]
    assert len(rewording) == 20
    assert not any(re.search("odd|even|mail", each.text()) for each in rewording)
    assert {after.fields["text"][:23] for _, after in pairs_in(found)} == {
        "kindly deal with ticket"
    }
    assert [row["n"] for row in found.summary["robustness"]] == [18, 18]
    assert "2 items of 20 got no usable rewording" in " ".join(found.summary["warnings"])
    assert "model-written, by fake:writer, and a rewording can change the right answer" in said(
        found
    )
    assert pbsg("pack r -o r.zip").status == 0
    assert run_experiment("r.zip").summary["robustness"] == found.summary["robustness"]


def test_a_failed_rewording_leaves_the_run_incomplete(answers):
    answers["m"] = model(0.9)
    answers["writer"] = lambda r: (
        f"kindly see to ticket {number(r)} soon" if number(r) else Fault("item", "No")
    )
    found = run("m", tickets(10), perturb="paraphrase:fake:writer")
    assert (found.complete, found.summary["robustness"][0]["n"]) == (False, 9)


def test_a_file_cannot_choose_where_the_items_are_sent_for_rewording(answers, pbsg):
    writer = f"paraphrase:{GPT},base_url=https://elsewhere.example/v1"
    Path("theirs.toml").write_text(
        f'models = ["fake:m"]\ntasks = ["{tickets(4)}"]\nperturb = "typos,{writer}"'
    )
    assert "to https://elsewhere.example/v1" in pbsg("run theirs.toml --dry-run").err


def test_the_published_twins_come_with_their_own_labels(answers, real_data, pbsg):
    answers["m"] = lambda request: "yes"
    found = evaluate("fake:m", "copa,boolq,rte", data=real_data, perturb="twins", out="r")
    assert "@inproceedings{kavumba2019choosing" in pbsg("report r --format methods").out
    assert {x.task.name: len(x.records) for x in found.perturbed} == {"copa": 100, "boolq": 335}
    assert "no changed form of these items of rte" in " ".join(found.summary["warnings"])
    mirrored = [(a, b) for a, b in pairs_in(found) if "premise" in a.fields]
    assert sum(a.fields[a.gold] != b.fields[b.gold] for a, b in mirrored) >= 98
    train = evaluate("fake:m", "copa", data=real_data, perturb="twins", split="train", shots=4)
    shown = {body for x in train.perturbed for r in x.records for body, _ in r.prefix.shots}
    assert train.summary["robustness"][0]["n"] == 396
    assert shown.isdisjoint(before.question.text for before, _ in pairs_in(train))


def test_twins_that_cannot_be_had_are_an_error(answers, sample):
    with pytest.raises(InputError, match="Only COPA and BoolQ"):
        run("m", tickets(4), perturb="twins")
    with pytest.raises(InputError, match=r"Could not download balanced-copa-dev-all\.xml"):
        evaluate("fake:m", "copa", data=sample, perturb="twins")


@pytest.mark.parametrize("has_ids", [True, False])
def test_a_users_file_is_matched_by_id(answers, has_ids):
    answers["m"] = model(1)
    with open(tickets(10), newline="") as file:
        rows = list(csv.DictReader(file))
    numbered = [{"id": f"T{n}"} | row for n, row in enumerate(rows)] if has_ids else rows
    Path("own.jsonl").write_text("\n".join(map(json.dumps, numbered)))
    start = "T" * has_ids
    Path("changed.csv").write_text(f"id,text,label\n{start}7,now ticket 8,even\n{start}2,see 2,\n")
    load_run(run("m", "own.jsonl", perturb="changed.csv", out="r").path)
    pairs = [(a.id, b.fields["text"], b.gold) for a, b in pairs_in(load_run("r"))]
    assert pairs == [("2", "see 2", "even"), ("7", "now ticket 8", "even")]
    for content, problem in {
        "id,text\n77,x\n": "no item of own has the id '77'",
        "text\nx\n": "Give it a column `id`",
        f"id,txt\n{start}1,x\n": "none of the columns",
        f"id,text,label\n{start}1,x,maybe\n": "has the label 'maybe'",
    }.items():
        Path("changed.csv").write_text(content)
        with pytest.raises(InputError, match=problem):
            run("m", "own.jsonl", perturb="changed.csv")


def test_a_copy_of_a_benchmark_is_paired_by_perturb_and_not_by_compare(answers, sample):
    answers["m"] = lambda request: "yes"
    [original] = Path(sample).rglob("RTE/val.jsonl")
    rows = [json.loads(line) for line in original.read_text().splitlines()]
    rows[1:] = [row | {"premise": row["premise"] + " Indeed."} for row in rows[1:]]
    Path("RTE").mkdir()
    Path("RTE/val.jsonl").write_text("\n".join(map(json.dumps, rows[::-1])))
    found = evaluate("fake:m", "rte", data=sample, perturb="RTE/val.jsonl")
    assert all(b.fields["premise"].startswith(a.fields["premise"]) for a, b in pairs_in(found))
    assert found.summary["robustness"][0]["n"] == len(rows)
    apart = compare(found, evaluate("fake:m", "rte", data="."))
    assert "run on different data" in said(apart)


def test_it_needs_items_that_are_fixed_beforehand(answers):
    with pytest.raises(InputError, match="cannot go with --until-clear"):
        run("a b", tickets(10), perturb="typos", until_clear=True)


def test_a_fall_below_guessing_is_found_among_models_that_only_guess(answers):
    answers.update(a=model(0.5, salt="a"), b=model(0.48, salt="b"))
    answers["seen"] = model(lambda r: 0.88 if is_original(r) else 0.26)
    rows = run("a b seen", tickets(250), perturb="typos").summary["robustness"]
    assert [row["model"] for row in rows if row["beyond_others"]["outcome"] == "worse"] == [
        "fake:seen"
    ]
    assert all(abs(end) < 100 for row in rows for end in row["beyond_others"]["ci95"])


def test_only_a_clear_first_place_is_said_to_survive(answers):
    answers.update(a=model(0.9), twin=model(0.9), weak=model(0.55, salt="w"), late=model(0.5))
    assert "surviv" not in said(run("a twin", tickets(200), perturb="typos"))
    found = run("a weak", perturb="typos")
    assert "on the items with typos, fake:a is clearly the best." in said(found)
    assert "the best of those that were asked them" in said(compare(found, run("late")))


def test_a_fall_of_every_score_has_no_other_models(answers):
    for name in "ab":
        answers[name] = model(lambda r: 0.9 if is_original(r) else 0.6, salt=name)
    assert "every score falls, but none" in said(run("a b", tickets(300), perturb="typos"))


@pytest.mark.parametrize("name", ["r.md", "r.tex"])
def test_a_papers_tables_have_the_slices_and_changed_items(answers, pbsg, name):
    answers.update(a=model(0.9), b=model(0.6, salt="b"))
    run("a b", tickets(80), perturb="typos", slice="channel", out="r")
    assert [pbsg(f"report r -o {name}").status for _ in range(2)] == [0, 0]
    assert re.findall("By channel|On changed items", Path(name).read_text()) == [
        "By channel",
        "On changed items",
    ]


def test_a_model_that_keeps_its_answer_where_the_gold_changes_has_fallen(answers):
    answers["m"] = model(1)
    rows = (f"{n},not ticket {n},{'even' if n % 2 else 'odd'}\n" for n in range(30))
    Path("mirrored.csv").write_text("id,text,label\n" + "".join(rows))
    [row] = run("m", tickets(30), perturb="mirrored.csv").summary["robustness"]
    assert (row["difference"], row["outcome"], row["both_right"]) == (-100, "worse", 0)


def test_a_sample_of_boolq_that_has_no_twins_is_told_why(answers, real_data):
    answers["m"] = lambda request: "yes"
    options = {"data": real_data, "perturb": "twins", "limit": 30}
    assert "Only 69" in " ".join(evaluate("fake:m", "copa,boolq", **options).summary["warnings"])
    with pytest.raises(InputError, match="Only 69"):
        evaluate("fake:m", "boolq", **options)
