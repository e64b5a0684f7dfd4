"""The first Ctrl-C keeps what is in flight, and the second says what may be billed."""

import os
import re
import signal
import sys
import time

import pytest
from helpers.hosted import (
    CLAUDE,
    GPT,
    HANG_SECONDS,
    answered,
    assert_all_answered,
    bought_again,
    by_item,
    command,
    evaluate,
    on_both,
    wait_until,
    write_items,
)
from helpers.stand_ins import ASKED, Scripted
from scripted import Mishap

import promptbench_sg
from promptbench_sg.backends.base import Capabilities
from promptbench_sg.core.text import dollars

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")


def hold_after(provider, count):
    """Keeps back the replies after the first `count`. Gives the function that lets them go."""
    provider.held, provider.held_after = lambda: True, count
    return lambda: setattr(provider, "held", lambda: False)


def assert_left_cleanly(process):
    assert process.wait(HANG_SECONDS) == 130
    assert "Run the same command again" in process.said()
    assert "Traceback" not in process.said()


@pytest.mark.parametrize(("number", "flags"), [("SIGINT", ""), ("SIGTERM", "--budget 1")])
def test_the_first_sends_no_more_and_keeps_the_replies_in_flight(provider, start, number, flags):
    write_items(60)
    let_go = hold_after(provider, 10)
    process = start(f"{command(GPT, CLAUDE)} --concurrency 4 --timeout 9999 {flags}")
    wait_until(lambda: len(provider.calls) == 18)
    process.send_signal(getattr(signal, number))
    process.wait_to_hear("Waiting for 8 requests in flight")
    let_go()
    assert_left_cleanly(process)
    assert len(provider.calls) == 18
    assert f"spent {dollars(provider.bill)} on 18 requests." in process.said()
    assert "may be billed" not in process.said()
    assert_all_answered(evaluate([GPT, CLAUDE]), 60)
    assert bought_again(provider) == 0


def test_the_second_leaves_at_once_and_says_what_may_be_billed(provider, start):
    write_items(30)
    hold_after(provider, 10)
    process = start(f"{command(GPT)} --concurrency 4 --timeout 9999")
    wait_until(lambda: len(provider.calls) == 14)
    process.send_signal(signal.SIGINT)
    process.wait_to_hear("Press Ctrl-C again")
    process.send_signal(signal.SIGINT)
    assert_left_cleanly(process)
    assert "It left 4 requests in flight, which may be billed" in process.said()
    most = float(re.search(r"may cost up to \$([\d.]+\d)", process.said())[1])
    assert most >= sum(call.cost for call in provider.calls[10:])
    assert len(answered(evaluate(GPT, offline=True), GPT)) == 10


def test_it_cuts_a_wait_for_the_provider_short(provider, start):
    write_items(8)
    provider.reply = lambda call: Mishap(429, headers={"retry-after": "1500"})
    process = start(f"{command(GPT)} --concurrency 1")
    wait_until(lambda: provider.calls)
    process.send_signal(signal.SIGINT)
    assert_left_cleanly(process)
    assert len(provider.calls) == 1


@on_both
def test_a_batch_job_stays_on_record_and_is_not_waited_for(provider, start, model):
    write_items(5)
    provider.batches.held = True
    process = start(f"{command(model)} --batch")
    wait_until(lambda: provider.batches.pollers)
    process.send_signal(signal.SIGINT)
    assert_left_cleanly(process)
    assert "may cost up to" in process.said()
    provider.batches.held = False
    assert_all_answered(evaluate(model, batch=True), 5)
    assert len(provider.batches.jobs) == 1


def interrupt():
    os.kill(os.getpid(), signal.SIGINT)


@pytest.fixture
def handler():
    """Python's own, which a test run in the background does not start with."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


def test_a_python_caller_gets_it_after_the_replies_and_no_round_follows(
    provider, answers, handler, capsys
):
    def reply(call):
        if len(provider.calls) == 30:
            interrupt()
            time.sleep(0.02)
        return "odd"

    provider.reply = reply
    options = {"shots": [0, 1, 2], "holdout": 200, "limit": 5, "concurrency": 2}
    with pytest.raises(KeyboardInterrupt):
        promptbench_sg.tune(GPT, "parity", **options)
    assert f"on {len(provider.calls)} requests" in capsys.readouterr().err
    assert promptbench_sg.tune(GPT, "parity", **options).complete
    assert bought_again(provider) == 0


@pytest.mark.parametrize("budget", [None, 1])
def test_a_function_finishes_its_call_and_a_signal_passed_on_twice_is_one(handler, budget):
    prompts = []

    def model(prompt):
        prompts.append(prompt)
        if len(prompts) == 3:
            interrupt()
            interrupt()
        return "yes"

    with pytest.raises(KeyboardInterrupt):
        evaluate({"f": model}, 6, budget=budget)
    assert len(prompts) == 3
    assert evaluate({"f": model}).summary["usage"]["cache_hits"] == 3


def test_a_free_local_model_stops_at_once_while_hosted_replies_are_kept(
    provider, answers, handler, monkeypatch
):
    def forward_pass(request):
        wait_until(lambda: provider.in_flight == 2)
        interrupt()
        time.sleep(HANG_SECONDS)

    write_items(6)
    monkeypatch.setattr(Scripted, "capabilities", Capabilities(billing="free"))
    answers["m"] = forward_pass
    said = []
    monkeypatch.setattr(sys.stderr, "write", said.append)
    provider.held = lambda: "Waiting for 2 requests" not in "".join(said)
    with pytest.raises(KeyboardInterrupt):
        evaluate([GPT, "fake:m", "fake:n"], concurrency=2)
    assert (len(ASKED), len(answered(evaluate(GPT, offline=True), GPT))) == (1, 2)


def test_a_callers_own_handler_is_left_alone(provider):
    heard = []
    before = signal.signal(signal.SIGINT, lambda *_: heard.append(True))
    provider.reply = lambda call: interrupt() or by_item(call)
    try:
        assert_all_answered(evaluate(GPT, 1), 1)
    finally:
        signal.signal(signal.SIGINT, before)
    assert heard
