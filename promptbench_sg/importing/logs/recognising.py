"""Whether a log's items are those of one of our tasks. It goes by their text, not by a name."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.experiment import Experiment
from promptbench_sg.core.files import user_folder
from promptbench_sg.core.task import Example, Split, Task, content_key
from promptbench_sg.importing.logs.log import Log, LoggedItem
from promptbench_sg.planning.material import Material
from promptbench_sg.tasks.benchmark import Benchmark
from promptbench_sg.tasks.registry import BENCHMARKS

_NEARLY_ALL = 0.9
_TRIED_FIRST = 20
_OPENING = 100
_MOST_CLASSES = 3
_NOT_IN_A_PROMPT = {"marked_text", "word", "word1", "word2"}
"""Fields that we derive from the others."""
_OTHER_NAMES = {"mnli_m": "mnli", "mnli_mm": "mnli", "glue_rte": "rte"}


@dataclass(frozen=True)
class Recognised:
    material: Material
    examples: Mapping[str, Example]
    """By the log's ids."""
    notes: Sequence[str]


class Recogniser:
    """Reads each task's data once, however many logs there are."""

    def __init__(self, experiment: Experiment, own: Sequence[Material]) -> None:
        self._experiment, self._own = experiment, own
        self._materials: dict[tuple[str, bool], Material | InputError] = {}
        self._finders: dict[Material, _Finder] = {}

    def recognise(self, log: Log) -> tuple[Recognised | None, list[str]]:
        """The task that a log's items are from, or else why a task that it names is not at hand."""
        items = list({item.id: item for item in log.items}.values())
        for material in self._own:
            if found := self._match(material, items, {}):
                return found, []
        warnings = []
        rows = {name: _as_rows_of(benchmark, items) for name, benchmark in BENCHMARKS.items()}
        for name in sorted(BENCHMARKS, key=lambda x: (not rows[x], not _is_named(x, log))):
            is_named = _is_named(name, log)
            if not (rows[name] or _may_be_quoted(log, is_named)):
                continue
            material_or_error = self._material(name, may_download=is_named)
            if isinstance(material_or_error, Material):
                found = self._match(material_or_error, items, rows[name])
            else:
                found = self._from_the_log_alone(BENCHMARKS[name], log, rows[name])
                warnings += [f"{log.task} may be our {name}. {material_or_error}"] * is_named
            if found:
                return found, []
        return None, warnings[:1]

    def _material(self, name: str, may_download: bool) -> Material | InputError:
        if (name, may_download) not in self._materials:
            data = self._experiment.data or (None if may_download else user_folder("data"))
            material = Material(BENCHMARKS[name].as_task(), replace(self._experiment, data=data))
            try:
                material.split  # noqa: B018
                self._materials[name, may_download] = material
            except InputError as error:
                self._materials[name, may_download] = error
        return self._materials[name, may_download]

    def _from_the_log_alone(
        self, benchmark: Benchmark, log: Log, rows: Mapping[str, Example]
    ) -> Recognised | None:
        """Recognises a benchmark without its data: by its whole split, or by the Hub's name."""
        examples, task = list(rows.values()), benchmark.task
        split_name = "test" if task.diagnostic else self._experiment.split
        if not examples or len({each.id for each in examples}) < len(examples):
            return None
        is_whole = benchmark.is_known_to_be(split_name, examples)
        hub_name = rf"(\S+/)?{'glue' if task.suite == 'glue' else 'super_glue'} "
        is_from_the_hub = re.match(hub_name + benchmark.source.hub_config, log.dataset)
        if not is_whole and not (is_from_the_hub and log.size == benchmark.sizes[split_name]):
            return None
        split = Split(examples, log.sha256, partial=len(examples) < benchmark.sizes[split_name])
        material = Material(replace(task, load=lambda *_: split), self._experiment)
        return Recognised(material, rows, [])

    def _match(
        self, material: Material, items: Sequence[LoggedItem], rows: Mapping[str, Example]
    ) -> Recognised | None:
        examples = material.split.examples
        if len(items) * _NEARLY_ALL > len(examples):
            return None
        if not _has_any_of(material, items[:_TRIED_FIRST]):
            return None
        if material not in self._finders:
            self._finders[material] = _Finder(material.task, examples)
        finder = self._finders[material]
        found: dict[str, Example] = {}
        taken: set[str] = set()
        for number, item in enumerate(items, 1):
            row = rows.get(item.id)
            if example := finder.find(item, row, taken):
                found[item.id] = example
                taken.add(example.id)
            if number == _TRIED_FIRST and len(found) < number / 2:
                return None
        if len(found) < _NEARLY_ALL * len(items):
            return None
        notes = []
        # The Hub's `wsc.fixed` corrects a few texts. They are still those items.
        if rows and all(rows[key].id == example.id for key, example in found.items()):
            by_id = {each.id: each for each in examples}
            rest = {key: by_id.get(row.id) for key, row in rows.items() if key not in found}
            edited = {key: x for key, x in rest.items() if x and x.gold == rows[key].gold}
            found |= edited
            if edited:
                notes.append(
                    f"{material.task.name}: the log words {len(edited):,} of its items otherwise "
                    "than the data does. They were matched by their ids."
                )
        if lost := len(items) - len(found):
            notes.append(f"{material.task.name}: {lost:,} of the log's items are not in its data.")
        return Recognised(material, found, notes)


