"""Tables and sentences as the plain HTML that a notebook styles itself."""

from collections.abc import Iterable
from html import escape

from promptbench_sg.core.text import printable
from promptbench_sg.report.render.columns import columns_of
from promptbench_sg.report.table import Table

_MOST_ROWS = 60


def table_html(table: Table) -> str:
    if not table.rows:
        return ""
    columns = columns_of(table)
    rows = list(zip(*(column.texts for column in columns), strict=True))
    caption = f"<caption>{_text(table.title)}</caption>" if table.title else ""
    head = "".join(f"<th>{_text(column.title)}</th>" for column in columns)
    lines = ("".join(f"<td>{_text(text)}</td>" for text in row) for row in rows[:_MOST_ROWS])
    body = "".join(f"<tr>{line}</tr>" for line in lines)
    more = f"The first {_MOST_ROWS} of {len(rows):,} rows." if rows[_MOST_ROWS:] else ""
    notes = paragraphs([more, table.note])
    return f"<table>{caption}<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{notes}"


def paragraphs(texts: Iterable[str]) -> str:
    return "".join(f"<p>{_text(text)}</p>" for text in texts if text)


def _text(text: str) -> str:
    """The text as HTML.

    Each dollar sign has its own element, or a notebook sets what lies between two as maths.
    """
    return escape(printable(text)).replace("$", "<span>$</span>")
