"""From new rows to items with the fields that the run's own items had, and no others."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from typing import Any

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.task import Example
from promptbench_sg.export.recipe import example_of
from promptbench_sg.labelling.wording import REPEAT_THE_RUN, Wording
from promptbench_sg.tasks.own.formats.chat import CONVERSATION, USUAL_NAMES
from promptbench_sg.tasks.own.new_items import with_fields_of, with_options
from promptbench_sg.tasks.own.table import (
    Row,
    Table,
    field_name,
    listing,
    structured,
    toml_list,
)
from promptbench_sg.tasks.registry import BENCHMARKS

_NO_HEADER = (
    "If the file has no header, add one, or give a task file in its place that has `data` and "
    "`columns`, such as columns = {} if that is their order."
)


class NewItems:
    def __init__(self, wordings: Sequence[Wording]) -> None:
        self._wordings, self.task = wordings, wordings[0].task
        self._layout = layout = self.task.layout
        self._like = dict(wordings[0].samples[0].fields)
        """The fields of one of the run's items."""
        self._used = {name for wording in wordings for name in wording.fields_used()}
        if layout and layout.choices:
            self._used.discard("options")
            columns = [layout.choices] if isinstance(layout.choices, str) else layout.choices
            self._used |= set(map(field_name, columns))
        self._needed = set(map(field_name, self._used))
        self._field_of = {name: field_name(name) for name in self._like}
        self._seen: set[str] = set()
        """The columns so far. Rows of JSON may leave out one that earlier rows had."""

    @property
    def only_field(self) -> str | None:
        return next(iter(self._used)) if len(self._used) == 1 else None

    @property
    def expected(self) -> frozenset[str]:
        """The fields by which a file's header is known."""
        names = set(self._needed)
        if self._layout:
            names |= {*self._layout.opened, *(x.partition(".")[0] for x in self._layout.taken_out)}
        return frozenset({*names, *USUAL_NAMES} if CONVERSATION in names else names)

    def check_columns(self, table: Table) -> None:
        self._check_has((self._opened(table) if table.rows else table).fields, table)

    def examples_in(self, table: Table) -> list[Example]:
        """Raises InputError for any row whose prompt could not be written."""
        if not table.rows:
            if table.fields and not self._seen:  # a row may have been taken for the header
                self._check_has(table.fields, table)
            return []
        opened = self._opened(table)
        self._seen.update(opened.fields)
        examples = [self._example(row, table) for row in opened.rows]
        if self._layout and self._layout.choices:
            examples = with_options(examples, opened.rows, self.task)
        for row, example in zip(table.rows, examples, strict=True):
            try:
                for wording in self._wordings:
                    wording.template.render(example)
            except InputError as error:
                raise row.error(f"its prompt cannot be written. {error}") from None
        return examples

    def is_blank(self, example: Example) -> bool:
        values = (str(example.fields.get(name, "-")).strip() for name in self._used)
        return bool(self._used) and not any(values)

    def _opened(self, table: Table) -> Table:
        return with_fields_of(table, self._layout) if self._layout else table

    def _example(self, row: Row, table: Table) -> Example:
        item_id = str(row.number)
        if self.task.suite and (official := self._in_a_benchmarks_layout(row)):
            return replace(official, id=item_id, gold=None)
        if not self._needed <= self._seen:
            self._check_has(self._seen, table)
        known = (name for name, field in self._field_of.items() if field in self._seen)
        fields = {name: self._value(row, name) for name in known}
        if self._layout:
            return Example(item_id, fields)
        if isinstance(self._like.get("options"), Mapping) and not _are_options(
            fields.get("options")
        ):
            raise row.error(
                f"that run's folder does not say how options are read. {REPEAT_THE_RUN}"
            )
        return replace(example_of(fields, self.task), id=item_id)

    def _value(self, row: Row, name: str) -> Any:
        """A cell in the type that the run's items had, as a list prints unlike its JSON."""
        field, usual = self._field_of[name], self._like[name]
        if isinstance(usual, str):
            return row.cells.get(field, "")
        if (found := structured(row, field)) is not None:
            return found
        if isinstance(usual, int | float):
            return next((x for key, x in (row.given or {}).items() if field_name(key) == field), "")
        return row.cells.get(field, "")

    def _in_a_benchmarks_layout(self, row: Row) -> Example | None:
        """The item, if the row is as the official files or the Hub have it, with derived fields."""
        if not (benchmark := BENCHMARKS.get(self.task.name)):
            return None
        given = {key.strip().lower(): value for key, value in (row.given or {}).items()}
        given.pop("label", None)
        try:
            examples = list(benchmark.convert(benchmark, given, row.number))
        except (LookupError, ValueError, TypeError, AttributeError, OverflowError):
            return None
        if len(examples) != 1:
            raise row.error(
                f"it holds {len(examples)} items, and a row gets one label. Give each item a row, "
                f"with the columns {listing(sorted(self._used))}."
            )
        return examples[0]

    def _check_has(self, fields: Container[str], table: Table) -> None:
        if not (lacking := sorted(x for x in self._used if field_name(x) not in fields)):
            return
        is_doubtful = table.header_assumed or not table.rows
        # In the order of the run's own file, since a wrong one would swap the texts unnoticed.
        columns = dict.fromkeys([*(x for x in self._like if x in self._used), *sorted(self._used)])
        advice = _NO_HEADER.format(toml_list(list(columns))) if is_doubtful else ""
        if "options" in lacking and not self._layout:
            advice = f"The run does not say which columns held its options. {REPEAT_THE_RUN}"
        raise InputError(
            f"The run's prompt needs the column{'s' * (len(lacking) > 1)} {listing(lacking)}, and "
            f"the new rows have {listing(table.fields)}. {advice}".rstrip()
        )


def _are_options(value: object) -> bool:
    return isinstance(value, Mapping) and all(isinstance(text, str) for text in value.values())
