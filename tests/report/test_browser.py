"""The page's items, links and search in a real browser, checked against the run's files."""

import math
from collections import Counter
from dataclasses import replace
from urllib.parse import parse_qsl

import pytest
from helpers.browser import CELLS, Saved, is_right, study, with_first
from helpers.runs import HOSTILE, SUPERGLUE, cell, hostile_run, mixed_run, result, run_of

from promptbench_sg import compare
from promptbench_sg.core.messages import Prefix, Question, Request
from promptbench_sg.core.task import Task
from promptbench_sg.scoring.decide import decide

ALPHA, TERSE, BETA = (
    CELLS[key].id for key in [("alpha", "plain"), ("alpha", "terse"), ("beta", "plain")]
)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return Saved.of(study(), tmp_path_factory.mktemp("study") / "run")


def view_of(address):
    return dict(parse_qsl(address.partition("?")[2]))


def kinds(page):
    return page.locator("#only button").all_text_contents()


def test_the_page_opens_with_the_verdict_and_the_standings(reader, saved):
    page = reader.open(saved.run)
    compared = compare(saved.run)
    opening = page.locator("h1, .lead").all_text_contents()
    assert " ".join(opening) == " ".join(compared["conclusion"])
    rows = page.locator(".standings tbody tr").all()
    for row, standing in zip(rows, compared["standings"], strict=True):
        model, (low, high) = standing["level"], standing["ci95"]
        costs = [item["cost_usd"] for item in saved.items if item["model"] == model]
        cost = 1000 * sum(costs) / len(costs)
        assert row.locator("th").inner_text().split() == [model, f"{model}-2026-01"]
        assert row.locator(".bounds").text_content() == f"[{low:.1f}, {high:.1f}]"
        assert float(row.locator(".cost").inner_text()[1:]) == pytest.approx(cost)
        assert row.bounding_box()["y"] < 500
    followed = reader.follow_each(".standings .figure")
    assert [text for text, *_ in followed] == [f"{s['score']:.1f}" for s in compared["standings"]]
    assert all(keys == list(saved.rows(model="beta")) for *_, keys in followed)
    unparsed, refused = (keys for *_, keys in reader.follow_each(".standings .problem"))
    assert unparsed == list(saved.rows(model="beta", status="unparsed"))
    assert refused == list(saved.rows(model="beta", status="refused"))


# Every number leads to its items


def test_a_score_opens_the_items_that_it_counts(reader, saved):
    reader.open(saved.run)
    scores = {(row["cell"], row["task"]): row["score"] for row in saved.summary["results"]}
    scores |= {(row["cell"], row["suite"]): row["score"] for row in saved.summary["suites"]}
    followed = reader.follow_each(".member .figure")
    assert len(followed) == len(scores)
    for text, address, keys in followed:
        view = view_of(address)
        task = {} if view["task"] == "superglue" else {"task": view["task"]}
        assert text == f"{scores[view['a'], view['task']]:.1f}"
        assert keys == list(saved.rows(cell=view["a"], **task))


def test_a_pooled_score_opens_the_answers_of_all_its_settings(reader, saved):
    page = reader.open(saved.run)
    page.click("tbody:nth-of-type(2) tr:not(.member) .figure[href*='task=rte']")
    assert reader.listed() == list(saved.rows(model="beta", task="rte"))
    assert page.locator(".item").first.locator(".chip").all_text_contents() == [
        f"template {name}✗ unparsed" for name in ("plain", "terse")
    ]


def test_a_share_of_unread_replies_opens_them(reader, saved):
    reader.open(saved.run)
    followed = reader.follow_each(".member .problem[href*='task=wic']")
    assert [text for text, *_ in followed] == ["8.3% unparsed", "8.3% refused"] * 2
    for _, address, keys in followed:
        view = view_of(address)
        assert keys == list(saved.rows(cell=view["a"], task="wic", status=view["only"]))


def test_a_difference_opens_both_sides_of_the_items_that_it_counts(reader, saved):
    page = reader.open(saved.run)
    effects = compare(saved.run)["effects"]
    followed = reader.follow_each("#differences > div:not([data-under]) .figure")
    for (text, address, keys), effect in zip(followed, effects, strict=True):
        task = {} if effect["task"] == "superglue" else {"task": effect["task"]}
        assert float(text) == round(effect["difference"], 1)
        assert (view_of(address)["a"], view_of(address)["b"]) == (effect["a"], effect["b"])
        assert keys == list(saved.rows(model="alpha", **task))
    right = Counter()
    for row in saved.items:
        if row["task"] == effects[-1]["task"] and is_right(row):
            right[f"{row['task']}/{row['id']}"] += 1 if row["model"] == "alpha" else -1
    page.click("#only [value=broke]")
    assert set(reader.listed()) == set(+right)


