"""Layouts that need more than a label column: nesting, chats, distractors and maps of labels."""

import json
import re
from collections import Counter

import pytest
from helpers import stand_ins
from helpers.own_tasks import (
    CASES,
    examples,
    gold_as_asked,
    golds,
    labelled,
    own_task,
    run_saying,
    score,
    task_file,
    warnings,
    write,
)

from promptbench_sg import InputError, evaluate, load_prompt
from promptbench_sg.tasks.own import load_task
from promptbench_sg.tasks.packed import packed, unpacked


def case(name):
    return load_task(CASES / f"{name}.toml")


def test_a_question_gets_the_context_that_it_is_nested_in():
    first, second = examples(case("nested_qa"))
    shared = {"title": "Mill", "context": "Ana built the mill in 1901."}
    assert first.fields == shared | {"id": "0", "question": "Who built it?"}
    assert (first.gold, second.gold, first.cluster) == ("Ana", "1901", second.cluster)
    document = json.loads((CASES / "nested_qa.json").read_text())
    with pytest.raises(InputError, match=r"unknown list of rows 'qa'\. Did you mean 'qas'"):
        own_task(document, 'rows = "data.paragraphs.qa"')


def paragraph(n):
    asked = {"question": "Who built it?", "answers": [{"text": f"Ana {n}"}], "is_impossible": False}
    guess = {"answers": [], "plausible_answers": [{"text": "Ana"}], "is_impossible": True}
    return {
        "context": f"Ana {n} built mill {n}.",
        "qas": [asked, {"question": "Who sold it?"} | guess],
    }


@pytest.mark.parametrize(
    ("data", "name"),
    [
        ({"version": 2, "data": [{"paragraphs": [paragraph(n) for n in range(3)]}]}, "a.json"),
        ("\n".join(json.dumps(paragraph(n)) for n in range(3)), "a.jsonl"),
    ],
)
def test_squad_2_needs_no_rows_and_scores_what_has_no_answer(answers, data, name):
    path = str(task_file(data, 'label = "answers"\nanswer = "text"', name))
    run = run_saying(path, gold_as_asked, shots=4)
    assert (score(run), run.summary["results"][0]["n_scored"]) == (100, 6)
    asked = stand_ins.ASKED[-1]
    assert asked.prefix.instruction.endswith("cannot be answered, answer: unanswerable.")
    assert "unanswerable" in {shown for _, shown in asked.prefix.shots}
    assert not re.search("(?i)impossible|plausible", asked.text())
    assert score(run_saying(path, "There is no answer in the passage.")) == 50


def test_an_empty_list_can_mean_no_label():
    assert golds(labelled([["a"], []], 'answer = "text"\nmissing = ["[]"]')) == ["a", None]
    rows = [{"q": "x", "answers": [{"text": "a"}]}, {"q": "y", "answers": []}]
    assert golds(own_task(rows, 'answer = "text"\nlabel = "answers.text"')) == ["a", "unanswerable"]
    assert warnings(labelled([["a"], []], 'answer = "text"\nmissing = []')) == ""
    write("a.json", [{"q": "x", "label": ["a"]}]), write("b.json", [{"q": "y", "label": []}])
    task = load_task(write("t.toml", 'train = "a.json"\ntest = "b.json"\nanswer = "text"'))
    assert golds(task) == [None]


SCIENCE = [
    {"q": f"Which is {n}?", "right": f"r{n}", "w1": f"x{n}", "w2": f"y{n}"} for n in range(60)
]
BESIDE = 'label = "right"\nchoices = ["right", "w1", "w2"]'


def test_a_right_answer_beside_distractors_gets_a_seeded_place(answers):
    tin, owl = examples(case("right_answer_column"))
    assert [x.fields["options"][x.gold] for x in (tin, owl)] == ["tin", "owl"]
    assert list(tin.fields) == ["question", "options"] and list(tin.fields["options"]) == [*"ABC"]
    found = golds(own_task(SCIENCE, BESIDE))
    assert min(Counter(found)[letter] for letter in "ABC") >= 10
    assert golds(own_task(SCIENCE[::-1], BESIDE)) == found[::-1]
    path = str(task_file(SCIENCE, BESIDE))
    assert score(run_saying(path, gold_as_asked, shots=2, sampler="balanced")) == 100


@pytest.mark.parametrize(
    ("wrong", "setting"),
    [
        (["None of the above", "oak"], ""),
        ("['None of the above', 'oak']", ""),
        ("None of the above; oak", 'separator = ";"'),
    ],
)
def test_distractors_in_one_column(wrong, setting):
    rows = [{"q": "Which?", "right": "tin", "wrong": wrong}]
    [item] = examples(own_task(rows, f'label = "right"\nchoices = ["right", "wrong"]\n{setting}'))
    options = item.fields["options"]
    assert (options[item.gold], options["C"]) == ("tin", "None of the above")


