"""A reply's `seconds` are the server's, without our own queueing and waiting.

They are set against the times that the server itself measured, so a busy machine moves both.
"""

import asyncio
import time
from statistics import median

import numpy as np
from helpers.hosted import GPT, by_item, command, evaluate, number, write_items
from scripted import Mishap

from promptbench_sg import load_run
from promptbench_sg.backends.hosted.transport import Transport
from promptbench_sg.core.text import price
from promptbench_sg.report.table import seconds

ITEMS, IN_FLIGHT = 192, 64


def seconds_of(run):
    return [item.get("seconds") for item in run.items()]


def test_the_median_is_the_servers_through_rate_limits_and_retries(provider):
    tried, took = set(), {}

    def reply(call):
        is_first, item = number(call) not in tried, number(call)
        tried.add(item)
        if is_first and item % 3 == 1:
            return Mishap(429, "Rate limit reached", headers={"retry-after-ms": "300"})
        return Mishap(500) if is_first and item % 3 == 2 else by_item(call)

    def note_the_time(call):
        took[number(call)] = time.monotonic() - call.arrived

    provider.reply, provider.on_answer = reply, note_the_time
    provider.delay = lambda call: 0.5 + 0.05 * (number(call) % 5)
    run = evaluate(GPT, ITEMS, concurrency=IN_FLIGHT, out="run")
    recorded, truth = seconds_of(run), median(took.values())
    assert (run.complete, len(provider.calls)) == (True, ITEMS * 5 // 3)
    assert provider.most_in_flight > IN_FLIGHT / 2
    assert abs(median(recorded) - truth) <= max(0.1 * truth, 0.02)
    assert all(recorded[item] >= round(least, 4) for item, least in took.items())
    assert seconds_of(load_run("run")) == seconds_of(evaluate(GPT, offline=True)) == recorded


def test_few_requests_start_together_so_that_none_waits_behind_a_wave(provider, monkeypatch):
    this_turn, most, post = [], [], Transport.post

    def counting(*arguments):
        this_turn.append(arguments)
        most.append(len(this_turn))
        asyncio.get_running_loop().call_soon(this_turn.clear)
        return post(*arguments)

    monkeypatch.setattr(Transport, "post", counting)
    provider.delay = lambda call: 0.2
    assert evaluate([GPT, "openai:gpt-6-sol"], IN_FLIGHT, concurrency=IN_FLIGHT).complete
    assert (len(most), max(most)) == (2 * IN_FLIGHT, 4)


def test_a_batch_reply_has_no_time(provider):
    assert seconds_of(evaluate(GPT, 2, batch=True)) == [None, None]


def test_a_lone_model_gets_its_price_and_speed_too(provider, pbsg):
    write_items(20)
    printed = " ".join(pbsg(command(GPT), "--out", "run").out.split())
    middle, slow = np.percentile(seconds_of(load_run("run")), [50, 95])
    assert f"1,000 answers cost {price(1000 * provider.bill / 20)}." in printed
    assert f"took {seconds(middle)} s, and the 95th percentile {seconds(slow)} s." in printed
    write_items(40)
    assert "on the 50.0% that were timed" in " ".join(pbsg(command(GPT), "--batch").out.split())
