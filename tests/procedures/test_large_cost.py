"""With no cap, a terminal asks before an expected cost of over $5."""

from pathlib import Path

import pytest
from helpers.hosted import GPT, command, evaluate, leave_a_job_open, write_items

from promptbench_sg import InputError
from promptbench_sg.core.text import dollars

QUESTION = "Go on? [y/N]"
DEAR = f"{GPT},price_in=0,price_out=100000"
"""An item is expected to cost $0.60."""


@pytest.fixture(autouse=True)
def items(provider):
    write_items(10)


def test_a_no_sends_nothing_and_a_yes_runs(provider, pbsg, typing):
    typing("\n")
    refused = pbsg(command(DEAR))
    assert "expected to cost about $6.00" in refused.err
    assert (refused.status, provider.headers, Path("runs").exists()) == (2, [], False)
    with pytest.raises(InputError, match="not agreed"):
        evaluate(DEAR)
    typing("y\n")
    assert pbsg(command(DEAR)).status == 0
    assert QUESTION not in pbsg(command(DEAR)).err


@pytest.mark.parametrize("flags", ["--budget 1000", "--limit 8", "--batch", "--dry-run"])
def test_it_does_not_ask_under_a_cap_or_for_less(pbsg, typing, flags):
    typing("")
    outcome = pbsg(f"{command(DEAR)} {flags}")
    assert (outcome.status, QUESTION in outcome.err) == (0, False)


def test_it_does_not_ask_without_a_terminal(pbsg):
    outcome = pbsg(command(DEAR))
    assert (outcome.status, QUESTION in outcome.err) == (0, False)


@pytest.mark.parametrize("in_a_job", [False, True])
def test_what_is_cached_or_in_an_open_job_is_not_counted(provider, pbsg, typing, in_a_job):
    if in_a_job:
        leave_a_job_open(provider, DEAR, 10, limit=3)
    else:
        evaluate(DEAR, limit=3)
    typing("")
    quoted = pbsg(f"{command(DEAR)} --dry-run --json")
    assert quoted.json["usage"]["cost_usd"] == pytest.approx(4.2)
    assert ("leaves out 3 requests" in quoted.err) == in_a_job
    assert pbsg(command(DEAR)).status == 0


def test_an_unknown_price_does_not_hide_a_known_one(pbsg, typing):
    typing("")
    assert "$6.00, beside the models whose" in pbsg(command(DEAR, "openai:llama-9")).err


@pytest.mark.parametrize(
    "arguments",
    [
        "tune -t parity --shots 0,1,2 --holdout 40 --limit 10",
        "run -t parity --shots 0,1 --until-clear",
        f"run -t parity --shots 1 --template plain --limit 200 --rationales {GPT}",
    ],
    ids=["tune", "until-clear", "rationales"],
)
def test_several_rounds_are_asked_about_once_and_as_a_whole(
    provider, answers, pbsg, typing, arguments
):
    provider.reply = lambda call: "odd"
    arguments += f" -m {GPT},price_in=0,price_out=10000 --json"
    whole = pbsg(f"{arguments} --dry-run").json["usage"]["cost_usd"]
    typing("n\n")
    refused = pbsg(arguments)
    assert (refused.status, provider.headers) == (2, [])
    assert f"up to about {dollars(whole)}" in refused.err
    typing("y\n")
    agreed = pbsg(arguments)
    assert (agreed.status, agreed.err.count(QUESTION)) == (0, 1)
    unasked = pbsg(f"{arguments} --offline")
    assert unasked.json["usage"]["cache_hits"] == agreed.json["usage"]["requests"]


def test_replies_that_turn_out_stale_are_asked_about(provider, pbsg, typing):
    write_items(20, shot_words=100)
    provider.context_tokens = 400
    evaluate(DEAR, shots=6)
    provider.context_tokens, provider.calls = 100_000, []
    typing("n\n")
    assert pbsg(f"{command(DEAR)} --shots 6").status == 2
    assert len(provider.calls) == 3
