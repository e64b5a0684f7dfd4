"""The page's grids in a real browser: on a laptop, a phone and paper."""

from functools import cache

import pytest
from helpers.browser import study
from helpers.browser_fixtures import FIREFOX
from helpers.runs import SUPERGLUE, cell, mixed_run, result, run_of

from promptbench_sg.core.suites import suite_tasks

A4_WIDTH = 703
"""In CSS pixels, within the page's margins."""
TITLES = ["SuperGLUE", "BoolQ", "CB", "COPA", "MultiRC", "ReCoRD", "RTE", "WiC", "WSC"]

# The text of each element that is hidden, or that reaches beyond its cell or the window.
CUT_OFF = """(nodes) => nodes.filter((node) => {
  const box = node.getBoundingClientRect(), cell = node.closest("td, th").getBoundingClientRect();
  return !box.width || box.left < 0 || box.right > Math.min(innerWidth, cell.right + 1);
}).map((node) => node.textContent)"""


@cache
def both_suites():
    tasks = [*SUPERGLUE, "axb", "axg", *suite_tasks("glue")]
    return run_of(*(result(cell("openai:a-model-with-a-long-name"), task, n=6) for task in tasks))


def assert_whole(page, selector, count):
    assert page.locator(selector).count() == count
    assert page.eval_on_selector_all(selector, CUT_OFF) == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_templates_are_folded_into_their_model(reader):
    page = reader.open(study())
    rows = page.locator("#scores tbody tr:visible th")
    assert [row.split() for row in rows.all_inner_texts()] == [
        [model, "mean", "of", "2", "templates"] for model in ("alpha", "beta")
    ]
    page.click("#scores .fold")
    assert rows.all_inner_texts()[1:3] == ["plain", "terse"]
    pooled, *members = map(
        float, page.locator("#scores .figure[href*='task=rte']:visible").all_inner_texts()[:3]
    )
    assert pooled == pytest.approx(sum(members) / 2, abs=0.1)


def test_task_names_stay_in_view(reader):
    page = reader.open(study(), at="#scores?open=alpha&open=beta")
    page.set_viewport_size({"width": 1280, "height": 400})
    page.locator(".member").last.evaluate("(row) => row.scrollIntoView({block: 'end'})")
    assert page.locator("#scores tbody").first.bounding_box()["y"] < 0
    box = page.locator("#scores thead th").last.bounding_box()
    on_top = page.evaluate(
        "([x, y]) => document.elementFromPoint(x, y).textContent", [box["x"] + 9, box["y"] + 9]
    )
    assert on_top.startswith("WSC")


@pytest.mark.parametrize(
    ("width", "media"), [(1280, "screen"), (1000, "screen"), (390, "screen"), (A4_WIDTH, "print")]
)
def test_no_task_is_cut_off(reader, width, media):
    for run, scores in ((study(), 2 * 9), (both_suites(), 11 + 11)):
        page = reader.open(run, width=width)
        reader.emulate(media=media)
        assert_whole(page, "#scores tr:not(.member) .figure", scores)
        assert_whole(page, "#scores tr:not(.member) .bounds", scores)
        names = page.locator("#scores :is(thead th, tbody .label):visible").all_inner_texts()
        assert set(TITLES) <= {name.split()[0].rstrip("*") for name in names}


def test_a_suite_s_name_is_not_broken(reader):
    page = reader.open(both_suites())
    lines = """(head) => {
      const range = new Range();
      range.selectNode(head.firstChild);
      return range.getClientRects().length;
    }"""
    assert page.locator("thead .suite").first.evaluate(lines) == 1


def test_partial_is_said_once_for_a_column(reader):
    page = reader.open(study(), at="#scores?open=alpha&open=beta")
    flagged = page.locator("#scores :is(th, td):has(.flag:visible)").all_inner_texts()
    assert [text.split()[0] for text in flagged] == ["SuperGLUE", "BoolQ"]


def test_only_a_best_score_that_stands_alone_is_marked(reader):
    unread = {"problems": ["unparsed"] * 24}
    tasks = {"rte": ({"skill": 1}, {"skill": 0}), "wic": ({"skill": 1},) * 2, "wsc": (unread,) * 2}
    tasks["cola"] = (unread, {"skill": 0})  # no answer at all beats a correlation of -100
    results = (
        result(cell(model), task, **options)
        for task, pair in tasks.items()
        for model, options in zip("ab", pair, strict=True)
    )
    page = reader.open(run_of(*results))
    [best] = page.locator(".best").all()
    assert f"task=rte&a={cell('a').id}" in best.get_attribute("href")