def test_each_figure_opens_the_items_that_its_sides_share(reader):
    sizes = {"a": 10, "b": 10, "c": 6}
    reader.open(run_of(*(result(cell(model), "rte", n=n) for model, n in sizes.items())))
    followed = reader.follow_each(".standings .figure")
    assert sorted(len(keys) for *_, keys in followed) == [6, 10, 10]
    assert [len(keys) for *_, keys in reader.follow_each(".differences .figure")] == [10, 6, 6]
    assert [len(keys) for *_, keys in reader.follow_each("#scores .figure")] == [10, 10, 6]


def test_a_confusion_cell_opens_the_items_that_it_counts(reader, saved):
    reader.open(saved.run)
    followed = reader.follow_each(f"[data-confused='{BETA}'] a")
    for text, address, keys in followed:
        view = view_of(address)
        wanted = {"task": view["task"], "gold": view["gold"], "prediction": view.get("predicted")}
        assert keys == list(saved.rows(cell=BETA, **wanted))
        assert int(text) == len(keys)
    assert sum(len(keys) for *_, keys in followed) == 12 * (len(SUPERGLUE) - 1)  # all but ReCoRD


def test_many_classes_get_their_most_confused_pairs(reader, tmp_path):
    task = Task("intents", ("accuracy",), tuple(f"intent {n}?" for n in range(15)))
    files = Saved.of(run_of(result(cell(), task, n=90, skill=0.6)), tmp_path / "run")
    page = reader.open(files.run)
    followed = reader.follow_each(".pairs a")
    counts = [int(text) for text, *_ in followed]
    assert not page.locator(".matrix").count()
    assert counts == sorted(counts, reverse=True)
    assert counts[0] == max(
        sum(not is_right(row) for row in files.rows(gold=gold).values()) for gold in task.labels
    )
    for text, address, keys in followed:
        view = view_of(address)
        assert keys == list(files.rows(gold=view["gold"], prediction=view["predicted"]))
        assert int(text) == len(keys)
    assert page.locator(".classes tr:visible").count() == 1 + 10
    page.click("text=all 15 classes")
    assert page.locator(".classes tr:visible").count() == 1 + 15


def test_a_category_opens_its_items(reader):
    page = reader.open(mixed_run())
    page.click(".categories .fine a")
    assert reader.listed() == [f"axb/{n}" for n in range(0, 24, 3)]


def test_items_that_a_score_leaves_out_are_not_listed(reader):
    """A failed request takes the other answers to its question out of MultiRC's score."""
    whole = run_of(result(cell("a"), "multirc", n=10))
    holed = run_of(result(cell("b"), "multirc", n=8, problems=["failed"]))
    page = reader.open(whole, holed)
    counted = [f"multirc/{n}" for n in range(2, 8)]
    *_, (_, _, of_score) = reader.follow_each("#scores .figure")
    assert of_score == counted
    assert [keys for *_, keys in reader.follow_each(".differences .figure")] == [counted]
    assert compare(whole, holed)["comparisons"][0]["n"] == len(counted)
    page.uncheck("#scored")
    assert len(reader.listed()) == 8


def test_items_filter_by_model_gold_and_prediction(reader, saved):
    page = reader.open(saved.run)
    page.select_option("#task", label="CB")
    page.select_option("#a", label="beta")
    page.select_option("#gold", "neutral")
    assert reader.listed() == list(saved.rows(model="beta", task="cb", gold="neutral"))
    page.select_option("#predicted", "entailment")
    wanted = saved.rows(model="beta", task="cb", gold="neutral", prediction="entailment")
    assert wanted
    assert set(reader.listed()) == set(wanted)
    page.click("#clear")
    assert page.text_content("#count") == "1–20 of 96 items"


# Side by side


def test_two_settings_show_what_one_fixed_and_broke(reader, saved):
    page = reader.open(saved.run)
    page.select_option("#a", ALPHA)
    page.select_option("#b", TERSE)
    a, b = saved.rows(cell=ALPHA), saved.rows(cell=TERSE)
    fixed = [key for key in a if is_right(b[key]) and not is_right(a[key])]
    broke = [key for key in a if is_right(a[key]) and not is_right(b[key])]
    differ = [key for key in a if a[key]["prediction"] != b[key]["prediction"]]
    assert kinds(page)[:3] == ["All 96", f"B fixed {len(fixed)}", f"B broke {len(broke)}"]
    assert page.locator("#sides div").all_text_contents() == ["templateplain → terse"]
    for kind, keys in {"disagree": differ, "broke": broke, "fixed": fixed}.items():
        page.click(f"#only [value={kind}]")
        assert reader.listed() == keys
    page.click(".item summary")
    page.wait_for_selector(".pair")
    replies = page.locator(".pair .reply").all_text_contents()
    assert replies == [a[fixed[0]]["reply"], b[fixed[0]]["reply"]]
    assert page.locator(".differs").all_text_contents() == ["sound?", "true or false?"]
    page.click("#swap")
    assert reader.listed() == broke


