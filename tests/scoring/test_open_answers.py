"""Free answers and sets of labels: reading a reply, and telling whether it is right."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from promptbench_sg.core import formulas
from promptbench_sg.core.short_answers import is_cut_from, same_answer, token_f1
from promptbench_sg.scoring.readers import parse_formula, parse_labels, parse_phrase, parse_quantity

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
        ("The answer is 2½ cups.", "2.5"),
        ("The answer is negative 5.", "-5"),
        ("So $\\boxed{1,\\!000}$", "1,000"),
        ("Es sind 1.250.000 Eier.", "1250000"),
        ("Answer: 18 eggs in 7 boxes", "18"),
        ("The answer is 12. Wait, 9 + 9 = 18.", "18"),
        ("She has 18. Check: 18 - 9 = 9.", "18"),
        ("18 eggs are in there. There are 9 in each of 2 boxes.", "18"),
        ("There are 18 eggs. I am 100% sure.\nConfidence: 0.9", "18"),
        ("The answer is 18.\n\nIf there were 3 boxes, the answer would be 27.", "18"),
        ("Since 3 are broken, she needs exactly 1 box", "1"),
        ("She finished in 7 - 1 = 6th place.", "6"),
        ('{"eggs": 18, "confidence": 0.9}', "18"),
        ('It is 5, I think. {"answer": 1,200}', "1,200"),
        ('{"eggs": 18, "boxes": 2}', None),
        ('{"answer": null, "reasoning": "9 + 9 = 18"}', None),
        ("\\boxed{18} or \\boxed{19}", None),
        ("The answer is 18 - 3", None),
        ("The answer is 3\\sqrt{2}", None),
        ("The answer is 2**3", None),
        ("The answer is 5k", None),
        ("The answer is 2 hours 30 minutes", None),
        ("It takes 150 minutes, or 2.5 hours.", None),
        ("He has 5 apples and 7 pears.", None),
        ("It is more than 20.", None),
        ("We have 9 + 3 = 12. Then we multiply that by 2.", None),
        ("They hold 18 eggs. If there were 3 boxes, there would be 27.", None),
        ("Kim has 4 aunts. Without more, I cannot determine the number.", None),
        ("Sorry, I can't help with 2 boxes.", None),
        ("Die Antwort ist nicht 5.", None),
        ("Die Antwort ist 1.250.", None),
        ("It is not possible to tell. We only know that Kim has 4 aunts.", None),
        ("I don't think it is 18.", None),
        ("It is 1,200k", None),
        ("Either 18 or 19.", None),
        ("x = 3 or x = 4", None),
        ("x = ±7", None),
        ("More than 100.", None),
        ("At least 6.", None),
        ("Do you mean the 3 cracked ones too?", None),
        ("There are 18. Shall I do 5 more?", "18"),
        ("As of my 2023 cutoff I don't have that.", None),
        ("Assuming no eggs broke, there are 18 (not counting spares).", "18"),
        ("I can't tell. If a box had 10, there would be 20.", None),
        ("Error 429: too many requests", None),
        ("```python\nprint(round(total, 3))\n```", None),
        ("```python\nprint(9 * 2)\n```\n```output\n18\n```", "18"),
        ("The answer is 3 dozen.", None),
        ("Die Antwort ist 3 Millionen.", None),
        ("The answer is 5! = 120.", "120"),
        ("Each has 7, so they have fourteen.", None),
        ("9 * 2 = 18. Dividing back, 18 / 2 = 9.", None),
        ("It's now minus 7 degrees.", "-7"),
        ("It is the total minus 7.", None),
        ("The answer is 15/2 or 7.5.", "15/2"),
        ("It makes 18. Let me know if you want it for 52 boxes!", "18"),
        ("It makes 18.\n\nNote: with spares it would be 20.", "18"),
        ("I do not know.", None),
        ("", None),
    ],
)
def test_an_exact_number(reply, expected):
    assert parse_quantity(reply, SUM) == expected


@pytest.mark.parametrize(
    ("question", "reply", "expected"),
    [
        ("How many did not pass?", "12 students did not pass.", "12"),
        ("How many buses are needed?", "At least 4 buses.", "4"),
        ("How many dozen eggs?", "She has 3 dozen eggs.", "3"),
        ("How many minutes?", "It takes 1 hour and 30 minutes.", None),
        ("How many pupils failed?", "12 pupils failed, which is 40%.", None),
        ("How many bones has a hand?", "A hand has 27 bones. Each finger adds 3.", "27"),
        ("When did the ship sink?", "The ship sank in 1912. It was found in 1985.", None),
        ("In what year did it sink?", "It sank on April 15, 1912.", "1912"),
        ("Add 4% to 500. What is the total?", "**Total: $520**\n- Interest: $20", "520"),
        ("It costs 9. What does Al pay?", "Al pays $72. He gets 8 boxes.", None),
        ("It costs 9. What does Al pay?", "Al pays **$72**. A tip takes it to $75.", None),
        ("It costs 9. What does Al pay?", "He buys 8 boxes. Al pays $72.", "72"),
        ("It holds 640, and is 35% full. How much is in it?", "224, leaving 416 empty.", None),
        ("Al has $20. How much is left?", "He spends 5 + 3 = 8, leaving $12.", "12"),
        ("Of 7 crates, how many figs remain?", "He had 168 figs, and 73 remain.", None),
    ],
)
def test_the_question_tells_whether_a_number_answers_it(question, reply, expected):
    assert parse_quantity(reply, question) == expected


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
        ("Who wrote Hamlet?", '{"author": "Marlowe", "reason": "A guess"}', "Marlowe"),
        ("Who wrote Hamlet?", "Marlowe? No, Bacon.", None),
        ("Who wrote Hamlet?", "Marlowe. Wait, it was Bacon.", None),
        ("Who wrote Hamlet?", "Marlowe, not Bacon.", "Marlowe"),
        ("Who wrote Hamlet?", "Marlowe (a playwright)", "Marlowe"),
        ("Who wrote Hamlet?", "Marlowe (or Bacon)", "Marlowe (or Bacon)"),
        ("Who is older, Ann or Bo?", "Ann is older than Bo.", "Ann"),
        ("Who is older, Ann or Bo?", "Ann is younger than Bo.", None),
        ("When did the war end?", "It ended in May 1945.", "May 1945"),
        ("Who wrote Hamlet?", "1. Marlowe\n2. Bacon", None),
        ("Who wrote Hamlet?", "As an AI, I have no view. It was Marlowe.", None),
        ("When was Ann refused entry?", "Ann Lee was refused entry in May 1972.", "May 1972"),
        ("In which year did it open?", "Work ended and it opened on 3 May 1972.", "1972"),
        ("When did it open?", "Not in 1972.", "Not in 1972"),
        ("When did it open?", "Soon after the war in 1972.", "Soon after the war in 1972"),
        ("Who wrote Hamlet?", "Marlowe wrote Hamlet for the Globe in 1601.", "Marlowe"),
        ("Who wrote Hamlet?", "It was written by Marlowe, a spy.", "Marlowe"),
        ("Who wrote Hamlet?", "It was praised by Marlowe.", "praised by Marlowe"),
        ("Who wrote Hamlet?", "Marlowe wrote Faustus.", "Marlowe wrote Faustus"),
        ("Who wrote Hamlet?", "The passage says that Marlowe wrote Hamlet.", "Marlowe"),
        ("Who wrote Hamlet?", "Who wrote Hamlet?\n\nMarlowe 🎭", "Marlowe"),
        ("Where is the Louvre?", "In Paris.", "Paris"),
        ("Who painted it?", "It was painted by the Dutch artist Ida Lund.", "Ida Lund"),
        ("What is the largest sea?", "Coral is the largest sea on Earth.", "Coral"),
        ("What is the largest sea?", "The largest sea is Coral, covering a third.", "Coral"),
        ("How tall is it?", "330 metres tall", "330 metres"),
        ("Which gas is it?", "They take in **ozone (O₃)** there.", "ozone"),
        ("Which planet is red?", "Mars, due to its dust.", "Mars"),
        ("What is a young owl called?", "A young owl is called an owlet.", "an owlet"),
        ("Name the largest sea.", "Largest sea: Coral Sea", "Coral Sea"),
        ("Name the largest sea.", "Myth: Coral Sea", "Myth: Coral Sea"),
        ("Which song was it?", "I Can't Help Myself", "I Can't Help Myself"),
        ("Which song was it?", "I can't help with that.", None),
        ("How many firms are led by women?", "As of 2021, 32 firms are led by women.", "32"),
        ("What is the sum?", "The answer is $7$.", "7"),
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
        ("9 apples", "9 (apples)", True),
        ("2.5", "2 1/2", True),
        ("over 1,500,000", "over 1.5 million", True),
        ("x^2-1", "x^2 - 1", True),
        ("J.R.R. Tolkien", "J. R. R. Tolkien", True),
        ("ışık", "IŞIK", True),
        ("x^2 + 1", "x^2 - 1", False),
        ("x + 1/2", "(x + 1)/2", False),
        ("B", "B-", False),
        ("A", "A*", False),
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


def test_a_phrase_that_was_cut_from_the_gold():
    assert is_cut_from("Ming dynasty", "Ming", "The Ming Dynasty completed it.")
    assert not is_cut_from("New York", "York", "York. It is not New York.")
    assert not is_cut_from("New York", "York", "It is York.")


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (r"First \boxed{1}. So $\boxed{\frac{1}{\sqrt{x^{2}}}}$", r"\frac{1}{\sqrt{x^{2}}}"),
        ("Final answer:\n\\[\n\\frac{1}{2}\n\\]\nI hope that helps.", r"\frac{1}{2}"),
        (r"We get $x = 3$, so the area is $9\pi$.", r"9\pi"),
        ("The answer is $5$, since $2+3=5$.", "5"),
        ("The roots are $1$ and $2$.", "1, 2"),
        ("The area is 2x + 2.", "2x + 2"),
        ("I cannot solve this. The first step gives $x + 1$.", None),
        (r'{"answer": "\frac{1}{2}"}', r"\frac{1}{2}"),
        ("She has 18 eggs.", "18"),
        ("A = πr² = 16π", "A = πr² = 16π"),
        ("It is $1$ or $2$.", None),
        ("It has 2x + 1 apples.", None),
        ("I cannot determine $x$.", None),
    ],
)
def test_a_formula(reply, expected):
    assert parse_formula(reply, SUM) == expected


@pytest.mark.parametrize(
    ("given", "gold", "same"),
    [
        ("sqrt(2)/2", r"\frac{1}{\sqrt{2}}", True),
        ("x² + 2x + 1", "(x+1)^2", True),
        ("156", r"156^\circ", True),
        ("371043400", r"371,\!043,\!400", True),
        ("1.5", r"x = \frac{3}{2}", True),
        ("0.33", "1/3", False),
        ("(3,2)", "(2,3)", False),
        ("won", "now", False),
    ],
)
def test_when_two_formulas_are_the_same(given, gold, same):
    assert formulas.same_formula(given, gold) == same


def test_a_formula_that_never_ends_is_wrong_on_any_thread(monkeypatch):
    formulas._JUDGE.stop()
    monkeypatch.setattr(formulas, "_SECONDS", 1.0)
    with ThreadPoolExecutor(1) as pool:
        found = pool.map(formulas.same_formula, ["9^{9^{9^{9^9}}}", "1+6"], ["7", "7"], timeout=60)
        assert list(found) == [False, True]
    formulas._JUDGE.stop()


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
        ("| Label | Applies |\n|---|---|\n| joy | Yes |\n| anger | No |", "joy"),
        ("✅ joy\n❌ anger", "joy"),
        ("None of them.", ""),
        ("[]", ""),
        ("How enjoyable, 4.5 stars", None),
    ],
)
def test_a_set_of_labels(reply, expected):
    found = parse_labels(reply, EMOTIONS, "Text: x\nLabel:")
    assert found == (None if expected is None else tuple(expected.split()))


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("The answer is AC.", "AC"),
        ("A. tin\nC. Vitamin B", "AC"),
        ("tin and wool", "AB"),
        ('{"picks": ["A", "C"], "reason": "unlike B"}', "AC"),
        ("The correct options are A and C. Option B is a textile.", "AC"),
        ("Die Antwort ist A, C.", "AC"),
        ("A is a metal. B is a textile.", None),
        ("A, aber nicht B", None),
        ("A or B", None),
        ("A, and maybe C", None),
    ],
)
def test_a_set_of_letters(reply, expected):
    texts = {"A": "tin", "B": "wool", "C": "Vitamin B"}
    found = parse_labels(reply, {x: x for x in texts}, "", aliases=texts)
    assert found == (expected and tuple(expected))


@pytest.mark.parametrize(
    "piece",
    ["1", "1,", "1 ", "answer: ", "**", "\\boxed{", "joy not ", "a is ", "[", "$", '{"a":', "1. "],
)
def test_no_reply_takes_long(piece):
    started, reply = time.process_time(), piece * 100_000
    parse_quantity(reply, SUM), parse_labels(reply, EMOTIONS, SUM), parse_formula(reply, SUM)
    same_answer(parse_phrase(reply, SUM) or "", "1 a")
    assert time.process_time() - started < 10  # quadratic work would take many minutes