def _is_named(name: str, log: Log) -> bool:
    words = re.split(r"[\W_]+", f"{log.task} {log.dataset}".lower())
    return _OTHER_NAMES.get(name, name) in words


def _may_be_quoted(log: Log, is_named: bool) -> bool:
    """Whether to search a log's texts for our items, as it has no columns of ours."""
    return is_named or len({item.targets for item in log.items}) <= _MOST_CLASSES


def _as_rows_of(benchmark: Benchmark, items: Sequence[LoggedItem]) -> dict[str, Example]:
    """The items as a benchmark's rows. It is empty unless each has the benchmark's columns."""
    rows = {}
    with suppress(LookupError, ValueError, TypeError, AttributeError, OverflowError):
        for position, item in enumerate(items):
            place = int(item.id) if item.id.isdecimal() else position
            [rows[item.id]] = benchmark.convert(benchmark, item.fields, place)
        return rows
    return {}


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(each)


def _words_in(item: LoggedItem) -> list[str]:
    return _words(" ".join(_texts([item.fields, item.hidden or {}])))


def _has_any_of(material: Material, items: Sequence[LoggedItem]) -> bool:
    """A quick look, by how its items begin, which spares indexing the tasks that are not it."""
    logged = {word for item in items for word in _words_in(item)}
    fields = _quoted_fields(material.task)
    return not fields or any(
        all(logged.issuperset(_words(str(example.fields[x])[:_OPENING])[:-1]) for x in fields)
        for example in material.split.examples
    )


def _quoted_fields(task: Task) -> list[str]:
    return [name for name in task.text_fields if not (task.suite and name in _NOT_IN_A_PROMPT)]


class _Finder:
    """Finds an item by its fields, or else as the longest one that a logged text quotes whole."""

    def __init__(self, task: Task, examples: Sequence[Example]) -> None:
        self._by_content: dict[object, list[Example]] = defaultdict(list)
        for example in examples:
            self._by_content[content_key(example)].append(example)
        self._examples = examples
        self._fields = _quoted_fields(task)
        self._by_rarest_word: dict[str, list[tuple[Example, list[str], Counter[str]]]] = {}

    def find(self, item: LoggedItem, row: Example | None, taken: set[str]) -> Example | None:
        same = self._by_content.get(content_key(row), []) if row else []
        if row and same and row.gold is not None:
            same = [each for each in same if each.gold == row.gold]
        else:
            same = same or self._quoted_in(item)
        free = [each for each in same if each.id not in taken]
        own_id = row.id if row else item.id
        if by_id := [each for each in free if each.id == own_id]:
            return by_id[0]
        are_copies = len({(content_key(each), each.gold) for each in free}) == 1
        return free[0] if are_copies else None

    def _quoted_in(self, item: LoggedItem) -> list[Example]:
        words = _words_in(item)
        counts, text = Counter(words), f" {' '.join(words)} "
        index = self._by_rarest_word or self._build_index()
        found = [
            (own.total(), example)
            for word in counts
            for example, parts, own in index.get(word, ())
            if all(part in text for part in parts) and own <= counts
        ]
        longest = max((size for size, _ in found), default=0)
        return [example for size, example in found if size == longest]

    def _build_index(self) -> dict[str, list[tuple[Example, list[str], Counter[str]]]]:
        texts = [[_words(str(x.fields[name])) for name in self._fields] for x in self._examples]
        counts = [Counter(word for words in each for word in words) for each in texts]
        rarity: Callable[[str], int] = Counter(x for each in counts for x in each).__getitem__
        for example, own_texts, own in zip(self._examples, texts, counts, strict=True):
            parts = [f" {' '.join(words)} " for words in own_texts if words]
            entries = self._by_rarest_word.setdefault(min(own, key=rarity, default=""), [])
            entries.append((example, parts, own))
        return self._by_rarest_word
