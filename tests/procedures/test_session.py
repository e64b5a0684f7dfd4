"""Procedures share one cache and budget, whichever models they use."""

import pytest
from helpers.stand_ins import ASKED

from promptbench_sg import evaluate
from promptbench_sg.api.settings import settle
from promptbench_sg.core.messages import Prefix, Request
from promptbench_sg.core.model_spec import parse_model
from promptbench_sg.planning.units import plan
from promptbench_sg.plugin import Backend, Response
from promptbench_sg.procedures.base import Call, Round
from promptbench_sg.procedures.session import carry_out, opened
from promptbench_sg.runs.summarise import summarise


class AskFirst:
    """Evaluates only if another model says so."""

    def __init__(self, setup):
        adviser = setup.backend_for(parse_model("fake:adviser,price_in=1000,price_out=0"))
        question = Call(adviser, Request(Prefix("chat"), "Go on?", "generate"), "advice")
        self.steps = [Round(calls=[question]), Round(plan(setup.materials, setup.backends))]
        self.results = ()

    def rounds(self):
        [reply] = (yield self.steps[0]).replies
        if reply.response.text == "yes":
            self.results = (yield self.steps[1]).results

    def worst_case(self):
        return self.steps

    def conclude(self, account):
        return summarise(self.results, account.manifest, account.usage, errors=account.errors)


def ask_first(**options):
    return carry_out(
        settle({"models": "fake:m", "tasks": "parity", "limit": 9, **options}), AskFirst
    )


def test_another_model_shares_the_cache_the_budget_and_the_dry_run(answers):
    answers["adviser"] = lambda request: Response("yes", input_tokens=100)
    answers["m"] = lambda request: Response("odd", cost_usd=0.1)
    prices = ask_first(dry_run=True).estimates
    assert [(p.task, p.requests) for p in prices] == [("parity", 9), ("advice", 1)]
    assert not ASKED
    usage = ask_first(budget=0.55).figures.usage
    assert [(m.model, m.requests) for m in usage.models] == [("fake:m", 4), ("fake:adviser", 1)]
    assert usage.dollars() == pytest.approx(0.5)
    assert [m.requests for m in ask_first().figures.usage.models] == [5, 0]


def test_planning_queues_nothing(answers):
    with opened(settle({"models": "fake:m", "tasks": "parity"})) as session:
        [unit] = plan(session.setup.materials, session.setup.backends)
        nothing = AskFirst(session.setup)
        nothing.steps = []
        assert (len(unit.asks), session.quote(nothing).estimates) == (200, ())


@pytest.mark.parametrize(
    ("response", "options"),
    [
        (Response("odd", input_tokens=600_000, output_tokens=200_000), {"price": "1,2"}),
        (Response("odd", cost_usd=1.0), {}),
    ],
)
def test_a_plugin_that_reports_its_use_is_priced_and_capped(answers, response, options):
    answers.update(a=lambda request: response, b=lambda request: response)

    def spending(*models, **more):
        run = evaluate(models, "parity", limit=20, cache_tag=str(more), **options, **more)
        return run, [model["cost_usd"] for model in run.summary["usage"]["models"]]

    assert spending("fake:a")[1] == [20]
    run, spent = spending("fake:a", "fake:b", budget=9)
    assert (spent, run.complete) == ([4, 4], False)
    run, spent = spending("fake:a", "fake:b", budget=0.01)
    assert spent == [1, 0]
    assert "budget of $0.01 was passed" in run.summary["warnings"][0]


def test_a_plugin_that_reports_nothing_stays_free(answers):
    answers["m"] = lambda request: "odd"
    run = evaluate("fake:m", "parity", price="1,2", budget=0.01)
    assert (run.complete, run.summary["usage"]["cost_usd"]) == (True, 0)


def test_a_plugin_may_still_call_itself_hosted():
    class Wrapper(Backend):
        hosted = True

    assert (Wrapper.capabilities.exact_scores, Wrapper.capabilities.takes_messages) == (False, True)
    assert Backend.capabilities.exact_scores
