"""The page in a real browser."""

import shutil
from dataclasses import replace

import pytest
from helpers.runs import HOSTILE, cell, hostile_run, mixed_run, result, run_of

from promptbench_sg.core.messages import Prefix, Question, Request
from promptbench_sg.report.html import render_html

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api", reason="needs playwright")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens the report of a run. Any error, or request for anything else, fails the test."""
    page, path, problems = browser.new_page(), tmp_path / "report.html", []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda request: request.url == path.as_uri() or problems.append(request))

    def open_report(run):
        path.write_text(render_html([run]), encoding="utf-8")
        page.goto(path.as_uri())
        page.wait_for_selector(".item")
        return page

    yield open_report
    page.close()
    assert not problems


def with_first(made, **changes):
    return replace(made, records=[replace(made.records[0], **changes), *made.records[1:]])


def test_models_that_agree_are_not_listed(opened):
    second = result(cell("b"), "rte", skill=1, problems=["failed", "unparsed"])
    page = opened(run_of(result(cell("a"), "rte", skill=1), second))
    page.click("#only [value=disagree]")
    assert page.locator(".where small").all_text_contents() == ["1"]


@pytest.mark.parametrize("form", ["text", "chat"])
def test_the_prompt_is_exactly_what_was_sent(opened, form):
    prefix = Prefix(form, "Be brief. ", (("One\r\n", "a"), ("Two", "b")), "\t", "\n--\n")
    question = Question("\n  Three?\n\n", {"entailment": " y", "not_entailment": "n"})
    logprobs = {"entailment": float("-inf"), "not_entailment": None}
    changes = {"prefix": prefix, "question": question, "shots_used": 1, "logprobs": logprobs}
    page = opened(run_of(with_first(result(cell(form=form), "rte"), **changes)))
    page.click(".item summary")
    page.wait_for_selector(".answer pre")
    sent = Request(prefix, question.text, "logit").with_shots(1).messages()
    assert page.locator(".prompt pre").all_text_contents() == [turn["content"] for turn in sent]
    shown = page.text_content(".answer")
    assert all(part in shown for part in ("1 of 2 shots", '" y"-inf', "outside the top k"))


def test_text_is_never_markup(opened):
    text = "<!--<script>" + HOSTILE[:-1]
    first, second = hostile_run().results
    changes = {"id": text, "reply": text, "error": text, "question": Question(text, {})}
    page = opened(run_of(with_first(first, **changes, categories=(text,)), second))
    page.click(".item summary")
    assert page.text_content(".reply") == text
    assert page.locator("img").count() == 0
    assert page.evaluate("window.hacked") is None
    assert page.get_attribute("meta[http-equiv]", "content").startswith("default-src 'none'")


def test_the_keyboard_alone_will_do(opened):
    page = opened(mixed_run())
    page.focus("#confused")
    page.keyboard.press("ArrowDown")
    assert "no answer" in page.text_content(".matrices:not([hidden])")
    page.focus("#next")
    for key in ["Enter", "Tab", "Enter"]:
        page.keyboard.press(key)
    assert page.text_content("#count") == "21–40 of 96 items"
    assert "Is claim 20 sound?" in page.text_content(".item[open] .prompt")
    assert page.evaluate("getComputedStyle(document.activeElement).outlineStyle") == "solid"


def test_narrow_and_dark(opened):
    page = opened(mixed_run())
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 340, "height": 700})
    page.click(".item summary")
    page.click(".answer:nth-child(3) summary")
    page.wait_for_selector("text=No prompt was recorded.")
    assert page.evaluate(background) != light
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
