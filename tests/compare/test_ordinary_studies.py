"""Studies in which a verdict could name the wrong model."""

from pathlib import Path

import pytest
from helpers.hosted import CLAUDE, GPT, write_items
from helpers.made_up_models import model, number, run, said, templates, tickets

from promptbench_sg import compare, evaluate, run_experiment
from promptbench_sg.analysis.diagnosis import calibration_error
from promptbench_sg.analysis.race import Halving
from promptbench_sg.core.record import Record
from promptbench_sg.plugin import Fault, Response
from promptbench_sg.tasks.registry import find_task


def test_each_model_stands_at_its_best_setting(answers):
    answers.update(
        needy=model(lambda r: 0.92 if r.prefix.shots else 0.57), even=model(0.84, salt="e")
    )
    found = run("needy even", tickets(600), shots="0,8")
    summary = found.summary
    assert [row["level"] for row in summary["standings"]][::3] == [
        "fake:needy, 8-shot",
        "fake:needy, 0-shot",
    ]
    assert (summary["best"], summary["standings"][0]["model"]) == (
        "fake:needy, 8-shot",
        "fake:needy",
    )
    assert "fake:needy, at its best setting (8-shot), is clearly best" in said(found)
    averaged = compare(found, by="model")
    assert averaged["best"] is None
    assert "the order reverses" in said(averaged)
    assert "average over 0-shot and 8-shot" in said(averaged)


def test_a_model_with_a_short_context_changes_no_other_pair(answers, pbsg):
    def on_hard_items(share):
        return lambda request: share if number(request) % 4 == 0 else 0.9

    answers.update(big=model(on_hard_items(0.9)), mid=model(on_hard_items(0.55), salt="m"))
    answers["small"] = lambda r: model(0.9)(r) if number(r) % 4 else Fault("too_long", "Too long")
    two = run("big mid", tickets(600), out="two")
    three = run_experiment("two", add_model="fake:small", out="three")
    assert three.summary["effects"][0]["difference"] == two.summary["effects"][0]["difference"]
    assert (three.complete, three.summary["best"]) == (True, "fake:big")
    assert "fake:small cannot take 25% of the items" in said(three)
    assert "25.0% too long" in pbsg("run three --offline").out


def test_a_side_with_failed_requests_shows_its_fewer_items(answers, pbsg):
    answers.update(a=model(0.9), b=model(0.7, salt="b"))
    answers["c"] = lambda r: model(0.8)(r) if number(r) % 4 else Fault("item", "No")
    found = run("a b c", tickets(400), out="r").summary
    assert {row["level"]: row["n"] for row in found["standings"]} == {
        "fake:a": 400,
        "fake:c": 300,
        "fake:b": 400,
    }
    assert [each["n"] for each in found["effects"]] == [400, 300, 300]
    assert "on 300 items" in pbsg("compare r").out


def test_the_price_is_that_of_one_answer(answers):
    answers.update(cheap=model(0.8, 0.001), dear=model(0.8, 0.0033))
    tickets(300)
    many, one = run("cheap", template=templates(5)), run("dear")
    found = compare(many, one, margin=5)
    prices = {row["model"]: row["cost_per_1000_usd"] for row in found["standings"]}
    assert (prices, found["cheapest"]) == (
        pytest.approx({"fake:cheap": 1, "fake:dear": 3.3}),
        "fake:cheap",
    )
    voted = run("cheap", template=templates(3), vote="template").summary["standings"]
    assert sorted(row["cost_per_1000_usd"] for row in voted) == pytest.approx([1, 3])


@pytest.mark.parametrize("name", [GPT, CLAUDE])
def test_a_batch_discount_decides_nothing(provider, name):
    write_items(20)
    direct = evaluate([name, f"{name},max_tokens=9"], "boolq", data="data", cache="a")
    batched = evaluate([name, f"{name},max_tokens=9"], "boolq", data="data", cache="b", batch=True)
    [(billed, price), (half, same)] = (
        (
            x.summary["usage"]["cost_usd"],
            sum(row["cost_per_1000_usd"] for row in x.summary["standings"]),
        )
        for x in (direct, batched)
    )
    assert (price, same, half) == pytest.approx((1000 * billed / 20, price, billed / 2))


def test_unread_replies_that_account_for_the_gap_name_no_winner(answers):
    answers["good"] = lambda r: "hmm" if r.question.endswith("??") else model(0.9)(r)
    answers["fair"] = model(0.8, salt="f")
    found = run("good fair", tickets(400), template=templates(3))
    assert (found.summary["best"], found.summary["effects"][0]["caveat"]) == (None, "unread")
    assert "mostly under the template t2" in said(found)
    assert "Without t2, fake:good is clearly best" in said(found)


def test_refusals_are_the_models_own(answers):
    answers["shy"] = lambda r: model(0.9)(r) if number(r) % 3 else Response("", "refusal")
    answers["fair"] = model(0.8, salt="f")
    found = run("shy fair", tickets(400))
    assert found.summary["best"] == "fake:fair"
    assert "fake:shy refused 34% of the items. Those count as wrong." in said(found)


def test_runs_that_differ_in_a_setting_rank_the_models_and_a_gate_does_not(answers):
    answers.update(a=model(0.88), b=model(0.74, salt="b"))
    runs = [run("a b", tickets(400), shots=shots) for shots in (0, 4)]
    assert compare(runs)["best"].startswith("fake:a, ")
    gated = compare(runs, fail_on="worse")["effects"]
    assert [(x["a"][:6], x["b"][:6]) for x in gated] == [("fake:a",) * 2, ("fake:b",) * 2]


