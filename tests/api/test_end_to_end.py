"""Whole runs, through the command line and the Python API."""

import asyncio
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from scripted import Provider
from sklearn.metrics import matthews_corrcoef

from promptbench_sg import InputError, evaluate, load_run
from promptbench_sg.plugin import Fault, Response
from promptbench_sg.prompting.library import Library
from promptbench_sg.prompting.template import Template
from promptbench_sg.tasks.registry import find_tasks

HOSTED = "-m openai:gpt-6-luna -m anthropic:claude-haiku-5-5"


def gold_words(tasks, data, limit=None):
    """(question, choices) -> the gold answer's text, under every template."""
    from promptbench_sg.planning.material import sample

    words = {}
    for task in find_tasks(tasks):
        examples = [
            item.example for item in sample(task, task.load("val", data).examples, 0, limit)
        ]
        for name in Library().names(task):
            template = Template(Library().find(task, name), task)
            for example in examples:
                question, gold = template.render(example).question, example.gold
                label = gold[-1] if isinstance(gold, tuple) else gold
                words[question.text] = str(gold) if task.scale else question.choices[label]
    return words


@pytest.fixture
def provider(monkeypatch):
    with Provider(reply=lambda call: "Yes.") as server:
        for name, value in server.environ().items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.mark.parametrize("phrase", ["{}", "**{}**", "Let me think this through.\n\nAnswer: {}"])
def test_a_model_that_gives_the_gold_in_words_scores_100_everywhere(answers, real_data, phrase):
    tasks = ["superglue", "glue", "axb", "axg", "ax"]
    words = gold_words(tasks, real_data, limit=40)
    answers["gold"] = lambda request: phrase.format(words[request.question].strip())
    run = evaluate("fake:gold", tasks, template="all", data=real_data, limit=40)
    imperfect = [
        (row["task"], row["template"], row["metrics"])
        for row in run.summary["results"]
        if row["score"] != pytest.approx(100) and row["n"] > 2  # MNLI's file has one class
    ]
    assert imperfect == []
    assert [row["score"] for row in run.summary["suites"]] == pytest.approx([100] * 9)
    assert run.summary["results"][-1]["n"] >= 2


def test_the_main_job_on_hosted_models_replays_offline(pbsg, provider, real_data, monkeypatch):
    command = f"run {HOSTED} -t superglue --shots 0,3 --limit 4 --data"
    first = pbsg(command, real_data, "--out", "first", "--details")
    assert first.status == 0
    assert first.out.startswith("Standings on SuperGLUE (partial)")
    assert len(re.findall(r"^SuperGLUE +\d", first.out, re.MULTILINE)) == 4
    assert all(word in first.out for word in ("f1a", "em ", "majority", "partial", "Spent"))
    assert "\x1b" not in first.out + first.err
    calls = len(provider.calls)
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.delenv(name)
    again = pbsg(command, real_data, "--offline", "--json").json
    stored = load_run("first").summary
    assert (again["results"], again["suites"]) == (stored["results"], stored["suites"])
    assert (again["usage"]["requests"], len(provider.calls)) == (0, calls)


def test_a_cached_run_imports_nothing_heavy(provider, sample):
    from helpers import tiny_models

    tiny_models.save("model")
    arguments = ["run", *HOSTED.split(), "-m", "hf:model", "-t", "boolq", "--data", str(sample)]
    evaluate(["openai:gpt-6-luna", "anthropic:claude-haiku-5-5", "hf:model"], "boolq", data=sample)
    heavy = {
        "openai",
        "anthropic",
        "torch",
        "transformers",
        "tokenizers",
        "genai_prices",
        "aiohttp",
    }
    for command, also in (
        (arguments, set()),
        (["--help"], {"numpy", "jinja2", "rich", "diskcache"}),
    ):
        line = [sys.executable, "-X", "importtime", "-m", "promptbench_sg", *command]
        log = subprocess.run(line, capture_output=True, text=True, check=True).stderr
        imported = {entry.rpartition("|")[2].strip() for entry in log.splitlines()}
        assert "argparse" in imported
        assert not imported & (heavy | also)


def test_it_works_inside_a_running_event_loop(provider, sample):
    async def notebook_cell():
        return evaluate("openai:gpt-6-luna", "boolq", data=sample)

    [row] = asyncio.run(notebook_cell()).rows()
    assert (row["accuracy"], row["failed"], row["template"], row["form"]) == (
        50,
        0,
        "instruct",
        "chat",
    )


def test_replies_without_an_answer_are_counted_apart_and_scored_wrong(answers, sample):
    replies = iter(
        [
            Response("yes", "length"),
            Response("Let me see, the passage", "length"),
            Response("", "refusal"),
            "I'm sorry, but I can't help with that request.",
            "",
            "Bananas",
        ]
    )
    answers["m"] = lambda request: next(replies)
    run = evaluate("fake:m", "boolq", data=sample)
    [row] = run.summary["results"]
    assert row["counts"] == {
        "unparsed": 2,
        "refused": 2,
        "truncated": 1,
        "failed": 0,
        "too_long": 0,
    }
    assert (row["score"], run.complete) == (pytest.approx(100 / 6), True)
    assert "5 of 6 replies have no readable answer" in run.summary["warnings"][0]
    assert "Let me see" in run.summary["warnings"][0]


