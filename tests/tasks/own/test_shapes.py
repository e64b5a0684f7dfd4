"""The shapes in which data sets are published, and rows that a program holds."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers.own_tasks import (
    CASES,
    examples,
    gold_as_asked,
    golds,
    own_task,
    run_saying,
    score,
    write,
)
from helpers.tables import CLEAN, EXPECTED, RECORDS, TABLE, items, parquet, workbook

from promptbench_sg import InputError
from promptbench_sg.tasks.own import load_task, task_from_rows
from promptbench_sg.tasks.registry import find_task

PAIRS = [["wake me, please", "alarm"], ["how warm is it", "weather"], ["ring at six", "alarm"]]
FRAME = pd.DataFrame(PAIRS, columns=["text", "label"])
COLUMNS = 'columns = ["text", "label"]'


@pytest.mark.parametrize(
    ("data", "settings", "name"),
    [
        (PAIRS, COLUMNS, "a.json"),
        ([["text", "label"], *PAIRS], "", "a.json"),
        ("\n".join(map(json.dumps, PAIRS)), COLUMNS, "a.jsonl"),
        ({"all": {"test": PAIRS, "train": []}}, f'{COLUMNS}\nrows = "all.test"', "a.json"),
        *((FRAME.to_json(orient=x), "", "a.json") for x in ("columns", "index", "split", "table")),
        (FRAME.to_dict("list"), "", "a.json"),
        ("".join(f"{y} {x}\n" for x, y in PAIRS), 'columns = ["label", "text"]', "a.all"),
        (
            "".join(f"{y}  {x}\n" for x, y in PAIRS),
            'columns = ["label", "text"]\ndelimiter = " "',
            "a",
        ),
        ("".join(f"{x} {y}\n" for x, y in PAIRS), COLUMNS, "a.txt"),
        ("".join(f"__label__{y} {x}\n" for x, y in PAIRS), "", "a.train"),
    ],
)
def test_shapes_of_a_table(data, settings, name):
    found = examples(own_task(data, settings, name))
    assert [[each.fields["text"], each.gold] for each in found] == PAIRS


def test_arrays_and_keys():
    assert golds(load_task(CASES / "pairs.toml")) == ["alarm", "weather"]
    assert items(load_task(CASES / "keyed.json")) == [
        ("101", {"q": "Is ice cold?"}, "yes"),
        ("102", {"q": "Is fire cold?"}, "no"),
    ]
    with pytest.raises(InputError, match=r"item 1: the row is an array.*columns = "):
        own_task(PAIRS)
    with pytest.raises(InputError, match="item 4: 1 value where 2"):
        own_task([*PAIRS, ["x"]], COLUMNS)


def test_splits_under_the_keys_of_one_file():
    task = own_task(
        {"a": PAIRS[:2], "b": PAIRS[2:]}, COLUMNS + '\nrows = {train = "a", test = "b"}'
    )
    assert (golds(task, "train"), golds(task)) == (["alarm", "weather"], ["alarm"])


@pytest.mark.parametrize("content", [CLEAN, json.dumps(RECORDS), parquet(TABLE), workbook()])
def test_a_file_with_no_suffix(content):
    write("reviews", content)
    assert items(find_task("reviews", "sentiment")) == EXPECTED


def test_one_with_no_header_either_says_what_it_needs():
    with pytest.raises(InputError, match="columns = "):
        find_task(str(CASES / "no_suffix"))


UNLABELLED = [{"id": key, "text": f"about {key}"} for key in "pqr"]


@pytest.mark.parametrize(
    "labels",
    [
        "yes\n\nno\n",
        "label\r\nyes\r\n\r\nno\r\n\r\n",
        '["yes", null, "no"]',
        '{"r": "no", "p": "yes"}',
        '{"id": "r", "label": "no"}\n{"id": "p", "label": "yes"}',
        "label,id\nno,r\nyes,p\n",
        "r\tno\np\tyes\n",
    ],
)
def test_labels_in_a_second_file(labels):
    write("gold", labels)
    assert golds(own_task(UNLABELLED, 'label_file = "gold"\nid = "id"')) == ["yes", None, "no"]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("yes\nno\n", "2 labels for 3 rows"),
        ("id,label\nr,no\nq,no\np,yes\n", "both have 'id'"),
        ('{"r": "no"}', "gives labels by id"),
    ],
)
def test_labels_that_may_not_line_up_are_refused(labels, message):
    write("gold", labels)
    with pytest.raises(InputError, match=message):
        own_task(UNLABELLED, 'label_file = "gold"')


def test_a_label_file_for_each_split_is_part_of_its_hash():
    write("a.json", UNLABELLED), write("b.json", UNLABELLED[:2]), write("a", "x\ny\nx\n")
    settings = 'train = "a.json"\nval = "b.json"\nlabel_file = '
    hashes = set()
    for labels in ("xy", "yx"):
        write("b", "\n".join(labels))
        task = load_task(write("t.toml", settings + '{train = "a", val = "b"}'))
        assert golds(task) == list(labels)
        hashes.add(task.load("val", None).sha256)
    assert len(hashes) == 2
    with pytest.raises(InputError, match="one for each split"):
        load_task(write("t.toml", settings + '"a"'))


def test_nested_fields():
    rows = [{"Q": {"stem": f"Why {x}?", "meta": {"id": x, "gold": x}}} for x in "ab"]
    task = own_task(rows, 'label = "q.meta.gold"\nid = "q.meta.id"')
    assert [(each.id, each.gold) for each in examples(task)] == [("a", "a"), ("b", "b")]
    assert examples(task)[0].fields["q"] == {"stem": "Why a?", "meta": {}}
    assert task.text_fields == ("q_stem",)
    rows = [{"q": "Who?", "answers": {"text": ["Ann", "Ann Lee"], "answer_start": [3, 3]}}]
    for label in ("answers", "answers.text"):
        task = own_task(rows, f'label = "{label}"\nanswer = "text"')
        assert items(task) == [("0", {"q": "Who?"}, ("Ann", "Ann Lee"))]


@pytest.mark.parametrize(
    ("options", "gold"),
    [
        ({"text": ["red", "blue"], "label": ["A", "B"]}, "B"),
        ({"text": ["red", "blue"], "label": ["1", "2"]}, 2),
        ([{"label": "B", "text": "blue"}, {"label": "A", "text": "red"}], "b"),
        ({"A": "red", "B": "blue"}, "blue"),
        (["A)red", "B)blue"], "B"),
        (["(a) red", "(b) blue"], "(b) blue"),
        (["1. red", "2. blue"], "2"),
        (["A)A)red", "B)B)blue"], "B"),
        ("['A. red' 'B. blue']", "B"),
    ],
)
def test_options_with_letters_of_their_own(options, gold):
    (item,) = examples(own_task([{"q": "?", "picks": options, "label": gold}], 'choices = "picks"'))
    assert (item.fields["options"], item.gold) == ({"A": "red", "B": "blue"}, "B")


def test_the_hubs_choices():
    found = examples(load_task(CASES / "hub_arc.toml"))
    assert [each.fields["options"][each.gold] for each in found] == ["steam", "tin", "milk"]


def test_equal_options_keep_their_letters_and_initials_are_none():
    rows = [{"q": "?", "picks": ["A)1", "B)2", "C)1", "D)3"], "label": gold} for gold in "CD"]
    assert golds(own_task(rows, 'choices = "picks"')) == [("A", "C"), "D"]
    rows = [{"q": "?", "picks": {"A": 12, "B": 7}, "label": "B"}]
    assert examples(own_task(rows, 'choices = "picks"'))[0].fields["options"]["B"] == "7"
    picks = [["A. Smith", "B. Jones"], ["Ann", "Bob"], ["1.5", "2.5"]]
    rows = [{"q": "?", "picks": each, "label": "A"} for each in picks]
    assert golds(own_task(rows, 'choices = "picks"')) == ["A. Smith", "Ann", "1.5"]


def test_rows_in_memory():
    for data in (RECORDS, TABLE, iter(RECORDS)):
        assert items(task_from_rows(data, "mine", {"label": "sentiment", "hide": None})) == EXPECTED
    rows = [{"x": np.array([1, 2]), "y": pd.NA, "label": np.int64(n)} for n in (0, 1)]
    task = task_from_rows({"train": rows, "validation": rows[1:]}, "mine")
    assert (task.name, items(task)) == ("mine", [("0", {"x": [1, 2], "y": ""}, "1")])
    named = pa.ipc.open_stream((CASES / "classlabel.arrow").read_bytes()).read_all()
    assert task_from_rows(named, "mine").labels == ("negative", "positive")
    for data, message in [([], "no rows"), ({"dev": rows}, "unknown split"), (3, "list of rows")]:
        with pytest.raises(InputError, match=message):
            task_from_rows(data, "mine")


REAL = {
    "gsm8k_test.jsonl": 'label = "answer"\nanswer = "text"',
    "goemotions_dev.tsv": 'columns = ["text", "label", "id"]\nid = "id"\nanswer = "labels"',
    "clinc_small.json": f'{COLUMNS}\nrows = "test"',
    "pubmedqa.json": 'label = "final_decision"\n'
    'hide = ["long_answer", "reasoning_required_pred", "reasoning_free_pred"]',
    "piqa_valid.jsonl": "label_file = '{folder}/piqa_valid-labels.lst'\n"
    'choices = ["sol1", "sol2"]\nfirst_index = 0',
    "TREC.test.all": 'columns = ["label", "question"]',
    "aqua_test.json": 'choices = "options"\nlabel = "correct"\nhide = ["rationale"]',
    "csqa_dev.jsonl": 'choices = "question.choices"\nlabel = "answerKey"\nid = "id"',
    "banking77_test.csv": 'label = "category"',
    "xcopa_val.it.jsonl": 'choices = ["choice1", "choice2"]\nfirst_index = 0\nid = "idx"',
    "mrpc-validation.arrow": 'id = "idx"',
    "asdiv.jsonl": 'label = "answer"\nanswer = "text"\nhide = ["formula"]',
    "svamp.jsonl": 'label = "Answer"\nanswer = "text"\nhide = ["Equation"]',
    "agieval_math.jsonl": 'label = "answer"\nanswer = "math"\nhide = ["other"]',
    "truthfulqa.csv": 'label = "answer"\nanswer = "text"\nhide = ["Correct Answers"]',
    "xquad_en.json": 'label = "answers"\nanswer = "text"',
    "klue_sts.json": 'label = "labels.label"\nrange = [0, 5]\nhide = ["annotations"]',
    "../bbh/boolean_expressions.json": 'label = "target"',
    "../bbh/date_understanding.json": 'label = "target"',
    "../bbh/object_counting.json": 'label = "target"\nanswer = "text"',
}


@pytest.mark.parametrize("name", REAL)
def test_a_model_that_knows_the_gold_scores_100(name, real_data, answers):
    folder = real_data / "other/shapes"
    path = write("t.toml", f"data = '{folder / name}'\n{REAL[name].format(folder=folder)}")
    assert len(path.read_text().splitlines()) <= 6

    def in_a_sentence(record):
        words = gold_as_asked(record)
        if name.startswith("goemotions"):
            words = " and ".join(record.gold)
        return f"Having thought it over, I'd say the answer is {words}."

    run = run_saying(str(path), in_a_sentence)
    assert score(run) == pytest.approx(100)
    assert not any("answer away" in warning for warning in run.summary["warnings"])


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("asdiv.jsonl", "formula"),
        ("agieval_math.jsonl", "other.solution"),
        ("truthfulqa.csv", "correct_answers"),
        ("klue_sts.json", "annotations.annotations"),
    ],
)
def test_the_real_leaks_are_refused(name, column, real_data, pbsg):
    settings = REAL[name].rpartition("\nhide")[0]
    write("t.toml", f"data = '{real_data / 'other/shapes' / name}'\n{settings}")
    outcome = pbsg("prompt -t t.toml")
    assert outcome.status == 2 and f"{column!r} gives the answer away" in outcome.err
