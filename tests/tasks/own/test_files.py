"""Data files as people really save them."""

import hashlib
import json
import sys
from datetime import date, datetime

import pyarrow as pa
import pytest
from helpers.tables import (
    CLEAN,
    EXPECTED,
    SAME_TABLE,
    TABLE,
    arrow,
    delimited,
    edit_sheet_xml,
    items,
    parquet,
    workbook,
)

from promptbench_sg.core.errors import InputError
from promptbench_sg.tasks.own import SUFFIXES, limits, load_task
from promptbench_sg.tasks.own.formats.columnar import read_table


@pytest.fixture
def load(tmp_path):
    def load(name, content, label="sentiment"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load_task(tmp_path / name, label)

    return load


@pytest.mark.parametrize("name", SAME_TABLE)
def test_every_form_of_a_table_gives_the_same_task(load, name):
    task = load(name, SAME_TABLE[name])
    assert items(task) == EXPECTED
    assert task.labels == ("negative", "positive")
    assert task.plain_template == load("clean.csv", CLEAN).plain_template


def test_every_suffix_is_covered():
    assert {"." + name.split(".")[1].lower() for name in SAME_TABLE} | {".toml"} == SUFFIXES


def test_one_file_is_every_split(load):
    task = load("reviews.csv", CLEAN)
    assert (task.name, task.metrics) == ("reviews", ("accuracy",))
    assert task.text_fields == ("review_text", "code")
    assert task.load("train", None).examples == task.load("test", None).examples
    assert task.load("val", None).shared_with == ("train", "test")
    assert task.load("val", None).sha256 == hashlib.sha256(CLEAN.encode()).hexdigest()


@pytest.mark.parametrize(
    "texts",
    [['"opens', "between", 'closes"'], ['"Hi" he said', '"whole"', 'a 5" nail']],
)
def test_stray_quotes_in_a_tsv_are_text(load, texts):
    rows = "".join(f"{text}\t{n % 2}\n" for n, text in enumerate(texts))
    task = load("a.tsv", "text\tsentiment\n" + rows)
    assert [fields["text"] for _, fields, _ in items(task)] == texts


def test_spaces_after_each_comma(load):
    task = load("a.csv", 'sentiment, text\nyes, "a, b"\nno, c\n')
    assert [fields["text"] for _, fields, _ in items(task)] == ["a, b", "c"]


def test_spaces_after_each_comma_but_those_before_a_quote(load):
    task = load("a.csv", 'sentiment, text\nyes,"a, b"\nno, c\nno," d"\nyes,"e ""f"""\n')
    assert [fields["text"] for _, fields, _ in items(task)] == ["a, b", "c", " d", 'e "f"']


def test_a_label_spelled_like_its_column(load):
    task = load("a.csv", "text,spam\na,spam\nb,ham\n", label="spam")
    assert [gold for *_, gold in items(task)] == ["spam", "ham"]


def test_a_very_long_cell(load):
    text = "word, " * 300_000
    task = load("a.csv", delimited([["text", "sentiment"], [text, "a"], ["x", "b"]]))
    assert items(task)[0][1] == {"text": text}


def test_headers_in_other_scripts(load):
    task = load("a.csv", "Größe (cm),हिन्दी,label\n1,2,a\n3,4,b\n", label=None)
    assert list(items(task)[0][1]) == ["größe_cm_", "हिन्दी"]


def test_typed_values_read_as_their_text(load):
    header = ["n", "x", "ok", "day", "moment", "sentiment"]
    rows = [
        [7, 0.1, True, date(2024, 2, 1), datetime(2024, 2, 1, 9, 30), 1.0],
        [None, 3.0, False, None, None, 0.0],
    ]
    records = [dict(zip(header, row, strict=True)) for row in rows]
    table = pa.Table.from_pylist(records)
    table = table.set_column(1, "x", table["x"].cast("float32"))
    text = ",".join(header) + "\n7,0.1,true,2024-02-01,2024-02-01 09:30:00,1.0\n,3,false,,,0\n"
    expected = items(load("a.csv", text))
    assert [gold for *_, gold in expected] == ["1", "0"]
    assert items(load("a.json", json.dumps(records, default=str))) == expected
    assert items(load("a.parquet", parquet(table))) == expected
    assert items(load("a.xlsx", workbook([header, *rows]))) == expected


def test_lists_and_objects_stay(load):
    rows = [{"turns": [1, {"a": None}], "label": 1}, {"turns": [], "label": "0"}]
    assert items(load("a.json", json.dumps(rows), None))[0] == (
        "0",
        {"turns": [1, {"a": None}]},
        "1",
    )


def test_number_formats_and_merged_cells(load):
    def edit(sheet):
        for cell, form in {"A2": "000", "A3": "0.00", "A4": "0.0"}.items():
            sheet[cell].number_format = form
        sheet.merge_cells("B2:B3")

    content = workbook([["code", "sentiment"], [7, "a"], [2.5], [1.25, "b"]], edit)
    found = [(fields["code"], gold) for _, fields, gold in items(load("a.xlsx", content))]
    assert found == [("007", "a"), ("2.50", "a"), ("1.25", "b")]


def test_formulas_give_their_stored_results(load):
    content = workbook([["text", "sentiment"], ["=1+1", "a"], ["x", "b"]])
    with pytest.raises(InputError, match="row 2: the formula in A2 has no stored result"):
        load("a.xlsx", content)
    computed = edit_sheet_xml(content, rb"<v ?/>|<v></v>", b"<v>2</v>")
    assert items(load("a.xlsx", computed))[0][1] == {"text": "2"}


TOP = "text,sentiment\na,yes\nb,no\n"
REFUSED = {
    "short.csv": (TOP + "c\n", "line 4: 1 cell where 2"),
    "long.csv": (TOP + "c, d,no\n", "line 4: 3 cells where 2"),
    "spilled.csv": (TOP + "c, d,\n", "line 4: 3 cells where 2"),
    "long.tsv": ('text\tsentiment\n"a\tyes\nb\tc\tno\n', "line 3: 3 cells where 2"),
    "after-break.csv": (TOP + '"c\nd",no\ne\n', "line 6: 1 cell"),
    "unclosed.csv": (TOP + '"c,no\nd,no\n', "line 4: a cell opens with a quote"),
    "unnamed.csv": ("text,,sentiment\na,note,yes\n", "line 2: 'note' is in column 2"),
    "collision.csv": ("a b,A-B,sentiment\n1,2,x\n", "'a b' and 'A-B' would both be"),
    "word.csv": ("text,topic\na,\nsentiment,b\nc,d\n", "line 3 names the label column"),
    "title.csv": ("Sentiment, March\n\n" + TOP, "line 1 or 3 could be the header"),
    "near.csv": ("text,sentimnt\na,b\n", "Did you mean 'sentimnt'"),
    "nul.csv": (TOP + "c\0,no\n", "line 4 holds a NUL"),
    "error.csv": (TOP + "c,#N/A\n", "line 4: the label is the spreadsheet error"),
    "empty.csv": ("", "no rows"),
    "header.csv": ("text,sentiment\n", "no rows"),
    "one-class.csv": ("text,sentiment\na,yes\n", "only the label 'yes'"),
    "numbers.csv": ("text,sentiment\na,0.5\nb,1.25\nc,3.8\n", "numeric target.*range"),
    "prose.csv": (TOP + "".join(f"a,answer {n}\n" for n in range(30)), "free text"),
    "twice.json": ('[{"a": {"b": 1},\n"b": "{",\n"a": 2}]', "line 3: the key 'a' appears twice"),
    "cut.jsonl": ('{"a": 1}\n{"a": 1\n{"a": 1}\n', "starts on line 2"),
    "scalar.jsonl": ('{"a": 1}\n\n3\n', "line 3: a row must be an object"),
    "two-lists.json": ('{"a": [{}], "b": [{}]}', "several lists.*`rows`"),
    "multi.json": ('[{"a": 1, "sentiment": ["x"]}]', "item 1: 'sentiment' holds a list"),
    "surrogate.jsonl": ('{"a": "\\ud83d"}', "line 1: a value is not valid Unicode"),
    "deep.jsonl": ('{"a": ' + "[" * 60 + "]" * 60 + "}", "limit of 50 levels"),
    "deeper.json": ("[" * 100_000, "limit of 50 levels"),
    "wide.csv": ("a," * 3000 + "sentiment\n", "limit of 2,000 columns"),
    "cut.parquet": (parquet(TABLE)[:-20], "damaged"),
    "text.arrow": (CLEAN, "damaged"),
    "text.xlsx": (CLEAN, "not an xlsx file"),
    "sheets.xlsx": (workbook(edit=lambda s: s.parent.copy_worksheet(s)), "sheets.*`sheet`"),
    "old.xls": (CLEAN, "Save it as one of .csv"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_doubtful_file_is_refused_with_its_cause(load, name):
    content, message = REFUSED[name]
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        load(name, content)


def test_without_a_label_column_the_columns_are_listed(load):
    with pytest.raises(InputError, match=r"--label.*'review_text', 'code', 'sentiment'"):
        load("a.csv", "Our reviews\n" + CLEAN, label=None)


@pytest.mark.parametrize("name", ["clean.csv", "lines.jsonl", "table.parquet", "book.xlsx"])
def test_row_limit(load, monkeypatch, name):
    monkeypatch.setattr(limits, "MAX_ROWS", 3)
    with pytest.raises(InputError, match="limit of 3 rows"):
        load(name, SAME_TABLE[name])


@pytest.mark.parametrize("suffix", [".parquet", ".arrow", ".xlsx"])
def test_a_small_file_that_unpacks_to_too_much(load, monkeypatch, suffix):
    texts = ["x" * 10_000] * 200
    content = {
        ".parquet": lambda: parquet(pa.table({"text": texts})),
        ".arrow": lambda: arrow(pa.table({"text": pa.array(texts).dictionary_encode()})),
        ".xlsx": lambda: workbook([[text] for text in texts]),
    }[suffix]()
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 1 << 20)
    with pytest.raises(InputError, match="unpacks to more than the limit of 1 MB"):
        load("a" + suffix, content)


def test_read_table_needs_its_extra(tmp_path, monkeypatch):
    (tmp_path / "a.parquet").write_bytes(parquet(TABLE))
    assert read_table(tmp_path / "a.parquet").equals(TABLE)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(InputError, match="'parquet' extra"):
        read_table(tmp_path / "a.parquet")
