"""What `predict` reads, and what it writes."""

import csv
import json
from pathlib import Path

import openpyxl
import pyarrow
import pytest
from helpers import stand_ins
from helpers.own_tasks import task_file, write
from pyarrow import parquet

from promptbench_sg import InputError, evaluate, predict
from promptbench_sg.tasks.own import table
from promptbench_sg.tasks.own.formats import columnar, text

ROWS = [{"Id": f"{n:03}", "Text": f'café, "no." {n}\nend'} for n in range(25)]
LABELLED = [{**row, "prediction": "a", "confidence": None, "status": "ok"} for row in ROWS]


@pytest.fixture(autouse=True)
def run(answers, monkeypatch):
    answers["a"] = lambda request: "a"
    rows = [{"text": f"note {n}", "label": "ab"[n % 2]} for n in range(4)]
    evaluate("fake:a", write("task.json", rows), out="run")
    stand_ins.ASKED.clear()
    for module in (table, columnar):
        monkeypatch.setattr(module, "ROWS_A_TABLE", 7)
    monkeypatch.setattr(text, "MEGABYTE", 200)


def save(name, rows=ROWS, encoding="utf-8", delimiter=","):
    grid = [list(rows[0]), *(list(row.values()) for row in rows)]
    if name.endswith(".xlsx"):
        book = openpyxl.Workbook()
        for line in grid:
            book.active.append(line)
        book.save(name)
    elif name.endswith(".parquet"):
        parquet.write_table(pyarrow.Table.from_pylist(rows), name, row_group_size=4)
    elif name.endswith((".json", ".jsonl")):
        write(name, rows if name.endswith(".json") else "\n".join(map(json.dumps, rows)))
    else:
        with Path(name).open("w", encoding=encoding, newline="") as file:
            csv.writer(file, delimiter=delimiter).writerows(grid)
    return name


@pytest.mark.parametrize(
    ("name", "how"),
    [
        *((f"new.{suffix}", {}) for suffix in ("csv", "json", "jsonl", "xlsx", "parquet")),
        ("new.tsv", {"delimiter": "\t", "encoding": "utf-16"}),
        ("new.csv", {"delimiter": ";", "encoding": "cp1252"}),
        ("new", {"encoding": "utf-8-sig"}),
    ],
)
def test_every_format_is_read_in_portions(name, how):
    assert predict("run", save(name, **how)) == LABELLED


@pytest.mark.parametrize("suffix", ["csv", "tsv", "json", "jsonl", "xlsx", "parquet"])
def test_every_format_is_written_and_known_again(pbsg, suffix):
    command = f"predict run {save('new.json')} -o labels/out.{suffix}"
    assert [pbsg(command).status, pbsg(command).status] == [0, 0]
    again = predict("run", f"labels/out.{suffix}")
    assert [(row["Id"], row["Text"], row["input_prediction"]) for row in again] == [
        (row["Id"], row["Text"], "a") for row in ROWS
    ]


def test_types_and_gaps_are_kept():
    rows = [{"text": "x", "n": 1, "tags": ["p"]}, {"text": "y", "n": None, "more": True}]
    predict("run", save("new.jsonl", rows), out="out.jsonl")
    added = {"prediction": "a", "confidence": None, "status": "ok"}
    assert list(map(json.loads, Path("out.jsonl").read_text().splitlines())) == [
        row | added for row in rows
    ]
    predict("run", "new.jsonl", out="out.parquet")
    assert parquet.read_table("out.parquet")["n"].to_pylist() == [1, None]
    predict("run", "new.jsonl", out="out.csv")
    assert Path("out.csv").read_text().splitlines() == [
        "text,n,tags,more,prediction,confidence,status",
        'x,1,"[""p""]",,a,,ok',
        "y,,,true,a,,ok",
    ]


