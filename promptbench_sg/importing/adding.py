"""`--add-model` on an imported run: our models on exactly its items, beside its results."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from promptbench_sg.compare.findings import with_verdict
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.experiment import read_options
from promptbench_sg.core.record import Record
from promptbench_sg.core.task import Example, Split, Task
from promptbench_sg.core.template_source import TemplateSource
from promptbench_sg.importing.imported import DATA_OPTIONS
from promptbench_sg.planning.material import Material
from promptbench_sg.runs.manifest import Manifest
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.run import Run
from promptbench_sg.runs.summarise import summarise
from promptbench_sg.scoring.decide import is_judged_otherwise

_AS_LOGGED = """\
{% set instruction = logged_instruction %}
{% set fixed_shots = logged_shots %}
{% set separator = logged_separator %}
{% set max_tokens = 1024 %}
{% macro choice(label) %}{{ texts[label] }}{% endmacro %}
{{ prompt }}
"""
_WITH_OPTIONS = """\
{% set instruction = "Which option comes next? Answer with its letter." %}
{% set menu = lettered(texts) %}
{% set choices = menu.choices %}
{{ prompt }}

{{ menu }}
Answer:
"""
"""For a model that cannot rank options which the logged prompt does not list."""


@dataclass(frozen=True)
class ImportedPart:
    """The imported results of a run, which may have models of ours as well."""

    run: Run

    @cached_property
    def results(self) -> list[Result]:
        """The imported results without their votes, which a repeated run takes again."""
        manifest = self.run.manifest
        return [r for r in self.run.results if not (manifest.model(r.cell.model) or r.cell.vote)]

    def options(self) -> dict[str, Any]:
        """The options that name its items."""
        stored = self.run.manifest.data_options
        values = read_options({x: stored.get(x) for x in DATA_OPTIONS}, str(self.run.path))
        benchmarks = dict.fromkeys(r.task.name for r in self.results if r.task.suite)
        logged = map(_as_a_task, self._logged.values())
        values["tasks"] = (*dict.fromkeys([*benchmarks, *values.get("tasks", ())]), *logged)
        if {result.cell.scoring for result in self.results} == {"generate"}:
            values["scoring"] = ("generate",)
        return values

    def manifest(self) -> Manifest:
        """The manifest to repeat.

        A task that only the log knows is asked with the log's prompts.
        """
        templates = {}
        for name, result in self._logged.items():
            logged = TemplateSource("logged", "the log's prompts", _AS_LOGGED)
            listed = TemplateSource("logged, with options", logged.origin, _WITH_OPTIONS)
            is_ranked = result.cell.scoring == "logit"
            templates[name] = {"classic": logged, "instruct": listed if is_ranked else logged}
        manifest = self.run.manifest
        return manifest.changed(templates=manifest.templates | templates)

    def narrowed(self, material: Material) -> Material:
        name = material.task.name
        ids = {r.id for each in self.results if each.task.name == name for r in each.records}
        if not ids:
            raise InputError(f"The imported results have no items of {name}. Leave out -t.")
        if name in self._logged and any(material.experiment.shots):
            raise InputError(f"{name} is asked with the log's prompts, which have their shots.")
        if taken := {x.title for x in material.experiment.models} & self._models:
            raise InputError(f"The imported results are named {taken.pop()} too. Add ,label=NAME.")
        if not ids <= {example.id for example in material.split.examples}:
            raise InputError(f"The data of {name} lacks some of the imported items. Check --data.")
        return replace(material, keep=lambda example: example.id in ids)

    def joined_with(self, run: Run) -> Run:
        before, figures = self.run.manifest, run.figures
        theirs = {title: x for title, x in before.models.items() if title in self._models}
        manifest = run.manifest.changed(
            predictions=before.predictions,
            logs=before.logs,
            data_options=before.data_options,
            data=run.manifest.data | {name: before.data[name] for name in self._logged},
            models=theirs | run.manifest.models,
            versions=before.versions | run.manifest.versions,
        )
        results = [*self.results, *map(self._as_logged, run.results)]
        notes = [*figures.warnings, *self._notes(run.results)]
        return with_verdict(summarise(results, manifest, figures.usage, notes, figures.errors))

    @cached_property
    def _models(self) -> set[str]:
        return {result.cell.model for result in self.results}

    @cached_property
    def _logged(self) -> dict[str, Result]:
        """Each task that only a log knows -> all of its items, with the prompts to ask."""
        names = [name for name, logged in self.run.manifest.logs.items() if logged.metric]
        return {x: _to_ask([r for r in self.results if r.task.name == x]) for x in names}

    def _as_logged(self, result: Result) -> Result:
        """The result with the log's own fields in place of its prompts, so that the two pair."""
        if not (logged := self._logged.get(result.task.name)):
            return result
        by_id = {record.id: record for record in logged.records}
        records = [
            r.changed(content=(x := by_id[r.id]).content, cluster=x.cluster, fields=x.fields)
            for r in result.records
        ]
        cell = replace(result.cell, shots=logged.cell.shots, sampler=logged.cell.sampler)
        return Result(cell, logged.task, logged.split, result.partial, records)

    def _notes(self, ours: Sequence[Result]) -> list[str]:
        notes = [
            f"{name}: the log's replies were read by its own tool, and the new ones by our parser. "
            "pbsg rescore reads them all alike."
            for name, result in self._logged.items()
            if result.cell.scoring == "generate"
        ]
        shots = {
            result.cell.shots for result in self.results if result.task.name not in self._logged
        }
        if other := shots - {0} - {result.cell.shots for result in ours}:
            notes.append(f"The log has {min(other)} shots. For as many, add --shots {min(other)}.")
        return notes


def _to_ask(results: Sequence[Result]) -> Result:
    task = results[0].task
    if any(is_judged_otherwise(each.records, task, each.cell) for each in results):
        raise InputError(
            f"The scores of {task.name} rest on more than a match with the gold, so only its own "
            "tool can score another model. To leave it out, score the logs again with -t."
        )
    usable = [
        each
        for each in results
        if all(r.question and r.prefix and r.prefix.form == each.cell.form for r in each.records)
    ]
    if not usable:
        raise InputError(
            f"The logged prompts of {task.name} are in one model's chat template, and would "
            "mislead another. Score a log that was made without --apply_chat_template with them."
        )
    alike = [each for each in usable if each.cell.shots == usable[0].cell.shots]
    records = {record.id: record for each in alike[::-1] for record in each.records}
    return replace(alike[0], partial=all(x.partial for x in alike), records=[*records.values()])


def _as_a_task(result: Result) -> Task:
    split = Split(list(map(_as_an_example, result.records)), partial=result.partial)
    return replace(result.task, labels=(), text_fields=("prompt",), load=lambda *_: split)


def _as_an_example(record: Record) -> Example:
    assert record.prefix and record.question
    fields = {
        "prompt": record.question.text,
        "texts": dict(record.question.choices),
        "logged_instruction": record.prefix.instruction,
        "logged_shots": record.prefix.shots,
        "logged_separator": record.prefix.separator,
    }
    return Example(record.id, fields, record.gold, labels=tuple(record.question.choices))