def test_the_same_prompt_is_shown_once(reader, saved):
    page = reader.open(saved.run, at=f"#items?a={ALPHA}&b={BETA}&item=rte/3")
    assert page.locator(".item[open] .prompt").count() == 1
    assert page.locator(".item[open] .reply").count() == 2


# Links


def test_a_view_survives_a_reload_and_the_back_button(reader, saved):
    page = reader.open(saved.run)

    def seen():
        return page.evaluate("""() => [
          [...document.querySelectorAll("select, input")].map((x) => x.checked || x.value),
          [...document.querySelectorAll(".item, .member, .panels, .matrices")]
            .filter((x) => !x.hidden).map((x) => [x.open, x.textContent]),
        ]""")

    steps = [
        lambda: page.click("#scores .fold"),
        lambda: page.select_option("#compared", label="RTE"),
        lambda: page.select_option("#charted", label="WiC"),
        lambda: page.select_option("#confused", BETA),
        lambda: page.click(".member .suite .figure"),
        lambda: page.locator("#q").press_sequentially("ferry"),
        lambda: (page.click("#next"), page.click(".item summary"), page.wait_for_url("**item=**")),
        lambda: page.select_option("#b", BETA),
    ]
    views = [seen()]
    for step in steps:
        step()
        assert seen() not in views
        views.append(seen())
    page.reload()
    assert seen() == views.pop()
    while views:
        reader.back()
        assert seen() == views.pop()


def test_back_returns_to_the_figure_that_was_chosen(reader, saved):
    page = reader.open(saved.run)
    page.locator(".matrix a").first.scroll_into_view_if_needed()
    before = page.evaluate("scrollY")
    page.click(".matrix a")
    assert 0 <= page.locator("#items h2").bounding_box()["y"] < 150
    reader.back()
    page.wait_for_function("(y) => Math.abs(scrollY - y) < 1", arg=before)


def test_an_item_has_a_link_of_its_own(reader, saved):
    page = reader.open(saved.run, at="#items?page=4")
    key = page.locator(".item").nth(15).get_attribute("data-key")
    page.locator(".item > summary").nth(15).click()
    page = reader.open(saved.run, at=page.get_attribute(".permalink", "href"))
    assert page.get_attribute(".item[open]", "data-key") == key
    assert 0 <= page.locator(".item[open]").bounding_box()["y"] < 800


@pytest.mark.parametrize("view", ["a=gone", "task=gone", "only=constructor"])
def test_a_link_from_another_report_says_so(reader, saved, view):
    page = reader.open(saved.run, at=f"#items?{view}")
    assert reader.listed() == []
    assert f"not in this report: {view.partition('=')[2]}" in page.text_content("#remark")


# Search


def test_search(reader, saved):
    page = reader.open(saved.run, at=f"#items?task=rte&a={BETA}")

    def found(text):
        page.fill("#q", text)
        return [int(key.removeprefix("rte/")) for key in reader.listed()]

    assert found('"dawn. Is claim 1"') == [1, 10, 11]  # across a line break
    assert page.locator(".excerpt mark").all_text_contents() == ["dawn. Is claim 1"] * 3
    assert found(page.locator(".excerpt").nth(1).inner_text())[0] == 10  # as it is on screen
    assert found("CLAIM ferry 7") == [7]
    assert page.locator(".excerpt mark").all_text_contents() == ["ferry", "claim", "7"]
    assert found("2") == [2, 8, 9, 10, 11]
    assert found("1")[:2] == [1, 4]
    assert found("11")[0] == 11
    assert found("number 2") == [8, 9, 10, 11, 2]  # the phrase, and then the words apart
    assert found("perhaps") == [0, 2]
    assert page.locator(".excerpt").first.text_content() == "ReplyHmm, perhaps"
    assert found("(.*") == []
    assert len(found("briefly")) == 12
    assert "only in the instruction or the shots" in page.text_content("#remark")
    page.click(".item summary")
    assert page.text_content(".prompt mark") == "briefly"


def test_an_exact_id_comes_first(reader):
    made = result(cell(), "rte", n=12)
    renamed = replace(made, records=[*made.records[:-1], made.records[-1].changed(id="Ferry")])
    reader.open(run_of(renamed), at="#items?q=ferry")
    assert reader.listed() == ["rte/Ferry", *(f"rte/{n}" for n in range(11))]


