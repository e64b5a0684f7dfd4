"""A run as a typed value: saving it, opening it, pairing its items and rescoring it."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from helpers import FIXTURES
from helpers.records import records
from hypothesis import given, settings
from hypothesis import strategies as st

from promptbench_sg import InputError, evaluate, load_run, rescore, tune
from promptbench_sg.compare.pairing import paired
from promptbench_sg.store import items


def parity(request):
    return "odd" if int(request.question.split()[0]) % 2 else "even"


@pytest.fixture
def run(answers):
    answers["m"] = parity
    return evaluate("fake:m", "parity", limit=5)


def test_a_stored_summary_is_the_view_of_its_typed_figures():
    run = load_run(FIXTURES / "format1/run")
    viewed, stored = run.figures.view(), json.loads((run.path / "summary.json").read_text())
    assert json.dumps({key: viewed[key] for key in stored}) == json.dumps(stored)
    with pytest.raises(AttributeError):
        run.figures.results[0].score = 0


def test_items_are_decoded_when_needed_even_if_the_folder_has_gone(run, monkeypatch):
    run.save("r")
    with monkeypatch.context() as patched:
        patched.setattr(items, "parse_json", None)
        loaded = load_run("r")
        assert loaded.rows() == run.rows()
    shutil.rmtree("r")
    assert loaded.items() == run.items()


@pytest.mark.parametrize(
    ("name", "old", "new", "named"),
    [
        ("summary.json", '"n": 5', '"n": "five"', r"results\[0\]\.n"),
        ("summary.json", '"n": 5', '"n": 6', "5 of its 6 items"),
        ("run.json", '"shots": 0', '"shots": null', "shots"),
        ("items.jsonl", '"status": "ok"', '"status": "fine"', "line 1.*status"),
        ("items.jsonl", '"question": 1', '"question": 99', "part number 99"),
        ("prompts.jsonl", '"form": "text"', '"form": 3', "line 1.*form"),
    ],
)
def test_damage_is_named(run, name, old, new, named):
    file = run.save("r") / name
    file.write_text(file.read_text().replace(old, new, 1))
    with pytest.raises(InputError, match=f"damaged.*{named}|{named.replace('.*', '.*damaged.*')}"):
        load_run("r").items()


def test_what_only_pythons_json_can_hold_comes_back(answers):
    answers.update(odd=lambda request: "\ud800", sure=lambda request: (0.0, float("-inf")))
    for model, scoring in (("fake:odd", "generate"), ("fake:sure", "logit")):
        run = evaluate(model, "parity", limit=2, scoring=scoring, out=scoring)
        assert load_run(scoring).items() == run.items()


def test_a_path_may_start_at_home(run, pbsg, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert run.save("~/x") == tmp_path / "x"
    rescore("~/x", out="~/y")
    assert pbsg("report ~/y -o ~/z.csv").status == 0
    assert {"x", "y", "z.csv"} <= {path.name for path in tmp_path.iterdir()}
    assert not Path("~").exists()


def test_threads_that_save_to_one_folder_each_keep_their_run(run):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(run.save, ["r"] * 8))
    assert [load_run(path).items() for path in Path().iterdir()] == [run.items()] * 8


def holding(contents):
    plain = records(contents, contents)
    return [record.changed(content=record.gold) for record in plain]


def test_an_item_is_not_paired_twice():
    left, right = paired(holding("xxy"), holding("zxy"))
    assert [r.id for r in left] == [r.id for r in right] == ["1", "2"]


@settings(derandomize=True, database=None, max_examples=200)
@given(st.text("xyz", max_size=6), st.text("xyz", max_size=6))
def test_pairing_takes_each_common_item_once(a, b):
    left, right = paired(holding(a), holding(b))
    assert [r.content for r in left] == [r.content for r in right]
    assert len({r.id for r in left}) == len({r.id for r in right}) == len(left)
    assert len(left) == sum(min(a.count(x), b.count(x)) for x in "xyz")


def test_a_second_rescore_keeps_the_first(answers):
    answers["m"] = lambda r: (-1, -2) if r.scoring == "logit" else f"even or odd <{parity(r)}>"
    run = evaluate("fake:m", "parity", limit=10, scoring="generate,logit")
    first = rescore(run, regex="<(.*)>")
    second = rescore(first, normalize="char")
    assert [each.rows()[0]["score"] for each in (run, first, second)] == [0, 100, 100]
    assert any("no readable answer" in text for text in run.summary["warnings"])
    assert not any("no readable answer" in text for text in second.summary["warnings"])


def test_a_rescore_keeps_the_warnings_about_data(answers, sample):
    answers["m"] = lambda request: "yes"
    run = evaluate("fake:m", "boolq", data=sample, shots=1)
    assert "partial training file" in rescore(run).summary["warnings"][0]


def test_a_rescore_keeps_the_tuning(answers):
    answers["m"] = parity
    tuned = tune("fake:m", "parity", shots="0,1", holdout=20, limit=5)
    again = rescore(tuned, regex=r"\w+")
    assert again.summary["tuning"] == tuned.summary["tuning"] != []
    assert tuned.cache_keys() == again.cache_keys()
