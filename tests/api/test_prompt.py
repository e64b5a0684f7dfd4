"""A prompt that is taken away asks and reads as its run did."""

import json
import shlex
import shutil
from pathlib import Path

import pytest
from helpers import FIXTURES
from helpers.hosted import GPT, write_items
from helpers.stand_ins import ASKED
from proposing import RULE, proposer, sorter, write_tickets

from promptbench_sg import InputError, evaluate, load_prompt, load_run, rescore, tune
from promptbench_sg.core.hashing import digest
from promptbench_sg.core.messages import Request
from promptbench_sg.plugin import Response

AWKWARD = 'Be {{ kind }} {% raw %} "x" \\n \\é \u2028\t😀\r\nBye'


def varied(request):
    """Some replies of each kind: a choice, a sentence, nothing readable, and one that is cut."""
    chance = int(digest(request.text(), length=4), 16)
    word = ("yes", "no", "A", "B", "billing", "sales", "Ada")[chance % 7]
    replies = (word, f"I think the answer is {word}.", f"No. [{word}]", "Hmm")
    return Response(replies[chance // 7 % 4], finish="length" if chance % 5 == 0 else "stop")


def assert_as_in_the_run(prompt, result):
    for record in result.records:
        sent = Request(record.prefix, record.question.text, "generate")
        assert prompt.messages(record.fields) == sent.messages()
        assert (
            prompt.read(record.reply, record.fields, record.finish == "length") == record.prediction
        )


def assert_exported_alike(pbsg, result, run, task, *more):
    """The written template, run with none of the options, needs no request."""
    path = f"{result.task.name}-{result.cell.id}.jinja"
    outcome = pbsg(f"prompt {run} -t {result.task.name} --cell {result.cell.id} -o {path}")
    assert outcome.status == 0, outcome.err
    again = pbsg(f"run -m fake:m -t {task} --template {path} --form {result.cell.form}", *more)
    assert again.status == 0, again.err
    [items] = load_run(again.out.split("Saved in ")[1].splitlines()[0]).results
    keys = {record.id: record.keys for record in items.records}
    assert all(keys[record.id] == record.keys for record in result.records)


def test_every_superglue_task_with_a_system_text_shots_and_a_regex(pbsg, answers, sample):
    answers["m"] = varied
    options = {"template": "lettered", "shots": 2, "system": AWKWARD, "form": "chat"}
    run = evaluate("fake:m", "superglue", data=sample, out="r", **options)
    rescore(rescore(run, regex="No"), regex=r"\[(\w+)\]", out="by-regex")
    assert load_run("by-regex").items() != run.items()
    for folder in ("r", "by-regex"):
        stored = load_run(folder)
        for result in stored.results:
            saved = load_prompt(stored, task=result.task.name).save("p.json")
            assert_as_in_the_run(load_prompt(saved), result)
    for result in run.results:
        assert_exported_alike(pbsg, result, "r", result.task.name, "--data", sample)


def test_one_file_whose_items_are_their_own_shots_under_a_template_of_several_files(pbsg, answers):
    answers["m"] = varied
    write_tickets(Path("t.csv"), 12)
    Path("own").mkdir()
    Path("own/end.jinja").write_text("Team: ")
    Path("own/base.jinja").write_text(
        "{% set instruction = 'On ' ~ text[-6:] %}\n{{ text }}\n{% include 'end' %}"
    )
    Path("own/mine.jinja").write_text('{% extends "base" %}{% set separator = "" %}')
    run = evaluate(
        "fake:m", "t.csv", template="own/mine.jinja", shots=3, system=["", AWKWARD], out="r"
    )
    shutil.rmtree("own")
    for result in run.results:
        assert len({record.prefix.shots for record in result.records}) == 4
        assert_as_in_the_run(load_prompt("r", cell=result.cell.id), result)
        assert_exported_alike(pbsg, result, "r", "t.csv")
    assert len(ASKED) == 24


def test_a_proposed_winner_is_shown_and_written_as_one_readable_file(pbsg, answers):
    write_tickets(Path("t.csv"), 90)
    answers["m"] = lambda request: sorter(True, skill=1)(request.text())
    run = tune("fake:m", "t.csv", propose={"p": proposer}, proposals=3, shots=1, out="r")
    [result] = run.results
    assert RULE in pbsg("prompt r").out
    [shown] = pbsg(f"prompt r --item {result.records[3].id} --json").json
    assert shown["prompt"] == load_prompt("r").messages(result.records[3].fields)[0]["content"]
    assert_as_in_the_run(load_prompt(run), result)
    assert_exported_alike(pbsg, result, "r", "t.csv")
    [written] = Path().glob("t-*")
    assert f'{RULE}" %}}\nText: {{{{ item["text"] }}}}' in written.read_text()
    new = {"Text": "This is about a refund"}
    assert load_prompt("r").read("Sales, I think", new) == "sales"


def test_a_winner_with_written_rationales_keeps_them(pbsg, answers):
    write_tickets(Path("t.csv"), 90)
    Path("t.csv").write_text(Path("t.csv").read_text() + Path("t.csv").read_text()[11:])
    answers["m"] = lambda request: sorter(True, skill=1)(request.text())
    answers["w"] = lambda request: f"I read it closely.\nAnswer: {answers['m'](request)}"
    options = {"propose": {"p": proposer}, "proposals": 3, "shots": 3, "holdout": 14, "limit": 12}
    [result] = tune("fake:m", "t.csv", rationales="fake:w", out="r", **options).results
    assert result.cell.template.startswith("proposal")
    shots = {shot for request in ASKED for shot in request.prefix.shots}
    assert len(shots) == 3
    assert all("closely" in answer and "refund" not in question for question, answer in shots)
    assert_as_in_the_run(load_prompt("r"), result)
    assert_exported_alike(pbsg, result, "r", "t.csv")
    assert pbsg("run r --offline").status == 0


@pytest.mark.parametrize(
    ("settings", "gold"),
    [
        ('choices = "alternatives"', lambda n: f"w{n}"),
        ("range = [0, 5]", lambda n: n % 6),
        ('answer = "text"', lambda n: f"Ada {n}"),
        ('answer = "labels"', lambda n: ["yes", "no"][n % 2 :]),
    ],
    ids=["options", "number", "text", "labels"],
)
def test_every_kind_of_answer_beside_a_hidden_column(pbsg, answers, settings, gold):
    answers["m"] = varied
    rows = (
        {"text": f"item {n}", "language": "it", "entities": ["x"], "label": gold(n)}
        | {"alternatives": [f"w{n}", f"v{n}", "z"][:: 1 if n % 2 else -1]}
        for n in range(6)
    )
    Path("t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    hidden = '"language"' if "choices" in settings else '"language", "alternatives"'
    Path("t.toml").write_text(f'val = "t.jsonl"\nhide = [{hidden}]\n{settings}\n')
    [result] = evaluate("fake:m", "t.toml", shots=2, out="r").results
    assert_as_in_the_run(load_prompt("r"), load_run("r").results[0])
    assert_exported_alike(pbsg, result, "r", "t.toml")


def test_a_folder_of_the_first_release_gives_its_prompts(pbsg):
    folder = FIXTURES / "format1" / "run"
    run = load_run(folder)
    shown = pbsg("prompt --json", folder).json
    assert len(shown) == len(run.results)
    result = max(run.results, key=lambda each: each.cell.shots)
    options = f"-t {result.task.name} --cell {result.cell.id}"
    assert pbsg(f"prompt {options} -o old.jinja", folder).status == 0
    assert result.records[0].prefix.shots[0][1] in Path("old.jinja").read_text()


def test_a_variant_and_logit_scoring(pbsg, answers, sample):
    answers["m"] = lambda request: [
        -len(digest(request.text(), c).strip("0123456789")) for c in request.choices
    ]
    options = {"template": "lettered", "shots": 2, "scoring": "logit", "vary": "order:1,format:1"}
    run = evaluate("fake:m", "copa", data=sample, out="r", **options)
    sent = {(request.text(), *request.continuations()) for request in ASKED}
    for result in run.results:
        prompt = load_prompt(run, cell=result.cell.id)
        for record in result.records:
            [message] = prompt.messages(record.fields)
            assert (message["content"], *prompt.choices(record.fields).values()) in sent
            assert prompt.read(record.logprobs, record.fields) == record.prediction
    with pytest.raises(InputError, match="logit scoring"):
        prompt.read("A", record.fields)
    assert ".json" in pbsg(f"prompt r --cell {result.cell.id} -o v.jinja").err


def test_what_cannot_be_taken_away_is_refused(pbsg, answers):
    answers["m"] = lambda request: "odd"
    run = evaluate("fake:m", "parity", shots=1, sampler="random,similar", limit=3, out="r")
    Path("mine.jinja").write_text("my work")
    Path("other.json").write_text("{}")
    for options, cause in {
        "r -o p.json": "Choose one with --cell",
        "r --cell similar -o p.json": "other shots for each item",
        "r --cell random -o mine.jinja": "exists",
        "r --cell random -o p.txt": ".jinja or .json",
        "r --shots 3": "--shots",
        "r --item 999": "no item 999",
        "-t parity -o p.json": "work on a finished run",
    }.items():
        outcome = pbsg(f"prompt {options}")
        assert (outcome.status, cause in outcome.err) == (2, True), outcome.err
    assert Path("mine.jinja").read_text() == "my work"
    with pytest.raises(InputError, match="not a prompt's file"):
        load_prompt("other.json")
    with pytest.raises(InputError, match=r"needs the field 'number'\. The item has: 'numbr'"):
        load_prompt(run, cell="random").messages({"numbr": 1})

    def always_even(reply, choices):
        return "even"

    own = rescore(run, parser=always_even)
    with pytest.raises(InputError, match="always_even"):
        load_prompt(own, cell="random").read("odd", {"number": 1})
    assert load_prompt(own, cell="random", parser=always_even).read("odd", {"number": 1}) == "even"


def test_a_template_comes_with_the_commands_that_read_its_replies_alike(pbsg, answers):
    answers["m"] = lambda request: "Not odd. [even]" if len(request.question) % 2 else "Hm."
    answers["reader"] = lambda request: "odd"
    run = rescore(rescore(evaluate("fake:m", "parity", limit=12), regex="Not"), regex=r"\[(\w+)")
    run = rescore(run, extract="fake:reader,max_tokens=9,seed=1", out="r")
    written = pbsg("prompt r -o p.jinja --json").json
    assert len(written["then"]) == 2
    assert written["then"][0] in pbsg("prompt r -o p.jinja").out
    pbsg("run -m fake:m -t parity --limit 12 --offline", *shlex.split(written["use"]))
    for command in written["then"]:
        assert pbsg(*shlex.split(command)[1:]).status == 0
    ours, theirs = (
        [(item["prediction"], item["keys"]) for item in each.items()]
        for each in (run, load_run("latest"))
    )
    assert ours == theirs


def test_a_prompt_that_lost_shots_is_shown_as_sent_and_says_so(provider, pbsg):
    write_items(1, shot_words=400)
    provider.context_tokens = 700
    pbsg(f"run -m {GPT} -t boolq --data data --shots 3 --out cut")
    [shown] = pbsg("prompt cut --json").json
    assert (shown["messages"], shown["shots_used"]) == (provider.calls[-1].messages, 1)
    assert "went with 1 of its shots" in pbsg("prompt cut").out
