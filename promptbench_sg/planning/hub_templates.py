"""Fitting a file of promptsource's to a task: the Hub's names, and which templates can run."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from promptbench_sg.core.errors import InputError, unknown
from promptbench_sg.core.task import Example, Task
from promptbench_sg.core.template_source import TemplateSource
from promptbench_sg.prompting.promptsource import Entry, Unusable, read_collection, translate
from promptbench_sg.prompting.template import Template
from promptbench_sg.tasks.benchmark import Benchmark
from promptbench_sg.tasks.registry import BENCHMARKS

_FILE_NAME = "templates.yaml"
_DATASETS = {"superglue": "super_glue", "glue": "glue"}
_SUBSETS = {
    "wsc": ("wsc.fixed", "wsc"),
    "glue_rte": ("rte",),
    "mnli_m": ("mnli_matched", "mnli"),
    "mnli_mm": ("mnli_mismatched", "mnli"),
}
_RENAMED = {"super_glue/axb": {"sentence1": "premise", "sentence2": "hypothesis"}}


def _titles(task: Task) -> list[str]:
    """What promptsource calls the task's data, which is also its folder there."""
    if task.suite not in _DATASETS:
        return [task.name]
    return [f"{_DATASETS[task.suite]}/{each}" for each in _SUBSETS.get(task.name, [task.name])]


def file_under(folder: Path, task: Task) -> Path | None:
    """A task's file in promptsource's layout.

    The folder may be one data set's, as `super_glue` is.
    """
    places = [place for title in _titles(task) for place in (title, title.partition("/")[2])]
    return next((f for p in places if p and (f := folder / p / _FILE_NAME).is_file()), None)


@dataclass
class HubFile:
    path: Path
    task: Task
    example: Example
    """Each template is tried on this item."""
    skipped: dict[str, list[str]] = field(default_factory=dict)
    """A reason -> the templates that were left out for it."""

    def __post_init__(self) -> None:
        collection = read_collection(self.path)
        self.title, self.entries = collection.title.lower(), collection.by_name()
        self._ids = {str(key): entry for key, entry in collection.templates.items()}
        own = (each for each in BENCHMARKS.values() if self.title in _titles(each.task))
        self._benchmark: Benchmark | None = next(own, None)

    @property
    def is_for_another_task(self) -> bool:
        if not self._benchmark or not self.task.suite:
            return False
        return _family(self._benchmark.task) != _family(self.task)

    def originals(self, wanted: Callable[[str], bool] = bool) -> list[TemplateSource]:
        """The templates for the original task that can run. The others go to `skipped`."""
        sources = []
        for name in filter(wanted, self.entries):
            entry = self.entries[name]
            try:
                if not entry.is_for_original_task:
                    raise Unusable("not written for the original task")
                sources.append(self._source(name, entry))
            except Unusable as reason:
                self.skipped.setdefault(str(reason), []).append(name)
        return sources

    def one(self, name: str) -> TemplateSource:
        """The template of that name or id."""
        entry = self.entries.get(name) or self._ids.get(name)
        if entry is None:
            raise unknown("template", name, self.entries, str(self.path))
        try:
            return self._source(next(n for n, e in self.entries.items() if e is entry), entry)
        except Unusable as reason:
            raise InputError(f"{self.path}#{name} cannot be run: {reason}.") from None

    def _source(self, name: str, entry: Entry) -> TemplateSource:
        renamed = _RENAMED.get(self.title, {}) if self.task.suite else {}
        text = translate(entry, self.task, self._numbers(entry), renamed)
        source = TemplateSource(name, f"{self.path}#{name}", text)
        try:
            Template(source, self.task).render(self.example)
        except InputError as error:
            # The line numbers are those of the translation, and would mislead.
            cause = str(error).removeprefix(source.origin).partition(": ")[2]
            raise Unusable(cause.rstrip(".")) from None
        return source

    def _numbers(self, entry: Entry) -> dict[str, int]:
        """A label's number comes from the file's data set or from its name, never its position."""
        labels = self.task.labels
        if self._benchmark and set(labels) == set(self._benchmark.numbered):
            return {label: number for number, label in enumerate(self._benchmark.numbered)}
        if all(label.isdecimal() for label in labels):
            return {label: int(label) for label in labels}
        if self.task.suite and labels:
            raise Unusable(f"its `dataset` and `subset` are not {_titles(self.task)[0]}")
        if "[label]" in entry.jinja.replace(" ", ""):
            raise Unusable(
                f"the target needs the number that {self.title or 'the Hub'} gives each label, and "
                f"the labels of {self.task.name} are words. Write them as those numbers"
            )
        return {}


def _family(task: Task) -> str:
    return task.family or task.name
