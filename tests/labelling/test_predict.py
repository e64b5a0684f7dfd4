"""`predict` asks and reads as the run did."""

import csv
import json
import math
import re
from pathlib import Path

import pytest
from helpers import stand_ins
from helpers.own_tasks import gold_as_asked, run_saying, task_file, write

from promptbench_sg import InputError, evaluate, load_run, predict, rescore, tune
from promptbench_sg.labelling import method
from promptbench_sg.plugin import Fault

TICKETS = [
    {
        "Ticket text": f"ticket {n} of ours",
        "agent": f"agent{n * 7 % 5}",
        "label": ("even", "odd")[n % 2],
    }
    for n in range(40)
]
NEW = [{"id": f"00{n}", "Ticket text": f"ticket {n} of ours", "agent": "eve"} for n in (101, 102)]


def number_in(request):
    return int(re.findall(r"\d+", request.question)[-1]) if "ticket" in request.question else 0


@pytest.fixture
def tickets(answers):
    """The model `a` is right, and under logit scoring it is wrong where it is unsure."""

    def answer(request):
        n = number_in(request)
        if request.scoring == "generate":
            return ("even", "odd")[(n + (request.repeat == 2)) % 2]
        odd = (0.99 if n % 2 else 0.01) if n % 5 else (0.45 if n % 2 else 0.55)
        return [math.log(odd if "odd" in x else 1 - odd) for x in request.choices]

    answers["a"] = answer
    return write("tickets.json", TICKETS)


def saved(task, **options):
    evaluate("fake:a", task, out="run", **{"hide": "agent", **options})
    stand_ins.ASKED.clear()
    return load_run("run")


def assert_gives_the_runs_own_answers(
    run, rows, result=-1, written=lambda r: r.prediction, **options
):
    stand_ins.ASKED.clear()
    result = run.results[result]
    labelled = predict(run, rows, cell=result.cell.id, **options)
    assert not stand_ins.ASKED
    expected = [(written(r), r.confidence, r.status) for r in result.records]
    assert [(x["prediction"], x["confidence"], x["status"]) for x in labelled] == expected


@pytest.mark.parametrize(
    "options",
    [
        {"shots": 3, "system": "Be exact."},
        {"shots": 3, "sampler": "similar"},
        {"shots": 2, "per_item_shots": True, "vary": "order:1"},
        {"shots": 2, "form": "chat", "constrain": True, "cache_tag": "mine"},
        {"scoring": "logit", "calibrate": "contextual", "normalize": "char"},
        {"scoring": "logit", "calibrate": "pmi"},
        {"scoring": "logit", "calibrate": "batch"},
        {"repeats": 3, "vote": "repeat"},
        {"shots": 2, "seeds": [0, 1, 2], "vote": "seed"},
        {"shots": 2, "rationales": "agent", "hide": []},
    ],
    ids=lambda options: "-".join(options),
)
def test_a_runs_own_rows_come_from_the_cache(tickets, options, monkeypatch):
    monkeypatch.setattr(method, "_REQUESTS_AT_ONCE", 9)
    assert_gives_the_runs_own_answers(saved(tickets, **options), tickets)


def test_new_rows_keep_their_columns_out_of_the_prompt(tickets):
    run = saved(tickets, shots=2)
    tickets.unlink()
    labelled = predict("run", NEW)
    assert labelled == [
        {**NEW[0], "prediction": "odd", "confidence": None, "status": "ok"},
        {**NEW[1], "prediction": "even", "confidence": None, "status": "ok"},
    ]
    usual = max(
        (r.prefix for r in run.results[0].records),
        key=[r.prefix for r in run.results[0].records].count,
    )
    assert [x.text() for x in stand_ins.ASKED] == [
        f"{usual.text()}Ticket text: ticket {n} of ours\nLabel:" for n in (101, 102)
    ]
    assert (labelled.complete, labelled.summary["usage"]["requests"]) == (True, 2)


def test_a_hidden_column_stays_hidden_from_a_template_that_would_take_it(tickets):
    saved(tickets, template="{{ ticket_text }} {{ agent | default('') }}{{ label | default('') }}")
    predict("run", [{**NEW[0], "label": "odd"}])
    assert stand_ins.ASKED[0].question == "ticket 101 of ours "


def test_a_row_that_is_a_shot_is_not_shown_its_answer(tickets):
    run = saved(tickets, shots=3, limit=5)
    predict(run, tickets)
    assert len(stand_ins.ASKED) == 35
    assert not [x for x in stand_ins.ASKED if x.question in dict(x.prefix.shots)]


