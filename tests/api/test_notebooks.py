"""Tasks, templates and models that are Python objects, and results as a notebook shows them."""

import json
import re
from html import unescape
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from helpers import ROOT
from helpers.hosted import GPT
from helpers.hosted import evaluate as evaluate_boolq
from helpers.runs import HOSTILE, hostile_run, suite_run

from promptbench_sg import InputError, compare, evaluate, load_run, run_experiment, tune

ROWS = [
    {"text": f"{'great' if n % 2 else 'dull'} film {n}", "label": "pos" if n % 2 else "neg"}
    for n in range(12)
]


def by_keyword(prompt):
    return "pos" if "great" in prompt.rpartition("\n\n")[2] else "neg"


MODEL = {"keywords": by_keyword}


def prompts_for(task, **options):
    seen = []
    evaluate({"spy": lambda prompt: seen.append(prompt) or "pos"}, task, **options)
    return seen


def score(run):
    [row] = run.rows()
    return row["score"]


@pytest.mark.parametrize("make", [list, pd.DataFrame, pa.Table.from_pylist])
def test_rows_in_memory_give_the_prompts_of_a_file(make):
    Path("data.jsonl").write_text("\n".join(map(json.dumps, ROWS)))
    from_file = prompts_for("data.jsonl", shots=2, cache="a")
    assert prompts_for(make(ROWS), shots=2, cache="b") == from_file
    assert (len(from_file), score(evaluate(MODEL, make(ROWS)))) == (12, 100)


def test_a_frame_with_missing_values_and_an_index():
    frame = pd.DataFrame({"text": ["a", None, "c", "d"], "y": [1, 0, None, 1]}, index=[7, 7, 3, 1])
    run = evaluate({"one": lambda prompt: 1}, frame, label="y")
    assert [item["gold"] for item in run.items()] == ["1", "0", None, "1"]
    assert not re.search("nan|None", "".join(prompts_for(frame, label="y")))


def test_tasks_are_named_split_and_mixed_with_others(sample):
    named = {"name": "films", "train": ROWS[:8], "validation": pd.DataFrame(ROWS[8:])}
    run = evaluate(MODEL, [named, ROWS, "cb"], shots=1, data=sample)
    assert [(row["task"], row["n"]) for row in run.rows()] == [
        *[("films", 4), ("data2", 12), ("cb", 6)]
    ]


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ({"text": ["a"], "label": ["b"]}, "needs its rows"),
        ({"data": "reviews.csv"}, "write a task file"),
        ({"train": pd.DataFrame(ROWS), "extra": pd.DataFrame(ROWS)}, "split 'extra'"),
        (pd.DataFrame([[1, 2, 3]], columns=["a", "a", "label"]), "two columns named 'a'"),
        (pd.DataFrame({"text": [], "label": []}), "no rows"),
        ({"data": ROWS, "lable": "label"}, "label"),
    ],
)
def test_a_task_that_cannot_be_read(task, message):
    with pytest.raises(InputError, match=message):
        evaluate(MODEL, task)


def test_a_hub_data_set_has_its_class_names_and_its_selection():
    datasets = pytest.importorskip("datasets")
    names = datasets.ClassLabel(names=["neg", "pos"])
    data = datasets.Dataset.from_list(ROWS).cast_column("label", names)
    run = evaluate(MODEL, data.shuffle(seed=1).select(range(5)))
    assert (run.rows()[0]["n"], score(run)) == (5, 100)
    assert {item["gold"] for item in run.items()} == {"neg", "pos"}
    unlabelled = data.map(lambda row: {"label": -1})
    splits = datasets.DatasetDict(train=data, validation=data.select(range(4)), test=unlabelled)
    assert evaluate(MODEL, splits, shots=2).rows()[0]["n"] == 4
    assert evaluate(MODEL, {"name": "films", "data": splits}).rows()[0]["task"] == "films"
    assert evaluate(MODEL, datasets.DatasetDict(train=data)).rows()[0]["n"] == 12
    with pytest.raises(InputError, match="streamed"):
        evaluate(MODEL, data.to_iterable_dataset())


def test_a_saved_run_opens_and_says_why_it_cannot_be_repeated():
    evaluate(MODEL, ROWS, out="run")
    assert score(load_run("run")) == 100
    with pytest.raises(InputError, match="rows in memory"):
        run_experiment("run")


def test_a_template_as_text(sample):
    template = "Say pos, or neg. See a/b.txt\n{{ text }}\nVerdict:"
    assert prompts_for(ROWS, template=template, limit=1)[0].startswith("Say pos, or neg. See a/b")
    both = evaluate(MODEL, ROWS, template=[template, "plain", "{{ text }}, then:"])
    assert len({row["template"] for row in both.rows()}) == 3

    first = evaluate(MODEL, "cb", data=sample, template="{{ premise }}, so. Ok.", out="run")
    assert run_experiment("run", offline=True).rows() == first.rows()
    with pytest.raises(InputError, match=r"\{\{ text \}\}"):
        evaluate(MODEL, ROWS, template="Review: {text}")


