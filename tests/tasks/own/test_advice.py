"""The advice in a refusal works when it is followed."""

import re
import shlex

import pytest
from helpers.own_tasks import CASES, golds, own_task, task_file, warnings, write

FLAG = r"--(?:answer|label|hide|show) [\w.,]*\w(?: --answer \w+)?"
KEY = r"\b(?:columns|choices|hide|missing) = \[.*?\](?=[.)]| in |$)"


def rows(labels, **more):
    return [{"q": f"Item {n}?", **more, "label": label} for n, label in enumerate(labels)]


def advice_of(outcome):
    assert outcome.status == 2
    return " ".join(outcome.err.split())


@pytest.mark.parametrize(
    ("data", "settings"),
    [
        (rows([rf"\frac{{1}}{{{n}}}" for n in range(2, 40)]), ""),
        (rows([13 * n for n in range(30)] * 3), ""),
        (rows([f"{7 * n} (pens)" for n in range(30)] * 3), ""),
        (rows([{"a": 1, "b": 1}, {"a": 0, "b": 1}]), ""),
        (rows([{"text": ["Ann"], "start": [3]}, {"text": ["Bo"], "start": [1]}]), ""),
        (rows([{"Main-Topic": x, "by": "me"} for x in "ab"]), ""),
        (rows([{"a": 1, "b": 1}, {"a": 0.2, "b": 0.7}]), ""),
        (rows([["a"], ["a", "b"]]), ""),
        (rows([["A", "B"], ["B"]], o=["x", "y"]), 'choices = "o"'),
        (rows(["AB", "B"], o=["x", "y"]), 'choices = "o"'),
        (rows(["tin", "owl"], a="x", b="y"), 'choices = ["a", "b"]'),
        ([["a b", "c d", "yes"], ["e f", "g h", "no"]], ""),
    ],
)
def test_every_flag_and_key_that_is_advised_cures(pbsg, data, settings):
    advice = advice_of(pbsg("prompt -t", task_file(data, settings)))
    flags, keys = re.findall(FLAG, advice), re.findall(KEY, advice)
    assert flags or keys
    for flag in flags:
        assert pbsg("prompt --scoring generate -t task.toml", *shlex.split(flag)).status == 0, flag
    for key in keys:
        assert pbsg("prompt -t", task_file(data, key)).status == 0, key


def test_the_cure_for_a_leak_keeps_what_is_already_hidden(pbsg):
    data = [{"q": f"a b {n}", "x": n % 2, "y": n % 2, "label": n % 2} for n in range(30)]
    assert "--hide x,y " in advice_of(pbsg("prompt -t", task_file(data)))
    assert "--hide y,x " in advice_of(pbsg("prompt --hide y -t task.toml"))
    assert pbsg("prompt --hide y,x -t task.toml").status == 0


@pytest.mark.parametrize(
    ("text", "is_advised"),
    [
        ("question,Best Wrong Answer,topic\nWhy is it so?,Because it is,a\nWho?,Me,a\n", False),
        ("id,review,stars\n1,Good,5\n2,Bad,1\n", False),
        ("It was a fine film.,pos\nIt was dull.,neg\n", True),
        ("fine,pos\ndull,neg\ngood,pos\n", True),
    ],
)
def test_only_a_first_line_that_looks_like_an_item_gets_advice_on_headers(pbsg, text, is_advised):
    for option in ("", "--label gold"):
        advice = advice_of(pbsg(f"prompt {option} -t", write("a.csv", text)))
        assert ("If the file has no header" in advice) == is_advised


def test_lines_of_text_are_told_what_they_need(pbsg):
    path = f"data = '{CASES / 'text_lines.txt'}'\nlabel_file = '{CASES / 'text_lines.labels'}'\n"
    [key] = re.findall(KEY, advice_of(pbsg("prompt -t", write("t.toml", path))))
    assert pbsg("prompt -t", write("t.toml", path + key)).status == 0


def test_a_label_file_with_a_header_of_its_own_is_cured_in_one_step(pbsg):
    write("labels.csv", "key,verdict\n1,b\n0,a\n")
    data, settings = [{"key": n, "q": f"Item {n}?"} for n in (0, 1)], 'label_file = "labels.csv"\n'
    advice = advice_of(pbsg("prompt -t", task_file(data, settings)))
    assert "`label` to one of 'verdict', and `id` to one of 'key'" in advice
    assert golds(own_task(data, settings + 'label = "verdict"\nid = "key"')) == ["a", "b"]


def test_worked_solutions_as_formulas_are_told_of_pattern():
    working = "We add the two numbers that were given, and then divide them as asked. The answer is"
    data = rows([rf"{working} \frac{{{n}}}{{7}}" for n in range(5)])
    [key] = re.findall("pattern = '.*'", warnings(own_task(data, 'answer = "math"')))
    assert golds(own_task(data, f'answer = "math"\n{key}'))[1] == r"\frac{1}{7}"


@pytest.mark.parametrize("labels", [[[0, 2], [1]], ["0,2", "1"]])
def test_lists_of_option_numbers_are_cured_in_one_step(pbsg, labels):
    data, settings = rows(labels, o=["x", "y", "z"]), 'choices = "o"\n'
    advice = advice_of(pbsg("prompt -t", task_file(data, settings)))
    assert "--answer labels" in advice and "`first_index`" in advice
    cured = own_task(data, settings + 'answer = "labels"\nfirst_index = 0')
    assert golds(cured) == [("A", "C"), ("B",)]