def test_text_stays_text():
    formulas = ["=1+1", "@SUM(A1)", "-2+cmd|x", " +A1", "a;=B2"]
    plain = ["-5", "+1.5", "007", "a; -b", "-", "x=y"]
    rows = [{"text": each, "=h": ""} for each in formulas + plain]
    told = predict("run", rows, out="out.csv").summary["warnings"]
    header, *cells = csv.reader(Path("out.csv").read_text().splitlines())
    assert [row[0] for row in cells] == [*(f"'{x}" for x in formulas[:-1]), "a;'=B2", *plain]
    assert (header[1], "In 6 cells" in told[0]) == ("'=h", True)
    predict("run", rows, out="out.xlsx")
    cells = [row[0] for row in openpyxl.load_workbook("out.xlsx").active.iter_rows(min_row=2)]
    assert [(x.value, x.data_type) for x in cells] == [(x, "s") for x in formulas + plain]


@pytest.mark.parametrize(
    "content",
    [
        'Text\n"one, two"\nthree; four\n',
        'Text\none, two\n"three; four"\n',
        "Export of May\n\nText\none, two\n\nthree; four\n",
    ],
)
def test_a_lone_column_keeps_its_commas(content):
    texts = [row["Text"] for row in predict("run", write("new.csv", content))]
    assert texts == ["one, two", "three; four"]


def test_a_file_with_no_header_goes_by_a_task_file():
    write("new.txt", "first one\nsecond, too\n")
    with pytest.raises(InputError, match=r'columns = \["text"\]'):
        predict("run", "new.txt")
    assert len(predict("run", write("new.toml", 'data = "new.txt"\ncolumns = ["text"]'))) == 2
    task = task_file("a\tone more\nb\ttwo more\n", 'columns = ["label", "text"]', "old.tsv")
    run = evaluate("fake:a", task)
    assert [row["text"] for row in predict(run, "new.txt")] == ["first one", "second, too"]
    assert [row["text"] for row in predict(run, "old.tsv")] == ["one more", "two more"]
    assert predict(run, save("new.csv")) == LABELLED


@pytest.mark.parametrize(
    ("name", "content", "out", "problem"),
    [
        (
            "new.csv",
            "id,body\n1,x\n",
            "o.csv",
            "needs the column 'text', and the new rows have 'id'",
        ),
        ("new.csv", "id,text\n" + "1,x\n" * 90 + "2,x,y\n", "o.csv", "line 92: 3 cells"),
        ("new.jsonl", '{"text": "x"}\n' * 90 + "{oops\n", "o.csv", "line 91, column 2"),
        ("new.csv", "id,text\n", "o.csv", "no rows"),
        ("new.csv", "", "o.csv", "no rows"),
        ("new.toml", 'data = "task.json"\nencoding = "hex"', "o.csv", "unknown encoding"),
        ("new.csv", "text\nx\n", "o.xls", "-o takes"),
        ("new.csv", "text\nx\n", "new.csv", "is the input"),
        ("new.csv", "text\nx\n", "task.json", "--force"),
        ("new.csv", "text\nx\n", "run/items.jsonl", "part of a run"),
        ("new.csv", "text\nx\n", "new.csv/o.csv", "Cannot write"),
        ("new.csv", "text\nx\x07\n", "o.xlsx", "line 2: a sheet's cell"),
        ("new.json", [{"text": "x"}, {"text": 1}], "o.parquet", "one type"),
    ],
)
def test_a_mistake_shows_before_any_call(pbsg, name, content, out, problem):
    outcome = pbsg(f"predict run {write(name, content)} -o {out}")
    assert (outcome.status, stand_ins.ASKED) == (2, [])
    assert problem in outcome.err


def test_the_inputs_own_status_and_index_are_kept(pbsg):
    write("new.csv", ",Status,text\n4,open,x\n")
    write("out.csv", "mine")
    assert "is written as 'input_Status'" in pbsg("predict run new.csv -o out.csv --force").err
    assert Path("out.csv").read_text() == (
        ",input_Status,text,prediction,confidence,status\n4,open,x,a,,ok\n"
    )