def test_a_column_of_rationales_stays_out_of_the_question():
    rows = [row | {"why": f"Row {n} sounds that way."} for n, row in enumerate(ROWS)]
    template = "{% set max_tokens = 200 %}{{ text }} {{ why | default('') }} Think step by step."
    [prompt] = prompts_for(rows, shots=1, limit=1, rationales="why", template=template)
    assert prompt.count("sounds that way") == 1


def test_tune_takes_the_same_objects():
    task = {"train": ROWS[:10], "val": ROWS[10:]}
    templates = ["{{ text }}\nLabel:", "{{ text | length }}\nLabel:"]
    assert score(tune(MODEL, task, template=templates, holdout=10)) == 100


def test_a_function_is_cached_by_its_name_and_a_changed_source_is_refused():
    assert not evaluate(MODEL, ROWS).summary["warnings"]
    with pytest.raises(InputError, match="new name"):
        evaluate({"keywords": lambda prompt: "pos"}, ROWS)
    assert score(evaluate({"other": lambda prompt: "pos"}, ROWS)) == 50


def test_a_function_gets_messages_in_the_chat_form():
    [messages] = prompts_for(ROWS, form="chat", shots=1, limit=1)
    assert [each["role"] for each in messages] == ["system", "user", "assistant", "user"]


def test_an_exception_fails_its_item_and_is_not_cached():
    flaky = {"keywords": lambda prompt: 1 / 0 if "film 3" in prompt else by_keyword(prompt)}
    run = evaluate(flaky, ROWS)
    assert (run.complete, run.rows()[0]["failed"]) == (False, 1)
    assert "ZeroDivisionError" in run.summary["errors"][0]
    mended = evaluate({"keywords,any_version=true": by_keyword}, ROWS)
    assert (mended.complete, mended.summary["usage"]["requests"]) == (True, 1)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (by_keyword, {}, "'by_keyword-v1': by_keyword"),
        ({"model": by_keyword}, {}, "needs a name"),
        ({"broken": lambda prompt: None}, {}, "must return"),
        ({"broken": lambda: "pos"}, {}, "TypeError"),
        (MODEL, {"scoring": "logit"}, "only generate"),
        ("function:absent", {}, "Pass it as"),
    ],
)
def test_a_function_that_cannot_serve(model, options, message):
    with pytest.raises(InputError, match=message):
        evaluate(model, ROWS, **options)


def test_items_carry_more_when_asked_and_only_then(provider):
    run = evaluate_boolq(GPT, 3, shots=1, out="run")
    extra = {"question", "template", "shots", "correct", "input_tokens", "tokens", "fields"}
    assert not extra & run.items()[0].keys()
    for each in (run, load_run("run")):
        items = pd.DataFrame(each.items(fields=True, settings=True, correct=True, tokens=True))
        assert list(items["question"]) == [f"is item {n} even" for n in range(3)]
        assert (list(items["shots"]), list(items["correct"])) == ([1] * 3, [False, False, True])
        for name in ("input_tokens", "output_tokens"):
            assert items[name].sum() == run.summary["usage"][name] > 0


def test_a_field_does_not_replace_a_result():
    rows = [row | {"reply": "Thanks"} for row in ROWS]
    [item, *_] = evaluate(MODEL, rows).items(fields=True)
    assert (item["reply"], item["field_reply"]) == ("neg", "Thanks")


def test_a_field_keeps_a_name_that_no_row_of_the_run_can_have():
    rows = [{"original": f"o{n}", "credit": f"c{n}", "label": "ab"[n % 2]} for n in range(4)]
    item = evaluate({"a": lambda prompt: "a"}, rows).items(fields=True)[0]
    assert (item["original"], item["credit"]) == ("o0", "c0")


def test_rows_with_suite_scores():
    run = suite_run()
    *tasks, suite = run.rows(suites=True)
    assert [row | {"is_suite": False} for row in run.rows()] == tasks
    assert (suite["task"], suite["is_suite"]) == ("superglue", True)
    [expected] = run.summary["suites"]
    assert [suite["score"], suite["ci_low"], suite["ci_high"]] == [
        *(expected["score"], *expected["ci95"])
    ]


def cells(page):
    return [
        unescape(re.sub("</?span>", "", cell)) for cell in re.findall("(?s)<td>(.*?)</td>", page)
    ]


def test_a_run_and_a_comparison_show_as_tables():
    run = evaluate(MODEL | {"always": lambda prompt: "pos"}, ROWS)
    assert {"function:keywords", "100.0", "function:always", "50.0"} <= {*cells(run._repr_html_())}
    compared = compare(run)
    assert json.loads(json.dumps(compared)) == compared
    assert "-50.0" in cells(compared._repr_html_())
    assert compared["standings"][0]["level"] == cells(compared._repr_html_())[1]
    assert "12" in cells(evaluate({"new": by_keyword}, ROWS, dry_run=True)._repr_html_())
    assert "SuperGLUE" in cells(suite_run()._repr_html_())


def test_users_text_stays_text_in_a_notebook():
    for page in (hostile_run()._repr_html_(), compare(hostile_run())._repr_html_()):
        assert "<img" not in page
        assert any(HOSTILE[:40] in cell for cell in cells(page))
        page.encode()


def test_the_examples_in_the_docs_run():
    page = (ROOT / "docs" / "notebooks.md").read_text()
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert (list(names["scores"]["score"]), len(names["mistakes"])) == ([100], 0)
