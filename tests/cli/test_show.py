"""`pbsg show`, on tickets whose every answer is known."""

import shutil
from pathlib import Path

import pytest

from promptbench_sg import evaluate
from promptbench_sg.plugin import Fault, Response

TEAMS = ("billing", "sales", "tech")
LONG = "First, I read it.\n\n" + "Then I think about it at length. " * 9 + "\x1b[2J\nAnswer: tech"


def model(**special):
    """Right, but for the tickets `n0`, `n1`... that are given another reply."""

    def answer(request):
        number = int(request.question.split("ticket ")[1].split()[0])
        return special.get(f"n{number}", TEAMS[number % 3])

    return answer


@pytest.fixture
def ids(pbsg, answers):
    rows = (f"ticket {n} here,{'de' if n < 4 else 'en'},{TEAMS[n % 3]}\n" for n in range(12))
    Path("t.csv").write_text("text,Language Code,label\n" + "".join(rows))
    refusal, cut = Response("No.", finish="refusal"), Response("Well", finish="length")
    answers["a"] = model(n0="sales", n3="sales", n4="tech", n5="hmm", n6=refusal, n7=cut, n8=LONG)
    answers["b"] = model(n0="sales", n1="tech", n3="tech", n4=Fault("item", "Lost"))
    evaluate(["fake:a", "fake:b"], "t.csv", out="r")
    return lambda options: [item["id"] for item in pbsg(f"show {options} --json").json["items"]]


def test_items_are_selected_by_anything_known_of_them(ids):
    expected = {
        "": "0 3 4 5 6 7",
        "--only right": "1 2 8 9 10 11",
        "--only unparsed": "5 6 7",
        "--id 2,9 --id 0": "0 2 9",
        "--gold BILLING": "0 3 6 9",
        "--gold billing --prediction sales": "0 3",
        "--status refused --status truncated": "6 7",
        "--where language_code=DE": "0 1 2 3",
        "--where Language-Code=de --only wrong": "0 3",
        "--where text~1 --where language_code=en": "10 11",
        "--limit 2": "0 3",
    }
    assert {key: " ".join(ids(f"r --cell fake:a {key}")) for key in expected} == expected


def test_what_a_cell_fixed_and_broke(ids, pbsg):
    assert ids("r --against fake:a --only fixed") == ["5", "6", "7"]
    assert ids("r --against fake:a --only broken") == ["1"]  # a failed request is not broken
    [item] = pbsg("show r --against fake:a --id 1 --json").json["items"]
    assert (item["prediction"], item["against"]["prediction"]) == ("tech", "sales")
    assert "(3 fixed, 1 broken)" in pbsg("show r --against fake:a").out


def test_an_edited_template_is_set_against_the_same_model_in_the_run_before(ids, pbsg, answers):
    Path("new.jinja").write_text("Sort {{ text }}")
    answers["a"] = model(n0="sales", n11="sales")
    evaluate("fake:a", "t.csv", template="new.jinja", out="next")
    assert ids("next --against r --only broken") == ["11"]
    assert ids("next --against r --only fixed") == ["3", "4", "5", "6", "7"]
    assert ids("next --against r --against-cell fake:b --only fixed") == ["1", "3"]


def test_a_long_reply_is_printed_as_lines_and_cannot_drive_the_terminal(ids, pbsg):
    shown = pbsg("show r --cell fake:a --id 8").out
    assert "reply:\n  | First, I read it.\n  |\n  | Then I think" in shown
    assert "\\x1b[2J\n  | Answer: tech\n" in shown
    assert max(map(len, shown.splitlines())) <= 100
    [item] = pbsg("show r --cell fake:a --id 8 --prompt --json").json["items"]
    assert (item["reply"], item["fields"]["text"]) == (LONG, "ticket 8 here")
    assert item["messages"][-1]["content"].endswith(item["question"])


def test_classes_and_confused_pairs(ids, pbsg):
    [row] = pbsg("show r --cell fake:a --classes --json").json["results"]
    assert [(c["label"], c["recall"]) for c in row["classes"]] == [
        ("billing", 25),
        ("sales", 50),
        ("tech", 75),
    ]
    assert row["confusions"][0] == {
        "gold": "billing",
        "prediction": "sales",
        "count": 2,
        "share": 50,
    }
    [german] = pbsg("show r --cell fake:a --classes --where language_code=de --json").json[
        "results"
    ]
    assert [c["n"] for c in german["classes"]] == [2, 1, 1]
    assert "Most confused: 2 of 2 pairs" in pbsg("show r --classes").out


def test_a_label_is_suspect_only_if_every_model_gives_the_same_other_answer(ids, pbsg, answers):
    [suspect] = pbsg("show r --suspects --json").json["suspects"]
    assert (suspect["id"], suspect["gold"], suspect["prediction"]) == ("0", "billing", "sales")
    assert "fake:a and fake:b say: sales    gold: billing" in pbsg("show r --suspects").out
    answers["c"] = model()
    evaluate("fake:c", "t.csv", out="third")
    assert pbsg("show r third --suspects --json").json["total"] == 0


def test_hidden_columns_select_and_a_vote_shows_its_count(ids, pbsg):
    Path("t.toml").write_text('val = "t.csv"\nhide = ["Language Code"]\n')
    evaluate("fake:a", "t.toml", repeats=2, vote="repeat", out="hidden")
    assert set(ids("hidden --where language_code=de")) == set("0123")
    assert "votes: sales 2\n" in pbsg("show hidden --id 0").out


def test_a_selection_that_cannot_match_is_an_error_not_an_empty_list(ids, pbsg):
    shutil.copytree("r", "old")
    Path("old/fields.jsonl").unlink()
    for options, cause in {
        "r --gold biling": "Did you mean 'billing'?",
        "r --id 99": "no item with the id '99'",
        "r --where lang": "COLUMN=VALUE",
        "r --where txt=x": "Did you mean 'text'?",
        "r --only fixed": "--against",
        "r --against plain": "No other setting",
        "r --cell fake:a --suspects": "two or more models",
        "r --classes --gold tech": "misleading",
        "old --where text=x": "pbsg run RUN --offline",
    }.items():
        outcome = pbsg(f"show {options}")
        assert (outcome.status, cause in outcome.err) == (2, True), outcome.err
    assert ids("old --cell fake:b --gold sales --only wrong") == ["1", "4"]
