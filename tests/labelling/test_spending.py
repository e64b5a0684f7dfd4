"""`predict` on a hosted model: one cap, batch jobs, resuming, trust, and flat memory."""

import csv
import gc
import re
from pathlib import Path

import pytest
from helpers.hosted import GPT, bought_again, in_both_modes, wait_until
from helpers.own_tasks import write
from scripted import Mishap

from promptbench_sg import InputError, evaluate, load_run, predict, rescore, run_experiment
from promptbench_sg.api import trust
from promptbench_sg.core.messages import Response
from promptbench_sg.execution.work import Job
from promptbench_sg.labelling import method

MODEL, ROWS = f"{GPT},effort=none,max_tokens=16", 30
PREDICT = "predict run new.csv -o out.csv"


def parity(call):
    return ("even", "odd")[int(re.findall(r"\d+", call.question)[-1]) % 2]


@pytest.fixture
def run(provider, monkeypatch):
    monkeypatch.setattr(method, "_REQUESTS_AT_ONCE", 8)
    monkeypatch.setattr(method, "_REQUESTS_IN_BATCH_JOBS", 12)
    provider.reply = parity
    write(
        "task.csv",
        "text,label\n" + "".join(f"no. {n},{x}\n" for n, x in enumerate(["even", "odd"] * 2)),
    )
    write("new.csv", "text\n" + "".join(f"no. {n}\n" for n in range(100, 100 + ROWS)))
    evaluate(MODEL, "task.csv", out="run", budget=0.01)
    provider.calls.clear()


def written(column):
    return [row[column] for row in csv.DictReader(Path("out.csv").read_text().splitlines())]


@in_both_modes
def test_one_cap_holds_over_all_portions_and_a_rerun_buys_the_rest(run, provider, pbsg, batch):
    command = f"{PREDICT} --json --price 1000,1000" + " --batch" * batch
    cap = 0.35 / (1 + batch)
    capped = pbsg(f"{command} --budget {cap}")
    bought = len(provider.billed)
    assert capped.status == 3
    assert 0 < bought < ROWS
    assert capped.json["usage"]["cost_usd"] <= cap
    assert written("status") == ["ok"] * bought + ["failed"] * (ROWS - bought)
    assert f"{ROWS - bought} rows got no answer. The budget" in capped.err
    rest = pbsg(command)
    assert (rest.status, written("prediction")) == (0, ["even", "odd"] * (ROWS // 2))
    assert (rest.json["usage"]["cache_hits"], bought_again(provider)) == (bought, 0)
    assert {call.batch for call in provider.calls} == {batch}


def test_the_cost_is_the_providers_bill(run, provider, pbsg):
    usage = pbsg(f"{PREDICT} --json").json["usage"]
    assert (usage["requests"], usage["cost_usd"]) == (ROWS, pytest.approx(provider.bill))


def test_a_dry_run_prices_each_distinct_row_once(run, provider, pbsg):
    with Path("new.csv").open("a") as file:
        file.write("no. 100\nno. 1\n")
    usage = pbsg(f"{PREDICT} --dry-run --json").json["usage"]
    assert (usage["requests"], usage["cache_hits"]) == (ROWS, 1)
    assert "should cover about" in pbsg("predict run new.csv --dry-run --budget 0.00001").err
    assert (provider.calls, Path("out.csv").exists()) == ([], False)
    assert pbsg(f"{PREDICT} --offline").status == 3
    assert (provider.calls, written("status")[-2:]) == ([], ["failed", "ok"])


def test_a_terminal_asks_about_the_whole_files_cost(run, provider, pbsg, typing):
    typing("n\n")
    assert "not agreed" in pbsg(f"{PREDICT} --price 10000,10000").err
    assert not provider.calls


def test_a_model_that_is_lost_midway_leaves_a_file_that_says_so(run, provider, pbsg):
    provider.on_request = lambda name: Mishap(401) if len(provider.calls) >= 8 else None
    assert pbsg(PREDICT).status == 3
    assert written("status") == ["ok"] * 8 + ["failed"] * (ROWS - 8)


def test_a_killed_job_loses_nothing(run, provider, start, pbsg):
    provider.held, provider.held_after = (lambda: True), 10
    process = start(f"{PREDICT} --concurrency 1")
    wait_until(lambda: len(provider.calls) == 11)
    process.kill()
    process.wait()
    provider.held = lambda: False
    assert sorted(path.name for path in Path().iterdir()) == ["new.csv", "run", "task.csv"]
    assert pbsg(f"{PREDICT} --json").json["usage"]["cache_hits"] == 10


def test_open_batch_jobs_are_collected_and_not_bought_again(run, provider, pbsg):
    provider.on_request = lambda name: Mishap(503) if name == "poll" else None
    assert "stays on record" in pbsg(f"{PREDICT} --batch --patience 0").err
    provider.on_request = lambda name: None
    assert pbsg(PREDICT).status == 0
    assert (len(provider.billed), sum(call.batch for call in provider.billed)) == (ROWS, 12)


def test_another_version_is_named_and_voids_a_threshold(run, provider, pbsg):
    evaluate(MODEL, "task.csv", out="votes", repeats=2, vote="repeat")
    provider.version = "2027-01-01"
    assert "score may not hold" in pbsg(PREDICT).err
    cell = load_run("votes").results[-1].cell.id
    outcome = pbsg(f"predict votes new.csv -o out.csv --precision 90 --cell {cell}")
    assert (outcome.status, set(written("status"))) == (3, {"failed"})
    assert "shown for that one alone" in outcome.err


def test_a_strangers_run_needs_trust(run, provider, pbsg, monkeypatch, closed_port):
    monkeypatch.setattr(trust, "is_loopback", lambda address: False)
    monkeypatch.setenv("OPENAI_BASE_URL", closed_port)
    monkeypatch.setenv("MY_SECRET", provider.key)
    model = f"{MODEL},base_url={provider.url}/v1,api_key_env=MY_SECRET"
    own = evaluate(model, "task.csv", out="theirs")
    refused = pbsg("predict theirs new.csv -o out.csv")
    assert refused.status == 2
    assert "prompts made from new.csv and the value of MY_SECRET" in refused.err
    offline = run_experiment("theirs", offline=True)
    for theirs in (load_run("theirs"), rescore("theirs"), offline):
        with pytest.raises(InputError, match="--trust"):
            predict(theirs, ["no. 7"])
    assert not provider.calls
    assert predict(own, ["no. 7"]).complete
    assert pbsg("predict theirs new.csv -o out.csv --trust").status == 0


def test_no_job_or_reply_outlives_its_portion(run):
    held = []

    def model(prompt):
        if prompt.endswith(("103\nLabel:", "127\nLabel:")):
            gc.collect()
            objects = gc.get_objects()
            jobs = (x for each in objects if type(each) is dict for x in each.values())
            held.append(sum(isinstance(x, Job | Response) for x in (*objects, *jobs)))
        return "odd"

    predict(evaluate({"f": model}, "task.csv"), "new.csv")
    assert held[1] <= held[0]