def test_similar_shots_are_drawn_for_a_new_row_from_unchanged_data(tickets):
    saved(tickets, shots=1, sampler="similar")
    predict("run", ["about ticket 17"])
    assert stand_ins.ASKED[0].prefix.shots == (("Ticket text: ticket 17 of ours\nLabel:", "odd"),)
    write(tickets, TICKETS[1:])
    with pytest.raises(InputError, match="has changed since the run"):
        predict("run", NEW)


def test_it_takes_a_tuned_winner(tickets, answers):
    right = answers["a"]
    answers["a"] = lambda request: right(request) if request.prefix.shots else "even"
    tune("fake:a", tickets, hide="agent", shots=[0, 2], out="run")
    assert [row["prediction"] for row in predict("run", NEW)] == ["odd", "even"]


def test_replies_are_read_as_the_rescored_run_read_them(tickets, answers):
    answers["a"] = lambda request: (
        f"even, odd, <{('even', 'odd')[number_in(request) % 2]}>, even, odd"
    )
    answers["reader"] = lambda request: re.search(r"<(even|odd)>", request.question)[1]
    run = saved(tickets)

    def last(reply, choices):
        return reply.split("<")[1].split(">")[0]

    def labels(run, **options):
        return [(row["prediction"], row["status"]) for row in predict(run, NEW, **options)]

    right = [("odd", "ok"), ("even", "ok")]
    assert labels(run) == [(None, "unparsed")] * 2
    assert labels(rescore(run, regex="<(.*)>")) == right
    assert labels(rescore(run, extract="fake:reader")) == right
    assert labels(rescore(run, parser=last), parser=last) == right
    with pytest.raises(InputError, match="--parser"):
        labels(rescore(run, parser=last))
    extracted = rescore(run, extract="fake:reader")
    answers["a"], answers["reader"] = lambda _: "even or odd", lambda _: Fault("item", "down")
    assert [row["status"] for row in predict(extracted, ["ticket 9"])] == ["failed"]


def test_a_json_reply_is_read_by_the_golds_column(answers):
    answers["a"] = lambda request: '{"answer": "even", "parity": "odd"}'
    rows = [{"text": row["Ticket text"], "parity": row["label"]} for row in TICKETS]
    run = saved(write("t.json", rows), label="parity", hide=[])
    assert_gives_the_runs_own_answers(run, rows)
    assert run.results[0].records[0].prediction == "odd"


def test_precision_accepts_the_rows_above_the_runs_threshold(tickets, pbsg):
    many = [{**TICKETS[n % 2], "Ticket text": f"ticket {n} of ours"} for n in range(300)]
    saved(write(tickets, many), scoring="logit")
    write("new.csv", "ticket text\nticket 1001\nticket 1005\n")
    outcome = pbsg("predict run new.csv -o out.csv --precision 95 --json")
    rows = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert [(x["prediction"], x["accepted"]) for x in rows] == [("odd", "true"), ("even", "false")]
    assert (outcome.json["accepted"], outcome.json["threshold"]) == (1, pytest.approx(0.99))
    none = predict("run", "new.csv", precision=99.9)
    assert [row["accepted"] for row in none] == [False, False]
    assert "no threshold" in none.summary["warnings"][0]


def test_precision_without_confidences_is_refused_before_any_call(tickets):
    saved(tickets)
    with pytest.raises(InputError, match="--scoring logit"):
        predict("run", NEW, precision=95)
    assert not stand_ins.ASKED


def question(n, options):
    return {"question": f"What is number {n} plus one?", "options": options}


