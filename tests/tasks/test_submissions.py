"""Leaderboard files, written and read back."""

import json
import zipfile
from pathlib import Path

import pytest

from promptbench_sg import compare, evaluate
from promptbench_sg.core.cell import Cell
from promptbench_sg.core.experiment import Experiment
from promptbench_sg.planning.material import gather
from promptbench_sg.runs.manifest import Manifest
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.summarise import summarise
from promptbench_sg.tasks.registry import BENCHMARKS


def gold_run(tasks, data):
    results = []
    for material in gather(Experiment((), tasks, data=data)):
        records = [item.record(status="ok") for item in material.items]
        records = [
            r.changed(prediction=r.gold[0] if isinstance(r.gold, tuple) else r.gold)
            for r in records
        ]
        results.append(
            Result(
                Cell("gold", "none"), material.task, material.split_name, material.partial, records
            )
        )
    return summarise(results, Manifest())


def lines(archive, name):
    return zipfile.ZipFile(archive).read(name).decode().splitlines()


@pytest.mark.parametrize("tasks", [("superglue", "axb", "axg"), ("glue", "ax")])
def test_gold_answers_come_back_as_100(pbsg, real_data, tasks):
    gold_run(tasks, real_data).save("gold")
    refused = pbsg("submit gold -o s.zip")
    assert (refused.status, "val split, not test" in refused.err, Path("s.zip").exists()) == (
        2,
        True,
        False,
    )
    assert pbsg("submit gold -o s.zip --allow-partial").status == 0
    summary = pbsg("score s.zip --out back --json --data", real_data).json
    assert len(summary["results"]) == (10 if "axb" in tasks else 11)
    assert all(
        row["score"] == pytest.approx(100, abs=1e-4)
        for row in (*summary["results"], *summary["suites"])
    )
    assert all(
        row["difference"] == pytest.approx(0, abs=1e-4)
        for row in compare("gold", "back")["comparisons"]
    )


def test_each_file_spells_its_labels_as_the_leaderboard_does(pbsg, real_data):
    gold_run(("superglue", "glue"), real_data).save("gold")
    assert "--suite" in pbsg("submit gold -o s.zip --allow-partial").err
    for suite in ("superglue", "glue"):
        pbsg(f"submit gold -o {suite}.zip --allow-partial --suite {suite}")
    first = {
        "BoolQ": "false",
        "CB": "contradiction",
        "COPA": 1,
        "RTE": "not_entailment",
        "WiC": "false",
        "WSC": "False",
    }
    for name, label in first.items():
        assert json.loads(lines("superglue.zip", f"{name}.jsonl")[0]) == {"idx": 0, "label": label}
    passages = list(map(json.loads, lines("superglue.zip", "MultiRC.jsonl")))
    assert len(passages) == 83
    assert passages[0]["passage"]["questions"][0]["answers"][:2] == [
        {"idx": 0, "label": 0},
        {"idx": 1, "label": 1},
    ]
    first = {"CoLA": "1", "SST-2": "1", "MRPC": "1", "QQP": "0", "WNLI": "0", "STS-B": "5.000"}
    first |= {
        "MNLI-m": "neutral",
        "MNLI-mm": "contradiction",
        "QNLI": "entailment",
        "RTE": "not_entailment",
    }
    for name, label in first.items():
        assert lines("glue.zip", f"{name}.tsv")[:2] == ["index\tprediction", f"0\t{label}"]


def test_the_test_split_has_predictions_and_no_scores(pbsg, answers, real_data):
    answers["m"] = lambda request: "Hmm" if len(request.question) % 10 == 0 else "no"
    run = evaluate("fake:m", "wsc", split="test", data=real_data, out="r")
    [row] = run.summary["results"]
    assert (run.complete, row["score"], row["ci95"], row["metrics"]) == (
        True,
        None,
        None,
        {"accuracy": None},
    )
    assert "boolq: not in the run" in pbsg("submit r -o s.zip").err
    said = pbsg("submit r -o s.zip --allow-partial").out
    assert (
        f"146 predictions, {row['counts']['unparsed']} of them unparsed or missing "
        "and filled with 'True'" in said
    )


def test_a_whole_run_needs_no_flag(pbsg):
    from promptbench_sg.core.record import Record

    results = [
        Result(
            Cell("m", "none"),
            each.task,
            "test",
            False,
            [
                Record(str(n), None, (*each.task.labels, "x")[0], "ok", group="0", cluster="0")
                for n in range(each.sizes["test"])
            ],
        )
        for each in BENCHMARKS.values()
        if each.task.suite == "superglue"
    ]
    summarise(results, Manifest()).save("r")
    assert pbsg("submit r -o s.zip").status == 0
    assert len(zipfile.ZipFile("s.zip").namelist()) == 10


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"idx": 0, "label": "maybe"}', "line 1: the label 'maybe'"),
        ('{"idx": 0, "label": 1}', "not a label"),
        (
            '{"idx": 0, "label": "neutral"}\n{"idx": 0, "label": "neutral"}',
            "line 2: the id 0 is given twice",
        ),
        ('{"idx": 77, "label": "neutral"}', "another split"),
        ('{"label": "neutral"}', "not in the format"),
        ("", "no predictions"),
    ],
)
def test_bad_predictions_are_refused(pbsg, sample, text, message):
    Path("CB.jsonl").write_text(text)
    outcome = pbsg("score CB.jsonl --data", sample)
    assert outcome.status == 2
    assert message in outcome.err


def test_missing_predictions_make_a_partial_score(pbsg, real_data):
    Path("mine.jsonl").write_text('{"idx": 0, "label": "Contradiction"}\r\n', encoding="utf-16")
    outcome = pbsg("score mine.jsonl -t cb --json --data", real_data)
    assert (outcome.json["results"][0]["partial"], outcome.json["results"][0]["n"]) == (True, 1)
    assert "1 of 56" in outcome.err


def test_an_archive_that_unpacks_to_too_much_is_refused(pbsg, sample):
    with zipfile.ZipFile("bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("CB.jsonl", b" " * 70_000_000)
    assert "up to 64 MB" in pbsg("score bomb.zip --data", sample).err


def test_test_predictions_scored_as_validation_are_refused(pbsg, answers, real_data):
    answers["m"] = lambda request: "yes"
    pbsg("run -m fake:m -t boolq --split test --limit 40 --out r --data", real_data)
    pbsg("submit r -o s.zip --allow-partial")
    outcome = pbsg("score s.zip --out back --data", real_data)
    assert (outcome.status, Path("back").exists()) == (2, False)
    assert "was written for the test split" in outcome.err


def test_the_diagnostics_of_a_test_zip_are_scored_with_no_doubt(pbsg, answers, real_data):
    answers["m"] = lambda request: "yes" if len(request.question) % 2 else "no"
    pbsg("run -m fake:m -t wsc,axg --split test --out r --data", real_data)
    pbsg("submit r -o s.zip --allow-partial")
    outcome = pbsg("score s.zip -t axg --data", real_data)
    assert (outcome.status, outcome.err) == (0, "")


def test_the_files_beside_it_tell_the_split_of_one_whose_splits_are_of_one_size(pbsg, real_data):
    Path("s").mkdir()
    Path("s/QNLI.tsv").write_text("".join(f"{n}\tentailment\n" for n in range(5463)))
    assert "Make sure" in pbsg("score s --data", real_data).err
    Path("s/WNLI.tsv").write_text("".join(f"{n}\t0\n" for n in range(146)))
    outcome = pbsg("score s -t qnli --data", real_data)
    assert (outcome.status, "WNLI.tsv has as many items as the test" in outcome.err) == (2, True)
