"""A table as columns of plain text, for the terminal and the notebook."""

from collections.abc import Sequence
from dataclasses import dataclass

from promptbench_sg.report.table import Table, span


@dataclass(frozen=True)
class TextColumn:
    title: str
    texts: Sequence[str]
    """The rows', and then the foot's."""
    is_number: bool = False
    stands_out: bool = False


def columns_of(table: Table) -> list[TextColumn]:
    """An interval gets a column of its own, and each row's remarks go last."""
    rows = [row.fields for row in (*table.rows, *table.foot)]
    columns = []
    for n, heading in enumerate(table.headings):
        has_interval = heading.kind in ("score", "difference")
        title = f"{heading.title} ({heading.remark})" if heading.remark else heading.title
        texts = [row[n].text for row in rows]
        columns.append(TextColumn(title, texts, heading.kind != "text", has_interval))
        if has_interval:
            spans = [span(row[n].interval) if row[n].text else "" for row in rows]
            columns.append(TextColumn("95% interval", spans, is_number=True))
    remarks = [", ".join(each.text for field in row for each in field.remarks) for row in rows]
    return [*columns, TextColumn("", remarks)] if any(remarks) else columns
