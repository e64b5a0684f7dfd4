"""Items that get the same reply are each read against their own question."""

import pytest

from promptbench_sg.core.cell import Cell
from promptbench_sg.core.messages import Question
from promptbench_sg.core.record import Record
from promptbench_sg.core.task import Task
from promptbench_sg.scoring.decide import decide

LETTERS, NO_ALIASES = {"cat": "A", "dog": "B"}, {}


def predictions(*replies):
    task = Task("pets", ("accuracy",), tuple(LETTERS))
    records = [
        Record(str(number), "cat", status="unparsed", reply=reply, finish=finish, question=question)
        for number, (question, reply, finish) in enumerate(replies)
    ]
    cell = Cell("model", "template", scoring="generate")
    return [each.prediction for each in decide(records, task, cell)]


@pytest.mark.parametrize(
    ("reply", "first", "second"),
    [
        ("A", (LETTERS, NO_ALIASES), ({"cat": "B", "dog": "A"}, NO_ALIASES)),
        ("Rex", (LETTERS, {"cat": "Rex", "dog": "Bo"}), (LETTERS, {"cat": "Bo", "dog": "Rex"})),
    ],
)
def test_the_same_reply_names_another_label_where_the_options_differ(reply, first, second):
    replies = [(Question("Which pet?", *options), reply, "stop") for options in (first, second)]
    assert predictions(*replies, *replies) == ["cat", "dog", "cat", "dog"]


def test_a_reply_that_was_cut_is_not_read_as_the_same_words_were_when_whole():
    question = Question("Which pet?", {"cat": "cat", "dog": "dog"})
    reply = "Let me think step by step. It purrs, so it is a cat"
    assert predictions((question, reply, "stop"), (question, reply, "length")) == ["cat", None]


@pytest.mark.parametrize("scoring", ["generate", "logit"])
def test_an_item_that_is_too_long_stays_so(scoring):
    record = Record("0", "cat", status="too_long", question=Question("Which?", LETTERS))
    cell = Cell("model", "template", scoring=scoring)
    assert decide([record], Task("pets", ("accuracy",), tuple(LETTERS)), cell) == [record]
