"""Replies that are easy to misread, each on its small task. All are model-written."""

import pytest
from helpers.own_tasks import CASES, run_saying, score

from promptbench_sg import InputError

IN_PROSE = (
    'Here it is:\n```json\n{\n "reasoning": "He spends 12\n and then 5",\n "answer": "21"\n}\n```\n'
    "The steps:\n1. Add the costs\n2. Take them off\n3. Report what is left"
)
DECLINED = "Kim has 2 aunts. Their children are not listed.\n\nAnswer: It cannot be determined."
DOUBT = (
    "The report says that it is unclear whether the drug works. That is fair.\n\n"
    "Therefore, the report contains no error."
)
KETTLE = "The water boils away if a kettle is left on"


def outcome(case, item, reply, **options):
    [result] = run_saying(str(CASES / f"{case}.toml"), reply, **options).results
    record = result.records[item]
    return record.prediction, result.task.answer.correct(record)


@pytest.mark.parametrize(
    ("case", "item", "reply", "reading"),
    [
        ("minus", 0, "So 30 - 12 = 18 jars are left.", "18"),
        ("minus", 1, "Answer: $80 - $15 = $65", "65"),
        ("minus_formula", 0, r"\boxed{x^2 - 1}", "x^2 - 1"),
        ("minus_formula", 1, "Answer: y = 2x - 5", "y = 2x - 5"),
        ("last_number", 1, "He needs 40 tiles to cover the 2 floors.", "40"),
        (
            "last_number",
            2,
            "She gives 3 pens away, which means she has 17 minus 3 = 14 pens.",
            "14",
        ),
        ("last_number", 3, "The share is 66.67%, which rounds to 67%.", "67"),
        ("number_forms", 0, "The answer is 2 1/2.", "2.5"),
        ("number_forms", 1, r"The answer is 1.5 \times 10^3.", "1500"),
        ("number_forms", 2, "The result is –8.", "-8"),
        ("json_in_prose", 0, IN_PROSE, "21"),
        ("foreign_numbers", 0, "Die Antwort ist 2,5.", "2.5"),
        ("foreign_numbers", 1, "La réponse est 1 200.", "1200"),
        ("foreign_numbers", 2, "答案是9。", "9"),
        ("foreign_numbers", 3, "答案是 4。\n\n问题：有几只猫？\n答案是 3。", "4"),
        ("phrase_cut", 0, f"{KETTLE}.", KETTLE),
        ("phrase_cut", 1, "Answer: Reed v. Marsh County", "Reed v. Marsh County"),
        ("phrase_cut", 2, "The artist Ida Lund is credited with painting the ceiling.", "Ida Lund"),
        ("multi_letters", 0, "AC", ("A", "C")),
        ("multi_letters", 1, "A and D are correct; B and C are wrong.", ("A", "D")),
        ("multi_letters", 2, "A. True\nB. False\nC. True\nD. False", ("A", "C")),
        ("multi_letters", 3, "A quick check shows B.", ("B",)),
        ("doubt_in_reasoning", 0, DOUBT, "contains no error"),
        ("boxed_before_verdict", 0, "I get $\\boxed{12}$.\n\nFinal verdict: correct", "correct"),
        ("glued_label", 0, "The answer is Option 1.", "option1"),
        ("glued_label", 1, "Option 2", "option2"),
        ("foreign_class", 0, "iyi", "İyi"),
    ],
)
def test_a_reply_is_read_and_right(answers, case, item, reply, reading):
    assert outcome(case, item, reply) == (reading, True)


@pytest.mark.parametrize(
    ("case", "reply"),
    [("last_number", "She walks 45 km in 3 days."), ("declined_number", DECLINED)],
)
def test_a_reply_has_no_answer(answers, case, reply):
    assert outcome(case, 0, reply) == (None, False)


@pytest.mark.parametrize("answer", ["text", "math"])
@pytest.mark.parametrize(("item", "reply"), [(0, "2x+1"), (1, "C"), (2, "[1,2)")])
def test_what_only_resembles_the_gold_is_wrong(answers, answer, item, reply):
    assert outcome("false_match", item, reply, answer=answer) == (reply, False)


def test_golds_in_latex_need_the_kind_for_formulas(answers):
    with pytest.raises(InputError, match=r"golds are formulas.*--answer math"):
        outcome("latex_gold", 0, "7")
    boxed = r"So it is $\boxed{\frac{3}{4}}$."
    assert outcome("latex_gold", 0, boxed, answer="math") == (r"\frac{3}{4}", True)
    assert outcome("latex_gold", 1, "The answer is $7$.", answer="math") == ("7", True)


@pytest.mark.parametrize(
    ("case", "replies", "expected"),
    [
        ("foreign_letter", ["Die richtige Antwort ist C."] * 2, 100),
        ("unanswerable", ["Ana", "Ana"], 50),
        ("unanswerable", ["Ana", "The passage doesn't say who sold it."], 100),
        ("points_thousands", ["1250", "11500.75", "2.5"], 100),
        ("points_thousands", ["1.250", "11.500,75", "2,5"], 100),
        ("points_thousands", ["1.25", "11.5", "25"], 0),
        ("label_period", ["delivery", "delivery", "billing"], 100),
        ("twin_option", ["C", "C"], 100),
        ("twin_option", ["B", "A"], 0),
    ],
)
def test_a_whole_run(answers, case, replies, expected):
    run = run_saying(str(CASES / f"{case}.toml"), lambda record: replies[int(record.id)])
    assert score(run) == expected
