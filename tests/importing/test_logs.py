"""`pbsg score` on the logs of lm-eval and Inspect."""

import json
import math
import re
import shutil
import zipfile
from pathlib import Path

import pytest
from helpers import ROOT
from helpers.logs import answered, inspect_log, lm_eval_log, ranked
from helpers.stand_ins import ASKED

from promptbench_sg import compare, evaluate, load_run
from promptbench_sg.importing.logs import inspect_format
from promptbench_sg.tasks.registry import BENCHMARKS

LOGS = ROOT / "tests/fixtures/logs"


def scores(outcome, by="task"):
    assert outcome.status == 0, outcome.err
    return {row[by]: pytest.approx(row["score"], abs=0.01) for row in outcome.json["results"]}


def records(task=None):
    return next(r for r in load_run("r").results if task in (None, r.task.name)).records


def examples(task, data):
    return BENCHMARKS[task].load("val", data).examples


def rte_samples(data):
    """As lm-eval logs a model that always says True."""
    labels = [int(each.gold != "entailment") for each in examples("rte", data)]
    return [
        ranked({**each.fields, "idx": int(each.id), "label": n}, ["True", "False"], n, 0)
        for each, n in zip(examples("rte", data), labels, strict=True)
    ]


def test_lm_evals_scores_prompts_and_log_probabilities(pbsg):
    outcome = pbsg("score --out r --json", LOGS / "lm-eval")
    assert scores(outcome) == {"sums": 0, "things": 33.33}
    assert "--metric can choose acc_norm" in outcome.err
    assert [(row["model"], row["shots"], row["partial"]) for row in outcome.json["results"]] == [
        ("distilbert/distilgpt2", 2, False),
        ("distilbert/distilgpt2", 0, False),
    ]
    first = records("things")[0]
    assert (first.sent().text(), first.gold, first.fields["label"]) == ("The sky is", "blue", 0)
    assert first.logprobs["blue"] == pytest.approx(-3.71126)
    assert (records("sums")[0].reply, records("sums")[0].status) == (" 2", "unparsed")
    for command in ("report r -o r.html", "report r -o r.md", "show r", "runs", "leaderboard r"):
        assert pbsg(command).status == 0


def test_another_metric_or_our_own_reading_gives_the_tools_other_scores(pbsg):
    assert scores(pbsg("score --metric acc_norm --json", LOGS / "lm-eval"))["things"] == 100
    assert scores(pbsg("score --metric loose -t sums --json", LOGS / "lm-eval")) == {"sums": 33.33}
    assert "Did you mean 'acc_norm'" in pbsg("score --metric accnorm", LOGS / "lm-eval").err
    pbsg("score --out r", LOGS / "lm-eval")
    assert scores(pbsg("rescore r --normalize char --json"))["things"] == 100
    assert scores(pbsg("rescore r --json"))["sums"] == 33.33
    assert "counts no tokens" in pbsg("rescore r --normalize token").err


@pytest.mark.parametrize(("metric", "expected"), [("match", 50), ("includes", 83.33)])
def test_inspects_epochs_are_repeats(pbsg, metric, expected):
    outcome = pbsg(f"score --out r --json --metric {metric}", LOGS / "capitals.eval")
    [spread] = outcome.json["spread"]
    assert (spread["across"], spread["mean"]) == ("repeat", pytest.approx(expected, abs=0.01))
    assert "plain mean" not in outcome.err
    first = records()[0]
    assert [each["content"] for each in first.sent().messages()] == [
        "Be brief.",
        "What is the capital of France?",
    ]
    assert (first.reply, first.fields["part"], first.tokens) == ("It is Paris", "Europe", (9, 2, 0))


def test_published_logs_give_their_tools_scores(pbsg, real_data):
    assert scores(pbsg("score --json", real_data / "logs/lm-eval"), "model") == {
        "LGAI-EXAONE/EXAONE-3.0-7.8B-Instruct": 0,
        "upstage/SOLAR-10.7B-Instruct-v1.0": 70,
        "gpt-4o": 30,
    }
    assert scores(pbsg("score --json --out r", real_data / "logs/inspect"), "model") == {
        "ollama/qwen2.5:0.5b": 33.33,
        "anthropic/claude-sonnet-4-0": 100,
        "openai/gpt-4": 78.25,
    }
    assert records("mmlu")[0].seconds == pytest.approx(1.351, abs=0.001)
    assert "78.25" in pbsg("score", real_data / "logs/inspect").out