def test_a_gold_that_always_comes_first_is_moved(answers):
    rows = [row | {"label": "A"} for row in SCIENCE]
    path = str(task_file(rows, 'choices = ["right", "w1", "w2"]'))
    assert 15 < score(run_saying(path, "A")) < 55 and score(run_saying(path, gold_as_asked)) == 100
    with pytest.raises(InputError, match="always has the right option at the same place"):
        evaluate("fake:m", path, template="{{ q }} {{ right }}, {{ w1 }} or {{ w2 }}?")


@pytest.mark.parametrize(
    ("options", "gold", "setting"),
    [
        *((["oak", "tin", "zinc"], x, "") for x in ("BC", "B, C", ["tin", "zinc"], [0, 1, 1])),
        (["oak", "tin", "zinc"], [1, 2], "first_index = 0"),
        ({"zinc": 1, "oak": 0, "tin": 1}, "", ""),
    ],
)
def test_several_right_options(options, gold, setting):
    rows = [{"q": "Metals?", "o": options} | ({"label": gold} if gold else {})]
    [item] = examples(own_task(rows, f'answer = "labels"\nchoices = "o"\n{setting}'))
    assert (item.fields["options"], item.gold) == (
        {"A": "oak", "B": "tin", "C": "zinc"},
        ("B", "C"),
    )


def test_several_right_options_in_a_run(answers):
    def letters(record):
        return " and ".join(record.question.choices[label] for label in record.gold)

    path = str(CASES / "multi_with_choices.toml")
    run = run_saying(path, letters, shots=1, vary="order:2")
    assert {each["score"] for each in run.summary["results"]} == {100}
    prompt = load_prompt(run_saying(path, "A"))
    item = {"question": "Which?", "options": {"A": "tin", "B": "oak", "C": "zinc"}}
    assert "A. tin\nB. oak\nC. zinc" in prompt.messages(item)[-1]["content"]
    assert prompt.read("tin and zinc", item) == ("A", "C")


def test_options_that_speak_of_the_others_keep_their_meaning(answers):
    run = run_saying(str(CASES / "above.toml"), "A", vary="order:3")
    metals, fruit = ({x.records[n].question.text for x in run.results} for n in (0, 1))
    assert len(metals) > 2 and all("D. All of the above" in text for text in metals)
    assert all("A. pear\nB. plum\nC. Both A and B" in text for text in fruit)


def test_items_differ_in_a_column_named_options(answers):
    assert warnings(case("options_column")) == ""
    assert score(run_saying(str(CASES / "options_column.toml"), "A", shots=1)) == 50


def test_one_text_a_line():
    found = [(x.fields["text"], x.gold) for x in examples(case("text_lines"))]
    assert found == [("Oh, good, it works", "1"), ("This is awful", "0"), ("What a day", "1")]
    write("gold", "a\nb\nc\n")
    task = own_task('"Hi\tthere\n\nBye\n', 'columns = ["text"]\nlabel_file = "gold"', "a.txt")
    assert [(x.fields["text"], x.gold) for x in examples(task)] == [
        ('"Hi\tthere', "a"),
        ("Bye", "c"),
    ]


def test_a_map_of_labels():
    assert golds(case("score_map")) == [("bread",), ("bread", "eggs")]
    task = labelled(["{'a': True, 'b': False}", '{"a": "0", "b": 0}'], 'answer = "labels"')
    assert (task.labels, golds(task)) == (("a", "b"), [("a",), ()])
    assert golds(labelled([{"a": 1, "b": 0}, {"a": 0, "b": 1}])) == ["a", "b"]
    with pytest.raises(InputError, match=r"gives 'a' the value 0\.7"):
        labelled([{"a": 0.7, "b": 0}], 'answer = "labels"')


def test_a_chat_is_its_own_prompt(answers):
    assert score(run_saying(str(CASES / "chat_rows.toml"), gold_as_asked)) == 100
    assert stand_ins.ASKED[0].question == "I was charged twice"
    turns = [("system", "Be brief."), ("human", "Hi"), ("gpt", "Hello"), ("human", "Broken?")]
    rows = [
        {"conversations": [{"from": x, "value": y} for x, y in [*turns[:end], ("gpt", gold)]]}
        for end, gold in [(2, "no"), (4, "yes")]
    ]
    run = run_saying(rows, "yes", shots=1)
    record = run.results[0].records[1]
    assert record.prefix.instruction == "Be brief.\n\nAnswer with one of: no, yes."
    assert record.question.text == "User: Hi\nAssistant: Hello\nUser: Broken?\nAssistant:"
    assert (record.prefix.shots, score(run)) == ((("Hi", "no"),), 50)


def test_a_pack_that_lacks_newer_fields_opens():
    stored = json.loads(json.dumps(packed(case("minus"), ["val"], ())))
    del stored["task"]["gold_column"], stored["task"]["lacks"]
    assert golds(unpacked(stored, "pack")) == ["18", "65"]
