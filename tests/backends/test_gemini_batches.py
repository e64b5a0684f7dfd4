"""Gemini's batch jobs, whose files go through Google's own Files API."""

import pytest
from helpers.hosted import (
    assert_all_answered,
    bought_again,
    evaluate,
    leave_a_job_open,
    on_first,
    warnings_of,
)
from scripted import Mishap, Provider

from promptbench_sg import InputError
from promptbench_sg.backends.hosted.batches.gemini import _in_snake_case

GEMINI = "gemini:gemini-3.5-flash"


def test_a_job_is_half_the_price_under_a_cap_and_leaves_no_prompts_behind(provider):
    foreseen = evaluate(GEMINI, 64, dry_run=True).summary["usage"]
    assert foreseen["batch_cost_usd"] == pytest.approx(foreseen["cost_usd"] / 2)
    run = evaluate(GEMINI, batch=True, budget=0.3)
    assert_all_answered(run, 64)
    assert all(call.batch for call in provider.calls)
    assert run.summary["usage"]["cost_usd"] == pytest.approx(provider.bill)
    assert provider.bill <= 0.3
    assert sum(item["direct_cost_usd"] for item in run.items()) == pytest.approx(2 * provider.bill)
    assert all(name.endswith("-output") for name in provider.batches.files)


def test_a_later_run_finds_the_job_whose_submission_was_cut_off(provider):
    provider.on_request = lambda name: {
        "submit": Mishap(instead="drop", billed=True),
        "list": Mishap(503),
    }.get(name)
    assert not evaluate(GEMINI, 4, batch=True, patience=0, attempts=2).complete
    provider.on_request = lambda name: None
    assert_all_answered(evaluate(GEMINI, batch=True), 4)
    assert (len(provider.batches.jobs), bought_again(provider)) == (1, 0)


def test_an_upload_whose_reply_is_lost_is_made_again(provider):
    provider.on_request = on_first("upload", None, Mishap(instead="drop", billed=True))
    assert_all_answered(evaluate(GEMINI, 2, batch=True), 2)


def test_an_open_job_is_listed_and_cancelled(provider, pbsg):
    provider.batches.held = True
    leave_a_job_open(provider, GEMINI, 2)
    assert "in_progress" in pbsg("batch list").out
    assert (pbsg("batch cancel --all").status, provider.batches.jobs[0].cancelled) == (0, True)


def test_with_a_schema_it_runs_directly(provider):
    run = evaluate(GEMINI, 2, batch=True, constrain=True)
    assert (run.complete, provider.batches.jobs) == (True, [])
    assert "runs directly" in warnings_of(run)


def test_the_file_goes_to_no_other_host(provider):
    with Provider() as other, pytest.raises(InputError, match="another host"):
        provider.batches.uploads_go_to = other.url
        evaluate(GEMINI, 1, batch=True)
    assert other.headers == []


def test_a_row_is_read_in_either_spelling():
    row = {"response": {"statusCode": 200, "body": [{"content": "isKept", "total_tokens": 1}]}}
    body = [{"content": "isKept", "total_tokens": 1}]
    assert _in_snake_case(row) == {"response": {"status_code": 200, "body": body}}
