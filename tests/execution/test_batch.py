"""Batch jobs are submitted once, collected whole, and never lost sight of."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers.hosted import (
    CLAUDE,
    GPT,
    HANG_SECONDS,
    answered,
    assert_all_answered,
    bought_again,
    by_item,
    errors,
    evaluate,
    in_turn,
    leave_a_job_open,
    number,
    on_both,
    on_first,
    wait_until,
)
from scripted import Mishap

from promptbench_sg.backends.hosted.batches.anthropic import AnthropicBatches
from promptbench_sg.backends.hosted.batches.openai import OpenAIBatches
from promptbench_sg.execution.waiting import clock
from promptbench_sg.store.cache import Cache

LOST_REPLY = Mishap(instead="drop", billed=True)


def sizes(provider):
    return [len(job.rows) for job in provider.batches.jobs]


@on_both
def test_batch_and_direct_replies_share_the_cache(provider, model):
    evaluate(model, 9, limit=3)
    evaluate(model, limit=7, batch=True)
    assert_all_answered(evaluate(model), 9)
    assert [call.batch for call in provider.calls] == [False] * 3 + [True] * 4 + [False] * 2


@on_both
@pytest.mark.parametrize(("limit", "value"), [("rows", 4), ("bytes", 2000)])
def test_jobs_are_split_to_the_providers_limits(provider, monkeypatch, model, limit, value):
    for api in (OpenAIBatches, AnthropicBatches):
        monkeypatch.setattr(api, f"max_{limit}", value)
    provider.batches.max_rows = 5
    assert_all_answered(evaluate(model, 10, batch=True), 10)
    assert sum(sizes(provider)) == 10


def test_a_job_too_large_for_the_queue_is_halved(provider):
    provider.batches.max_queued = 3
    assert_all_answered(evaluate(GPT, 8, batch=True), 8)
    assert sizes(provider) == [8, 4, 2, 2, 2, 2]


@on_both
def test_only_expired_and_failed_rows_are_submitted_again(provider, model):
    provider.reply = in_turn(Mishap(instead="expired"), Mishap(500), Mishap(429))
    assert_all_answered(evaluate(model, 8, batch=True), 8)
    assert sizes(provider) == [8, 3]


@on_both
@pytest.mark.parametrize(("status", "jobs"), [(500, [4, 1, 1]), (400, [4])])
def test_a_row_that_always_fails_costs_only_itself(provider, model, status, jobs):
    provider.reply = lambda call: Mishap(status) if number(call) == 1 else by_item(call)
    assert answered(evaluate(model, 4, batch=True, attempts=3), model) == {"0", "2", "3"}
    assert sizes(provider) == jobs


@on_both
@pytest.mark.parametrize("kind", [None, "drop", "html", "broken json", "empty"])
def test_a_fault_at_every_step_buys_nothing_twice(provider, model, kind):
    # The job is taken although its submission seems to fail.
    steps = ("upload", "submit", "list", "poll", "results")
    mishaps = {name: Mishap(500, instead=kind, billed=name == "submit") for name in steps}
    provider.on_request = lambda name: mishaps.pop(name, None)
    assert_all_answered(evaluate(model, 4, batch=True), 4)
    assert sizes(provider) == [4]
    assert mishaps.keys() <= {"upload"}


def test_two_models_whose_submissions_are_both_in_doubt_each_find_theirs(provider):
    provider.on_request = on_first("submit", LOST_REPLY, LOST_REPLY)
    assert_all_answered(evaluate([CLAUDE, "anthropic:claude-sonnet-5"], 4, batch=True), 4)
    assert sizes(provider) == [4, 4]


def test_one_model_under_two_settings_gets_two_jobs(provider):
    assert_all_answered(evaluate([GPT, f"{GPT},effort=low"], 3, batch=True), 3)
    assert sizes(provider) == [3, 3]


def test_a_poll_that_stalls_is_tried_again(provider):
    provider.on_request = on_first("poll", Mishap(instead="stall"))
    assert_all_answered(evaluate(GPT, 2, batch=True, timeout=1), 2)


@on_both
def test_a_refused_submission_leaves_nothing_on_record(provider, pbsg, model):
    provider.on_request = on_first("submit", Mishap(402))
    assert "No credit" in errors(evaluate(model, 2, batch=True))
    assert pbsg("batch list --json").json == []


@on_both
def test_a_direct_run_collects_an_open_job_before_it_buys(provider, pbsg, model):
    leave_a_job_open(provider, model, 4)
    run = evaluate(model, 6)
    assert_all_answered(run, 6)
    assert run.summary["usage"]["cost_usd"] == pytest.approx(provider.bill)
    assert bought_again(provider) == 0
    assert "No batch jobs" in pbsg("batch").out


@on_both
def test_a_cancelled_job_still_gives_its_finished_rows(provider, pbsg, model):
    provider.batches.held, provider.batches.done_early = True, 2
    # A first submission that never arrived must not cast doubt on the second.
    leave_a_job_open(provider, model, 5, submission=Mishap(500))
    (job,) = pbsg("batch list --json").json
    assert (job["model"], job["requests"], job["status"]) == (model, 5, "in_progress")
    assert job["id"] in pbsg("batch list").out

    assert pbsg("batch cancel", job["id"]).status == 0
    assert_all_answered(evaluate(model), 5)
    assert [call.batch for call in provider.calls] == [True] * 2 + [False] * 3


@on_both
def test_cancelling_stops_a_waiting_run_instead_of_making_it_submit_again(provider, pbsg, model):
    provider.batches.held, provider.batches.done_early = True, 2
    asked = []
    provider.on_request = asked.append
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(evaluate, model, 5, batch=True)
        try:
            wait_until(lambda: "poll" in asked)
            assert pbsg("batch cancel --all").status == 0
        finally:
            provider.batches.held = False
        run = waiting.result(HANG_SECONDS)
    assert "was cancelled" in errors(run)
    assert len(answered(run, model)) == 2
    assert sizes(provider) == [5]


def test_a_job_that_may_be_a_strangers_is_not_cancelled(provider, pbsg):
    provider.batches.held = True
    leave_a_job_open(provider, CLAUDE, 2, submission=LOST_REPLY)
    assert "not certain to be ours" in pbsg("batch cancel --all").err
    assert not provider.batches.jobs[0].cancelled


def test_a_job_that_the_provider_has_lost_can_be_forgotten(provider, pbsg):
    leave_a_job_open(provider, GPT, 2)
    provider.batches.jobs.clear()
    assert "pbsg batch forget" in errors(evaluate(GPT))
    assert pbsg("batch list --json").json[0]["status"].startswith("unknown")
    assert pbsg("batch forget batch_9").status == 2
    assert pbsg("batch forget batch_0").status == 0
    assert_all_answered(evaluate(GPT), 2)


def test_an_ended_job_with_nothing_left_to_collect_is_not_listed(provider, pbsg):
    leave_a_job_open(provider, GPT, 2)
    evaluate(GPT, cache="other")
    pbsg("cache export other.gz --cache other")
    assert len(pbsg("batch list --json").json) == 1
    pbsg("cache import other.gz")
    assert pbsg("batch list --json").json == []


def test_a_queue_that_refuses_a_job_at_once_gets_smaller_ones_in_turn(provider):
    provider.batches.max_queued, provider.batches.full_at_creation = 100, True
    assert_all_answered(evaluate(GPT, 277, batch=True), 277)
    assert sizes(provider) == [69, 69, 69, 69, 1]
    assert provider.batches.files == {}


@pytest.mark.parametrize("at_creation", [False, True])
def test_a_queue_that_other_work_fills_is_waited_for(provider, monkeypatch, at_creation):
    monkeypatch.setattr(clock, "SPEED", 1000)
    provider.batches.max_queued, provider.batches.full_at_creation = 0, at_creation
    assert "token limit" in errors(evaluate(GPT, 8, batch=True, patience=1))
    asked = []

    def empty_in_time(name):
        asked.append(name)
        provider.batches.max_queued = 99 if asked.count("submit") > 5 else 0

    provider.on_request = empty_in_time
    assert_all_answered(evaluate(GPT, batch=True, patience=10**6), 8)
    assert sizes(provider)[-2:] == [1, 7]
    assert provider.batches.files == {}


def test_files_stay_until_their_results_are_stored(provider):
    provider.reply = in_turn(Mishap(400))
    provider.on_request = lambda name: Mishap(503) if name == "results" else None
    evaluate(GPT, 3, batch=True, patience=0)
    assert len(provider.batches.files) == 3
    provider.on_request = lambda name: None
    assert len(answered(evaluate(GPT), GPT)) == 2
    assert provider.batches.files == {}


def test_files_that_cannot_be_deleted_are_a_warning(provider):
    provider.on_request = lambda name: Mishap(403) if name == "delete" else None
    run = evaluate(GPT, 3, batch=True)
    assert_all_answered(run, 3)
    assert "could not be deleted" in "".join(run.summary["warnings"])


@pytest.mark.parametrize("record", [{"token": "x"}, "a text"])
def test_a_damaged_record_stands_in_no_other_jobs_way(provider, pbsg, record):
    leave_a_job_open(provider, GPT, 3)
    with Cache() as cache:
        cache.set_note("job", "x", record)
    assert len(pbsg("batch list --json").json) == 1
    assert evaluate(GPT, dry_run=True).summary["usage"]["requests"] == 0
    assert_all_answered(evaluate(GPT), 3)
    assert len(provider.calls) == 3