def test_differences_filter_by_task(reader):
    page = reader.open(study())
    tasks = page.locator(".differences tbody th:visible")
    page.select_option("#compared", label="WiC")
    assert {text.split()[0] for text in tasks.all_inner_texts()} == {"WiC"}
    page.select_option("#compared", label="Every task")
    assert {text.split()[0] for text in tasks.all_inner_texts()} == set(TITLES)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_colour_means_one_thing(reader, scheme):
    page = reader.open(study(), at="#items?item=rte/0")
    reader.emulate(color_scheme=scheme)

    def colours(selector):
        script = "(nodes) => nodes.map((node) => getComputedStyle(node).color)"
        return set(page.eval_on_selector_all(selector, script))

    meanings = [
        colours(f"#scores tbody:nth-of-type({n}) :is(.dot, .gauge), .plot a[href*='a={model}']")
        for n, model in ((1, "alpha"), (2, "beta"))
    ]
    assert colours(".plot a") == meanings[0] | meanings[1]
    meanings += [colours(".chip.right"), colours(".chip.wrong, .problem"), colours("body, .figure")]
    assert [len(each) for each in meanings] == [1] * 5
    assert len(set.union(*meanings)) == 5


@pytest.mark.parametrize("width", [1280, 1000, 390])
def test_chart_text_is_legible(reader, width):
    page = reader.open(study(), at="#charts?charted=*", width=width)
    script = (
        "(all) => all.map((x) => parseFloat(getComputedStyle(x).fontSize) * x.getScreenCTM().a)"
    )
    assert min(page.eval_on_selector_all(".plot text", script)) >= 11.9


def test_a_phone_shows_each_difference_and_its_verdict(reader):
    page = reader.open(study(), at="#differences?compared=rte", width=390)
    rows = page.locator(".differences tbody tr:visible").count()
    assert rows
    assert_whole(page, ".differences tr:visible :is(.figure, .bounds, .verdict span)", 3 * rows)


def test_a_phone_in_the_dark_shows_an_item_whole(reader):
    page = reader.open(mixed_run(), at="#items?item=record/0", width=340)
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    reader.emulate(color_scheme="dark")
    page.click(".answer:nth-child(3) summary")
    page.wait_for_selector("text=No prompt was recorded.")
    assert page.evaluate(background) != light
    assert page.evaluate("document.documentElement.scrollWidth") <= 340


@pytest.mark.skipif(bool(FIREFOX), reason="Playwright prints only in Chromium")
def test_paper_gets_every_warning(reader):
    run = study().amended(warnings=tuple(f"Warning {n}" for n in range(5)))
    page = reader.open(run)
    assert not page.is_visible("text=Warning 4")
    page.pdf()
    assert page.is_visible("text=Warning 4")


@pytest.mark.parametrize("width", [390, 1280])
def test_the_spread_across_templates_has_whole_names_and_figures(reader, width):
    model = "openrouter:mistralai/mistral-small-3.2-24b-instruct-2506"
    skills = {"panel/question_first": 1, "classic": 0.6, "does_it_follow_that": 0}
    run = run_of(*(result(cell(model, template=x), "rte", skill=s) for x, s in skills.items()))
    chart = reader.open(run, at="#charts", width=width).locator("#charts figure")
    assert chart.locator(".name").inner_text() == model
    assert chart.locator(".level").all_inner_texts() == list(skills)
    assert chart.locator(".summary").inner_text() == (
        "Best 100.0 (panel/question_first), worst 0.0 (does_it_follow_that), spread 100.0."
    )
    names = [each.bounding_box() for each in chart.locator(".name, .level, .summary").all()]
    rules = chart.locator("line.majority").evaluate_all(
        "(lines) => lines.map((line) => line.getBoundingClientRect().toJSON())"
    )
    assert len(rules) == 3
    for name in names:
        assert name["x"] + name["width"] <= width
        for rule in rules:
            is_level = name["y"] < rule["bottom"] and rule["y"] < name["y"] + name["height"]
            assert not (is_level and rule["x"] < name["x"] + name["width"])


def test_the_cost_chart_rings_the_sides_that_no_other_beats(reader):
    sides = {"good": (1, 0.01), "cheap": (0.6, 0.001), "dear": (0.6, 0.02)}
    run = run_of(*(result(cell(x), "rte", skill=s, cost=cost) for x, (s, cost) in sides.items()))
    page = reader.open(run, at="#charts")
    ringed = page.locator(".plot a:has(.ring) title").all_text_contents()
    assert [text.partition(":")[0] for text in ringed] == ["good", "cheap"]