def test_runs_on_different_tasks_make_one_verdict(answers):
    answers.update(a=model(0.88), b=model(0.7, salt="b"))
    found = compare([run("a b", tickets(200, name)) for name in ("one.csv", "two.csv")])
    assert (found["best"], list(found["standings"][0]["tasks"])) == ("fake:a", ["one", "two"])


def test_a_task_on_which_the_recommended_side_falls_is_named(answers):
    answers["dear"] = model(0.9, 0.01)
    answers["cheap"] = model(lambda r: 0.55 if number(r) < 150 else 0.9, 0.001)
    files = [tickets(150, f"task{n}.csv", 150 * n) for n in range(8)]
    found = run("dear cheap", files, margin=7)
    assert found.summary["cheapest"] == "fake:cheap"
    assert "fake:cheap is clearly worse on task0 (" in said(found)


def test_one_pair_has_one_outcome(answers):
    files, clear = [tickets(60, "one.csv"), tickets(60, "two.csv", 60)], 0
    for trial in range(8):
        answers.update(a=model(0.7, salt=f"a{trial}"), b=model(0.82, salt=f"b{trial}"))
        found = compare(run("a b", files[: 1 + trial % 2], cache_tag=str(trial)), details=True)
        effects = {each["task"]: each for each in found["effects"]}
        for row in found["comparisons"]:
            same = effects[row["task"]]
            assert (row["significant"], row["ci95"]) == (same["outcome"] != "unclear", same["ci95"])
            clear += row["significant"]
    assert 0 < clear < 12


def test_twenty_edits_give_short_standings(answers, pbsg):
    answers["m"] = lambda r: model(0.6 + r.question.count("!") / 60, salt=r.question[-25:])(r)
    tickets(100)
    for edit in range(20):
        Path("mine.jinja").write_text("{{ text }}" + "!" * edit)
        run("m", template="mine.jinja", out=f"edit{edit}")
    names = " ".join(f"edit{edit}" for edit in range(20))
    printed = pbsg(f"compare {names}").out
    first, second, *_ = (row["level"] for row in compare(names.split())["standings"])
    assert len(printed.splitlines()) < 30
    assert f"{first} scores highest" in printed
    assert f"It leads {second} by" in printed
    assert "The best of 20 tries is optimistic" in printed


@pytest.mark.parametrize("template", ["{{ text }}", "{{ ticket_id }}: {{ text }}"])
def test_copies_of_an_item_are_one_piece_of_evidence(answers, template):
    answers.update(a=model(lambda r: number(r) != 0), b=model(1))
    items = [*range(100), *[0] * 30]
    rows = (f"{n},the ticket {x},{'odd' if x % 2 else 'even'}\n" for n, x in enumerate(items))
    Path("copies.csv").write_text("ticket_id,text,label\n" + "".join(rows))
    [effect] = run("a b", "copies.csv", template=template).summary["effects"]
    assert (round(effect["difference"]), effect["outcome"]) == (24, "unclear")


def test_until_clear_goes_on_until_the_margin_is_settled(answers):
    answers.update(dear=model(0.9, 0.01), cheap=model(0.87, 0.001))
    found = run("dear cheap", tickets(3000), until_clear=True, margin=5).summary
    assert (found["cheapest"], found["stopped"]["why"]) == ("fake:cheap", "equivalent")


def test_a_tiny_saving_recommends_nothing_over_the_best(answers):
    answers.update(best=model(0.9, 0.010003), other=model(0.89, 0.01))
    assert run("best other", tickets(600), margin=4).summary["cheapest"] == "fake:best"


def test_a_tiny_further_saving_is_said_not_to_count(answers):
    answers.update(a=model(0.86, 0.01), b=model(0.85, 0.005), c=model(0.84, 0.0049))
    found = run("a b c", tickets(600), margin=5).summary
    assert found["cheapest"] == "fake:b"
    assert "A saving of under 5% does not count." in said(found)


def test_runs_on_different_tasks_have_details_too(answers):
    answers.update(a=model(0.88), b=model(0.7, salt="b"))
    runs = [run("a b", tickets(200, f"{n}.csv", 200 * n)) for n in (1, 2)]
    assert [row["task"] for row in compare(runs)["comparisons"]] == ["1", "2"]


def test_twelve_items_are_not_all_that_there_is(answers):
    answers.update(a=model(0.6, 0.001), b=model(0.8, 0.001, "b"))
    assert "would settle it with a chance" in said(run("a b", tickets(3000), limit=12))


def test_candidates_that_tie_at_a_cut_all_go_on():
    race = Halving(list("abcd"), 400)
    stages = race.stages()
    alive, _ = next(stages)
    race.rank(dict.fromkeys(alive, 95.0) | {"a": 90.0})
    assert sorted(next(stages)[0]) == ["b", "c", "d"]


def test_the_calibration_error_comes_with_its_floor():
    records = [
        Record(str(n), "true", "true" if n % 4 else "false", "ok", confidence=0.7 + n % 7 / 60)
        for n in range(56)
    ]
    found = calibration_error(find_task("boolq"), records)
    assert found.floor > 4
    assert found.interval[0] == 0 < found.value < found.interval[1]


def test_sides_that_always_agree_are_unlikely_to_be_told_apart(answers):
    answers.update(a=model(0.8), b=model(0.8))
    assert "with a chance of under 5%" in said(run("a b", tickets(400), limit=150))
