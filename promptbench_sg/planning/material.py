"""A task's items, shots and templates, ready for planning."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from promptbench_sg.analysis.metrics import check_metrics
from promptbench_sg.core.answers import Classes
from promptbench_sg.core.cell import Cell
from promptbench_sg.core.copies import clusters_of_copies
from promptbench_sg.core.errors import InputError, unknown
from promptbench_sg.core.experiment import Experiment
from promptbench_sg.core.frozen import Frozen
from promptbench_sg.core.hashing import digest, permutation
from promptbench_sg.core.messages import Scoring
from promptbench_sg.core.model_spec import ModelSpec
from promptbench_sg.core.record import Record
from promptbench_sg.core.suites import SUITES
from promptbench_sg.core.task import Example, Split, Task, content_key
from promptbench_sg.core.template_source import TemplateSource
from promptbench_sg.core.text import counted
from promptbench_sg.planning.leaks import check_leaks, ignored_in_duplicates
from promptbench_sg.planning.rationales import Given, Written, from_column, from_file
from promptbench_sg.planning.template_choice import TemplateChoice
from promptbench_sg.prompting.library import PLAIN
from promptbench_sg.prompting.prompter import Prompter
from promptbench_sg.prompting.reasoning import asks_for_reasoning
from promptbench_sg.prompting.shots import Picker, ShotPool, Usable
from promptbench_sg.prompting.template import Template
from promptbench_sg.prompting.vary import Variant
from promptbench_sg.runs.manifest import DataFile
from promptbench_sg.runs.selection import GOLD, column_named
from promptbench_sg.tasks.registry import find_task, find_tasks

_RARE_ROWS, _RARE_FACTOR = 3, 5

Recorded = Mapping[str, Mapping[str, TemplateSource]]
"""Task -> template as it was asked for -> its source, from the run that is repeated."""


class Item(Frozen, frozen=True, gc=False):
    example: Example
    rank: int
    """The items before its group in the sampling order. `--limit N` keeps ranks below N."""
    content: str
    original: Example | None = None
    """For a changed item: the one that it was made from, whose shots it gets."""

    def record(self, **fields: Any) -> Record:
        example = self.example
        if self.original:
            fields["original"] = self.original.id
        return Record(
            example.id,
            example.gold,
            group=example.group,
            cluster=example.cluster,
            categories=example.categories,
            content=self.content,
            fields={**example.fields, **example.hidden} if example.hidden else example.fields,
            **fields,
        )


def sample(task: Task, examples: Sequence[Example], seed: int, limit: int | None) -> list[Item]:
    """Whole groups in a seeded order, listed in the file's order."""
    sizes: dict[str, int] = defaultdict(int)
    for example in examples:
        sizes[example.group] += 1
    groups, ranks, before = list(sizes), {}, 0
    for index in permutation(len(groups), "sample", seed, task.name):
        if limit is not None and before >= limit:
            break
        ranks[groups[index]] = before
        before += sizes[groups[index]]
    return [Item(e, ranks[e.group], content_hash(e)) for e in examples if e.group in ranks]


def _with_copies_together(items: list[Item], identifiers: Sequence[str]) -> list[Item]:
    examples = (item.example for item in items)
    merged = clusters_of_copies((x.cluster, content_key(x, identifiers)) for x in examples)
    return [
        item.changed(example=replace(item.example, cluster=merged[item.example.cluster]))
        if item.example.cluster in merged
        else item
        for item in items
    ]


def content_hash(example: Example) -> str:
    return digest(dict(example.fields), example.gold, length=16)


def load_split(task: Task, split: str, experiment: Experiment) -> Split:
    assert task.load
    return task.load(split, experiment.data)


