"""Slices, thresholds, cascades and speed."""

from pathlib import Path

import confidence as real
import pytest
from helpers.hosted import CLAUDE, GPT, write_items
from helpers.made_up_models import model, number, run, said, sure, tickets

from promptbench_sg import InputError, compare, evaluate, run_experiment


def on_voice(share, otherwise):
    return lambda request: share if number(request) // 2 % 4 == 2 else otherwise


def test_a_slice_on_which_the_recommended_side_falls_is_named(answers, pbsg):
    answers.update(new=model(on_voice(0.5, 0.95)), old=model(0.76, salt="o"))
    summary = run("new old", tickets(800), hide="channel", slice="Channel", out="r").summary
    assert summary["best"] == "fake:new"
    assert "fake:new is clearly worse where channel is voice (" in said(summary)
    [voice] = (each for each in summary["slices"] if each["value"] == "voice")
    assert (voice["column"], voice["n"], voice["effects"][0]["outcome"]) == (
        "channel",
        200,
        "better",
    )
    items = [
        x for x in run_experiment("r").items(fields=True, correct=True) if x["channel"] == "voice"
    ]
    assert voice["standings"][1]["score"] == sum(x["correct"] for x in items[:200]) / 2
    assert compare("r")["slices"] == summary["slices"]
    assert "clearly behind fake:old" in pbsg("compare r").out
    assert pbsg("pack r -o r.zip --with-data").status == 0
    assert run_experiment("r.zip").summary["slices"] == summary["slices"]


def test_numbers_are_cut_into_ranges_and_rare_values_pooled(answers):
    answers["m"] = model(0.8)
    rows = Path(tickets(400)).read_text().replace(",form,", ",MAIL ,").replace(",chat,", ",fax,", 3)
    Path("tickets.csv").write_text(
        rows.replace(",voice,", ",telex,", 2).replace(",voice,", ",,", 30)
    )
    found = compare(run("m"), slice="length,channel,gold,text")
    sizes = {(each["column"], each["value"]): each["n"] for each in found["slices"]}
    assert [value for column, value in sizes if column == "length"][::4] == [
        "0 to 79",
        "320 to 399",
    ]
    assert {v: n for (c, v), n in sizes.items() if c == "channel"} == {
        "MAIL": 200,
        "chat": 97,
        "voice": 68,
        "(empty)": 30,
        "(other)": 5,
    }
    assert (sizes["gold", "odd"], sizes["text", "(other)"]) == (200, 400)
    assert said(found) == "No value of text has enough items for a slice of its own."


def test_a_slice_of_one_gold_is_scored_by_the_share_that_is_right(answers):
    answers["m"] = lambda request: "odd"
    Path("t.toml").write_text(f'data = "{tickets(40)}"\nmetrics = ["mcc"]')
    found = compare(run("m", "t.toml"), slice="gold")["slices"]
    assert {each["value"]: each["standings"][0]["score"] for each in found} == {
        "even": 0,
        "odd": 100,
    }


def test_a_mistyped_column_is_refused_before_anything_is_asked(answers):
    with pytest.raises(InputError, match="Did you mean 'channel'"):
        run("never", tickets(20), slice="chanel")


def test_two_runs_name_the_slice_that_the_later_one_lost(answers):
    answers["m"] = model(0.76)
    before = run("m", tickets(800), out="before")
    answers["m"] = model(on_voice(0.5, 0.76))
    found = compare(
        before, run("m", cache_tag="new", out="after"), slice="channel", fail_on="worse"
    )
    assert "after is clearly worse where channel is voice" in said(found)


def test_a_threshold_for_each_side_with_confidences(answers, pbsg):
    answers.update(sure=sure(), plain=model(0.9))
    tickets(900)
    runs = [run("sure", scoring="logit", out="sure"), run("plain")]
    found = compare(runs, precision="95%")
    [row] = found["thresholds"]
    accepted = [x for x in runs[0].items(correct=True) if x["confidence"] >= row["threshold"]]
    assert row["coverage"] == len(accepted) / 900 > 0.4
    assert row["precision"] == pytest.approx(
        100 * sum(x["correct"] for x in accepted) / len(accepted)
    )
    assert row["precision"] > 95
    assert "fake:plain has no confidence. It comes with --scoring logit" in said(found)
    assert f"from a confidence of {row['threshold']}," in pbsg("compare sure --precision 95").out
    assert compare("sure", precision=99.9)["thresholds"][0]["threshold"] is None
    assert "percentage" in pbsg("compare sure --precision 0.95").err


def test_a_votes_share_is_its_confidence(answers):
    answers["m"] = lambda r: model(1 if number(r) % 3 else 0.5, salt=r.repeat)(r)
    found = run("m", tickets(600), repeats=5, vote="repeat", precision=95)
    assert [(x["level"], x["threshold"]) for x in found.summary["thresholds"]] == [("repeat", 1)]
    assert {x.get("confidence") for x in found.items()} == {None, 0.6, 0.8, 1}


