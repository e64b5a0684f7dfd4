"""`--rationales`: from a model, a file or a column."""

from pathlib import Path

import pytest
from helpers.stand_ins import ASKED

from promptbench_sg import InputError, evaluate, run_experiment, tune
from promptbench_sg.plugin import Fault, Response

THINK = '{% set instruction = "Think step by step." %}{{ number }} is'
OPTIONS = {"template": THINK, "scoring": "generate", "shots": 3, "sampler": "first", "limit": 2}


def worked(number):
    return f"Its last digit is {number % 10}.\nAnswer: {'odd' if number % 2 else 'even'}"


def shots_of(run, position=0):
    return list(run.results[position].records[0].prefix.shots)


def warnings_of(run):
    return "\n".join(run.summary["warnings"])


@pytest.fixture
def writer(answers):
    """Number -> what the writer says in place of sound reasoning."""
    slips = {}
    answers["m"] = lambda request: "odd"
    answers["w"] = lambda request: slips.get(n := int(request.question.split()[0]), worked(n))
    return slips


def test_only_reasoning_that_reaches_the_gold_untold_is_kept(writer, pbsg):
    writer |= {1000: worked(1), 1002: "even", 1003: Response(worked(1003), "length")}
    run = evaluate("fake:m", "parity", rationales="fake:w", out="run", **OPTIONS)
    assert shots_of(run) == [(f"{n} is", worked(n)) for n in (1001, 1004, 1005)]
    to_writer = [request.text() for request in ASKED if not request.prefix.shots]
    assert sorted(to_writer) == [f"Think step by step.\n\n{n} is" for n in range(1000, 1006)]
    assert run.summary["usage"]["requests"] == 6 + 2 and not warnings_of(run)

    assert pbsg("cache export all.jsonl.gz --run run").status == 0
    assert pbsg("cache import all.jsonl.gz --cache other").status == 0
    assert run_experiment("run", offline=True, cache="other").rows() == run.rows()
    bare = evaluate("fake:m", "parity", **OPTIONS)
    assert "--rationales" in warnings_of(bare)
    assert bare.rows()[0]["cell"] != run.rows()[0]["cell"]


def test_a_writer_that_keeps_missing_leaves_bare_answers_and_a_warning(writer):
    writer |= {n: worked(n + 1) for n in range(1001, 1600)}
    run = evaluate("fake:m", "parity", rationales="fake:w", **OPTIONS)
    assert [answer for _, answer in shots_of(run)] == [worked(1000), "odd", "even"]
    assert "2 of the 3 shots" in warnings_of(run)
    assert len(ASKED) == 3 + 4 * 2 + 2


def test_nothing_is_evaluated_until_the_writer_has_answered(writer, pbsg):
    writer[1001] = Fault("item", "down")
    run = evaluate("fake:m", "parity", rationales="fake:w", **OPTIONS)
    assert not run.complete and not run.results and len(ASKED) == 3
    command = (
        "run -m fake:m -t parity --scoring generate --shots 3 --sampler first --rationales fake:w"
    )
    assert pbsg(command).status == 3


def test_the_writer_shares_the_dry_run_and_the_budget(provider, sample):
    provider.reply = lambda call: "The passage says so in as many words.\nAnswer: yes"
    options = {
        "template": "reasoning",
        "shots": 1,
        "data": sample,
        "rationales": "anthropic:claude-sonnet-5",
    }

    def run(**more):
        return evaluate("openai:gpt-6-luna", "boolq", **options, **more)

    quote = run(dry_run=True).summary
    assert {row["model"] for row in quote["estimates"]} == {
        "openai:gpt-6-luna",
        options["rationales"],
    }
    assert not run(budget=1e-6).complete and not provider.billed
    done = run()
    assert (
        0 < done.summary["usage"]["cost_usd"] <= sum(r["max_cost_usd"] for r in quote["estimates"])
    )
    assert shots_of(done)[0][1].endswith("words.\nAnswer: yes")
    assert sum(row["max_cost_usd"] for row in run(dry_run=True).summary["estimates"]) == 0


def test_a_file_serves_the_templates_that_ask_for_reasoning(writer):
    Path("why.csv").write_text(
        'id,rationale\n1003,Ends in 3.\n1010,"Ends in 0.\nAnswer: even"\n1011,\n'
    )
    options = {**OPTIONS, "shots": 2, "template": [THINK, "plain"], "rationales": "why.csv"}
    run = evaluate("fake:m", "parity", **options)
    assert shots_of(run) == [
        ("1003 is", "Ends in 3.\nAnswer: odd"),
        ("1010 is", "Ends in 0.\nAnswer: even"),
    ]
    assert shots_of(run, 1) == [("1000 is", "even"), ("1001 is", "odd")]
    alone = evaluate("fake:m", "parity", **options | {"template": "plain"})
    assert shots_of(alone) == shots_of(run) and ASKED[-1].max_tokens == 512