@dataclass(eq=False)
class Material:
    task: Task
    experiment: Experiment
    recorded: Recorded = field(default_factory=dict)
    keep: Callable[[Example], bool] | None = None
    """Leaves out items, as `tune` does with those that serve as shots."""
    halved: bool = False
    """`tune` has made a training split of half of the task's one file."""
    input: str | None = None
    """How its items were changed."""
    changed_files: dict[str, DataFile] = field(default_factory=dict)
    """The files that changed items were read from, by the name of their input."""
    sources: dict[str, TemplateSource] = field(default_factory=dict)
    _leaks_shown: list[str] = field(default_factory=list)
    _ignored: dict[str, frozenset[str]] = field(default_factory=dict)
    """Template -> the fields in which an item may differ from its duplicate."""
    _prompters: dict[tuple[str, Variant], Prompter] = field(default_factory=dict)

    @property
    def split_name(self) -> str:
        return "test" if self.task.diagnostic else self.experiment.split

    @cached_property
    def split(self) -> Split:
        return load_split(self.task, self.split_name, self.experiment)

    @cached_property
    def items(self) -> list[Item]:
        examples = list(filter(self.keep, self.split.examples))
        items = sample(self.task, examples, self.experiment.sample_seed, self.experiment.limit)
        return items if self.task.suite else _with_copies_together(items, self.split.identifiers)

    def first(self, count: int) -> "Material":
        """The items that a smaller limit would keep, sharing what is already rendered."""
        smaller = copy(self)
        smaller.items = [item for item in self.items if item.rank < count]
        return smaller

    @property
    def partial(self) -> bool:
        return self.split.partial or len(self.items) < len(self.split.examples)

    @cached_property
    def train(self) -> Split:
        if self.split_name == "train":
            return self.split
        donor = find_task(self.task.shots_from) if self.task.shots_from else self.task
        return load_split(donor, "train", self.experiment)

    @cached_property
    def pool(self) -> ShotPool:
        same = not self.task.shots_from and (
            self.split_name in ("train", *self.train.shared_with)
            or "train" in self.split.shared_with
        )
        return ShotPool(self.task, self.train.examples, holds_the_items=same)

    @cached_property
    def rationales(self) -> Given | Written | None:
        source, names = self.experiment.rationales, self.experiment.tasks
        if isinstance(source, ModelSpec):
            return Written(source)
        if isinstance(source, Path):
            one_task = len(names) == 1 and names[0] not in SUITES
            known = [*self.train.examples, *(self.split.examples if self.halved else ())]
            return from_file(source, self.task, known, one_task)
        return from_column(source, self.task, self.train.examples) if source else None

    def asks_for_reasoning(self, template: str) -> bool:
        prompter = self.prompter(template, Variant())
        return asks_for_reasoning(prompter.template, prompter.render(self.items[0].example))

    def shot_picker(self, cell: Cell, only: Usable | None = None) -> Picker:
        if not cell.shots:
            return lambda item: ()
        per_item, named = self.experiment.per_item_shots, self.experiment.shot_ids
        ignored = self._ignored.get(cell.template, frozenset(self.split.identifiers))
        return self.pool.picker(cell.shots, cell.sampler, cell.seed, per_item, named, ignored, only)

    @cached_property
    def templates(self) -> TemplateChoice:
        recorded = self.recorded.get(self.task.name, {})
        folder = self.experiment.template_dir
        return TemplateChoice(self.task, folder, recorded, lambda: self.split.examples[0])

    def template_names(self, scoring: Scoring) -> list[str]:
        """The keys of the templates to run, such as names or paths."""
        usual = "classic" if scoring == "logit" else "instruct"
        default = self.task.template or (PLAIN if self.task.plain_template else usual)
        return self.templates.keys(self.experiment.template or [default])

    def prompter(self, name: str, variant: Variant) -> Prompter:
        if name not in self.sources:
            source = self.templates.source(name)
            if any(source.name == other.name for other in self.sources.values()):
                # Results are told apart by this name, so a second `classic` goes by its path.
                source = TemplateSource(source.origin, source.origin, source.text, source.uses)
            self.sources[name] = source
        if (name, variant) not in self._prompters:
            template = Template(self.sources[name], self.task, variant)
            self._check_for_leaks(name, template)
            self._prompters[name, variant] = Prompter(template)
            self._check_items_differ(self._prompters[name, variant])
        return self._prompters[name, variant]

    def _check_items_differ(self, prompter: Prompter) -> None:
        examples = [item.example for item in self.items]
        others = (each for each in examples if each.fields != examples[0].fields)
        if not (second := next(others, None)):
            return
        first, rest = prompter.render(examples[0]), map(prompter.render, chain([second], others))
        if all((x.question, x.instruction) == (first.question, first.instruction) for x in rest):
            raise InputError(
                f"The template {prompter.template.source.name} asks every item of "
                f"{self.task.name} the same. A field is written as {{{{ name }}}}."
            )

    def _check_for_leaks(self, name: str, template: Template) -> None:
        self._leaks_shown += check_leaks(self.split, template, self.experiment, name == PLAIN)
        is_own = not self.task.suite and name != PLAIN
        if is_own and any(self.experiment.shots) and template.source.name not in self._ignored:
            self._ignored[template.source.name] = ignored_in_duplicates(self.split, template)

    def readers_warnings(self) -> list[str]:
        texts = (text for split in self._splits_used().values() for text in split.warnings)
        return list(dict.fromkeys([*texts, *self.template_warnings()]))

    def template_warnings(self) -> list[str]:
        return list(dict.fromkeys([*self.templates.warnings(), *self._leaks_shown]))

    def warnings(self) -> list[str]:
        found = [*self.readers_warnings(), *self._rare_labels()]
        if (shots := self._splits_used().get("shots")) and shots.partial:
            size = counted(len(shots.examples), "item")
            found.append(f"{self.task.name}: the shots come from a partial training file ({size}).")
        return found

    def _rare_labels(self) -> list[str]:
        """Warns of rare labels, as a typo or an "N/A" in a user's file would pass for a class."""
        if self.task.suite or not isinstance(self.task.answer, Classes):
            return []
        counts = Counter(e.gold for e in self.split.examples if e.gold is not None)
        usual = counts.total() / len(self.task.labels)
        rare = [
            x
            for x, count in counts.items()
            if count <= _RARE_ROWS and count * _RARE_FACTOR <= usual
        ]
        if not rare:
            return []
        shown = ", ".join(
            f"{label!r} ({counts[label]} of {counts.total():,} rows)" for label in rare[:5]
        )
        return [
            f"{self.task.name}: very rare labels are offered and scored as classes: {shown}. "
            "Correct any that is a typo, and leave a cell empty for no label."
        ]

    def _splits_used(self) -> dict[str, Split]:
        shots = {"shots": self.train} if "train" in vars(self) else {}
        return {self.split_name: self.split} | shots

    def data_files(self) -> dict[str, DataFile]:
        return {
            name: DataFile(split.sha256, len(split.examples), split.partial)
            for name, split in self._splits_used().items()
        } | self.changed_files


