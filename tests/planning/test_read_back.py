"""A task's own golds are said back to the reader before anything is spent."""

from dataclasses import replace

import pytest
from helpers import stand_ins
from helpers.own_tasks import task_file

from promptbench_sg import InputError, evaluate
from promptbench_sg.api.settings import settle
from promptbench_sg.planning.material import gather
from promptbench_sg.planning.read_back import check_read_back
from promptbench_sg.prompting.vary import Variant
from promptbench_sg.scoring import readers


def task(labels, settings=""):
    return str(task_file([{"q": f"Item {n}?", "label": x} for n, x in enumerate(labels)], settings))


def test_a_gold_that_does_not_come_back_stops_the_run_and_the_cure_works(answers):
    answers["m"] = lambda request: "Ann"
    labels = [*(f"Ann {'a' * n}" for n in range(1, 400)), "<think>"]
    with pytest.raises(InputError, match=r"""item 399, the reply '<think>' has no.*\["<think>"]"""):
        evaluate("fake:m", task(labels, 'answer = "text"'))
    assert stand_ins.ASKED == []
    cured = task(labels, 'answer = "text"\nmissing = ["<think>"]')
    assert evaluate("fake:m", cured).summary["results"][0]["n_scored"] == 399


def test_a_fault_in_the_reader_is_found(answers, monkeypatch):
    monkeypatch.setattr(readers, "parse_quantity", lambda reply, *_, **__: reply.lstrip("-"))
    with pytest.raises(InputError, match="the reply '-8' is read as '8'"):
        evaluate("fake:m", task([-8], 'answer = "text"'))


def test_choices_that_a_full_stop_confuses_are_refused_only_where_replies_are_free(answers):
    path = task(["US", "US."], 'labels = ["US", "US."]')
    with pytest.raises(InputError, match=r"the reply 'US\.' is read as 'US\.'.*Rename"):
        evaluate("fake:m", path)
    answers["m"] = lambda request: [0, -1] if request.scoring == "logit" else "US"
    assert evaluate("fake:m", path, scoring="logit").complete
    assert evaluate("fake:m", path, constrain=True).complete


@pytest.mark.parametrize("labels", [["CO", "Co"], ["007", "7"], ["R&D", "RD"], ["Aa", "AA", "aa"]])
def test_different_golds_that_become_equal(answers, labels):
    with pytest.raises(InputError, match="would count as one answer"):
        evaluate("fake:m", task(labels, 'answer = "text"'))


def test_one_gold_in_two_spellings_is_fine(answers):
    answers["m"] = lambda request: "4"
    labels = ["four", "4.0", "Six", "six", "the Broncos", "Broncos.", "U.S.", "US", "UK", "uk"]
    assert evaluate("fake:m", task(labels, 'answer = "text"')).complete


def test_the_shipped_templates_pass(sample):
    options = {"models": ["hf:any"], "tasks": ["superglue"], "data": sample}
    materials = gather(settle(options | {"template": ["all", "panel"]}).experiment)
    assert len(materials) == 8
    for material in materials:
        names = material.template_names("generate")
        for name in names:
            material.prompter(name, Variant())
        material.task = replace(material.task, suite=None)  # a run takes them on trust
        for name in names:
            check_read_back(material, name)
