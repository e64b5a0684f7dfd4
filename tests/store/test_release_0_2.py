"""What release 0.2.0 stored opens whole, and replays with no request.

Commit b428822 wrote the fixture by `helpers.released.studies.stored`. Never write it again.
"""

import json
import re
import tarfile
from pathlib import Path

import pytest
from helpers import FIXTURES
from helpers.own_tasks import task_file
from helpers.released.inputs import write_inputs
from helpers.released.recorder import recording

from promptbench_sg import InputError, evaluate, load_prompt, load_run, predict

RUNS = ("grid", "batch", "stopped", "tuned", "regex", "voted", "logit")
PORT = 18473  # a hosted model's cache keys hold it


@pytest.fixture
def stored(tmp_path):
    work = tmp_path.resolve()
    write_inputs(work)
    with tarfile.open(FIXTURES / "release-0.2.0.tar.xz") as archive:
        archive.extractall(work / "stored", filter="data")
    for manifest in work.glob("stored/*/run.json"):
        manifest.write_text(manifest.read_text().replace("/STUDY", str(work)))
    with recording(work, "stored", PORT) as pbsg:

        def succeeds(command):
            step = pbsg(command)
            assert (step["status"], step["asked"]) == (0, []), (command, step["stderr"])
            return step.get("json")

        yield succeeds


def scores(summary):
    return [(row["task"], row["n"], row["score"]) for row in summary["results"]]


def as_stored(name):
    return json.loads(Path(name, "summary.json").read_text())


def test_run_folders_open_and_every_command_reads_them(stored):
    for name in RUNS:
        run = load_run(name)
        lines = map(json.loads, Path(name, "items.jsonl").read_text().splitlines())
        assert run.summary == as_stored(name)
        for now, then in zip(run.items(), lines, strict=True):
            then = {key: then[key] for key in then.keys() - {"prefix", "question", "tokens"}}
            assert {key: now[key] for key in then} == then
        stored(f"report {name} -o {name}.html")
        stored(f"show {name} --only all")
        stored(f"prompt {name}")
    assert len(stored("runs . --json")) == len(RUNS)
    assert stored("compare stopped --json")["standings"][0]["level"] == "hash:strong"


def test_a_stored_vote_has_its_share_as_its_confidence(stored):
    assert '"confidence"' not in Path("voted/items.jsonl").read_text()
    voted = [item for item in load_run("voted").items() if item.get("votes")]
    assert voted
    for item in voted:
        assert item["confidence"] == max(item["votes"].values()) / sum(item["votes"].values())


@pytest.mark.parametrize("source", ["cache", "imported"])
def test_runs_replay_from_the_cache_and_from_a_bundle(stored, source):
    stored("cache import bundle.jsonl.gz --cache imported")
    for name in RUNS:
        for flag in ("", "--offline"):
            again = stored(f"run {name} --cache {source} {flag} --out again/{name} --json")
            assert scores(again) == scores(as_stored(name)), name
            assert again.get("stopped") == as_stored(name).get("stopped")


@pytest.mark.parametrize("name", ["voted", "stopped", "tuned"])
def test_packs_replay(stored, name):
    Path("numbers.csv").unlink()
    again = stored(f"run {name}.zip --out again --json")
    assert scores(again) == scores(as_stored(name))
    assert not [text for text in again["warnings"] if "packed run" in text]


def test_exported_prompts_ask_what_the_run_asked(stored):
    record = load_run("tuned").results[0].records[0]
    prompt = load_prompt("prompt.json")
    assert prompt.messages(record.fields)[-1]["content"].endswith(record.question.text)
    assert prompt.read(record.reply, record.fields) == record.prediction
    [shown] = stored(f"prompt -t numbers.csv --template prompt.jinja --item {record.id} --json")
    assert shown["prompt"] == record.question.text


def as_released(run, pattern, replacement):
    """Makes a new run's manifest as the release wrote it."""
    manifest = Path(run, "run.json")
    text, count = re.subn(pattern, replacement, manifest.read_text())
    assert count
    manifest.write_text(text)


def test_a_run_read_by_older_rules_says_how_to_compare_it(answers, pbsg):
    answers["a"] = lambda request: "No."
    gold = "She goes to the old school number {} on every single day."
    task = task_file(
        [{"q": f"Fix {n}", "label": gold.format(n)} for n in range(9)], 'answer="text"'
    )
    for out in ("old", "new"):
        evaluate("fake:a", task, out=out)
    as_released("old", '"kind": "sentence"', '"kind": "text"')
    for flags in ("", "--fail-on worse"):
        assert "repeat it with --offline" in " ".join(pbsg(f"compare old new {flags}").err.split())
    assert pbsg("run old --offline --out again").status == pbsg("compare again new").status == 0


def test_a_run_that_lacks_its_layout_says_how_to_label_with_it(answers):
    answers["a"] = lambda request: "A"
    rows = [{"q": f"Q {n}", "a": f"x{n}", "b": f"y{n}", "label": "AB"[n % 2]} for n in range(9)]
    evaluate("fake:a", task_file(rows, 'choices = ["a", "b"]'), out="old")
    as_released("old", r'"layout": \{[^{}]*\}', '"layout": null')
    with pytest.raises(InputError, match="Repeat the run with"):
        predict("old", rows)
