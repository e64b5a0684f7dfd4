"""Questions that once had several answers, and the gate's own conditions."""

import json
import re
import zlib
from pathlib import Path

import pytest
from helpers.hosted import GPT, command, evaluate, write_items

import promptbench_sg
from promptbench_sg import compare, load_prompt, rescore


def skilled(share, salt=""):
    """Right on about that share of the parity items."""

    def answer(request):
        number = re.findall(r"\d+", request.question)[-1]
        is_right = zlib.crc32(f"{salt}{number}".encode()) % 1000 < 1000 * share
        return "odd" if int(number) % 2 == is_right else "even"

    return answer


def run(models, **options):
    return promptbench_sg.evaluate(
        [f"fake:{x}" for x in models], "parity", progress=False, **options
    )


def test_two_runs_of_one_model_give_one_verdict_in_either_order(answers):
    answers.update(m=skilled(0.95), x=skilled(0.75, "x"), y=skilled(0.5, "y"))
    run("mx", cache="one", out="a")
    answers["m"] = skilled(0.45)
    run("my", cache="two", out="b")
    for by in (None, "model"):
        there, back = (compare(*order, by=by) for order in ("ab", "ba"))
        assert there["standings"] == back["standings"]
        assert there["conclusion"][0] == back["conclusion"][0]


def test_a_runs_prompt_has_the_shots_that_were_sent(provider, pbsg):
    write_items(1, shot_words=40)
    provider.context_tokens = 150
    assert evaluate(GPT, shots=3, out="r").items()[0]["shots_used"] == 1
    [shown] = pbsg("prompt r --json").json
    sent = [message["role"] for message in provider.calls[-1].body["messages"]]
    assert [message["role"] for message in shown["messages"]] == sent
    assert (
        pbsg("show r --only all --prompt --json").json["items"][0]["messages"] == shown["messages"]
    )


def test_a_vote_leaves_the_pattern_in_an_exported_prompt(answers):
    answers["m"] = lambda request: "Not even. Or is it? Final: odd, not even"
    voted = rescore(rescore(run("m", repeats=3, limit=2), regex=r"Final: (\w+)"), vote="repeat")
    item = voted.items(fields=True)[0]
    prompt = load_prompt(voted, cell=item["cell"])
    assert prompt.read("Even. Final: odd", {"number": "1"}) == "odd" == item["prediction"]


def test_a_rescore_that_changes_nothing_keeps_every_claim(answers):
    answers.update(a=skilled(0.9), b=skilled(0.2, "b"), c=skilled(0.88, "c"))
    stopped = run("abc", until_clear=True)
    tuned = promptbench_sg.tune("fake:a", "parity", shots=[0, 1], holdout=30, progress=False)
    assert stopped.summary["stopped"]["dropped"]
    for before, keys in (
        (stopped, ("stopped", "standings", "effects", "conclusion")),
        (tuned, ["gains"]),
    ):
        after = rescore(before).summary
        assert after["changes"] == []
        assert {key: after[key] for key in keys} == {key: before.summary[key] for key in keys}
    changed = rescore(tuned, parser=lambda reply, choices: "odd").summary
    assert "gains" not in changed
    assert any("gain is left out" in text for text in changed["warnings"])


def test_every_test_of_a_stopped_run_allows_for_its_looks(answers):
    answers.update(a=skilled(0.95), b=skilled(0.5, "b"))
    stopped = run("ab", until_clear=True, out="r")
    [own] = stopped.summary["effects"]
    found = compare("r")
    assert found["comparisons"][0]["ci95"] == found["effects"][0]["ci95"] == own["ci95"]
    [plain] = run("ab", limit=own["n"]).summary["effects"]
    assert own["ci95"][0] < plain["ci95"][0] < plain["ci95"][1] < own["ci95"][1]


def test_a_baseline_leaves_the_ranks_as_they_are(answers):
    answers.update({name: skilled(0.9, name) for name in "abcde"}, f=skilled(0.3))
    ranks = {
        row["level"]: row["ranks"] for row in compare(run("abcdef"), baseline="fake:f")["standings"]
    }
    assert ranks["fake:f"] == [6, 6]
    answers["g"] = skilled(0.9, "g")
    against_a_good_one = compare(run("abcdef"), baseline="fake:a")
    assert against_a_good_one["standings"][-1]["ranks"] == [6, 6]
    assert len(against_a_good_one["effects"]) == 5


def test_a_task_named_mean_keeps_its_row(answers):
    answers.update(a=skilled(0.9), b=skilled(0.5, "b"))
    rows = "n,label\n" + "".join(f"{n},{'odd' if n % 2 else 'even'}\n" for n in range(40))
    Path("mean.csv").write_text(rows)
    both = promptbench_sg.evaluate(["fake:a", "fake:b"], ["mean.csv", "parity"], progress=False)
    assert [row["n"] for row in both.summary["effects"]] == [240, 40, 200]
    assert len({row["task"] for row in both.summary["effects"]}) == 3
    assert "on the mean of the tasks" in both.summary["conclusion"][0]
    alone = promptbench_sg.evaluate(["fake:a", "fake:b"], "mean.csv", progress=False)
    assert alone.summary["conclusion"][0].endswith("on mean.")


@pytest.mark.parametrize("flags", ["--by shots", "--margin 40", "--baseline fake:b --margin 3"])
@pytest.mark.parametrize("format", ["html", "md"])
def test_a_report_can_be_asked_what_compare_can(answers, pbsg, flags, format):
    answers.update(a=skilled(0.9), b=skilled(0.7, "b"))
    run("ab", shots=[0, 1], out="r")
    assert pbsg(f"report r {flags} -o r.{format}").status == 0
    text = Path(f"r.{format}").read_text().replace("\\", "")
    assert all(
        sentence in text for sentence in pbsg(f"compare r {flags} --json").json["conclusion"]
    )


@pytest.fixture
def baseline(provider, pbsg):
    write_items(30)
    pbsg(f"{command(GPT)} --limit 20 --out baseline")


@pytest.mark.parametrize("more", ["", "--limit 30"])
def test_a_gate_does_not_pass_on_the_baselines_own_replies(baseline, pbsg, more):
    pbsg(f"run baseline {more} --out candidate")
    gate = "compare baseline candidate --fail-on worse"
    refused = pbsg(gate)
    assert (refused.status, "--cache-tag" in refused.err) == (2, True)
    assert pbsg("report baseline candidate --fail-on worse -o r.html").status == 2
    assert pbsg(f"{gate} --allow-unchanged").status == 0
    assert compare("baseline", "candidate", fail_on="worse", allow_unchanged=True)["gate"]["passed"]


@pytest.mark.parametrize("fresh", ["--cache-tag new", "--cache other"])
def test_equal_replies_that_were_bought_anew_pass(baseline, pbsg, fresh):
    pbsg(f"run baseline {fresh} --out candidate")
    assert pbsg("compare baseline candidate --fail-on worse").status == 0


def test_a_stored_run_that_mixes_versions_cannot_pass_a_gate(baseline, pbsg):
    pbsg("run baseline --cache-tag new --out candidate")
    stored = json.loads(Path("candidate/run.json").read_text())
    stored["models"][GPT]["versions"].append("gpt-6-luna-2027-01-01")
    Path("candidate/run.json").write_text(json.dumps(stored))
    outcome = pbsg("compare baseline candidate --fail-on worse")
    assert (outcome.status, "mixes versions" in outcome.out) == (3, True)