def test_our_items_pair_with_our_run_whatever_the_task_is_called(pbsg, answers, sample):
    lm_eval_log("out", "mine", rte_samples(sample))
    assert scores(pbsg("score out --out r --json --data", sample)).keys() == {"rte"}
    answers["m"] = lambda request: [-1.0, -3.0]
    ours = evaluate("fake:m", "rte", scoring="logit", data=sample)
    [row] = compare("r", ours)["comparisons"]
    assert (row["n"], row["difference"]) == (len(examples("rte", sample)), 0)
    assert records()[0].confidence == pytest.approx(ours.results[0].records[0].confidence)


def test_a_whole_official_split_is_known_without_the_data(pbsg, real_data):
    lm_eval_log("out", "mine", rte_samples(real_data))
    [row] = pbsg("score out --json").json["results"]
    assert (row["task"], row["n"], row["partial"]) == ("rte", 277, False)


def test_other_items_or_other_targets_under_our_name_are_not_ours(pbsg, sample):
    translated, relabelled = rte_samples(sample), rte_samples(sample)
    for each in translated:
        each["doc"]["premise"] = each["doc"]["premise"][::-1]
    for each in relabelled:
        each["target"] = "0"
    for folder, samples in (("a", translated), ("b", relabelled)):
        lm_eval_log(folder, "rte", samples)
        assert scores(pbsg(f"score {folder} --json --data", sample)).keys() == {"rte (lm-eval)"}


def test_multirc_goes_by_the_words_and_not_by_the_inverted_target(pbsg, sample):
    def as_logged(example):
        ids = {"paragraph": example.cluster, "question": example.group, "answer": example.id}
        label = int(example.gold == "true")
        choices = [f"{example.fields['answer']}\nIs the answer correct? {x}" for x in ("yes", "no")]
        return ranked({**example.fields, "idx": ids, "label": label}, choices, label, 1 - label)

    samples = list(map(as_logged, examples("multirc", sample)))
    assert {each["acc"] for each in samples} == {0}
    lm_eval_log("out", "multirc", samples)
    outcome = pbsg("score out --json --data", sample)
    assert outcome.json["results"][0]["metrics"] == {"f1a": 100, "em": 100}
    assert "inverted" in outcome.err


def test_inspects_prompts_are_searched_for_our_items(pbsg, sample):
    items = examples("boolq", sample)[::-1]
    texts = [f"Read: {x.fields['passage']}\n{x.fields['question'].title()}?" for x in items]
    targets = ["Yes" if each.gold == "true" else "No" for each in items]
    samples = [
        answered(text, x, f"Well, {x}.", "I", "", "pattern")
        for text, x in zip(texts, targets, strict=True)
    ]
    samples[0] = answered(texts[0], targets[0], targets[0], "C", targets[0], "pattern")
    inspect_log("log.json", "reading", samples)
    assert scores(pbsg("score log.json --out r --json --data", sample)) == {
        "boolq": 100 / len(items)
    }
    assert scores(pbsg("rescore r --json")) == {"boolq": 100}


def test_a_log_of_your_own_task_is_recognised(pbsg):
    Path("t.csv").write_text("text,label\nThe bill is wrong,billing\nIt will not start,tech\n")
    samples = [
        answered("Team for: It will not start", "T", "T", "C", "T"),
        answered("Team for: The bill is wrong", "B", "T", "I", "T"),
    ]
    inspect_log("log.json", "teams", samples)
    assert scores(pbsg("score log.json -t t.csv --out r --json")) == {"t": 50}
    assert [record.prediction for record in records()] == ["tech", "tech"]


def test_a_target_that_is_a_digit_may_be_an_options_text(pbsg):
    samples = [ranked({"q": n}, ["1", "2", "3"], n, n) | {"target": str(n + 1)} for n in (0, 1)]
    lm_eval_log("out", "digits", samples)
    pbsg("score out --out r")
    assert [(record.gold, record.prediction) for record in records()] == [("1", "1"), ("2", "2")]


