"""Tasks, templates and models that are Python objects, and results as a notebook shows them."""

import json
import re
from html import unescape
from pathlib import Path

import pandas as pd
import pytest
from helpers.hosted import GPT
from helpers.hosted import evaluate as evaluate_boolq
from helpers.runs import HOSTILE, hostile_run, suite_run

from promptbench_sg import InputError, compare, evaluate, load_run, run_experiment

ROWS = [
    {"text": f"{'great' if n % 2 else 'dull'} film {n}", "label": "pos" if n % 2 else "neg"}
    for n in range(12)
]


def by_keyword(prompt):
    return "pos" if "great" in prompt.rpartition("\n\n")[2] else "neg"


MODEL = {"keywords": by_keyword}


def films():
    Path("films.jsonl").write_text("\n".join(map(json.dumps, ROWS)))
    return "films.jsonl"


def prompts_for(task, **options):
    seen = []
    evaluate({"spy": lambda prompt: seen.append(prompt) or "pos"}, task, **options)
    return seen


def score(run):
    [row] = run.rows()
    return row["score"]


def test_a_template_as_text(sample):
    template = "Say pos, or neg. See a/b.txt\n{{ text }}\nVerdict:"
    assert prompts_for(films(), template=template, limit=1)[0].startswith(
        "Say pos, or neg. See a/b"
    )
    both = evaluate(MODEL, films(), template=[template, "plain", "{{ text }}, then:"])
    assert len({row["template"] for row in both.rows()}) == 3

    first = evaluate(MODEL, "cb", data=sample, template="{{ premise }}, so. Ok.", out="run")
    assert run_experiment("run", offline=True).rows() == first.rows()
    with pytest.raises(InputError, match=r"\{\{ text \}\}"):
        evaluate(MODEL, films(), template="Review: {text}")


def test_a_function_is_cached_by_its_name_and_a_changed_source_is_noticed():
    assert not evaluate(MODEL, films()).summary["warnings"]
    stale = evaluate({"keywords": lambda prompt: "pos"}, films())
    assert (score(stale), stale.summary["usage"]["cache_hits"]) == (100, 12)
    assert "new name" in stale.summary["warnings"][0]
    assert score(evaluate({"other": lambda prompt: "pos"}, films())) == 50


def test_a_function_gets_messages_in_the_chat_form():
    [messages] = prompts_for(films(), form="chat", shots=1, limit=1)
    assert [each["role"] for each in messages] == ["system", "user", "assistant", "user"]


def test_an_exception_fails_its_item_and_is_not_cached():
    flaky = {"keywords": lambda prompt: 1 / 0 if "film 3" in prompt else by_keyword(prompt)}
    run = evaluate(flaky, films())
    assert (run.complete, run.rows()[0]["failed"]) == (False, 1)
    assert "ZeroDivisionError" in run.summary["errors"][0]
    assert evaluate(MODEL, films()).summary["usage"]["requests"] == 1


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
        evaluate(model, films(), **options)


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
    run = evaluate(MODEL | {"always": lambda prompt: "pos"}, films())
    assert {"function:keywords", "100.0", "function:always", "50.0"} <= {*cells(run._repr_html_())}
    compared = compare(run)
    assert json.loads(json.dumps(compared)) == compared
    assert "-50.0" in cells(compared._repr_html_())
    assert compared["standings"][0]["level"] == cells(compared._repr_html_())[1]
    assert "12" in cells(evaluate({"new": by_keyword}, films(), dry_run=True)._repr_html_())
    assert "superglue" in cells(suite_run()._repr_html_())


def test_users_text_stays_text_in_a_notebook():
    for page in (hostile_run()._repr_html_(), compare(hostile_run())._repr_html_()):
        assert "<img" not in page
        assert any(HOSTILE[:40] in cell for cell in cells(page))
        page.encode()
