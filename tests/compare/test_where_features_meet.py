"""Sentences and tables that must stay true when several options are given together."""

import random
import re
from pathlib import Path

import pytest
from helpers.made_up_models import model, number, run, said, sure, templates, tickets

from promptbench_sg import compare
from promptbench_sg.analysis.gap import holm
from promptbench_sg.plugin import Fault


def chance_in(found):
    return int(re.search(r"chance of \w+ (\d+)%", said(found))[1])


def changed(before, after, salt):
    """The model for the items of `changed_file`, and for their originals."""
    return model(lambda r: after if "kindly" in r.question else before, salt=salt)


def changed_file(name="tickets.csv"):
    Path("changed.csv").write_text(Path(name).read_text().replace("please", "kindly"))
    return "changed.csv"


def test_a_slice_that_lacks_a_label_is_not_pulled_down_by_its_f1(answers):
    rows = (f"row {n},{'ab'[n % 6 < 2]},k{n % 6}\n" for n in range(120))
    Path("m.csv").write_text("text,channel,label\n" + "".join(rows))
    Path("m.toml").write_text('data = "m.csv"\nmetrics = ["f1"]')
    answers["m"] = lambda r: f"k{(number(r) + 3 * (number(r) % 5 == 0)) % 6}"
    found = run("m", "m.toml", slice="channel").summary
    assert [each["standings"][0]["score"] for each in found["slices"]] == [80, 80]
    assert "In each slice of channel, not every label occurs" in said(found)


def test_a_slice_that_alone_is_scored_by_accuracy_is_marked(answers, pbsg):
    rows = (f"row {n},{'ab'[n % 12 < 2]},k{n % 6}\n" for n in range(240))
    Path("m.csv").write_text("text,channel,label\n" + "".join(rows))
    Path("m.toml").write_text('data = "m.csv"\nmetrics = ["f1"]')
    answers["m"] = lambda r: f"k{number(r) % 6}"
    printed = pbsg("run -m fake:m -t m.toml --slice channel").out
    assert re.findall(r"^(\w) \(accuracy\)", printed, re.MULTILINE) == ["b"]


def test_slices_within_the_margin_are_corrected_and_are_not_called_worse(answers, pbsg):
    answers.update(dear=model(0.9, 0.01), cheap=model(0.8, 0.001))
    found = run("dear cheap", tickets(600), margin=25, slice="channel", out="r").summary
    assert {each["closest"]["outcome"] for each in found["slices"]} == {"equivalent"}
    assert "Where fake:cheap is clearly behind, it is within the margin." in said(found)
    printed = pbsg("compare r --details").out
    assert "behind fake:dear, within the margin" in printed
    assert "A is better, within the margin" in printed
    answers["cheap"] = model(0.88, 0.001, "other")
    for each in run("dear cheap", margin=25, slice="channel", cache_tag="2").summary["slices"]:
        (low, high), gap = each["closest"]["ci95"], each["closest"]["difference"]
        assert gap - low > 0.85 * (high - gap)


