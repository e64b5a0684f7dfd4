"""Long choices are stored once, in a folder that earlier releases refuse by its format."""

import json
from pathlib import Path

import pytest

from promptbench_sg import InputError, evaluate, load_run, rescore

MACRO = "{% macro choice(label) %}{{ label | upper }}{% endmacro %}{{ text }}"


def saved(classes, **options):
    labels = [f"topic_{chr(97 + n // 26)}{chr(97 + n % 26)}" for n in range(classes)]
    rows = [{"text": f"note {n}", "label": labels[n % classes]} for n in range(2 * classes)]
    model = {"fixed": lambda prompt: "topic_ab"}
    return evaluate(model, rows, answer="class", shots=[0, 1], out="run", **options)


def format_of_run():
    return json.loads(Path("run/run.json").read_text())["format"]


@pytest.mark.parametrize("template", [None, MACRO])
def test_long_choices_are_written_and_held_once(template):
    run = saved(100, template=template)
    assert (Path("run/prompts.jsonl").read_text().count('"choices"'), format_of_run()) == (1, 2)
    for each in (run, load_run("run"), rescore("run")):
        questions = [record.question for result in each.results for record in result.records]
        assert questions == [x.question for result in run.results for x in result.records]
        assert len({id(question.choices) for question in questions}) == 1
        assert {item["prediction"] for item in each.items()} == {"topic_ab"}


def test_short_choices_stay_with_each_question():
    saved(5)
    assert (Path("run/prompts.jsonl").read_text().count('"choices"'), format_of_run()) == (10, 1)


def test_choices_from_a_line_that_is_no_question_are_damage():
    saved(100)
    prompts = Path("run/prompts.jsonl")
    prompts.write_text(prompts.read_text().replace('"choices_as": 1', '"choices_as": 0'))
    with pytest.raises(InputError, match="damaged"):
        load_run("run").items()
