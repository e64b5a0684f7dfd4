"""Made-up runs."""

import random
from functools import cache

from promptbench_sg.compare.findings import with_verdict
from promptbench_sg.core.cell import Cell
from promptbench_sg.core.messages import Prefix, Question
from promptbench_sg.core.record import Record
from promptbench_sg.core.suites import suite_tasks
from promptbench_sg.core.task import Task
from promptbench_sg.runs.manifest import Manifest
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.summarise import summarise
from promptbench_sg.tasks.registry import find_task

HOSTILE = '=</script><img src=x onerror="window.hacked=1">|[b](x) $\\frac$_%&\x1b[2J\n[/red]\ud800'
SUPERGLUE = suite_tasks("superglue")


def cell(model="alpha", **axes):
    return Cell(model, **{"template": "plain", "form": "text", "scoring": "logit", **axes})


def result(cell, task, n=24, skill=0.7, problems=(), split="val", partial=False, cost=0.0):
    """The first items have the statuses in `problems`."""
    task = find_task(task) if isinstance(task, str) else task
    shots = tuple((f"Example {k}?\nAnswer:", "yes") for k in range(cell.shots))
    prefix = Prefix(cell.form, "Answer briefly.", shots) if cell.form else None
    chance = random.Random(ascii((cell.id, task.name)))
    labels = task.labels or ((0.0, 2.5, 5.0) if task.scale else ("Ada", "Bo", "Cy"))
    choices = {str(label): f"say {label}" for label in labels}
    records = []
    for k in range(n):
        gold = labels[k % len(labels)]
        status = problems[k] if k < len(problems) else "ok"
        given = gold if chance.random() < skill else labels[(k + 1) % len(labels)]
        text = f"The ferry number {k // 4} left the harbour at dawn.\nIs claim {k} sound?\nAnswer:"
        record = Record(
            str(k),
            None if split == "test" else gold if task.labels or task.scale else (gold, "Di"),
            given if status == "ok" else None,
            status,
            error="Timed out" if status == "failed" else None,
            group=str(k // 2 if task.name in ("multirc", "axg") else k),
            cluster=str(k // 2),
            categories=("Logic", f"Logic/Kind {k % 3}") if task.name == "axb" else (),
            content=f"{task.name}-{k}",
            cost_usd=cost,
            prefix=prefix,
            question=Question(text, choices) if prefix else None,
        )
        if cell.scoring == "logit" and status != "failed":
            logprobs = {label: -0.25 if label == str(given) else -2.5 for label in choices}
            record = record.changed(logprobs=logprobs)
        elif cell.scoring == "generate" and status != "failed":
            record = record.changed(reply=f"I say {given}." if status == "ok" else "Hmm, perhaps")
        records.append(record)
    return Result(cell, task, split, partial, records)


def run_of(*results):
    return with_verdict(summarise(results, Manifest()))


@cache
def suite_run(**options):
    return run_of(*(result(cell(), task, **options) for task in SUPERGLUE))


@cache
def mixed_run():
    """A local model, a hosted one with unreadable replies, and imported predictions."""
    hosted = cell("beta", form="chat", scoring="generate", shots=2)
    imported = cell("gamma", form=None, scoring=None)
    return run_of(
        *(
            each
            for task in ("rte", "record", "stsb", "axb")
            for each in (
                result(cell(shots=2), task, skill=1),
                result(hosted, task, problems=("unparsed", "refused"), cost=0.001),
                result(imported, task, skill=0),
            )
        )
    )


@cache
def grid_run():
    cells = [
        cell(model, template=template, shots=shots)
        for model in ("alpha", "beta")
        for template in ("plain", "terse")
        for shots in (0, 2)
    ]
    return run_of(*(result(c, "rte", cost=0.0001 * (1 + c.shots), partial=True) for c in cells))


@cache
def hostile_run():
    task = Task(HOSTILE, ("accuracy",), (HOSTILE, "other"))
    cells = [cell(HOSTILE, template=HOSTILE + x, scoring="generate", shots=1) for x in "ab"]
    return run_of(*(result(each, task) for each in cells))