def test_a_failed_request_withholds_the_suite_score(pbsg, answers, sample):
    answers["m"] = lambda request: Fault("item", "No.") if "bamboo" in request.question else "yes"
    outcome = pbsg("run -m fake:m -t superglue --json --data", sample)
    summary = outcome.json
    assert (outcome.status, summary["complete"], summary["suites"]) == (3, False, [])
    assert (summary["results"][0]["n"], summary["results"][0]["n_scored"]) == (6, 5)


def test_each_metric_has_its_own_interval(answers, real_data):
    answers["m"] = lambda request: "yes"
    [row] = evaluate("fake:m", "multirc", data=real_data).summary["results"]
    (f1_low, f1_high), (em_low, em_high) = row["metrics_ci95"].values()
    assert 0 < em_low < 0.84 < em_high < 5 < 55 < f1_low < 59.95 < f1_high < 65


def test_one_label_for_everything_is_flagged(answers):
    answers["m"] = lambda request: "odd"
    [warning] = evaluate("fake:m", "parity").summary["warnings"]
    assert "the same label, 'odd', to 200 of 200" in warning


def test_only_a_whole_official_split_is_not_partial(answers, real_data):
    answers["m"] = lambda request: "yes"

    def partial(task, **options):
        return evaluate("fake:m", task, data=real_data, **options).summary["results"][0]["partial"]

    assert [partial("wsc"), partial("wsc", limit=104), partial("axg", split="train")] == [False] * 3
    assert [partial("wsc", limit=103), partial("record")] == [True] * 2


def test_diagnostics_have_categories_and_borrow_their_shots(answers, real_data):
    answers["m"] = lambda request: "no" if " not " in request.question else "yes"
    run = evaluate("fake:m", "axb", data=real_data, shots=1, sampler="first")
    categories = run.summary["results"][0]["categories"]
    negations = [r for r in run.results[0].records if "logic/Negation" in r.categories]
    expected = matthews_corrcoef([r.gold for r in negations], [r.prediction for r in negations])
    assert categories["logic/Negation"] == {"n": 82, "mcc": pytest.approx(100 * expected)}
    assert categories["logic"]["n"] > categories["logic/Negation"]["n"]
    assert "Weapons of Mass Destruction" in run.results[0].records[0].prefix.shots[0][0]


def test_an_own_file_takes_shots_from_other_rows_and_predicts_unlabelled_ones(pbsg, answers):
    Path("rte.csv").write_text("Text;Mood\n007;Good\nNA;bad\n{{ x }};good \nnull;\n")
    answers["m"] = lambda request: "good"
    assert pbsg("run -m fake:m -t rte.csv --label mood --shots 2 --out r").status == 0
    [result] = load_run("r").results
    assert [(r.prediction, result.task.answer.correct(r)) for r in result.records] == [
        ("good", c) for c in (True, False, True, None)
    ]
    for record, text in zip(result.records, ("007", "NA", "{{ x }}", "null"), strict=True):
        assert text in record.question.text
        assert len(record.prefix.shots) == 2
        assert not any(text in body or "null" in body for body, _ in record.prefix.shots)


def test_a_run_folder_is_never_overwritten(pbsg, answers, sample):
    answers["m"] = lambda request: "yes"
    command = "run -m fake:m -t boolq --out r --data"
    assert pbsg(command, sample).status == 0
    Path("r/notes.txt").write_text("mine")
    refused = pbsg(command, sample, "--shots", "1")
    assert (refused.status, "holds a different run" in refused.err) == (2, True)
    assert "r.previous-1" in pbsg(command, sample).err
    assert Path("r.previous-1/notes.txt").read_text() == "mine"
    assert pbsg(command, sample, "--out", "r.previous-1/notes.txt").status == 2
    assert sorted(path.name for path in Path().iterdir()) == ["r", "r.previous-1"]


