"""A table in Markdown."""

import re

from promptbench_sg.core.text import printable_line
from promptbench_sg.report.table import Field, Table, bounds
from promptbench_sg.report.wording import caption_of

_TABLE = rb"(\| .*\n)+\n(%b).*\n\n?"
_OF_SCORES = _TABLE % rb"Scores with 95%|The same scores as mean|Standings on "
_CLOSER = _TABLE % rb"By |Thresholds of confidence|On changed items"
OUTPUT = rb"(%b)+(%b)*\Z" % (_OF_SCORES, _CLOSER)
"""What a file of these tables looks like."""


def markdown(table: Table) -> str:
    head = [x.title + (f" ({x.remark})" if x.remark else "") for x in table.headings]
    rows = [list(map(_escaped, head))]
    rows += [[_field(field) for field in row.fields] for row in (*table.rows, *table.foot)]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rule = ("-" if heading.kind == "text" else ":" for heading in table.headings)
    rows.insert(1, [end.rjust(width, "-") for end, width in zip(rule, widths, strict=True)])
    lines = (" | ".join(map(str.ljust, row, widths)) for row in rows)
    caption = caption_of(table, "italic")
    return "".join(f"| {line} |\n" for line in lines) + f"\n{_escaped(caption)}\n"


def _field(field: Field) -> str:
    text = {"best": "**{}**", "close": "_{}_", "": "{}"}[field.mark].format(_escaped(field.text))
    remarks = ", ".join(filter(None, [field.metrics, *(each.text for each in field.remarks)]))
    rest = " ".join(filter(None, [bounds(field.interval), remarks and f"({remarks})"]))
    return f"{text} {_escaped(rest)}".strip()


def _escaped(text: str) -> str:
    text = printable_line(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    # Brackets make a link only before a parenthesis; an address makes one by itself.
    return re.sub(r"[\\`*_|~$@]|(?<=\])[(\[]|:(?=//)|(?<=www)\.", r"\\\g<0>", text)
