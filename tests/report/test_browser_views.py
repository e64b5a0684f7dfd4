"""Slices, changed items, and the finer points of the item browser, in a real browser."""

from dataclasses import replace

import pytest
from helpers.browser import study
from helpers.made_up_models import model, number, run, templates, tickets
from helpers.runs import cell, result, run_of

from promptbench_sg import rescore
from promptbench_sg.core.messages import Question
from promptbench_sg.core.task import Task


def kinds(page):
    return page.locator("#only button").all_text_contents()


def test_a_slices_figures_lead_to_its_items(reader, answers):
    answers.update(a=model(0.9), b=model(0.6, salt="b"))
    found = run("a b", tickets(80), hide="channel", slice="channel")
    reader.open(found)
    followed = reader.follow_each("#slices a")
    assert len(followed) == 4 * 3
    for row, each in enumerate(found.summary["slices"]):
        ids = {x["id"] for x in found.items(fields=True) if x["channel"] == each["value"]}
        for _, _, listed in followed[3 * row : 3 * row + 3]:
            assert sorted(listed) == sorted(f"tickets/{x}" for x in ids)
        assert followed[3 * row + 2][0] == f"{each['closest']['difference']:+.1f}"


def test_a_drop_leads_to_its_pairs_with_the_changed_words_marked(reader, answers):
    answers["a"] = model(0.9)
    answers["b"] = model(lambda r: "before tomorrow morning" in r.question or number(r) % 3 > 0)
    found = run("a b", tickets(60), perturb="typos")
    page = reader.open(found, at="#items")
    assert len(reader.listed()) == 60
    page.locator("#changed tr", has_text="fake:b").locator("a").click()
    [row] = (each for each in found.summary["robustness"] if each["model"] == "fake:b")
    assert f"B broke {round(-row['difference'] * 0.6)}" in kinds(page)
    page.locator(".item > summary").first.click()
    before, after = (page.locator(".side").nth(n).locator(".differs").inner_text() for n in (0, 1))
    changed = found.perturbed[0].records[0].fields["text"].split()
    assert (before.strip() in changed, after.strip() in changed) == (False, True)


def test_like_stands_beside_like(reader):
    cells = [
        cell(name, shots=shots, seed=seed)
        for name in ("alpha", "beta")
        for shots, seed in [(0, 0), (2, 0), (2, 1)]
    ]
    page = reader.open(run_of(*(result(each, "rte") for each in cells)))
    page.locator("button[data-fold='by shots']").click()
    page.locator("[data-under='by shots'] a.figure").click()
    page.locator(".item > summary").first.click()
    page.locator(".answer").first.wait_for()
    rows = [x.locator("> summary .name").all_text_contents() for x in page.locator(".answer").all()]
    assert len(rows) == 4
    for a, b in rows:
        assert (a.split(",")[0], "0-shot" in a, "2-shot" in b) == (b.split(",")[0], True, True)


def test_ratings_are_fixed_and_broken_as_in_show(reader, pbsg):
    found = run_of(
        result(cell("alpha"), "stsb", skill=0.5), result(cell("beta"), "stsb", skill=0.8)
    )
    found.save("r")
    page = reader.open(found)
    page.locator(".differences a.figure").first.click()
    for only, label in {"fixed": "B fixed", "broken": "B broke"}.items():
        total = pbsg(f"show r --against alpha --only {only} --json").json["total"]
        assert total
        assert f"{label} {total}" in kinds(page)
    assert "counts as wrong if it is over 1 from the gold" in page.locator("#remark").inner_text()


def test_free_answers_differ_as_the_scorer_sees_them(reader):
    task = Task("cities", ("em",), kind="text")

    def saying(name, *given):
        made = result(cell(name, scoring="generate"), task, n=len(given))
        pairs = zip(made.records, given, strict=True)
        return replace(
            made, records=[r.changed(gold=("Paris", "Lutetia"), prediction=x) for r, x in pairs]
        )

    a, b = (
        saying("a", "Paris", "Rome", "Paris", "Rome"),
        saying("b", "paris", "rome.", "Lutetia", "Oslo"),
    )
    reader.open(run_of(a, b), at="#items?only=disagree")
    assert reader.listed() == ["cities/3"]


