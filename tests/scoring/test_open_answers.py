"""Free answers and sets of labels: reading a reply, and telling whether it is right."""

import time

import pytest

from promptbench_sg.core.short_answers import same_answer, token_f1
from promptbench_sg.scoring.readers import parse_labels, parse_phrase, parse_quantity

SUM = "Question: A box holds 9 eggs. How many are in 2 boxes?\nAnswer:"


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("18", "18"),
        ("$18.50.", "$18.50"),
        ("The answer is -1,800.", "-1,800"),
        ("There are 18 eggs in 2 boxes.", "18"),
        ("You have **3** fruits.", "3"),
        ("There are eighteen.", "18"),
        ("It comes to 1.5 million.", "1500000"),
        ("One box has 9. So 2 boxes have 2 * 9 = 18 eggs.", "18"),
        ("First 9 + 9.\n#### 18", "18"),
        ("We get $\\boxed{\\frac{1}{2}}$ after 3 steps", "1/2"),
        ("**Answer:** 18 (that is 3 times 6)", "18"),
        ("It is 18, because 6 times 3 is that, as is 17 + 1.", "18"),
        ("It is 18, not 19.", "18"),
        ("18\n\nEach of the 2 has 9.", "18"),
        (" 18\n\nQuestion: And 3 boxes?\nAnswer: 27", "18"),
        ("<think>The answer is 5</think>18 eggs", "18"),
        ('{"reasoning": "2 x 9", "answer": 18}', "18"),
        ("Either 18 or 19.", None),
        ("I do not know.", None),
        ("", None),
    ],
)
def test_an_exact_number(reply, expected):
    assert parse_quantity(reply, SUM) == expected


def test_a_reply_that_was_cut_off_has_no_result_yet():
    assert parse_quantity("Each box has 9, and so 2 boxes have 1", SUM, cut=True) is None
    assert parse_quantity("18\nEach box has", SUM, cut=True) == "18"
    assert parse_phrase("Let us first consider the", SUM, cut=True) is None
    assert parse_labels("joy, ang", EMOTIONS, "", cut=True) is None


@pytest.mark.parametrize(
    ("question", "reply", "expected"),
    [
        ("What is the capital of France?", "Paris", "Paris"),
        ("What is the capital of France?", 'I think it\'s "Paris".', "Paris"),
        ("What is the capital of France?", "The capital of France is Paris.", "Paris"),
        ("What is the capital of France?", "Paris is the capital of France.", "Paris"),
        ("What is the capital of France?", "Many would name **Paris** here.", "Paris"),
        ("What is the capital of France?", "Paris. It lies on the Seine.", "Paris"),
        ("What is the capital of France?", "Not Lyon. Therefore, it is Paris.", "Paris"),
        ("What is the capital of France?", "Lyon is big.\nAnswer: Paris, as all know", "Paris"),
        ("What is the capital of France?", "It is not Paris.", "not Paris"),
        ("What is the capital of France?", "Paris or Lyon", "Paris or Lyon"),
        ("What is the capital of France?", "I'm sorry, I don't know.", None),
        ("Who wrote Hamlet?", "Hamlet was written by W. Shakespeare.", "W. Shakespeare"),
        ("Who wrote Hamlet?", "Sure! Based on the text, it must be Marlowe.", "Marlowe"),
        ("Who wrote Hamlet?", "The author you want is Marlowe.", "Marlowe"),
        ("Who wrote Hamlet?", "Shakespeare wrote Hamlet.", "Shakespeare"),
        ("Which river is longest?", "Mississippi River", "Mississippi River"),
        (
            "Passage: Ann is the mayor of Rome.\nQ: Who leads?",
            "The mayor of Rome",
            "The mayor of Rome",
        ),
    ],
)
def test_a_phrase(question, reply, expected):
    assert parse_phrase(reply, f"Question: {question}\nAnswer:") == expected


@pytest.mark.parametrize(
    ("given", "gold", "same"),
    [
        ("the  U.S.A.", "USA", True),
        ("$1,250.00", "1250", True),
        ("0.5", "1/2", True),
        ("3,5", "3.5", True),
        ("1250.5", "1.250,5", True),
        ("1250.5", "1250,5", True),
        ("1,250", "1 250", True),
        ("twelve", "12", True),
        ("18 eggs", "18", True),
        ("Apollo 11.0", "apollo 11", True),
        ("(a)", "A", True),
        ("5 million", "5", False),
        ("-5", "5", False),
        ("3.5", "35", False),
        ("C", "C++", False),
        ("vitamin", "vitamin A", False),
        ("] )", "] ) )", False),
    ],
)
def test_when_two_answers_are_the_same(given, gold, same):
    assert same_answer(given, gold) == same


def test_token_f1():
    assert token_f1("the Eiffel Tower in Paris", "Eiffel tower") == pytest.approx(2 / 3)
    assert token_f1("北京", "北京市") == pytest.approx(0.8)
    assert token_f1("17", "18") == 0


EMOTIONS = {name: name for name in ("anger", "joy", "joy_of_life", "4", "27")}


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Joy, anger", "anger joy"),
        ("4,27", "4 27"),
        ('["joy of life"]', "joy_of_life"),
        ("Labels:\n- joy\n- anger\n\nThere is little joy of life.", "anger joy"),
        ("1. joy\n2. anger", "anger joy"),
        ("The text shows joy and anger.", "anger joy"),
        ("It shows joy, but not anger.", "joy"),
        ("There is no anger, only joy.", "joy"),
        ('{"anger": false, "joy": true}', "joy"),
        ("Anger is possible.\nAnswer: joy", "joy"),
        ("None of them.", ""),
        ("[]", ""),
        ("How enjoyable, 4.5 stars", None),
    ],
)
def test_a_set_of_labels(reply, expected):
    found = parse_labels(reply, EMOTIONS, "Text: x\nLabel:")
    assert found == (None if expected is None else tuple(expected.split()))


@pytest.mark.parametrize(
    "piece", ["1", "1,", "answer: ", "**", "\\boxed{", "joy not ", "a is ", "["]
)
def test_no_reply_takes_long(piece):
    started, reply = time.process_time(), piece * 100_000
    parse_quantity(reply, SUM), parse_labels(reply, EMOTIONS, SUM)
    same_answer(parse_phrase(reply, SUM) or "", "1 a")
    assert time.process_time() - started < 10  # quadratic work would take many minutes