def test_partial_credit_is_kept_and_never_replaced_by_ours(pbsg, answers):
    for model, value in (("a", "I"), ("b", "P")):
        samples = [
            answered(f"Essay {n}", "", "Text", value, scorer="model_graded_qa") for n in range(20)
        ]
        inspect_log(f"{model}.json", "essays", samples, model)
    outcome = pbsg("score . --out r --json")
    assert (scores(outcome, "model"), outcome.json["best"]) == ({"a": 0, "b": 50}, "b")
    assert outcome.json["results"][1]["metrics"] == {"mean_score": 50}
    for command in ("rescore r --regex (.*)", "run r --add-model fake:m"):
        outcome = pbsg(command)
        assert (outcome.status, "more than a match with the gold" in outcome.err) == (2, True)


def test_a_sample_that_failed_is_no_answer(pbsg):
    failed = {"input": "Two?", "target": "2", "error": {"message": "The server is down"}}
    inspect_log("log.json", "t", [answered("One?", "1", "1", "C", "1"), failed])
    outcome = pbsg("score log.json --json")
    [row] = outcome.json["results"]
    assert (outcome.status, row["score"], row["counts"]["failed"]) == (3, 100, 1)


def test_a_log_that_mixes_versions_cannot_pass_a_gate(pbsg):
    samples = [answered(f"What is {n}?", str(n), str(n), "C", str(n)) for n in range(4)]
    inspect_log("before.json", "t", samples)
    samples[0] = answered("What is 0?", "0", "It is 0", "C", "0")
    inspect_log("same.json", "t", samples)
    samples[-1]["output"]["model"] = "model-2"
    inspect_log("mixed.json", "t", samples)
    for name in ("before", "same", "mixed"):
        assert pbsg(f"score {name}.json --out {name}").status == 0
    assert pbsg("compare before same --fail-on worse").status == 0
    refused = pbsg("compare before mixed --fail-on worse")
    assert refused.status != 0
    assert "mixed mixes versions of org/model: model-1 and model-2" in refused.out + refused.err


def test_shots_are_named_only_where_the_log_states_them(pbsg):
    samples = [answered("One?", "1", "2", "I", "2")]
    inspect_log("silent.json", "t", samples)
    inspect_log("stated.json", "t", samples, task_args={"fewshot": 0})
    for name, is_stated in (("silent", False), ("stated", True)):
        printed = [pbsg(f"score {name}.json --out {name}").out, pbsg("show", name).out]
        assert ["0-shot" in text for text in printed] == [is_stated] * 2
        assert ("shots: 0" in pbsg("report --format md", name).out) == is_stated


def test_more_items_for_a_log_take_a_new_log(pbsg):
    for model, wrong in (("a", 2), ("b", 6)):
        marks = ("I" if n < wrong else "C" for n in range(40))
        samples = [answered(f"Item {n}?", "1", "1", mark) for n, mark in enumerate(marks)]
        inspect_log(f"{model}.json", "t", samples, model=model, dataset={"samples": 5000})
        pbsg(f"score {model}.json --out {model}")
    assert re.search(r"New logs of \d+ items a task would settle it", pbsg("compare a b").out)


def test_a_replys_top_tokens_give_its_confidence(pbsg):
    sample = answered("Which?", "B", "ANSWER: B", "C", "B", "choice", choices=["up", "down"])
    top = [{"token": f" {x}", "logprob": math.log(p)} for x, p in (("B", 0.6), ("A", 0.2))]
    tokens = [{"token": "ANSWER:", "logprob": 0}, {**top[0], "top_logprobs": top}]
    sample["output"]["choices"][0]["logprobs"] = {"content": tokens}
    inspect_log("log.json", "t", [sample])
    pbsg("score log.json --out r")
    assert records()[0].confidence == pytest.approx(0.75)


def test_checkpoints_are_models_and_no_key_is_kept(pbsg):
    samples = [ranked({"q": n}, ["up", "down"], 0, n % 2) for n in range(4)]
    for day, step in enumerate((10, 200, 200), 1):
        setup = {"model_args": f"pretrained=m,revision=step{step},api_key=sk-secret"}
        lm_eval_log("out", "t", samples, "m", f"2026-01-0{day}T00-00-00", config=setup)
    outcome = pbsg("score out --out r --json")
    assert scores(outcome, "model").keys() == {"m,revision=step10", "m,revision=step200"}
    assert "only samples_t_2026-01-03" in outcome.err
    assert not any("sk-secret" in file.read_text() for file in Path("r").iterdir())


