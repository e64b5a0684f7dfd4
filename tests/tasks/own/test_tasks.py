"""Task files, kinds of target, and the plain template."""

import json
import shutil
from collections import Counter

import pytest
from helpers import ROOT
from jinja2 import StrictUndefined
from jinja2.sandbox import ImmutableSandboxedEnvironment

from promptbench_sg.core.errors import InputError
from promptbench_sg.tasks.own import load_task

EXAMPLES = ROOT / "examples"
DATA = "key,topic,text,label\nk1,t,a,Yes\nk2,t,b,no\nk3,u,c,\n"


@pytest.fixture
def load(tmp_path):
    def load(settings, data=DATA, suffix="csv", label=None, **files):
        if files:
            settings += "".join(f'\n{split} = "{split}.{suffix}"' for split in files)
        else:
            settings, files = f'{settings}\ndata = "data.{suffix}"', {"data": data}
        for stem, content in files.items():
            (tmp_path / f"{stem}.{suffix}").write_text(content, encoding="utf-8")
        (tmp_path / "task.toml").write_text(settings, encoding="utf-8")
        return load_task(tmp_path / "task.toml", label)

    return load


def examples(task, split="val"):
    return task.load(split, None).examples


def golds(task, split="val"):
    return [example.gold for example in examples(task, split)]


def column(*labels):
    return "text;label\n" + "".join(f"x;{label}\n" for label in labels)


def test_a_full_task_file(load, tmp_path):
    (tmp_path / "mine.jinja").touch()
    task = load(
        'name = "mine"\ndescription = "Mine."\nlabels = ["yes", "no", "maybe"]\nid = "Key"\n'
        'group = "topic"\nmetrics = ["F1", "em"]\npositive = "YES"\ntemplate = "mine.jinja"'
    )
    assert (task.name, task.description, task.positive) == ("mine", "Mine.", "yes")
    assert (task.labels, task.metrics) == (("yes", "no", "maybe"), ("f1", "em"))
    assert task.template == str(tmp_path / "mine.jinja")
    assert task.text_fields == ("text",)
    found = [(each.id, each.group, each.gold) for each in examples(task)]
    assert found == [("k1", "t", "yes"), ("k2", "t", "no"), ("k3", "u", None)]


def test_the_label_option_wins(load):
    assert golds(load('label = "label"', label="Topic")) == ["t", "t", "u"]


def test_reading_options(load):
    task = load('delimiter = ":"\nencoding = "latin-1"\ncolumns = ["t", "label"]', "é:a\nx:b\n")
    assert examples(task)[0].fields == {"t": "Ã©"}
    rows = [{"t": "x", "label": "a"}, {"t": "y", "label": "b"}]
    assert golds(load('rows = "b"', json.dumps({"a": [{}], "b": rows}), "json")) == ["a", "b"]


def test_the_commonest_spelling_names_a_label(load):
    task = load("", column("Good", "Good", "good", "BAD", "bad", "1.0", "1"))
    assert task.labels == ("1", "bad", "Good")


def test_separate_splits(load):
    task = load("", train=column("a", "b"), val=column("A", "c"), test="text\ny\n")
    assert task.labels == ("a", "b", "c")
    assert [golds(task, split) for split in ("train", "val", "test")] == [
        ["a", "b"],
        ["a", "c"],
        [None],
    ]
    assert task.load("val", None).shared_with == ()


def test_splits_that_stand_in_for_missing_ones(load):
    task = load("", train=column("a", "b"), test=column("b"))
    assert (golds(task), task.load("val", None).shared_with) == (["b"], ("test",))
    task = load("", val=column("a", "b"))
    assert task.load("train", None).shared_with == ("val",)
    with pytest.raises(InputError, match="there is no test split"):
        task.load("test", None)


def test_splits_must_have_the_same_columns(load):
    with pytest.raises(InputError, match="only one has 'key', 'topic'"):
        load("", train=column("yes", "no"), val=DATA)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('lable = "x"', "unknown key 'lable'. Did you mean 'label'"),
        ("label = [1]", "`label` must be text"),
        ('labels = "yes"', "`labels` must be a list"),
        ('labels = ["a", "A"]', "the same label twice"),
        ('labels = ["yes", "nope"]', "line 3: the label 'no' is not among"),
        ("range = [5, 0]", "`range` must be"),
        ("range = [0, inf]", "`range` must be"),
        ('range = [0, 1]\nlabels = ["a", "b"]', "not both"),
        ('train = "x.csv"', "not both"),
        ('answer = "txt"', "`answer` must be 'class' or"),
        ('answer = "text"\nlabels = ["a", "b"]', "`labels` applies only where"),
        ("pattern = '('", "not a valid regular expression"),
        ("pattern = 'x(.)'", "line 2: `pattern` finds no answer"),
        ('metrics = ["em"]', "`group`"),
        ('positive = "yess"', "Did you mean 'Yes'"),
        ('id = "topic"', "line 3: an earlier row has the id 't'"),
        ('group = "topik"', "Did you mean 'topic'"),
        ('group = "label"', "cannot be"),
        ('template = "nowhere.jinja"', "no such file"),
        ('template = "my\\template"', "with / between folders"),
        ('delimiter = ";;"', "one character"),
        ('encoding = "klingon"', "unknown encoding"),
        ("first_index = 0", "only with `choices`"),
        ('choices = "text"', "must hold a list"),
    ],
)
def test_mistakes_in_a_task_file(load, settings, message):
    with pytest.raises(InputError, match=message):
        load(settings)