def test_the_slices_of_a_rerun_or_a_baseline_are_about_the_later_side(answers):
    answers.update(a=model(0.9), b=model(0.8, salt="b"))
    before = run("a b", tickets(240), out="before")
    answers["b"] = model(lambda r: 0.3 if number(r) // 2 % 4 == 1 else 0.8, salt="b")
    found = compare(before, run("a b", cache_tag="2", out="after"), slice="channel")
    [chat] = (each["closest"] for each in found["slices"] if each["value"] == "chat")
    assert (chat["b"], chat["outcome"]) == ("fake:b (after)", "worse")
    answers["c"] = model(0.7, salt="c")
    found = compare(run("a b c"), slice="channel", baseline="fake:c")
    assert {x["a"] for each in found["slices"] for x in each["effects"]} == {"fake:c"}


def test_a_gap_from_unread_replies_is_not_called_unclear(answers, pbsg):
    answers["good"] = lambda r: "hmm" if r.question.endswith("?") else model(0.9)(r)
    answers["fair"] = model(0.8, salt="f")
    run("good fair", tickets(160), template=templates(2), out="r")
    sliced = pbsg("compare r --slice gold").out
    assert "a gap to fake:good, but unread replies account for it" in sliced
    assert "fake:fair scores highest on tickets.\n" in sliced
    against = pbsg("compare r --baseline fake:fair").out
    assert ("fake:good scores lower than" in against, "No winner" in against) == (True, True)
    pairs = compare("r", baseline="fake:fair")["comparisons"]
    assert [(x["a_name"], x["b_name"]) for x in pairs] == [
        (f"fake:fair, t{n}", f"fake:good, t{n}") for n in range(2)
    ]


def test_a_side_that_is_clearly_behind_on_its_few_items_does_not_lead(answers):
    answers.update(a=model(lambda r: number(r) % 2 or 0.3, salt="a"), b=model(0.72, salt="b"))
    answers["c"] = lambda r: model(0.86)(r) if number(r) % 2 else Fault("item", "No")
    found = run("a b c", tickets(300)).summary
    assert found["standings"][0]["ranks"][0] == 1
    assert said(found).startswith("Each side is behind another on the items that they share")
    assert said(run("a c")).startswith("fake:a is clearly best")


def test_a_lead_on_one_task_of_several_names_the_task(answers):
    answers.update(a=model(0.9), b=model(0.6, salt="b"), c=model(0.85, salt="c"))
    both = run("a b", [tickets(60), tickets(60, "more.csv", 60)])
    assert "It leads fake:c on more by" in said(compare(both, run("c", "more.csv")))


def test_max_seconds_is_answered_however_the_sides_are_compared(answers):
    answers.update(slow=model(0.9, 0.001, seconds=1.004), quick=model(0.89, 0.004, seconds=0.2))
    both = run("slow quick", tickets(300))
    too_slow = "Slower than 1 s at the 95th percentile: fake:slow (1.004 s)."
    assert too_slow in said(compare(both, baseline="fake:quick", max_seconds=1))
    assert too_slow in said(run("slow", max_seconds=1))
    assert "fake:quick is within 1 s" in said(run("quick", max_seconds=1))
    assert (
        "The cheapest that is shown to be fast enough and within 5 points of the best is "
        "fake:quick, at $4.00 for 1,000 items."
    ) in said(compare(both, margin=5, max_seconds=1))


def test_until_clear_settles_which_of_the_fast_sides_is_best(answers):
    answers["slow"] = model(1, seconds=5)
    answers.update(a=model(0.56, salt="a", seconds=0.1), b=model(0.44, salt="b", seconds=0.1))
    found = run("slow a b", tickets(900), until_clear=True, max_seconds=1)
    assert "Of those that are fast enough, fake:a is clearly best." in said(found)


def test_a_dropped_side_is_not_said_to_be_perhaps_within_the_margin(answers):
    answers.update(a=model(0.9, 0.01, "a"), b=model(0.88, 0.003, "b"), c=model(0.6, 0.001, "c"))
    answers["d"] = model(0.87, 0.003, "d")
    found = run("a b c d", tickets(2500), until_clear=True, margin=6)
    assert "fake:c" in found.summary["stopped"]["dropped"]
    assert "fake:c is cheaper" not in said(found)


def test_a_cascade_says_why_there_is_none_and_needs_no_ranking_by_the_user(answers):
    answers.update(cheap=sure(0.001), dear=model(0.96, 0.01, seconds=2))
    tickets(400)
    runs = [run("cheap", scoring="logit"), run("dear")]
    asked = {"margin": 4, "cascade": True}
    cascade = compare(runs, **asked)["cascade"]
    assert cascade
    assert compare(runs, baseline="fake:cheap", **asked)["cascade"] == cascade
    assert "and to answer within 1 s." in said(compare(runs, max_seconds=1, **asked))


@pytest.mark.parametrize(("items", "is_shown"), [(71, False), (72, True)])
def test_the_answers_that_a_precision_is_said_to_take_are_enough(answers, items, is_shown):
    answers["m"] = sure(floor=1)
    found = run("m", tickets(items), scoring="logit", precision=95)
    assert ("takes at least 72 confident answers" in said(found)) != is_shown
    assert (found.summary["thresholds"][0]["threshold"] is not None) == is_shown


def test_the_forecast_counts_every_close_rival_and_prices_every_side(answers):
    answers.update({name: model(0.78, 0.001, name) for name in "abcde"})
    tickets(600)
    two, five = (run(names, limit=60) for names in ("a b", "a b c d e"))
    assert chance_in(five) < chance_in(two)
    assert "The other 540 items" in said(five)
    assert "for about $2.70 more" in said(five)


def test_the_price_of_more_items_counts_a_votes_members_once(answers):
    answers["m"] = lambda r: model(0.75, 0.001, f"m{r.repeat}")(r)
    found = run("m", tickets(120), repeats=3, vote="repeat", limit=20)
    assert "for about $0.30 more" in said(found)
    assert compare(found)["differences"] == []


def test_tests_that_tie_share_a_level():
    assert [level for _, level in holm([0.001, 0.001, 0.5])] == [0.05 / 3, 0.05 / 3, 0.05]


def test_a_fall_that_skill_explains_is_told_as_that(answers):
    for name, skill in {"strong": 0.94, "fair": 0.7, "weak": 0.64}.items():
        answers[name] = changed(skill, (skill + 0.5) / 2, name)
    tickets(400)
    found = run("strong fair weak", perturb=changed_file()).summary
    assert {row["beyond_others"]["outcome"] for row in found["robustness"]} == {"unclear"}
    assert "the score falls further for fake:strong than for the other models, but" in said(found)
    assert "it stays within the margin" in said(run("weak", perturb="changed.csv", margin=20))


def test_a_handful_of_groups_gives_no_interval_for_a_change(answers, pbsg):
    rows = (f"please see {n},{n // 8},{'odd' if n % 2 else 'even'}\n" for n in range(16))
    Path("g.csv").write_text("text,batch,label\n" + "".join(rows))
    Path("g.toml").write_text('data = "g.csv"\ngroup = "batch"')
    for name in "ab":
        answers[name] = lambda r, x=name: random.Random(x + r.question).choice(["odd", "even"])
    found = run("a b", "g.toml", perturb=changed_file("g.csv"), slice="gold", out="r").summary
    assert {(x["ci95"], x["beyond_others"]["ci95"]) for x in found["robustness"]} == {(None, None)}
    assert pbsg("compare r").out.count("too few to tell") == 4


def test_a_model_in_two_runs_is_not_said_to_have_two_settings(answers):
    answers.update(m=model(0.95), o=model(0.6, salt="o"), z=model(0.5, salt="z"))
    first = run("m o", tickets(100), out="first")
    answers["m"] = model(0.6)
    found = compare(first, run("m z", cache_tag="2", out="second"))
    assert "fake:m, in its best run (first), is clearly best" in said(found)


def test_many_pairs_that_differ_in_scoring_get_one_warning(answers):
    answers.update(a=model(0.9), b=model(0.8, salt="b"), c=sure(0.8))
    runs = [run("c", tickets(40), scoring="logit"), run("a b", tickets(40))]
    [warning] = [x for x in compare(runs)["warnings"] if x.startswith("fake:c and ")]
    assert warning.endswith("The same goes for 1 other pair.")