# One item


def test_the_score_that_decided_is_beside_the_raw_one(reader):
    made = result(cell(normalization="token"), "copa", n=2)
    figures = {
        "logprobs": {"choice1": -3.0, "choice2": -4.0},
        "token_counts": {"choice1": 1, "choice2": 4},
    }
    records = decide([r.changed(**figures) for r in made.records], made.task, made.cell)
    page = reader.open(run_of(replace(made, records=records)), at="#items?item=copa/0")
    head, first, second = (
        row.locator("th, td").all_text_contents()[1:] for row in page.locator(".ranking tr").all()
    )
    assert head == ["Log-prob.", "Per token", "Deciding share"]
    assert first == ["-3.000", "-3.000", f"{100 / (1 + math.exp(2)):.1f}%"]
    assert second == ["-4.000", "-1.000", f"{100 * records[0].confidence:.1f}%"]
    assert page.text_content(".chosen td").startswith("choice2chosen")


@pytest.mark.parametrize("form", ["text", "chat"])
def test_the_prompt_is_exactly_what_was_sent(reader, form):
    prefix = Prefix(form, "Be brief. ", (("One\r\n", "a"), ("Two", "b")), "\t", "\n--\n")
    question = Question("\n  Three?\n\n", {"entailment": " y", "not_entailment": "n"})
    logprobs = {"entailment": float("-inf"), "not_entailment": None}
    changes = {"prefix": prefix, "question": question, "shots_used": 1, "logprobs": logprobs}
    first = with_first(result(cell(form=form), "rte"), **changes)
    other = result(cell("b", form=form, shots=2), "rte")
    run = run_of(first, other)
    sent = Request(prefix, question.text, "logit").with_shots(1).messages()
    for beside in ("", f"&b={other.cell.id}"):
        page = reader.open(run, at=f"#items?a={first.cell.id}{beside}&item=rte/0")
        prompt = page.locator(".prompt").first.locator("pre").all_text_contents()
        assert prompt == [turn["content"] for turn in sent]
    shown = page.text_content(".item[open]")
    assert all(part in shown for part in ("1 of 2 shots", '" y"-inf', "outside the top k"))


def test_a_set_of_labels_is_found_by_each_of_them(reader):
    task = Task("moods", ("em",), ("glad", "sad"), kind="labels")
    sets = [("glad", "sad"), ("sad",), ()]
    made = result(cell(scoring="generate"), task, n=3)
    records = [r.changed(gold=x, prediction=x[:1]) for r, x in zip(made.records, sets, strict=True)]
    page = reader.open(run_of(replace(made, records=records)))
    assert page.locator(".outcome").all_text_contents() == [
        "gold: {glad, sad}✗ {glad}",
        "gold: {sad}✓ {sad}",
        "gold: {}✓ {}",
    ]
    assert not page.locator("#confusions").count()
    page.select_option("#gold", "sad")
    assert reader.listed() == ["moods/0", "moods/1"]


def test_text_is_never_markup(reader):
    text = "<!--<script>" + HOSTILE[:-1]
    first, second = hostile_run().results
    changes = {"id": text, "reply": text, "error": text, "question": Question(text, {})}
    page = reader.open(run_of(with_first(first, **changes, categories=(text,)), second))
    assert all(len(keys) == 24 for *_, keys in reader.follow_each("#scores .figure"))
    assert all(len(keys) == int(n) for n, _, keys in reader.follow_each(".matrix a"))
    page.click("#clear")
    page.select_option("#b", second.cell.id)
    page.fill("#q", "<img src=x")
    page.click(".item summary")
    assert page.text_content(".reply") == text
    assert page.locator("img").count() == 0
    assert page.evaluate("window.hacked") is None
    assert page.get_attribute("meta[http-equiv]", "content").startswith("default-src 'none'")


def test_the_keyboard_alone_will_do(reader):
    page = reader.open(mixed_run())
    page.focus("#confused")
    page.keyboard.press("ArrowDown")
    assert "no answer" in page.text_content(".matrices:not([hidden])")
    page.focus("#only [value=wrong]")
    page.keyboard.press("Enter")
    assert page.evaluate("document.activeElement.textContent") == "Ever wrong 96"
    page.focus("#next")
    for key in ["Enter", "Tab", "Enter"]:
        page.keyboard.press(key)
    assert page.text_content("#count") == "21–40 of 96 items"
    assert "Is claim 20 sound?" in page.text_content(".item[open] .prompt")
    assert page.evaluate("getComputedStyle(document.activeElement).outlineStyle") == "solid"
