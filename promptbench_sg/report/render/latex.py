"""A table in LaTeX."""

import re
from collections.abc import Iterable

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
_MARKS = {"best": r"\textbf{{{}}}", "close": r"\underline{{{}}}", "": "{}"}


def latex(table: Table) -> str:
    head = [Field(x.title, remarks=[Field(x.remark)] if x.remark else ()) for x in table.headings]
    alignment = "".join("l" if heading.kind == "text" else "c" for heading in table.headings)
    caption = caption_of(table, "underlined")
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}",
        r"\begin{table*}",
        r"\centering",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        *_lines([Row(head)]),
        r"\midrule",
        *_lines(table.rows),
        *([r"\midrule"] if table.foot else []),
        *_lines(table.foot),
        r"\bottomrule",
        r"\end{tabular}}",
        rf"\caption{{{escaped(caption)}}}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def _lines(rows: Iterable[Row]) -> Iterable[str]:
    """A row's intervals and remarks go on small lines of their own, below its figures.

    As papers do, it gives a task's metrics first. Their mean then stands with its interval.
    """
    for row in rows:
        figures = (_MARKS[x.mark].format(escaped(x.metrics or x.text)) for x in row.fields)
        yield " & ".join(figures) + r" \\"
        intervals = [
            f"{x.text if x.metrics else ''} {bounds(x.interval)}".strip() for x in row.fields
        ]
        remarks = [", ".join(each.text for each in field.remarks) for field in row.fields]
        for texts in filter(any, (intervals, remarks)):
            yield " & ".join(x and rf"{{\scriptsize {escaped(x)}}}" for x in texts) + r" \\"
        if any(intervals):
            yield r"\addlinespace[2pt]"


def escaped(text: str) -> str:
    text = re.sub(r"-(?=-)", "-\0", printable_line(text)).translate(_SPECIAL).replace("\0", "{}")
    return re.sub(r"(^|\{\[\}|, |to |/)-(?=\d+\.\d)", r"\1$-$", text)
