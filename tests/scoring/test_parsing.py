"""The reply parser on example replies. Those in fixtures/ are model-written and model-labelled."""

import json
import subprocess
import sys

import pytest
import real_replies
from helpers import FIXTURES, ROOT

from promptbench_sg.core.messages import Prefix
from promptbench_sg.scoring.parsing import is_refusal, parse_choice, parse_number, without_echo

YES_NO = {"true": ["yes"], "false": ["no"]}


def read_rows(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").rstrip("\n").split("\n")]


@pytest.mark.parametrize("row", read_rows(FIXTURES / "replies.jsonl"), ids=lambda row: row["kind"])
def test_example_reply(row):
    """A row with `each` stands for one reply a word, put in place of "@@"."""
    cut = row.get("cut", False)
    for word in row.get("each", ["@@"]):
        text = row["text"].replace("@@", word)
        if "scale" in row:
            assert parse_number(text, *row["scale"], cut=cut) == row["expect"], text
        elif "choices" in row:
            assert parse_choice(text, row["choices"], cut=cut) == row["expect"], text
        else:
            assert is_refusal(text) == row["expect"], text


@pytest.mark.parametrize("half", real_replies.HALVES)
def test_real_replies(real_data, half):
    counts = real_replies.tally(real_replies.replies(real_data, half))
    for source, right, false in [
        (real_replies.CLASSES, 0.99, 0.002),
        ("zeroeval-prose", 0.94, 0.02),
    ]:
        count = counts[source]
        assert count["right"] >= right * count.total() and count["false"] <= false * count.total()


def test_shared_replies(real_data):
    def parse(row):
        if not row["choices"]:
            return parse_number(row["text"], 0, 5)
        return parse_choice(row["text"], {text: [text] for text in row["choices"]})

    rows = read_rows(real_data / "replies.jsonl")
    assert rows
    assert [row for row in rows if parse(row) != row["expect"]] == []


def test_json_is_read_under_the_given_key_first():
    reply = '{"answer": "Yes, it will", "relevant": "no", "sure": "yes"}'
    assert parse_choice(reply, YES_NO, key="relevant") == "false"
    assert parse_number('{"fluency": 2, "score": 4}', 0, 5, key="fluency") == 2


def test_the_gold_columns_name_may_follow_a_label():
    choices = {"billing": ["billing"], "blue team": ["blue team"]}
    assert parse_choice("Billing team.", choices, key="team") == "billing"
    assert parse_choice("It is for the blue team.", choices, key="team") == "blue team"
    assert parse_choice("Billing nicht.", choices, key="team") is None


def test_label_names_are_not_matched():
    assert parse_choice("true", YES_NO) is None
    assert parse_choice("choice1", {"choice1": ["A"], "choice2": ["B"]}) is None


def test_spelling_decides_between_choices_that_differ_in_case():
    choices = {"company": ["Apple"], "fruit": ["apple"]}
    assert parse_choice("The answer is Apple.", choices) == "company"
    assert parse_choice("apple.", choices) == "fruit"
    assert parse_choice("APPLE", choices) is None


def test_a_text_shared_by_two_labels_is_no_answer():
    assert parse_choice("x", {"first": ["x"], "second": ["x"]}) is None


@pytest.mark.parametrize(
    ("reply", "low", "high", "expected"),
    [("-0.5", -1, 1, -0.5), ("8/10", 1, 10, 8), ("85%", 0, 100, 85), ("0", 1, 5, None)],
)
def test_other_scales(reply, low, high, expected):
    assert parse_number(reply, low, high) == expected


PREFIX = Prefix("text", "Answer with one of: no, yes.", (("Text: note 3\nLabel:", "yes"),))
SHOTS = PREFIX.text()
QUESTION = "Text: note 4\nLabel:"


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        (SHOTS + QUESTION + " no", "no"),
        (QUESTION + "no", "no"),
        (" ".join((SHOTS + QUESTION).split()) + " no", "no"),
        ("<s> " + SHOTS + QUESTION + " no", "no"),
        ("<bos>" + SHOTS + QUESTION + " no", "no"),
        ("<|user|>" + SHOTS + QUESTION + " no", "no"),
        ("[INST] " + SHOTS + QUESTION + " [/INST] no", "[/INST] no"),
        ("system\nYou are kind.\nuser\n" + SHOTS + QUESTION + "\nassistant\nno", "no"),
        ("user\n" + SHOTS + QUESTION + " no", "no"),
        ("You asked:\n" + QUESTION + " no", "no"),
        (SHOTS + QUESTION, ""),
        (SHOTS + "Text: no", ""),
        (SHOTS + "Text: note 9\nLabel: yes", ""),
    ],
)
def test_an_echo_of_the_prompt_is_dropped(reply, answer):
    assert without_echo(reply, PREFIX, QUESTION).strip() == answer


@pytest.mark.parametrize(
    "reply",
    [
        "no",
        " no\n\n" + SHOTS + QUESTION + " yes",
        "Answer: no\n\n" + QUESTION + " yes",
        "<think>" + QUESTION + " yes, or",
        "Answer with one of: no, yes. I say no.",
    ],
)
def test_what_is_no_echo_stays(reply):
    assert without_echo(reply, PREFIX, QUESTION) == reply


def test_an_echo_that_is_cut_off_in_the_passage_is_no_answer():
    question = "Yes, said the mayor, the ferry will run in winter.\nIs it so?"
    assert without_echo(question[:40], None, question) == ""
    assert without_echo("Yes", None, question) == "Yes"


def test_a_reply_that_recurs_is_read_once(monkeypatch):
    from promptbench_sg.scoring.parsing import reader

    calls, read = [], reader.read
    monkeypatch.setattr(reader, "read", lambda *args, **how: calls.append(1) or read(*args, **how))
    labels = {parse_choice("All in all, I pick yes.", dict(YES_NO)) for _ in range(50)}
    assert (labels, len(calls)) == ({"true"}, 1)


def test_a_bare_label_does_not_load_the_patterns():
    script = (
        "import sys; from promptbench_sg.scoring.parsing import parse_choice, parse_number;"
        "parse_choice('Yes.', {'true': ['yes']}); parse_number('3.5', 0, 5);"
        "assert 'promptbench_sg.scoring.parsing.cues' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True, cwd=ROOT)
