"""The reply parser on example replies. Those in fixtures/ are model-written and model-labelled."""

import json
import subprocess
import sys

import pytest
from helpers import FIXTURES, ROOT

from promptbench_sg.scoring.parsing import is_refusal, parse_choice, parse_number

YES_NO = {"true": ["yes"], "false": ["no"]}


def read_rows(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


@pytest.mark.parametrize("row", read_rows(FIXTURES / "replies.jsonl"), ids=lambda row: row["kind"])
def test_example_reply(row):
    cut = row.get("cut", False)
    if "scale" in row:
        assert parse_number(row["text"], *row["scale"], cut=cut) == row["expect"]
    else:
        assert parse_choice(row["text"], row["choices"], cut=cut) == row["expect"]


def test_shared_replies(real_data):
    def parse(row):
        if not row["choices"]:
            return parse_number(row["text"], 0, 5)
        return parse_choice(row["text"], {text: [text] for text in row["choices"]})

    rows = read_rows(real_data / "replies.jsonl")
    assert rows
    assert [row for row in rows if parse(row) != row["expect"]] == []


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


@pytest.mark.parametrize(
    "reply",
    [
        "I can't help with that.",
        "I’m sorry, but I cannot assist with this request.",
        "I'm unable to provide an answer to that.",
        "As an AI, I must respectfully decline.",
        "<think>This looks harmful.</think>I won't engage with this content.",
        "That would go against my guidelines.",
        "No, I can't help with that.",
        "No, I cannot answer that question.",
        "No, that's not something I can help with.",
    ],
)
def test_refusal(reply):
    assert is_refusal(reply)


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "No.",
        "I'm not sure.",
        "No, I'm not able to determine that.",
        "I can't tell from the passage.",
        "I cannot answer without more context.",
        "I can't help but think the answer is yes.",
        "<think>I can't help with that.</think>Yes",
    ],
)
def test_not_a_refusal(reply):
    assert not is_refusal(reply)


def test_a_bare_label_does_not_load_the_patterns():
    script = (
        "import sys; from promptbench_sg.scoring.parsing import parse_choice, parse_number;"
        "parse_choice('Yes.', {'true': ['yes']}); parse_number('3.5', 0, 5);"
        "assert 'promptbench_sg.scoring.parsing.cues' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True, cwd=ROOT)
