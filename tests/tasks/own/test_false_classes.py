"""Nothing turns into a class unremarked."""

import json

import pyarrow as pa
import pytest
from helpers.own_tasks import CASES, examples, golds, labelled, own_task, task_file, warnings, write
from helpers.tables import parquet

from promptbench_sg import InputError, evaluate
from promptbench_sg.tasks.own import load_task


def test_a_file_from_r():
    task = load_task(CASES / "from_r.csv")
    assert (task.labels, golds(task).count(None)) == (("neg", "pos"), 6)
    assert "'NA' (6 rows) was read as no label" in warnings(task)


@pytest.mark.parametrize("mark", ["N/A", "nan", "NULL", "<NA>", "\\N", "?", "-", -1, "-1.0", -100])
def test_marks_of_a_missing_label(mark):
    task = labelled([0, 1, 2, mark])
    assert golds(task) == ["0", "1", "2", None]
    assert "read as no label" in warnings(task) and "missing = []" in warnings(task)
    task = labelled([0, 1, 2, mark], "missing = []")
    assert (len(task.labels), warnings(task)) == (4, "")


def test_minus_one_may_be_a_sentiment():
    task = load_task(CASES / "minus1.csv")
    assert task.labels == ("-1", "0", "1")
    assert "'-1' (4 rows) was read as a real answer" in warnings(task)
    assert 'missing = ["-1"]' in warnings(task)
    task = own_task((CASES / "minus1.csv").read_text(), "missing = [-1]", "a.csv")
    assert (task.labels, golds(task)[:3], warnings(task)) == (("0", "1"), ["0", "1", None], "")


@pytest.mark.parametrize(
    ("labels", "remarked"),
    [([-2, -1, 0, 1], False), (["+", "-"], False), (["none", "hate"], True), (["NA", "EU"], True)],
)
def test_classes_that_look_like_marks_stay(labels, remarked):
    task = labelled(labels)
    assert golds(task) == list(map(str, labels))
    assert ("read as a real answer" in warnings(task)) == remarked


@pytest.mark.parametrize("error", ["#N/A", "#NULL!", "#SPILL!", "#WERT!", "#DIV/0!", "Err:502"])
def test_a_spreadsheets_error_is_refused_unless_listed(error):
    with pytest.raises(InputError, match=r"spreadsheet error.*`missing`"):
        labelled(["a", "b", error])
    assert golds(labelled(["a", "b", error], f'missing = "{error}"')) == ["a", "b", None]


def test_marks_apply_to_the_other_kinds():
    assert golds(labelled([1, "NA", 3], "range = [0, 5]")) == [1, None, 3]
    assert golds(labelled(["Oslo", "NA", "-1"], 'answer = "text"')) == ["Oslo", None, "-1"]
    assert golds(labelled(["a,b", "NA"], 'answer = "labels"')) == [("a", "b"), None]


def splits(train, test, settings=""):
    for name, labels in {"train": train, "test": test}.items():
        write(f"{name}.json", [{"text": f"{name} {n}", "label": x} for n, x in enumerate(labels)])
    return load_task(write("t.toml", f'train = "train.json"\ntest = "test.json"\n{settings}'))


def test_splits_that_spell_their_labels_differently():
    with pytest.raises(InputError, match=r"spell their labels differently.*'0', '1'.*'neg', 'pos'"):
        load_task(CASES / "mixed.toml")
    for train, test in [
        (["pos", "neg", "neutral"], ["positive", "negative", "neutral"]),
        (["spam", "not spam"], ["spam", "not_spam"]),
        ([0, 1, 2] * 10, [1, 2, 3] * 10),
    ]:
        with pytest.raises(InputError, match="spell their labels differently"):
            splits(train, test)
    assert splits("ab", "cd", 'labels = ["a", "b", "c", "d"]').labels == tuple("abcd")
    assert "only train.json has the labels 'b'" in warnings(splits("ab", "ac"))
    assert warnings(splits("abc", "ab")) == ""


@pytest.mark.parametrize("labels", [["not spam", "not_spam", "spam"], ["İyi", "iyi", "kötü"]])
def test_one_file_with_two_spellings(labels):
    with pytest.raises(InputError, match="Write them alike"):
        labelled(labels)


def test_numbers_beside_as_many_words_may_be_their_codes():
    assert "are scored as different classes" in warnings(labelled([0, 1, "neg", "pos"]))


def test_a_full_stop_makes_no_other_label():
    assert golds(labelled(["no", "no.", "etc."])) == ["no", "no", "etc."]
    assert load_task(CASES / "label_period.toml").labels == ("billing", "delivery")


def test_many_different_numbers_are_results_unless_they_count_up():
    with pytest.raises(InputError, match=r"14 different numbers.*--answer text"):
        load_task(CASES / "many_numbers.toml")
    with pytest.raises(InputError, match="273 different numbers"):
        labelled([*range(273)] * 3)
    assert len(labelled([*range(77)] * 3).labels) == 77
    assert len(load_task(CASES / "many_numbers.toml", answer="class").labels) == 14