LAYOUTS = {
    "columns": (
        lambda n: {"q": f"q {n}", "A": f"A) {n}", "B": f"B) x{n}", "label": "AB"[n % 2]},
        'choices = ["A", "B"]',
    ),
    "gold first": (
        lambda n: {**question(n, [f"{n + 1}", f"{n + 2}", f"{n}"]), "label": f"{n + 1}"},
        'choices = "options"',
    ),
    "distractors": (
        lambda n: {"q": f"q {n}", "right": f"r{n}", "wrong": [f"w{n}", f"v{n}"]},
        'label = "right"\nchoices = ["right", "wrong"]',
    ),
    "nested": (
        lambda n: {"item": {"stem": f"q {n}", "choices": ["a", "b"], "key": "ab"[n % 2]}},
        'label = "item.key"\nchoices = "item.choices"',
    ),
    "chat": (
        lambda n: {
            "messages": [
                {"role": "system", "content": f"Rule {n % 3}."},
                {"role": "user", "content": f"q {n}"},
                {"role": "assistant", "content": ("yes", "no")[n % 2]},
            ]
        },
        "",
    ),
    "lists": (lambda n: {"words": ["w", str(n)], "label": ("x", "y")[n % 2]}, ""),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_rows_become_items_as_the_tasks_own_did(answers, layout):
    answers["a"] = lambda request: "B"
    row, settings = LAYOUTS[layout]
    rows = list(map(row, range(14)))
    run = saved(task_file(rows, settings), hide=[], shots=1)
    Path("task.toml").unlink()
    as_text = {"written": lambda r: r.fields["options"]["B"]} if layout == "distractors" else {}
    assert_gives_the_runs_own_answers(run, "data.json", **as_text)
    for each in rows:  # one at a time, and without the gold
        each.pop("label", None), each.get("item", {}).pop("key", None)
        each.get("messages", [""]).pop()
        assert predict(run, [each], offline=True).complete


@pytest.mark.parametrize("task", ["boolq", "copa", "wic", "wsc"])
def test_a_benchmarks_own_file_comes_from_the_cache(answers, sample, task):
    answers["a"] = lambda request: [-len(choice) for choice in request.choices]
    run = saved(task, data=sample, shots=2, scoring="logit", calibrate="contextual", hide=[])
    [folder] = (each for each in sample.iterdir() if each.name.lower() == task)
    assert_gives_the_runs_own_answers(run, folder / "val.jsonl")
    assert_gives_the_runs_own_answers(run, [record.fields for record in run.results[0].records])


def test_a_row_with_several_items_is_refused(answers, sample):
    answers["a"] = lambda request: "yes"
    run = saved("multirc", data=sample, hide=[])
    with pytest.raises(InputError, match="a row gets one label"):
        predict(run, sample / "MultiRC/val.jsonl")


def test_a_function_labels_a_data_frame_row_for_row():
    import pandas

    model = {"length": lambda prompt: ("even", "odd")[len(prompt) % 2]}
    run = evaluate(model, pandas.DataFrame(TICKETS), hide="agent", out="run")
    frame = pandas.DataFrame({"n": [1, 2, None], "Ticket text": ["a", "ab", None]})
    labelled = predict(run, frame)
    assert [row["n"] for row in labelled] == [1, 2, None]
    assert labelled[0]["prediction"] != labelled[1]["prediction"]
    assert "In 1 row, every column" in labelled.summary["warnings"][0]
    assert len(predict(run, frame["Ticket text"])) == 3
    with pytest.raises(InputError, match="Python function"):
        predict("run", ["new"])
    assert predict("run", ["new"], models=model).complete


def test_a_run_with_several_cells_asks_which(tickets, pbsg):
    saved(tickets, shots=[0, 2])
    write("new.jsonl", json.dumps(NEW[0]))
    assert "--cell" in pbsg("predict run new.jsonl -o out.csv").err
    assert pbsg("predict run new.jsonl -o out.csv --cell 2-shot").status == 0
    assert len(stand_ins.ASKED[0].prefix.shots) == 2


def test_an_option_that_has_no_letter_in_the_file_is_written_out(answers, pbsg):
    groups = ["A", "B", "O"]
    rows = [
        {
            "q": f"Group of {n}?",
            "right": groups[n % 3],
            "wrong": sorted({*groups} - {groups[n % 3]}),
        }
        for n in range(9)
    ]
    task = task_file(rows, 'label = "right"\nchoices = ["right", "wrong"]')
    run = run_saying(str(task), gold_as_asked, scoring="generate")
    assert [row["prediction"] for row in predict(run, rows)] == groups * 3
    predict(run, rows, out="labelled.csv")
    assert pbsg("score labelled.csv --json -t", task).json["results"][0]["score"] == 100


def test_the_advice_for_a_file_with_no_header_keeps_the_columns_in_their_order(answers):
    answers["a"] = lambda request: "x"
    run = saved(write("t.csv", "Title,Body,label\na b,c d,x\ne f,g h,y\n"), hide=[])
    with pytest.raises(InputError, match=re.escape('columns = ["title", "body"]')):
        predict(run, write("new.csv", "one title,This is its body.\nanother,So is this one.\n"))


def test_a_vote_needs_no_cell(tickets):
    run = saved(tickets, repeats=3, vote="repeat")
    for cell in (None, "fake:a"):
        assert predict(run, NEW, cell=cell)[0]["confidence"] == pytest.approx(2 / 3, abs=0.01)
    assert predict(run, NEW, cell=run.results[2].cell.id)[0]["prediction"] == "even"
