"""What holds for the reply parser on any input."""

import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from promptbench_sg.scoring.parsing import is_refusal, parse_choice, parse_number

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=300)

YES_NO = {"true": ["yes"], "false": ["no"]}
FRAGMENTS = [
    *("yes", "no", "A", "B", "not ", " or ", "Answer:", "Wait, ", "so ", "Question: ", "four"),
    *("<think>", "</think>", "<answer>", "</answer>", "\\boxed{", '{"answer": ', " point "),
    *(" scale of ", " to ", " and a half", "ſix", "İ", "是"),
    *("[ ]", "[x]", "Smith", ": no", "1.50"),
    *' \n.,:?-/*"{}[]()§015½',
]
fragments = st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join)
texts = st.text(max_size=40) | fragments
any_choices = st.dictionaries(st.text(max_size=3), st.lists(texts, max_size=3), max_size=4)


@seeded
@given(texts, any_choices | st.just(YES_NO), st.booleans())
def test_any_reply_gives_a_label_or_none(reply, choices, cut):
    assert parse_choice(reply, choices, cut=cut) in {None, *choices}


@seeded
@given(texts, st.booleans())
def test_any_reply_gives_a_score_on_the_scale_or_none(reply, cut):
    score = parse_number(reply, 0, 5, cut=cut)
    assert score is None or 0 <= score <= 5


@seeded
@given(texts)
def test_any_reply_is_a_refusal_or_not(reply):
    assert isinstance(is_refusal(reply), bool)


@seeded
@given(st.lists(texts, min_size=1, max_size=6, unique=True), st.booleans())
def test_a_bare_choice_parses_to_itself(options, cut):
    choices = {f"label{number}": [text] for number, text in enumerate(options)}
    for label, (text,) in choices.items():
        assert parse_choice(text, choices, cut=cut) == label


@seeded
@given(st.integers(0, 500), st.sampled_from(["{}", "Score: {}", "**{}/5**", '{{"answer": {}}}']))
def test_a_score_parses_to_itself(hundredths, layout):
    assert parse_number(layout.format(hundredths / 100), 0, 5) == hundredths / 100


@seeded
@given(st.integers(-4, 10), st.sampled_from(["{:.1f}", "Answer: {:.2f}"]), st.sampled_from(".,"))
def test_a_number_matches_its_choice_by_value(halves, layout, point):
    choices = {str(each): [f"{each / 2:g}"] for each in range(-4, 11)}
    assert parse_choice(layout.format(halves / 2).replace(".", point), choices) == str(halves)


@seeded
@given(texts)
def test_reasoning_does_not_change_the_answer(reasoning):
    assert parse_choice(f"<think>{reasoning}</think>No", YES_NO) == "false"


@pytest.mark.parametrize(
    "unit",
    ["*", "<think>", "{", "[", "[ ] ", "not ", "answer: ", " ", "1", "\n", "yes, ", "\\boxed{"],
)
def test_a_megabyte_of_repetition_does_not_hang(unit):
    reply = unit * (1_000_000 // len(unit))
    started = time.process_time()
    parse_choice(reply, YES_NO)
    parse_number(reply, 0, 5)
    is_refusal(reply)
    assert time.process_time() - started < 60  # quadratic work would take hours