def test_always_right_holds_under_a_filter_on_the_prediction(reader):
    reader.open(study(), at="#items?task=rte&only=right")
    always = reader.listed()
    reader.open(study(), at="#items?task=rte&only=right&predicted=entailment")
    assert set(reader.listed()) <= set(always)


def test_the_answer_that_was_counted_opens(reader):
    made = (
        result(cell(template="a", scoring="generate"), "rte", skill=1),
        result(cell(template="b", scoring="generate"), "rte", problems=["unparsed"]),
        result(cell(template="c", scoring="generate"), "rte"),
    )
    page = reader.open(run_of(*made), at="#items?only=unparsed&item=rte/0")
    assert page.locator(".answer[open] .reply").all_text_contents() == ["Hmm, perhaps"]


@pytest.mark.parametrize("query", ["don’t", "don't", "“hard to say”", "cafe", "café", "NAIVE"])
@pytest.mark.parametrize(
    "text", ["I don't know, café, naïve, hard to say", "I don’t, cafe\u0301, naive: hard to say"]
)
def test_search_folds_quotes_and_accents(reader, query, text):
    made = result(cell(), "rte", n=3)
    texts = text, "say it is hard to tell", "nothing"
    pairs = zip(made.records, texts, strict=True)
    records = [r.changed(question=Question(x, r.question.choices)) for r, x in pairs]
    page = reader.open(run_of(replace(made, records=records)))
    page.fill("#q", query)
    assert reader.listed() == ["rte/0"]


def test_back_returns_the_focus_to_the_figure_in_view(reader):
    page = reader.open(study())
    figure = page.locator(".scores a.figure:visible").last
    figure.focus()
    page.keyboard.press("Enter")
    reader.back()
    page.wait_for_timeout(200)
    assert figure.evaluate("(link) => link === document.activeElement")
    on_top = """(link) => {
      const box = link.getBoundingClientRect();
      return document.elementFromPoint(box.x + 2, box.y + box.height / 2) === link;
    }"""
    assert figure.evaluate(on_top)


def test_a_phone_has_the_metrics_and_a_pager_below_the_list(reader):
    page = reader.open(study(), width=390)
    assert "accuracy / f1" in page.locator(".scores .metrics:visible").all_text_contents()
    page.locator("#below button", has_text="Next").click()
    assert page.locator("#count").inner_text().startswith("21–40")
    assert -1 < page.locator("#count").bounding_box()["y"] < 400


def test_chips_are_named_and_a_missing_item_is_said_to_be(reader):
    found = run_of(result(cell("openai:alpha"), "rte"), result(cell("openai:beta"), "rte"))
    page = reader.open(found, at="#items?item=rte/999")
    assert page.locator(".item").first.locator(".chip small").all_text_contents() == [
        "alpha",
        "beta",
    ]
    assert "not in this list: rte/999" in page.locator("#remark").inner_text()


def test_votes_and_settings_are_named_in_words(reader, answers):
    answers["m"] = model(0.8)
    voted = run("m", tickets(20), repeats=3, vote="repeat", template=templates(1))
    names = reader.open(voted).locator("#a option").all_text_contents()
    assert {"repeat 1", "vote over repeat"} <= set(names)
    plain = run("m", show="channel,length")
    shown = reader.open(run("m"), rescore(plain, regex="(odd)")).locator("header").text_content()
    assert ("channel, length" in shown, "regex=(odd)" in shown, "['" in shown) == (
        True,
        True,
        False,
    )


def test_a_slices_scores_stand_in_a_row_and_fit_a_phone(reader, answers):
    answers.update(a=model(0.9), b=model(0.6, salt="b"))
    found = run("a b", tickets(80), hide="channel", slice="channel", perturb="typos")
    scores = reader.open(found).locator("#slices tbody tr").first.locator(".number .figure")
    assert scores.first.bounding_box()["y"] == scores.last.bounding_box()["y"]
    page = reader.open(found, width=390)
    for card in page.locator(".card.wide").all():
        assert card.evaluate("(card) => card.scrollWidth <= card.clientWidth")