@pytest.mark.parametrize(
    "labels",
    [
        ["joy", "fear", "joy|fear"],
        ["a; b", "b; c", "c; a"],
        ["4", "27", "4,27"],
        ["['a']", "['a', 'b']"],
        ["joy", "fear", "joy fear", "fear joy"],
        [["a"], ["a", "b"]],
    ],
)
def test_lists_of_labels_are_no_classes(labels):
    with pytest.raises(InputError, match="--answer labels"):
        labelled(labels)
    assert max(map(len, golds(labelled(labels, 'answer = "labels"')))) == 2


@pytest.mark.parametrize(
    "labels",
    [
        ["yes, fully", "yes, partly", "no, not at all", "no"],
        ["good", "very good", "bad", "very bad"],
    ],
)
def test_classes_with_commas_or_spaces_are_no_lists(labels):
    assert golds(labelled(labels)) == labels


def test_free_answers_are_no_classes():
    with pytest.raises(InputError, match="--answer text"):
        load_task(CASES / "open_answer.jsonl", "answer")
    with pytest.raises(InputError, match="--answer labels"):
        load_task(CASES / "multi.csv")
    assert "--answer text" in warnings(labelled([f"city{n}" for n in range(12)]))
    assert len(labelled([f"city{n}" for n in range(30)], 'answer = "class"').labels) == 30


def with_names(labels, feature):
    info = {"info": {"features": {"label": feature}}}
    columns = {"text": [f"note {n}" for n in range(len(labels))], "label": labels}
    return parquet(pa.table(columns, metadata={"huggingface": json.dumps(info)}))


CLASS_LABEL = {"_type": "ClassLabel", "names": ["pos", "neg", "mixed"]}


def test_class_names_in_a_schema(answers):
    answers["m"] = lambda request: "negative" if "dreadful" in request.question else "positive"
    run = evaluate("fake:m", str(CASES / "classlabel.arrow"))
    assert [(r.gold, r.prediction) for r in run.results[0].records[:2]] == [
        ("positive", "positive"),
        ("negative", "negative"),
    ]
    task = own_task(with_names([1, 0, -1], CLASS_LABEL), "", "a.parquet")
    assert (task.labels, golds(task)) == (("pos", "neg", "mixed"), ["neg", "pos", None])
    several = with_names([[2, 0], []], {"_type": "List", "feature": CLASS_LABEL})
    assert golds(own_task(several, 'answer = "labels"', "a.parquet")) == [("pos", "mixed"), ()]
    assert golds(labelled([1, 0], 'class_names = ["no", "yes"]')) == ["yes", "no"]


def test_what_was_written_for_the_numbers_still_works(answers):
    data = with_names([1, 0], CLASS_LABEL)
    assert golds(own_task(data, "labels = [0, 1]", "a.parquet")) == ["1", "0"]
    assert own_task(data, "positive = 1", "a.parquet").positive == "neg"
    write("t.jinja", '{% set choices = {"0": "up", "1": "down", "2": "both"} %}{{ text }}')
    answers["m"] = lambda request: "down" if request.question == "note 0" else "up"
    run = evaluate("fake:m", str(task_file(data, "", "a.parquet")), template="t.jinja")
    assert [record.prediction for record in run.results[0].records] == ["neg", "pos"]


@pytest.mark.parametrize(
    ("data", "label"),
    [
        ((CASES / "noheader.csv").read_text(), "a"),
        ((CASES / "noheader.csv").read_text(), "b"),
        ((CASES / "noheader.csv").read_text(), "answer"),
        ((CASES / "noheader.csv").read_text(), None),
        ("ham,see you at noon\nspam,claim a prize\nham,ok then\n", "ham"),
        ("5 How far is it ?\n4 Where is Modesto , CA ?\n5 When ?\n", None),
        ("What a film!,1\nDull,0\nBad,0\n", "1"),
    ],
)
def test_a_file_with_no_header(data, label):
    with pytest.raises(InputError, match="columns = "):
        load_task(write("a.csv", data), label)


def test_a_header_that_is_spelled_like_a_label():
    task = load_task(
        write("a.csv", "text,spam\nwin a big prize,spam\nsee you at noon,ham\n"), "spam"
    )
    assert (len(examples(task)), warnings(task)) == (2, "")
    task = load_task(write("a.csv", "apple,fruit\npear,fruit\nsaw,tool\n"), "fruit")
    assert "may be an item rather than a header" in warnings(task)


def test_another_code_page_is_shown_before_anything_is_spent(pbsg):
    outcome = pbsg("run -m openai:m --dry-run -t", CASES / "cp1251.csv")
    assert "Î÷åíü" in outcome.err and "encoding" in outcome.err
    with pytest.raises(InputError, match=r"(?s)unknown label column.*`encoding`"):
        load_task(write("a.csv", "текст,метка\nthe first note,yes\n".encode("cp1251")), "метка")
