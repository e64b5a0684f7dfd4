"""Editing one template again and again."""

import re
from pathlib import Path

import pytest
from helpers.made_up_models import model, tickets

RUN = "run -m fake:m -t tickets.csv --template mine.jinja"


@pytest.fixture
def edit(answers, pbsg):
    skills = {"well": 0.9, "badly": 0.5}
    answers["m"] = model(lambda request: skills.get(request.question.split()[-1], 0.7))
    answers["other"] = model(0.8)
    tickets(200)

    def run_with(ending, flags=""):
        Path("mine.jinja").write_text("{{ text }} Do it " + ending)
        return pbsg(f"{RUN} {flags}")

    return run_with


@pytest.mark.parametrize("place", ["", "tries"])
def test_a_run_ends_with_what_the_edit_fixed_and_broke(edit, pbsg, place):
    assert "The edit" not in edit("now", place and "--out tries/1").out
    last = edit("well", place and "--out tries/2").out.splitlines()[-1]
    fixed, command = re.fullmatch(
        r"The edit fixed (\d+) items and broke 0: \+.*, a clear gain\. To see them: pbsg (.*)", last
    ).groups()
    assert pbsg(command, "--json").json["total"] == int(fixed)
    assert "a clear loss" in edit("soon", place and "--out tries/3").out
    assert "fixed 0 items and broke 0: +0.0" in edit("later", place and "--out tries/4").out


@pytest.mark.parametrize("flags", ["--limit 50", "-m fake:other", "--json"])
def test_other_items_or_models_are_no_edit(edit, flags):
    edit("now")
    assert "The edit" not in edit("well", flags).out


def test_the_same_prompt_is_no_edit(edit):
    edit("now")
    assert "The edit" not in edit("now", "--cache-tag again").out


def test_the_list_shows_each_change_and_the_best_so_far(edit, pbsg):
    assert "no run in runs/ or this folder to be the previous" in pbsg("show previous").err
    for ending, flags in [("now", ""), ("well", ""), ("badly", "--shots 2"), ("well", "--limit 9")]:
        edit(ending, flags)
    listed = pbsg("runs --json").json[::-1]
    assert [each.get("edits") for each in listed[:3]] == [
        None,
        ['"now" became "well"'],
        ["shots 2", '"well" became "badly"'],
    ]
    assert [each.get("best_so_far") for each in listed] == [None, True, None, None]
    assert pbsg("runs").out.count("the best so far") == 1
    assert pbsg("compare previous latest --json").json["effects"][0]["n"] == 9


def test_the_list_names_the_models_that_came_and_went_and_skips_imports(edit, pbsg):
    edit("now")
    edit("now", "-m fake:other")
    Path("old.csv").write_text("prediction\n" + "odd\n" * 200)
    assert pbsg("score old.csv -t tickets.csv --out runs/old").status == 0
    edit("now")
    edits = [each.get("edits") for each in pbsg("runs --json").json[::-1]]
    assert edits == [None, ["with fake:other"], None, ["without fake:other"]]


def test_an_edit_at_the_edge_of_a_quoted_text_is_shown_without_its_quotes(edit, pbsg):
    for instruction in ("Sort it.", "Please sort it."):
        edit(f'{{% set instruction = "{instruction}" %}}')
    assert pbsg("runs --json").json[0]["edits"] == ['"Sort" became "Please sort"']


def test_a_part_of_a_settings_name_gets_the_whole(edit, pbsg):
    edit("now", "-m fake:other,label=a-long-name-of-haiku-5")
    assert "Did you mean 'a-long-name-of-haiku-5'" in pbsg("show latest --cell haiku").err


def test_a_comparison_of_two_edits_does_not_ask_for_more_templates(edit, pbsg):
    edit("now")
    edit("now", "--cache-tag again")
    assert "for this prompt only" in pbsg("compare previous latest").out
    edit("well")
    assert "for this prompt only" not in pbsg("compare previous latest").out


def test_many_models_share_one_line_of_usage(edit, pbsg):
    printed = edit("now", "-m fake:other").out
    assert printed.count("from the cache") == 1
    assert "2 models: 400 requests" in printed
    changes = pbsg("rescore latest --regex (odd)").out
    assert re.search(r"^fake:m +tickets", changes, re.MULTILINE)


def test_a_template_that_shows_nothing_of_the_item_is_refused(answers, pbsg):
    Path("mine.jinja").write_text("Is {text} odd?")
    tickets(5)
    assert "asks every item of tickets the same" in pbsg(RUN).err


def test_the_help_opens_with_what_a_newcomer_needs(capsys):
    from promptbench_sg.cli.commands import build

    text = build().commands["run"].format_help()
    places = [text.index(f" {flag} ") for flag in ("--budget", "--margin", "--calibrate")]
    assert places == sorted(places)
    assert text.index("for research:") < places[-1]


def test_the_list_quotes_a_whole_field_and_a_system_text(edit, pbsg):
    edit("{{ length }} now")
    edit("{{ channel }} {{ length }} now", "--system Hush.")
    assert pbsg("runs --json").json[0]["edits"] == ['system "Hush."', 'added "{{ channel }}"']
    assert "none was fixed or broken" in pbsg("show latest --against previous").out
