"""Users' own tasks, from files in the test's working folder."""

import json
from pathlib import Path

from helpers import FIXTURES, stand_ins
from promptbench_sg import evaluate
from promptbench_sg.tasks.own import load_task

CASES = FIXTURES / "cases"


def write(name, content):
    """`content` is bytes, text, or else what a JSON file holds."""
    text = content if isinstance(content, str | bytes) else json.dumps(content)
    Path(name).write_bytes(text.encode() if isinstance(text, str) else text)
    return Path(name)


def task_file(data, settings="", name="data.json"):
    return write("task.toml", f'data = "{write(name, data)}"\n{settings}')


def own_task(data, settings="", name="data.json"):
    return load_task(task_file(data, settings, name))


def labelled(labels, settings=""):
    """A task whose items differ, with these label cells."""
    return own_task([{"text": f"note {n}", "label": x} for n, x in enumerate(labels)], settings)


def examples(task, split="val"):
    return task.load(split, None).examples


def golds(task, split="val"):
    return [example.gold for example in examples(task, split)]


def warnings(task, split="val"):
    return "\n".join(task.load(split, None).warnings)


def run_saying(task, reply, **options):
    """Needs the `answers` fixture. `reply` is a text, or a function of an item's record."""
    stand_ins.ANSWERS["probe"] = lambda request: "?"
    said = {
        (record.prefix.instruction, record.question.text): reply(record)
        for result in (evaluate("fake:probe", task, **options).results if callable(reply) else ())
        for record in result.records
    }
    name = f"m{len(stand_ins.ANSWERS)}"  # a new one each time, or the cache would answer
    stand_ins.ANSWERS[name] = lambda asked: said.get(
        (asked.prefix.instruction, asked.question), reply
    )
    return evaluate(f"fake:{name}", task, **options)


def gold_as_asked(record):
    """A free answer's gold, or the text that stands for a label."""
    gold = record.gold[0] if isinstance(record.gold, tuple) else record.gold
    return record.question.choices.get(gold, gold)


def score(run):
    return run.summary["results"][0]["score"]