def test_a_cascade_is_recommended_only_where_it_saves_money(answers):
    answers.update(cheap=sure(0.001), dear=model(0.96, 0.01), good=model(0.96, 0.003))
    tickets(900)
    runs = [run("cheap", scoring="logit"), run("dear")]
    found = compare(runs, margin=2, cascade=True)
    cascade, items = found["cascade"], runs[0].items()
    passed = sum(item["confidence"] < cascade["threshold"] for item in items) / 900
    assert (cascade["first"], cascade["then"], cascade["escalated"]) == (
        "fake:cheap",
        "fake:dear",
        passed,
    )
    assert cascade["cost_per_1000_usd"] == pytest.approx(1 + 10 * passed)
    assert 0 < passed < 0.5
    assert "A cascade is shown to stay within 2 points" in said(found)
    answers["good"] = model(0.958, 0.002)
    with_another = compare([*runs, run("good")], margin=2, cascade=True)
    assert (with_another["cascade"], with_another["cheapest"]) == (None, "fake:good")
    assert "No cascade clearly saves money" in said(with_another)
    assert "has a confidence" in said(compare([runs[1], run("good")], margin=2, cascade=True))
    with pytest.raises(InputError, match="needs a --margin"):
        compare(runs, cascade=True)


def test_on_real_predictions_the_promises_are_kept(real_data):
    models = real.read(real_data / "confidence/mnli.csv", "confidence")
    misses, accepted = real.threshold_trials(models["bert_base"], 90, 40)
    assert (misses <= 0.1, accepted > 0.5) == (True, True)
    misses, saved = real.cascade_trials(models["bert_base"], models["claude-sonnet-4.5|P3"], 25)
    assert (misses <= 0.08, saved >= 0.6) == (True, True)


def test_max_seconds_limits_what_is_recommended(answers, pbsg):
    answers.update(slow=model(0.9, 0.001, seconds=3), quick=model(0.89, 0.004, seconds=0.2))
    found = run("slow quick", tickets(600), margin=4, out="r").summary
    assert (found["cheapest"], found["standings"][1]["seconds_p95"]) == ("fake:slow", 0.2)
    limited = compare("r", max_seconds=1)
    assert limited["cheapest"] == "fake:quick"
    assert "Slower than 1 s at the 95th percentile: fake:slow (3 s)." in said(limited)
    answers["some"] = lambda r: model(0.5, seconds=1 if number(r) % 2 else None)(r)
    run("slow some", out="partly")
    assert "50.0% timed" in pbsg("compare partly").out


def test_a_models_own_setting_is_an_axis(provider):
    write_items(10)
    models = [*(f"{GPT},effort={effort}" for effort in ("low", "high")), CLAUDE]
    found = compare(evaluate(models, "boolq", data="data"), by="effort")
    assert sorted(row["level"] for row in found["standings"]) == ["effort=high", "effort=low"]
    assert f"not at each level of effort: {CLAUDE}." in " ".join(found["warnings"])


def test_show_prints_the_confidence_and_the_three_likeliest_choices(answers, pbsg):
    Path("many.csv").write_text(
        "text,label\n" + "".join(f"row {n},k{n % 77}\n" for n in range(770))
    )
    answers["m"] = lambda request: [-n for n in range(77)]
    run("m", "many.csv", scoring="logit", limit=2, out="r")
    printed = pbsg("show r --only all").out
    assert ("and 74 less likely" in printed, "confidence: 0.632" in printed) == (True, True)
    assert "The 77 choices are the labels themselves" in pbsg("prompt r").out


def test_of_two_at_one_price_the_better_may_be_within_the_margin(answers):
    answers.update(dear=model(0.9, 0.01), good=model(0.87, 0.00101), poor=model(0.82, 0.001))
    assert "fake:good is cheaper, at" in said(run("dear good poor", tickets(100), margin=3))


def test_a_tie_and_a_limit_that_none_meets_are_told_plainly(answers):
    answers.update(a=model(0.8, seconds=2), b=model(0.8, seconds=3))
    told = said(run("a b", tickets(60), margin=5, max_seconds=1))
    assert "so neither is best. The difference of fake:b from fake:a is 0.0 points" in told
    assert "None is shown to be fast enough." in told


def test_a_slices_table_says_what_it_leaves_out(answers, pbsg):
    answers.update({name: model(0.9 - n / 10) for n, name in enumerate("abcde")})
    run("a b c d e", tickets(200), out="all")
    run("a b", out="two")
    run("c", limit=100, out="few")
    assert "--details has 1 more column." in pbsg("compare all --slice channel").out
    assert "fake:c has only some of these items" in pbsg("compare two few --slice channel").out


def test_a_score_on_one_task_of_several_says_so(answers, pbsg):
    answers.update(a=model(0.9), b=model(0.8), c=model(0.7))
    run("a b", [tickets(40), tickets(40, "more.csv", 40)], out="both")
    run("c", out="one")
    assert "on tickets only" in pbsg("compare both one").out


def test_a_table_of_predictions_names_no_sampler(answers, pbsg):
    answers["a"] = model(0.9)
    run("a", tickets(20), out="r")
    Path("old.csv").write_text("prediction\n" + "odd\n" * 20)
    pbsg("score old.csv -t tickets.csv --out old")
    assert "fake:a, random" not in pbsg("compare r old --details").out
    assert "fake:a" in pbsg("compare r old --details").out
    assert "Sampler" not in pbsg("report r old --format md").out
    assert compare("r", "old")["differences"] == []
