from pathlib import Path

from promptbench_sg import evaluate, load_run, rescore


def test_fields_are_stored_once_for_each_item_and_survive_a_rescore(answers):
    answers["m"] = lambda request: "odd"
    evaluate("fake:m", "parity", shots=[0, 1, 2], limit=7, out="r")
    assert Path("r/fields.jsonl").read_text().count("\n") == 7
    assert "fields" not in Path("r/items.jsonl").read_text()
    rescore("r", regex="odd", out="again")
    for result in load_run("again").results:
        assert [r.fields for r in result.records] == [{"number": r.id} for r in result.records]


def test_a_folder_without_fields_opens(answers):
    answers["m"] = lambda request: "odd"
    run = evaluate("fake:m", "parity", limit=3, out="r")
    Path("r/fields.jsonl").unlink()
    assert load_run("r").items() == run.items()
    assert [record.fields for record in load_run("r").results[0].records] == [None] * 3
