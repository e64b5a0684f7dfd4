"""Kills, a full disk, and several processes on one cache."""

import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from helpers.hosted import (
    GPT,
    HANG_SECONDS,
    answers,
    assert_all_answered,
    bought_again,
    by_item,
    command,
    evaluate,
    in_turn,
    on_both,
    wait_until,
    write_items,
)
from scripted import Mishap, Reply

from promptbench_sg import load_run

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")

STALL = Mishap(instead="stall")


def killed_at(provider, start, arguments, is_the_moment):
    """The server acts on that moment's request, but its reply never arrives."""

    def on_request(name):
        if not is_the_moment(name):
            return None
        process.kill()
        return Mishap(instead="drop", billed=True)

    provider.on_request = on_request
    process = start(arguments)
    assert process.wait(HANG_SECONDS) == -signal.SIGKILL
    provider.on_request = lambda name: None


@on_both
def test_a_killed_run_buys_again_no_more_than_was_in_flight(provider, start, model):
    write_items(120)
    draw = random.Random(model)
    provider.delay = lambda call: draw.uniform(0, 0.01)
    for moment in (draw.randint(10, 50), draw.randint(70, 110)):
        arguments = f"{command(model)} --concurrency 4 --out run"
        killed_at(provider, start, arguments, lambda _, at=moment: len(provider.calls) >= at)
    assert not Path("run").exists()
    assert_all_answered(evaluate(model), 120)
    assert bought_again(provider) <= 2 * 4


@on_both
def test_a_killed_batch_run_submits_nothing_twice(provider, start, model):
    write_items(30)
    for step in ("submit", random.Random(model).choice(["list", "poll"]), "results"):
        killed_at(provider, start, f"{command(model)} --batch", step.__eq__)
    assert_all_answered(evaluate(model, batch=True), 30)
    assert len(provider.batches.jobs) == 1


def test_a_batch_run_killed_before_its_job_was_taken_submits_it_again(provider, start):
    write_items(3)
    killed_at(provider, start, f"{command(GPT)} --batch", "upload".__eq__)
    assert_all_answered(evaluate(GPT, batch=True), 3)
    assert len(provider.batches.jobs) == 1


def test_a_full_disk_stops_the_spending(provider, start):
    resource = pytest.importorskip("resource")
    if not hasattr(resource, "prlimit"):
        pytest.skip("needs Linux, to limit the size of another process's files")

    def fill_the_disk(call):
        if len(provider.calls) == 20:
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (1, 1))
        return by_item(call)

    write_items(200)
    provider.reply = fill_the_disk
    process = start(f"{command(GPT, 'openai:gpt-5.4')} --concurrency 2")
    assert process.wait(HANG_SECONDS) == 3
    said = process.said()
    assert "Is the disk full?" in said
    assert "Traceback" not in said
    assert len(provider.calls) <= 20 + 2 * 2

    provider.reply = by_item
    assert_all_answered(evaluate([GPT, "openai:gpt-5.4"]), 200)
    assert bought_again(provider) <= 2 * 2


def test_three_processes_on_one_cache_buy_each_reply_once(provider, start):
    write_items(277)
    provider.reply = lambda call: f"Call {len(provider.calls)}. The answer is yes."
    provider.held = lambda: provider.most_in_flight < 3 * 8  # until all three have begun
    processes = [start(f"{command(GPT)} --concurrency 8 --out {out}") for out in "abc"]
    assert [process.wait(HANG_SECONDS) for process in processes] == [0, 0, 0]
    assert len(provider.calls) == 277
    cached = answers(evaluate(GPT, offline=True))
    assert [answers(load_run(out)) for out in "abc"] == [cached] * 3
    costs = [load_run(out).summary["usage"]["cost_usd"] for out in "abc"]
    assert min(costs) > 0
    assert sum(costs) == pytest.approx(provider.bill)


@pytest.mark.parametrize("fate", ["SIGKILL", "SIGSTOP"])
def test_the_claims_of_a_dead_or_suspended_process_lapse(provider, start, fate):
    write_items(6)
    provider.reply = in_turn(STALL, STALL)
    process = start(f"{command(GPT)} --concurrency 2 --timeout 9999")
    wait_until(lambda: len(provider.calls) == 2)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(evaluate, GPT, timeout=9999 if fate == "SIGKILL" else 2)
        try:
            wait_until(lambda: len(provider.calls) >= 6)
            assert len({call.prompt for call in provider.calls[:6]}) == 6
        finally:
            process.send_signal(getattr(signal, fate))
        assert_all_answered(waiting.result(HANG_SECONDS), 6)


@on_both
def test_two_processes_submit_a_job_once_and_report_its_cost_once(provider, start, model):
    write_items(300)
    provider.batches.held = True
    # A row that is billed without an answer leaves nothing in the cache to show who counted it.
    broke_off = "insufficient_system_resource" if model == GPT else "schema_enforcement_failed"
    provider.reply = in_turn(Reply(ends_with=broke_off))
    processes = [start(f"{command(model)} --batch --out {out}") for out in "ab"]
    wait_until(lambda: len(provider.batches.pollers) >= 2)
    for process in processes:  # so that both hear at the same moment that the job has ended
        process.send_signal(signal.SIGSTOP)
    provider.batches.held = False
    time.sleep(0.5)
    for process in processes:
        process.send_signal(signal.SIGCONT)
    assert [process.wait(HANG_SECONDS) for process in processes] == [0, 0]
    assert [len(job.rows) for job in provider.batches.jobs] == [300, 1]
    usages = [load_run(out).summary["usage"] for out in "ab"]
    assert sum(each["cost_usd"] for each in usages) == pytest.approx(provider.bill)
    assert sum(each["requests"] for each in usages) == 300
    assert_all_answered(evaluate(model, offline=True), 300)


def test_a_cap_counts_its_own_job_that_another_process_collected(provider, start):
    write_items(100)
    provider.batches.held = True
    provider.reply = lambda call: Reply(by_item(call), output_tokens=call.limit)
    capped = start(f"{command(GPT)} --batch --budget 0.002")
    wait_until(lambda: provider.batches.pollers)
    capped.send_signal(signal.SIGSTOP)
    provider.batches.held = False
    assert evaluate(GPT, limit=1).summary["usage"]["cost_usd"] == pytest.approx(provider.bill)
    capped.send_signal(signal.SIGCONT)
    assert capped.wait(HANG_SECONDS) == 3
    assert provider.bill <= 0.002
