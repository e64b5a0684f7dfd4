"""The page where features meet: several tasks, copies, imports, votes, many models and classes."""

from dataclasses import replace
from pathlib import Path

from helpers.made_up_models import model, run, sure, tickets
from helpers.runs import cell, result, run_of

from promptbench_sg import load_run
from promptbench_sg.core.messages import Question
from promptbench_sg.core.task import Task
from promptbench_sg.report.html.geometry import scales
from promptbench_sg.report.table import Field, Heading, Row, Table


def sizes(reader, selector):
    return [len(listed) for _, _, listed in reader.follow_each(selector)]


def test_a_mean_of_tasks_that_make_no_suite_leads_to_their_items(reader):
    reader.open(run_of(*(result(cell(x), task, n=8) for x in "ab" for task in ("rte", "wic"))))
    assert sizes(reader, ".standings a.figure") == [16, 16]
    assert sizes(reader, ".differences a.figure")[:3] == [16, 8, 8]


def test_sides_that_lost_a_template_lead_to_what_was_compared(reader):
    cells = [cell("a", template=x) for x in "xyz"] + [cell("b", template=x) for x in "xy"]
    reader.open(run_of(*(result(each, "rte", n=8) for each in cells)))
    assert set(sizes(reader, ".standings a.figure, .differences a.figure")) == {8}


def test_a_score_leads_to_the_copies_of_a_row_too(reader, answers):
    answers["a"] = model(0.8)
    head, *rows = Path(tickets(10)).read_text().splitlines()
    Path("tickets.csv").write_text("\n".join([head, *rows, *rows[:3]]))
    reader.open(run("a"))
    assert sizes(reader, "a.figure") == [13, 13]


def test_a_threshold_leads_to_the_items_that_it_accepts(reader, answers):
    answers["a"] = sure()
    found = run("a", tickets(600), scoring="logit", precision=93)
    [each] = found.summary["thresholds"]
    accepted = [x for x in found.results[0].records if x.confidence >= each["threshold"]]
    page = reader.open(found)
    [(_, _, listed)] = reader.follow_each("#thresholds a")
    assert listed == [f"tickets/{x.id}" for x in accepted]
    assert 0 < len(listed) == round(600 * each["coverage"]) < 600
    page.locator("#only button", has_text="Accepted but wrong").click()
    assert reader.listed() == [f"tickets/{x.id}" for x in accepted if x.prediction != x.gold]


def test_a_table_of_predictions_has_its_items_text_and_no_hidden_column(reader, pbsg):
    Path("old.csv").write_text("prediction,confidence\n" + "odd,0.75\n" * 8)
    assert pbsg("score old.csv --hide channel --out r -t", tickets(8)).status == 0
    page = reader.open(load_run("r"), at="#items?q=ticket+5+before&item=tickets/5")
    shown = page.locator(".item[open] > .content").inner_text()
    assert "text: please handle ticket 5" in shown
    assert "Confidence: 0.750." in shown
    assert "voice" not in page.content()
    assert page.locator("header dt").all_text_contents() == ["model", "scoring"]


def test_rows_and_choices_beside_a_vote_have_names_of_their_own(reader, answers):
    answers.update(a=model(0.8), b=model(0.6), c=model(0.7))
    page = reader.open(run("a b", tickets(12), repeats=3, vote="repeat"), run("c"))
    choices = page.locator("#a option").all_text_contents()
    assert len(set(choices)) == len(choices)
    assert "repeat 0" not in page.locator("#scores").inner_text()
    assert "Some scores are means over 3 repeats." in page.locator("header").inner_text()


def test_chips_tell_models_apart(reader):
    names = ["hf:lora/last", "hf:full/last", "ollama:qwen:7b"]
    page = reader.open(run_of(*(result(cell(x), "rte", n=2 + n) for n, x in enumerate(names))))
    chips = [x.locator(".chip small").all_text_contents() for x in page.locator(".item").all()]
    assert (chips[0], chips[-1]) == ([*names[:2], "qwen:7b"], ["qwen:7b"])


def test_many_models_keep_the_verdicts_in_view(reader, answers):
    names = [f"a-model-with-a-long-name-{n}" for n in range(12)]
    answers.update({name: model(0.7, salt=name) for name in names})
    page = reader.open(run(" ".join(names), tickets(40), slice="gold"))
    assert page.locator("#slices .card").evaluate("(card) => card.scrollWidth <= card.clientWidth")
    assert "Only 10 of the 12" in page.locator("#slices .note").inner_text()
    assert page.locator(".differences tbody tr:visible").count() == 11
    page.locator(".fold", has_text="the other pairs").click()
    assert page.locator(".differences tbody tr:visible").count() == 66


def test_many_choices_open_with_the_likeliest_and_the_gold(reader):
    task = Task("intents", ("accuracy",), tuple(f"class{n}" for n in range(30)))
    page = reader.open(run_of(result(cell(), task, skill=0)), at="#items?item=intents/20")
    rows = page.locator(".ranking td:first-child > span")
    shown = [text.split('"')[0] for text in rows.all_text_contents()]
    assert (len(shown), shown[0], shown[-1]) == (6, "class21chosen", "class20gold")
    page.locator("summary", has_text="24 less likely").last.click()
    rows.nth(29).wait_for()


def test_search_folds_strokes_and_dashes(reader):
    made = result(cell(), "rte", n=2)
    first = made.records[0].changed(question=Question("Łódź–Tromsø", {}))
    page = reader.open(run_of(replace(made, records=[first, made.records[1]])))
    for query in ("lodz-tromso", "ŁÓDŹ—tromsø"):
        page.fill("#q", query)
        assert reader.listed() == ["rte/0"]


def test_a_vague_figure_does_not_flatten_the_others():
    def reach(is_clear):
        rows = [Row([Field("", 2, (-8, 12))]), Row([Field("", -60, (-95, -1))], is_clear=is_clear)]
        return scales(Table([Heading("lead", "difference")], rows))[0].high

    assert (reach(False), reach(True)) == (12, 95)
