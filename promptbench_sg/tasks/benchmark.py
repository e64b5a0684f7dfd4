"""How a benchmark task is declared, and how its files become examples."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from promptbench_sg.core.answers import Number
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.task import Example, Gold, Split, Task, label_key
from promptbench_sg.tasks.locate import locate
from promptbench_sg.tasks.official import content_hash, pinned
from promptbench_sg.tasks.rows import Layout, LazyExamples, Row, open_rows, table_rows
from promptbench_sg.tasks.source import Source

_OFFICIAL = (".jsonl", ".tsv", ".parquet", ".arrow")


@dataclass(frozen=True)
class Benchmark:
    task: Task
    source: Source
    convert: Callable[["Benchmark", Row, int], Iterable[Example]]
    """(this benchmark, a row in the official or the Hub's layout, its position) -> examples."""
    sizes: Mapping[str, int]
    """Examples in each complete official split."""
    numbered: tuple[str, ...] = ()
    """The labels that the files write as 0, 1, 2. The order differs between tasks."""
    layout: Layout = field(default_factory=Layout)

    def as_task(self) -> Task:
        return replace(self.task, load=self.load, load_changed=self.load_changed)

    def load(self, split: str, data: Path | None) -> Split:
        if self.task.diagnostic:
            split = "test"
        path = locate(self.source, split, data)
        rows = open_rows(path, self.layout, split)
        hidden = split == "test" and not self.task.diagnostic

        def convert(row: Row, position: int) -> list[Example]:
            examples = list(self.convert(self, row, position))
            if hidden:
                return [replace(example, gold=None) for example in examples]
            if split != "test" and any(example.gold is None for example in examples):
                raise ValueError(f"no label, though the {split} split is labelled")
            return examples

        examples: Sequence[Example] = LazyExamples(rows, convert)
        if not examples:
            raise InputError(f"{path} holds no examples.")
        if split != "train":
            examples = list(examples)
            _check_ids(examples, path)
        if len(examples) != self.sizes[split]:
            return Split(examples, rows.sha256, partial=True, warnings=rows.warnings)
        if self._is_official(split, examples, rows.sha256):
            return Split(examples, rows.sha256, warnings=rows.warnings)
        warning = (
            f"{self.task.name}: {path} has as many items as the official {split} split, but their "
            "texts, labels or ids differ, so it counts as partial. It may be a translation, or a "
            "spreadsheet or CSV writer may have changed its quotes."
        )
        return Split(examples, rows.sha256, partial=True, warnings=(*rows.warnings, warning))

    def is_known_to_be(self, split: str, examples: Sequence[Example]) -> bool:
        """Whether these are the whole official split, by a hash that we have of it."""
        contents = pinned(self.task.name, split, "").contents
        is_sized = len(examples) == self.sizes[split]
        return is_sized and content_hash(examples, split == "test") in contents

    def load_changed(self, split: str, path: Path) -> list[Example]:
        """Whole rows in the benchmark's own layout. Those with no label keep their original's."""
        rows = open_rows(path, self.layout, split) if path.suffix in _OFFICIAL else table_rows(path)

        def convert(row: Row, position: int) -> list[Example]:
            row = {"idx": row["id"], **row} if "id" in row else row
            if not row.keys() & {"idx", "index"} and len(rows.counts) != self.sizes[split]:
                raise ValueError("no `idx`, which a file needs unless it has every item in order")
            return list(self.convert(self, row, position))

        if not (examples := list(LazyExamples(rows, convert))):
            raise InputError(f"{path} holds no examples.")
        _check_ids(examples, path)
        return examples

    def _is_official(self, split: str, examples: Sequence[Example], sha256: str) -> bool:
        """Whether a file of the official size has the official items."""
        known = pinned(self.task.name, split, f"{self.source.suite}/{self.source.hub_file(split)}")
        if sha256 in known.files:
            return True
        # Where we have no complete file to take a hash from, the size is all that we can check.
        return not known.contents or content_hash(examples, split == "test") in known.contents

    def gold(self, value: Any) -> Gold:
        """A label as any of the layouts writes it: a boolean, a number or a name."""
        if value is None or value == -1:
            return None
        if isinstance(answer := self.task.answer, Number):
            return round(answer.within_scale(value), 5)  # the Hub stores float32
        name = label_key(value)
        if name in self.task.labels:
            return name
        if name.isdecimal() and int(name) < len(self.numbered):
            return self.numbered[int(name)]
        raise ValueError(f"the label {value!r} is none of {', '.join(self.task.labels)}")


def text(row: Row, *names: str) -> str:
    """The text under the first of `names` that the row has."""
    for name in names:
        if name in row:
            if not isinstance(row[name], str):
                raise ValueError(f"{name!r} must be text, not {row[name]!r:.60}")
            return str(row[name])
    raise KeyError(names[0])


def item_id(value: object) -> str:
    """The benchmarks number their items. A table library may have saved 12 as 12.0."""
    digits = str(value).strip().removesuffix(".0")
    if not digits.isdecimal():
        raise ValueError(f"the id {value!r:.60} is not a whole number")
    return str(int(digits))


def _check_ids(examples: Sequence[Example], path: Path) -> None:
    repeated, count = Counter(example.id for example in examples).most_common(1)[0]
    if count > 1:
        raise InputError(f"{path}: the id {repeated} is used by {count} items.")