@pytest.mark.parametrize(
    ("rows", "more", "message"),
    [
        ("id,text\n1000,a", {}, "needs the columns"),
        ("id,rationale\n7,a", {}, "line 2: no training item of parity has the id '7'"),
        ("id,rationale\n1000,a\n1000,b", {}, "second, different"),
        ("id,rationale\n1000,So. Answer: odd", {}, "concludes 'odd'"),
        ("id,rationale\n1000,a", {"shots": 2}, "has rationales for 1 "),
        ("id,rationale\n1000,a", {"shots": 0}, "Add --shots"),
        ("id,rationale\n1000,a", {"scoring": "logit"}, "--scoring generate"),
        ("id,rationale\n1000,a", {"constrain": True}, "--constrain"),
        ("id,rationale\n1000,a", {"shot_ids": "1001", "sampler": "random"}, "shot 1001"),
    ],
)
def test_a_file_that_does_not_fit_is_refused_before_any_request(writer, rows, more, message):
    Path("why.csv").write_text(rows)
    with pytest.raises(InputError, match=message):
        evaluate("fake:m", "parity", **{**OPTIONS, "shots": 1, "rationales": "why.csv", **more})
    assert not ASKED


def test_an_items_own_column_never_reaches_its_prompt(writer):
    rows = "".join(f"{n},Secret {n}.,{'odd' if n % 2 else 'even'}\n" for n in range(6))
    Path("mine.csv").write_text("number,Why So,label\n" + rows)
    options = {"scoring": "generate", "shots": 5, "rationales": "Why So"}
    run = evaluate("fake:m", "mine.csv", **options)
    for record in run.results[0].records:
        prompt, own = record.prefix.text() + record.question.text, record.fields["number"]
        assert [n for n in "012345" if f"Secret {n}." not in prompt] == [own]
    with pytest.raises(InputError, match="unknown field 'why_so'"):
        evaluate("fake:m", "mine.csv", template="{{ why_so }}", **options)
    own_id = next(r.id for r in run.results[0].records if r.fields["number"] == "3")
    Path("why.csv").write_text(f"id,rationale\n{own_id},Secret 3.\n")
    with pytest.raises(InputError, match="Use --rationales why_so"):
        evaluate("fake:m", "mine.csv", **options | {"rationales": "why.csv"})
    with pytest.raises(InputError, match="unknown column 'nope'"):
        evaluate("fake:m", "mine.csv", **options | {"rationales": "nope"})


def test_a_pool_that_runs_out_gives_the_first_draw_with_what_was_kept(writer):
    writer |= dict.fromkeys(range(1, 4), "no idea")
    Path("few.csv").write_text("number,label\n0,even\n1,odd\n2,even\n3,odd\n")
    run = evaluate("fake:m", "few.csv", **OPTIONS | {"shots": 2, "limit": 4}, rationales="fake:w")
    assert run.complete and "bare answer" in warnings_of(run)
    first, *_, last = (list(record.prefix.shots) for record in run.results[0].records)
    assert first == [("1 is", "odd"), ("2 is", "even")]
    assert last == [("0 is", worked(0)), ("1 is", "odd")]


def test_other_procedures_take_rationales_too(writer, answers):
    answers["right"] = lambda request: worked(int(request.question.split()[0]))
    options = {**OPTIONS, "shots": 1, "limit": 60}
    run = evaluate(
        ["fake:m", "fake:right"], "parity", **options, rationales="fake:w", until_clear=True
    )
    assert run.summary["stopped"]["why"] == "clear"
    assert shots_of(run) == [("1000 is", worked(1000))]
    Path("why.csv").write_text("id,rationale\n1003,Ends in 3.\n1004,Ends in 4.\n")
    run = tune(
        "fake:right", "parity", **options | {"shots": "1,2"}, rationales="why.csv", holdout=20
    )
    assert shots_of(run, -1)[0] == ("1003 is", "Ends in 3.\nAnswer: odd")


def test_a_model_that_writes_for_itself_under_other_settings_is_counted_apart(writer):
    run = evaluate("fake:w,temperature=1", "parity", rationales="fake:w", out="run", **OPTIONS)
    used = {row["model"]: row["requests"] for row in run.summary["usage"]["models"]}
    assert used == {"fake:w": 2, "fake:w (rationales)": 3}
    assert run_experiment("run", offline=True).rows() == run.rows()
    assert (
        evaluate("fake:m", "parity", rationales="fake:w", **OPTIONS).summary["usage"]["requests"]
        == 2
    )
