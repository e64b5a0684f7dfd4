"""No input gives the readers' callers anything but a task or an InputError."""

import json
import time
from contextlib import suppress

import pytest
from helpers.tables import SAME_TABLE, delimited, items
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from promptbench_sg.core.errors import InputError
from promptbench_sg.tasks.own import load_task

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=80,
    suppress_health_check=list(HealthCheck),
)
TARGETS = ["", "range = [0, 5]", 'choices = "a"', 'choices = ["a", "b"]\nfirst_index = 0']
TARGETS += [
    'answer = "text"',
    'answer = "labels"',
    'answer = "number"',
    'label = "a.b"\nhide = "b.a"',
]
PIECES = [*',;\t|"\n\r .-[]{}:\\é\0', "label", "a", "b", "1", "1,234", "sep=", '""', "\ufeff"]
fragments = st.lists(st.sampled_from(PIECES), max_size=30).map("".join)
scalars = st.booleans() | st.integers(-1, 3) | st.floats() | st.sampled_from(PIECES)
values = st.recursive(
    st.none() | scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(PIECES), inner),
    max_leaves=4,
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("own")


def attempt(folder, name, content, task_file=""):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    (folder / "task.toml").write_text(f'data = "{name}"\n{task_file}', encoding="utf-8")
    with suppress(InputError):
        task = load_task(folder / "task.toml")
        task.load("val", None)
        return task


@seeded
@given(st.sampled_from(["", "a,b,label\n", "a\tlabel\n"]), fragments, st.sampled_from(TARGETS))
def test_any_text(folder, header, text, target):
    for name in ("a.csv", "a.tsv", "a.json"):
        attempt(folder, name, header + text, target)


@seeded
@given(st.lists(st.fixed_dictionaries(dict.fromkeys(["a", "b", "label"], values)), max_size=3))
def test_any_json(folder, rows):
    for target in TARGETS:
        attempt(folder, "a.json", json.dumps(rows), target)


@seeded
@given(st.integers(0, 10_000), st.integers(0, 4), st.binary(max_size=4))
def test_any_damage(folder, position, length, patch):
    for name in ("utf16.csv", "object.json", "table.parquet", "file.arrow", "book.xlsx"):
        content = SAME_TABLE[name]
        content = content.encode() if isinstance(content, str) else content
        start = position % len(content)
        damaged = content[:start] + patch + content[start + length :]
        attempt(folder, name, damaged, 'label = "sentiment"')


KEYS = (
    "name label labels columns choices range group id metrics template delimiter encoding "
    "answer hide show missing label_file pattern separator class_names rows"
)


@seeded
@given(scalars | st.lists(scalars, max_size=3), st.integers(0, 2))
def test_any_setting(folder, value, start):
    for key in KEYS.split()[start::3]:
        attempt(folder, "a.csv", "a,b,label\n1,2,a\n3,4,b\n", f"{key} = {json.dumps(value)}")


@seeded
@given(st.lists(st.text('ab ,;"\né{', max_size=8), min_size=2, max_size=5), st.sampled_from(",;\t"))
def test_what_a_csv_writer_wrote_is_read_back(folder, texts, delimiter):
    rows = [["text", "label"], *([text, n % 2] for n, text in enumerate(texts))]
    task = attempt(folder, "a.csv", delimited(rows, delimiter=delimiter))
    assert [fields["text"] for _, fields, _ in items(task)] == texts


SIZE = 300_000
RUNAWAYS = {
    "quotes.tsv": "a\tlabel\n" + '"' * (SIZE + 1) + "\t1\n",
    "spaces.csv": "sep=," + " " * SIZE + "x",
    "digits.csv": "a;label\nx;1" + ",000" * SIZE + "x\n",
    "zeros.csv": "a;label\nx;" + "1" * SIZE + "." + "0" * SIZE + "x\n",
    "gaps.jsonl": "\n" * SIZE + "{}\n" * (SIZE // 20),
    "escapes.json": '{"a": "' + '\\"' * SIZE + '", "a": 1}',
    "new-keys.jsonl": "".join(f'{{"k{n}": 1}}\n' for n in range(SIZE // 10)),
}


@pytest.mark.parametrize("name", RUNAWAYS)
def test_no_input_hangs(folder, name):
    started = time.process_time()
    for target in TARGETS[:2]:
        attempt(folder, name, RUNAWAYS[name], target)
    assert time.process_time() - started < 30  # quadratic work would take many minutes