def test_a_model_is_added_with_the_logs_own_prompts(pbsg, answers):
    pbsg("score --out r", LOGS / "lm-eval")
    answers["m"] = lambda request: "A" if "A. " in request.question else "2"
    assert pbsg("run r --add-model fake:m --dry-run --json").json["usage"]["requests"] == 12
    outcome = pbsg("run r --add-model fake:m --out both --json")
    assert outcome.status == 0, outcome.err
    ours = [row for row in outcome.json["results"] if row["model"] == "fake:m"]
    assert [(row["task"], round(row["score"]), row["shots"]) for row in ours] == [
        ("sums", 33, 2),
        ("things", 50, 0),
    ]
    assert {record.sent().text() for record in records("sums")} < {x.text() for x in ASKED}
    assert [row["n"] for row in compare("both")["standings"]] == [12, 12]
    assert pbsg("run both --offline --json").json["results"] == outcome.json["results"]
    assert pbsg("report both -o r.html").status == 0


def test_a_model_that_ranks_gets_the_logs_own_options(pbsg, answers):
    pbsg("score -t things --out r", LOGS / "lm-eval")
    answers["m"] = lambda request: [-len(text) for text in request.choices]
    assert pbsg("run r --add-model fake:m --scoring logit").status == 0
    asked = {request.text(): request.continuations() for request in ASKED}
    assert asked["The sky is"] == [" blue", " made of cheese and jam"]


def test_a_model_is_added_on_the_part_of_our_task_that_the_log_has(pbsg, answers, sample):
    lm_eval_log("out", "sglue_rte", rte_samples(sample)[:3])
    pbsg("score out --out r --data", sample)
    answers["m"] = lambda request: "yes"
    found = pbsg("run r --add-model fake:m --shots 1 --json").json
    assert ([row["n"] for row in found["standings"]], len(ASKED)) == ([3, 3], 3)


def test_a_log_that_was_cut_short_says_so(pbsg):
    folder = Path(shutil.copytree(LOGS / "lm-eval", "out"))
    [file] = folder.glob("samples_things*")
    lines = file.read_text().splitlines(keepends=True)
    file.write_text("".join(lines[:4]))
    outcome = pbsg("score --json", file)
    assert (outcome.json["results"][0]["partial"], "plain mean" in outcome.err) == (True, True)
    file.write_text("".join(lines)[:-40])
    assert "line 6: not valid JSON" in pbsg("score out").err
    for each in folder.glob("samples*"):
        each.unlink()
    assert "--log_samples" in pbsg("score out").err


@pytest.mark.parametrize(
    "change",
    [{"resps": []}, {"arguments": {}}, {"resps": [[["x"]]]}, {"doc": 3}, {"resps": [[None]]}],
)
def test_a_damaged_sample_is_named(pbsg, change):
    lm_eval_log("out", "t", [ranked({"q": 1}, ["up", "down"], 0, 0) | change])
    outcome = pbsg("score out")
    assert (outcome.status, "samples_t_" in outcome.err) == (2, True)


def test_a_damaged_or_huge_archive_is_refused(pbsg, monkeypatch):
    Path("cut.eval").write_bytes((LOGS / "capitals.eval").read_bytes()[:5000])
    assert "Cannot read cut.eval" in pbsg("score cut.eval").err
    monkeypatch.setattr(inspect_format, "_MAX_SAMPLE_BYTES", 10_000)
    with zipfile.ZipFile("big.eval", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("header.json", json.dumps({"eval": {"task": "t", "model": "m"}}))
        archive.writestr("samples/1_epoch_1.json", " " * 10_001)
    assert "over the limit" in pbsg("score big.eval").err


def test_a_missing_score_does_not_switch_the_metric(pbsg):
    samples = [ranked({"q": n}, ["up", "down"], 0, 0) | {"acc_norm": 0.0} for n in range(3)]
    samples[1]["acc"] = math.nan
    lm_eval_log("out", "t", samples)
    assert "the doc_id 1 has no number for its acc" in pbsg("score out").err
