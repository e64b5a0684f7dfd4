"""A study to show in a browser, and its files to check the page against."""

import json
from dataclasses import dataclass, replace
from functools import cache

from helpers.runs import SUPERGLUE, cell, result
from promptbench_sg.core.messages import Question
from promptbench_sg.runs.manifest import Manifest, ModelRequests
from promptbench_sg.runs.run import load_run
from promptbench_sg.runs.summarise import summarise


@dataclass(frozen=True)
class Saved:
    """A run, and its files as any other program would read them."""

    run: object
    summary: dict
    items: list

    @classmethod
    def of(cls, run, folder):
        run.save(folder)
        lines = (folder / "items.jsonl").read_text().splitlines()
        summary = json.loads((folder / "summary.json").read_text())
        return cls(load_run(folder), summary, list(map(json.loads, lines)))

    def rows(self, **wanted):
        """`task/id` -> the row of items.jsonl, for those with these fields."""
        rows = (row for row in self.items if all(row.get(k) == v for k, v in wanted.items()))
        return {f"{row['task']}/{row['id']}": row for row in rows}


def is_right(row):
    return row["prediction"] in (row["gold"] if isinstance(row["gold"], list) else [row["gold"]])


def with_first(made, **changes):
    return replace(made, records=[made.records[0].changed(**changes), *made.records[1:]])


CELLS = {
    (model, template): cell(model, template=template, scoring="generate", shots=1)
    for model in ("alpha", "beta")
    for template in ("plain", "terse")
}


@cache
def study():
    """Two models under two templates on SuperGLUE. `beta` is weaker, dearer and at times unread."""

    def worded(made):
        if made.cell.template == "plain":
            return made
        questions = (
            Question(r.question.text.replace("sound?", "true or false?"), r.question.choices)
            for r in made.records
        )
        pairs = zip(made.records, questions, strict=True)
        return replace(made, records=[r.changed(question=question) for r, question in pairs])

    weaker = {"skill": 0.5, "problems": ("unparsed", "ok", "refused"), "cost": 0.01}
    options = {"alpha": {"skill": 0.9, "cost": 0.001}, "beta": weaker}
    results = [
        worded(result(each, task, n=12, partial=task == "boolq", **options[each.model]))
        for each in CELLS.values()
        for task in SUPERGLUE
    ]
    versions = {model: ModelRequests((f"{model}-2026-01",), ()) for model in options}
    return summarise(results, Manifest(models=versions))