def gather(experiment: Experiment, recorded: Recorded | None = None) -> list[Material]:
    hide = columns_to_hide(experiment.hide, experiment.rationales)
    tasks = find_tasks(experiment.tasks, experiment.label, experiment.answer, hide, experiment.show)
    for task in tasks:
        check_metrics(task)
    return [Material(task, experiment, recorded or {}) for task in tasks]


def columns_to_hide(hide: Sequence[str], rationales: object) -> tuple[str, ...]:
    """A column of rationales is for the shots alone."""
    return (*hide, rationales) if isinstance(rationales, str) else (*hide,)


def check_columns(materials: Sequence[Material], experiment: Experiment) -> None:
    """Each name in --slice, --hide and --show must be a column of one of the tasks."""
    for name in experiment.slice:
        examples = (each.items[0].example for each in materials)
        column_named(name, [*(x for e in examples for x in (*e.fields, *(e.hidden or ()))), GOLD])
    own = [each for each in materials if each.task.gold_column]
    flags = dict.fromkeys(experiment.hide, "--hide") | dict.fromkeys(experiment.show, "--show")
    for name, flag in flags.items():
        if not own:
            raise InputError(f"{flag} names a column of your own data, and no task here is one.")
        if all(name in each.task.lacks for each in own):
            raise unknown("column", name, own[0].split.examples[0].fields, flag)
