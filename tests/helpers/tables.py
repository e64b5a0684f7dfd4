"""One small table, in the forms in which people save it."""

import csv
import io
import json
import re
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

HEADER = ["Review Text", "code", "sentiment"]
ROWS = [
    ['Nice, "really" café', "007", "positive"],
    ["two\nlines; here", "NA", "negative"],
    [" {{ x }} ", "", "positive"],
    ["awful", "null", ""],
]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
EXPECTED = [
    (str(position), {"review_text": text, "code": code}, label or None)
    for position, (text, code, label) in enumerate(ROWS)
]


def delimited(rows=(HEADER, *ROWS), **dialect):
    out = io.StringIO()
    csv.writer(out, lineterminator="\n", **dialect).writerows(rows)
    return out.getvalue()


def workbook(rows=(HEADER, *ROWS), edit=lambda sheet: None):
    book, out = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    edit(book.active)
    book.save(out)
    return out.getvalue()


def edit_sheet_xml(content, pattern, replacement):
    source, out = zipfile.ZipFile(io.BytesIO(content)), io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name in source.namelist():
            archive.writestr(name, re.sub(pattern, replacement, source.read(name)))
    return out.getvalue()


def parquet(table):
    out = io.BytesIO()
    pq.write_table(table, out)
    return out.getvalue()


def arrow(table, new=pa.ipc.new_stream):
    out = io.BytesIO()
    with new(out, table.schema) as writer:
        writer.write_table(table)
    return out.getvalue()


def items(task):
    return [(each.id, each.fields, each.gold) for each in task.load("val", None).examples]


def add_title_and_notes(sheet):
    sheet.merge_cells("A1:C2")
    sheet.parent.create_sheet("Notes", 0).append(["About", "this file"])


CLEAN = delimited()
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
TABLE = pa.Table.from_pylist(RECORDS)
SAME_TABLE = {
    "clean.csv": CLEAN,
    "UPPER.CSV": CLEAN,
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "utf16.csv": CLEAN.encode("utf-16"),
    "utf16-unmarked.csv": CLEAN.encode("utf-16-le"),
    "windows.csv": CLEAN.encode("cp1252"),
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "semicolons.csv": delimited(delimiter=";"),
    "tabs.csv": delimited(delimiter="\t"),
    "pipes.txt": delimited(delimiter="|"),
    "quoted.tsv": delimited(delimiter="\t", quoting=csv.QUOTE_ALL),
    "declared.csv": "sep=;\n" + delimited(delimiter=";"),
    "title.csv": "Our reviews\n" + CLEAN,
    "padded-title.csv": "Our reviews,,\nExported:,today,\n,,\n" + CLEAN,
    "title-with-label.csv": "Sentiment, March\n" + CLEAN,
    "title-with-commas.csv": "Reviews, March, 2024\n\n" + delimited(delimiter=";"),
    "empty-rows.csv": delimited([[], HEADER, [], *ROWS[:2], ["", " ", ""], *ROWS[2:], []]),
    "empty-columns.csv": delimited([["", *row, "", ""] for row in (HEADER, *ROWS)]),
    "trailing-in-rows.csv": delimited([HEADER, *([*row, ""] for row in ROWS)]),
    "trailing-in-header.csv": delimited([[*HEADER, ""], *ROWS]),
    "trailing-once.csv": delimited([HEADER, [*ROWS[0], ""], *ROWS[1:]]),
    "index.csv": delimited([["", *HEADER], *([n, *row] for n, row in enumerate(ROWS))]),
    "joined.csv": delimited([HEADER, *ROWS[:2], HEADER, *ROWS[2:]]),
    "headers.csv": delimited([[" REVIEW  text ", "Code", " Sentiment"], *ROWS]),
    "labels.csv": CLEAN.replace("positive", " POSITIVE ", 1),
    "full-width.csv": CLEAN.replace("positive", "ｐｏｓｉｔｉｖｅ", 1),
    "lines.jsonl": LINES,
    "windows.ndjson": LINES.replace("\n", "\r\n\r\n").encode("utf-16"),
    "nulls.jsonl": LINES.replace('""', "null"),
    "missing-keys.jsonl": LINES.replace(', "sentiment": ""', "").replace('"code": "", ', ""),
    "key-case.jsonl": LINES.replace("sentiment", "Sentiment ", 1),
    "lines.json": LINES,
    "list.json": json.dumps(RECORDS, indent=2),
    "list.jsonl": json.dumps(RECORDS),
    "object.json": json.dumps({"tags": ["a"], "examples": RECORDS}),
    "table.parquet": parquet(TABLE),
    "stream.arrow": arrow(TABLE),
    "file.arrow": arrow(TABLE, pa.ipc.new_file),
    "categories.arrow": arrow(TABLE.set_column(1, "code", TABLE["code"].dictionary_encode())),
    "book.xlsx": workbook(),
    "titled.xlsx": workbook([["Our reviews"], [], HEADER, [], *ROWS], add_title_and_notes),
    "wrong-size.xlsx": edit_sheet_xml(workbook(), rb'dimension ref="\S+"', b'dimension ref="A1"'),
}
