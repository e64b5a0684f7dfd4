"""TypeSafe's System One."""

import math
import random
from pathlib import Path

import pytest
from helpers.hosted import errors, evaluate, statuses, warnings_of
from scripted import Mishap, Reply

import promptbench_sg

JEV = "typesafe:jev-latest"


@pytest.mark.parametrize("form", ["chat", "text"])
def test_each_label_gets_its_own_probability_and_the_shots_are_in_the_state(provider, form):
    provider.reply = lambda call: Reply(probabilities={"yes": 0.2, "no": 0.8})
    run = evaluate(JEV, 1, shots=2, form=form, template="instruct", budget=0.01)
    (item,), (call,) = run.items(), provider.calls
    assert item["logprobs"] == pytest.approx({"true": math.log(0.2), "false": math.log(0.8)})
    assert (item["prediction"], item["seconds"] > 0) == ("false", True)
    assert (call.body["state"].count("is shot"), "is item 0" in call.body["state"]) == (2, True)
    assert run.summary["usage"]["cost_usd"] == pytest.approx(provider.bill)
    assert "not those of the model's tokens" in warnings_of(run)
    assert run.manifest.stating_probabilities() == {JEV}


def test_it_serves_every_task_of_superglue_and_ratings(provider, sample):
    draw = random.Random(0).random
    provider.reply = lambda call: Reply(probabilities={each: draw() for each in call.options})
    options = {"data": sample, "limit": 1, "calibrate": "none,contextual"}
    assert set(statuses(promptbench_sg.evaluate(JEV, "superglue", **options))) == {"ok"}
    provider.reply = lambda call: Reply(probabilities={"1": 0.5, "4": 0.5})
    scores = (0.0, 1.2, 2.4, 3.1, 4.6, 5.0)
    Path("rated.csv").write_text("text,label\n" + "".join(f"{x} of it,{x}\n" for x in scores))
    Path("rated.toml").write_text('data = "rated.csv"\nrange = [0, 5]\n')
    run = promptbench_sg.evaluate(JEV, "rated.toml")
    assert [item["prediction"] for item in run.items()] == pytest.approx([2.5] * 6)


@pytest.mark.parametrize("ending", ["", "/v1"])
def test_a_server_that_copies_it_is_reached_by_base_url(provider, ending):
    run = evaluate(f"typesafe:open-copy,base_url={provider.url}{ending}", 1)
    assert (run.complete, run.summary["usage"]["cost_usd"]) == (True, None)


@pytest.mark.parametrize("shares", [{"yes": 1.0}, {"yes": None, "no": 1}, {"yes": 7, "no": -6}])
def test_a_reply_without_a_probability_for_each_choice_is_no_answer(provider, shares):
    body = {"answers": {"answer": {"probabilities": shares}}, "usage": {"input_tokens": 1000}}
    provider.reply = lambda call: Mishap(200, body=body)
    run = evaluate(JEV, 1)
    assert "a probability for each choice" in errors(run)
    assert run.summary["usage"]["cost_usd"] == pytest.approx(0.042 / 1000)