def test_a_run_folder_is_never_half_written(pbsg, answers, sample, monkeypatch):
    from promptbench_sg.store import folder

    def full_disk(path, lines, real=folder._write_lines):
        if path.name == "summary.json":
            raise OSError(28, "No space left on device")
        real(path, lines)

    monkeypatch.setattr(folder, "_write_lines", full_disk)
    answers["m"] = lambda request: "yes"
    outcome = pbsg("run -m fake:m -t boolq --out r --data", sample)
    assert (outcome.status, "No space left" in outcome.err, "50.00" in outcome.out) == (
        3,
        True,
        True,
    )
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-m openai:m -t bolq", "Did you mean 'boolq'"),
        ("-m opnai:m -t boolq", "Did you mean 'openai'"),
        ("-m gpt-6-luna -t boolq", "PROVIDER:NAME"),
        ("-t boolq", "No models"),
        ("-m openai:m -t boolq --template clasic", "Did you mean 'classic'"),
        ("-m openai:m -t boolq --template none.jinja", "Cannot read none.jinja"),
        ("-m openai:m,efort=low -t boolq", "Did you mean 'effort'"),
        ("-m openai:m,dtype=float16 -t boolq", "does not apply"),
        ("-m openai:m,max_tokens=0 -t boolq", "above 0"),
        ("-m openai:m,api_key_env=NOT_SET -t boolq", "set NOT_SET"),
        ("-m openai:m -m openai:m -t boolq", "listed twice"),
        ("-m openai:m -t boolq --shot 3", "Did you mean '--shots'"),
        ("-m openai:m -t boolq --shots 0 3", "3"),
        ("-m openai:m -t boolq --shots x", "--shots takes whole numbers"),
        ("-m openai:m -t boolq --shots 9", "only 4"),
        ("-m openai:m -t boolq --limit 0", "--limit"),
        ("-m openai:m -t boolq --budget nan", "--budget"),
        ("-m openai:m -t boolq --price 1", "IN,OUT"),
        ("-m openai:m -t boolq --sampler balance", "Did you mean 'balanced'"),
        ("-m openai:m -t boolq --calibrate pmi", "--scoring logit"),
        ("-m openai:m -t boolq --split test", "no test split"),
        ("-m openai:m -t boolq --label x", "--label"),
        ("-m openai:m -t boolq --base-url localhost", "base URL"),
        ("-m openai:m -t boolq --serve", "vllm:"),
        ("-m openai:m -m anthropic:m -t boolq --scoring logit", "--scoring generate"),
        ("-m vllm:m -t boolq", "No server answers"),
    ],
)
def test_bad_input_gets_one_clear_message_before_any_request(
    pbsg, provider, sample, arguments, message
):
    outcome = pbsg(f"run {arguments} --json --data", sample)
    assert (outcome.status, outcome.out, provider.calls) == (2, "", [])
    assert outcome.err.count("\n") == 1
    assert message in outcome.err


def test_show_lists_mistakes_as_plain_text(pbsg, answers, sample):
    answers["m"] = lambda request: "yes [bold red]\x1b[2J"
    pbsg("run -m fake:m -t boolq --shots 1 --out r --data", sample)
    shown = pbsg("show r --prompt").out
    assert "3 of 3 items" in shown
    assert "[bold red]" in shown
    assert "\x1b" not in shown
    assert "Answer the question from the passage" in shown
    assert "0 of 0" in pbsg("show r --only unparsed").out


def test_listings(pbsg, answers):
    assert [task["name"] for task in pbsg("tasks --json").json][-1] == "parity"
    assert "3,270" in pbsg("tasks").out
    assert "lettered" in pbsg("templates").out


def test_the_starter_files_run(pbsg, answers):
    assert pbsg("init new").status == 0
    assert pbsg("init new").status == 2
    answers["m"] = lambda request: "payment" if "Topic" in request.question else "billing"
    summary = pbsg("run new/experiment.toml -m fake:m --json").json
    assert [row["metrics"]["accuracy"] for row in summary["results"]] == [50] * 4
    [folder] = Path("runs").iterdir()
    assert json.loads((folder / "summary.json").read_text()) == summary


@pytest.mark.parametrize("flag", ["--data", "--template", "-t", "--template-dir"])
@pytest.mark.parametrize(
    "path", ["~nobody-at-all/x.csv", "x" * 300 + ".csv", "a\0b/x.csv"], ids=range(3)
)
def test_an_impossible_path_is_bad_input(pbsg, answers, sample, flag, path):
    assert pbsg("run -m fake:m -t rte --data", sample, flag, path).status == 2


def test_an_edited_template_is_another_cell(answers):
    answers["m"], cells = lambda request: "odd", set()
    for text in ("{{ number }}?", "{{ number }}!"):
        Path("t.jinja").write_text(text)
        cells.add(evaluate("fake:m", "parity", template="t.jinja", limit=2).rows()[0]["cell"])
    assert len(cells) == 2


def test_numbers_as_labels_are_classes_only_when_whole(answers):
    Path("own.csv").write_text("text,label\n" + "".join(f"{n}.0,{n}.0\n" for n in (0, 1) * 9))
    Path("t.jinja").write_text('{% set choices = {"0.0": "low", "1.0": "high"} %}{{ text }}')
    answers["m"] = lambda request: "high" if request.question == "1.0" else "low"
    assert evaluate("fake:m", "own.csv", template="t.jinja").rows()[0]["score"] == 100
    Path("own.csv").write_text("text;label\n" + "a;0,5\nb;1\n" * 9)
    with pytest.raises(InputError, match="numeric target"):
        evaluate("fake:m", "own.csv")


def test_a_misspelt_key_is_named_and_an_optional_one_is_not(answers):
    answers["m"] = lambda request: "a"
    rows = '{"text": "1", "label": "a"}\n{"text": "2", "label": "b", "note": "x"}\n{"text": "3"}\n'
    Path("own.jsonl").write_text(rows)
    assert evaluate("fake:m", "own.jsonl").complete
    Path("own.jsonl").write_text(rows + '{"txt": "4", "label": "a"}')
    with pytest.raises(InputError, match="line 4: it has 'txt' where most rows have 'text'"):
        evaluate("fake:m", "own.jsonl")