@pytest.mark.parametrize(
    ("high", "cells", "expected"),
    [
        (5, ["3.8", " 2 ", "", "−1", "1.234", "5e-1"], [3.8, 2, None, -1, 1.234, 0.5]),
        (5, ["3,8", "2,"], [3.8, 2]),
        (5, ["3,800", "2"], [3.8, 2]),
        (5000, ["1,234", "0,5", "1.234,5", "1 234"], [1.234, 0.5, 1234.5, 1234]),
        (5000, ["1,234", "1,234.5"], [1234, 1234.5]),
    ],
)
def test_numeric_targets(load, high, cells, expected):
    task = load(f"range = [-1, {high}]", column(*cells))
    assert golds(task) == expected
    assert (task.scale, task.labels, task.metrics) == ((-1, high), (), ("pearson", "spearman"))
    assert f"from -1 to {high}." in task.plain_template


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (column("1,234", "2"), "line 2: '1,234' could be 1.234 or 1234"),
        (column("0,5", "2.500"), "line 3: '2.500' could be 2.5 or 2500"),
        (column("1", "5001"), "line 3: '5001' is outside the range"),
        (column("high"), "line 2: 'high' is not a number"),
        (column("1", "2") + "Total;3\n", "line 4: this row sums up"),
    ],
)
def test_doubtful_numbers(load, data, message):
    with pytest.raises(InputError, match=message):
        load("range = [0, 5000]", data)


OPTION_COLUMNS = 'choices = ["one", "two", "three"]\n'
OPTIONS_HEADER = "q,one,two,three,label\n"


def test_options_in_columns(load):
    rows = "q,x,y,z,Two\nq,x,y,z,(C)\nq,x,y,z,X\nq,x,,z,c\nq,x,y,z,\n"
    task = load(OPTION_COLUMNS, OPTIONS_HEADER + rows)
    assert (task.labels, task.text_fields) == (("one", "two", "three"), ("q",))
    assert golds(task) == ["two", "three", "one", "three", None]
    assert examples(task)[3].labels == ("one", "three")
    assert examples(task)[3].fields["options"] == {"one": "x", "three": "z"}


@pytest.mark.parametrize(
    ("row", "message", "fix", "gold"),
    [
        ("q,B,A,C,A", "could mean option 1 .* or option 2", 'label_is = "letter"', "one"),
        ("q,B,A,C,A", "could mean", 'label_is = "text"', "two"),
        ("q,x,y,z,1", "set `first_index`", "first_index = 0", "two"),
        ("q,x,y,z,1.0", "set `first_index`", "first_index = 1", "one"),
    ],
)
def test_an_unclear_answer_needs_a_key(load, row, message, fix, gold):
    with pytest.raises(InputError, match=f"line 2: .*{message}"):
        load(OPTION_COLUMNS, OPTIONS_HEADER + row)
    assert golds(load(OPTION_COLUMNS + fix, OPTIONS_HEADER + row)) == [gold]


def test_options_in_a_list(load):
    rows = [{"q": "?", "picks": ["Co", "CO"], "label": gold} for gold in ("CO", "A")]
    task = load('choices = "picks"', json.dumps(rows), "json")
    assert (task.labels, golds(task), examples(task)[0].labels) == ((), ["CO", "Co"], ("Co", "CO"))
    task = load('choices = "picks"\nfirst_index = 0', 'q,picks,label\n?,"[1, 0]",1\n')
    assert golds(task) == ["0"]


def test_scored_options_do_not_give_the_gold_away(load):
    scores = [{"z": 1, "a": 0}, {"z": 1, "m": 1, "a": 0.5}, {"z": 0, "a": 0}]
    rows = [{"input": "?", "target": "z", "scores": each} for each in scores]
    task = load('choices = "scores"', json.dumps(rows), "json")
    assert golds(task) == ["z", ("m", "z"), None]
    first = examples(task)[0]
    assert list(first.fields) == ["input", "options"]
    assert first.labels == tuple(first.fields["options"]) == ("a", "z")


def test_headers_and_labels_never_become_template_code(load):
    labels = ['a" %}{{ 1/0 }}', "b\\{# é😀"]
    rows = [{'{{ 1/0 }}"]x': "{{ y }}", "Gold {%": label} for label in labels]
    task = load("", json.dumps(rows), "json", label="Gold {%")
    jinja = ImmutableSandboxedEnvironment(trim_blocks=True, undefined=StrictUndefined)
    module = jinja.from_string(task.plain_template).make_module({"item": examples(task)[0].fields})
    assert str(module) == "1 0 x: {{ y }}\nGold:"
    assert module.instruction == f"Answer with one of: {', '.join(labels)}."


def test_the_reviews_example():
    task = load_task(EXAMPLES / "own_csv" / "reviews.csv", "sentiment")
    assert Counter(golds(task)) == {"positive": 11, "negative": 11, None: 2}


def load_example(name, real_data, tmp_path):
    for file in [EXAMPLES / f"{name}.toml", *(real_data / "other" / name).iterdir()]:
        shutil.copyfile(file, tmp_path / file.name)
    return load_task(tmp_path / f"{name}.toml")


def test_the_mmlu_example(real_data, tmp_path):
    task = load_example("mmlu", real_data, tmp_path)
    assert Counter(golds(task)) == {"a": 22, "b": 26, "c": 31, "d": 21}
    assert golds(task, "train") == ["b", "b", "c", "a", "a"]


def test_the_bigbench_example(real_data, tmp_path):
    task = load_example("bigbench", real_data, tmp_path)
    rows = json.loads((tmp_path / "date_understanding.json").read_bytes())["examples"]
    assert len(rows) == 369
    for example, row in zip(examples(task), rows, strict=True):
        assert row["target_scores"][example.gold] == 1
        assert example.labels == tuple(sorted(row["target_scores"]))
