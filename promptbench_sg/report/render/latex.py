"""A table in LaTeX."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest

from promptbench_sg.core.text import printable_line
from promptbench_sg.report.table import NOTHING, Field, Row, Table, bounds
from promptbench_sg.report.wording import caption_of

OUTPUT = rb"(% Needs \\usepackage.*\n\\begin\{table\*\}\n(.+\n)+?\\end\{table\*\}\n\n?)++\Z"
"""What a file of these tables looks like."""

_SPECIAL = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*`"}  # `\\[` and `\\*` are commands
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        NOTHING: "--",
        "±": r"$\pm$",
    }
)
_CHARACTERS_ACROSS, _LINES_DOWN = 100, 28
"""About what a page has room for, beside a caption."""
_NAME_WIDTH, _FIGURE_WIDTH = 32, 14
_MARKS = {"best": r"\textbf{{{}}}", "close": r"\underline{{{}}}", "": "{}"}


def latex(table: Table) -> str:
    """A wide table has its names wrapped and is scaled down, and a long one goes on in another."""
    head = [Field(x.title, remarks=[Field(x.remark)] if x.remark else ()) for x in table.headings]
    rows = [Row(head), *table.rows, *table.foot]
    is_wide = _width(table, rows, False) > _CHARACTERS_ACROSS
    widths = _wrapping(table, is_wide)
    heading, *blocks = (list(_lines(row, widths)) for row in rows)
    body, foot = blocks[: len(table.rows)], blocks[len(table.rows) :]
    scale = min(_CHARACTERS_ACROSS / _width(table, rows, is_wide), 1)
    height = sum(line.endswith(r"\\") for block in body for line in block) * scale
    size = math.ceil(len(body) / math.ceil(height / _LINES_DOWN)) if body else 1
    alignment = "".join("l" if each.kind == "text" else "c" for each in table.headings)
    floats = []
    for start in range(0, len(body) or 1, size):
        caption = "The table before, continued." if start else caption_of(table, "underlined")
        lines = [
            r"% Needs \usepackage{booktabs,graphicx}",
            r"\begin{table*}",
            r"\centering",
            *([r"\setlength{\tabcolsep}{3pt}"] if is_wide else []),
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            *heading,
            r"\midrule",
            *chain(*body[start : start + size]),
            *([r"\midrule", *chain(*foot)] if foot else []),
            r"\bottomrule",
            r"\end{tabular}}",
            rf"\caption{{{escaped(caption)}}}",
            r"\end{table*}",
        ]
        floats.append("\n".join(lines) + "\n")
    return "\n".join(floats)


def _wrapping(table: Table, is_wide: bool) -> list[float]:
    """The number of characters at which each column's texts wrap."""
    if not is_wide:
        return [math.inf] * len(table.headings)
    return [_NAME_WIDTH if x.kind == "text" else _FIGURE_WIDTH for x in table.headings]


def _width(table: Table, rows: Sequence[Row], is_wide: bool) -> float:
    """A rough count of the characters across the table."""
    columns = zip(*(row.fields for row in rows), strict=True)
    widest = (max(max(len(x.metrics or x.text), 9 * bool(x.interval)) for x in c) for c in columns)
    return sum(min(pair) + 2 for pair in zip(widest, _wrapping(table, is_wide), strict=True))


def _lines(row: Row, widths: Sequence[float]) -> Iterator[str]:
    stacks = list(map(_stacked, row.fields, widths))
    yield from (" & ".join(cells) + r" \\" for cells in zip_longest(*stacks, fillvalue=""))
    if any(field.interval for field in row.fields):
        yield r"\addlinespace[2pt]"


def _stacked(field: Field, width: float) -> list[str]:
    """A field's lines: its text, and then its interval and its remarks in small type.

    As papers do, it gives a task's metrics first. Their mean then stands with its interval.
    """
    lines = [""]
    for piece in re.split(r"(?<=\w[-/])|(?<= )", field.metrics or field.text):
        if lines[-1] and len(lines[-1] + piece.rstrip()) > width:
            lines.append("")
        lines[-1] += piece
    interval = f"{field.text if field.metrics else ''} {bounds(field.interval)}".strip()
    small = filter(None, [interval, ", ".join(each.text for each in field.remarks)])
    return [
        *(_MARKS[field.mark].format(escaped(line.rstrip())) for line in lines),
        *(rf"{{\scriptsize {escaped(text)}}}" for text in small),
    ]


def escaped(text: str) -> str:
    text = re.sub(r"-(?=-)", "-\0", printable_line(text)).translate(_SPECIAL).replace("\0", "{}")
    return re.sub(r"(^|\{\[\}|[ (/])-(?=\d+\.\d)", r"\1$-$", text)
