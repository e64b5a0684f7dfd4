"""`tune` on one file, with proposals, and what it says of ties and gains."""

import json
import re
import shutil
import zipfile
from pathlib import Path

import proposing
import pytest
from helpers.stand_ins import ASKED
from proposing import RULE, write_tickets

from promptbench_sg import InputError, load_prompt, rescore, run_experiment, tune
from promptbench_sg.plugin import Fault, Response

PROPOSE = "tune -m fake:m -t t.csv --propose fake:p --proposals 4"


def tickets_in(text):
    return set(re.findall(r"Ticket \d+-(\d+)", text))


@pytest.fixture
def scripted(answers):
    """A token is a word, and costs a thousandth of a cent."""

    def paid(model):
        def answer(request):
            words = len(request.text().split())
            return Response(model(request.text()), input_tokens=words, cost_usd=words * 1e-5)

        return answer

    write_tickets(Path("t.csv"), 180)
    answers.update(m=paid(proposing.sorter(True, skill=0.95)), p=paid(proposing.proposer))
    return answers


def test_a_hidden_rule_is_found_and_shown_on_items_that_played_no_part(pbsg, scripted):
    outcome = pbsg(PROPOSE, "--shots", "0,2", "--out", "r")
    assert outcome.status == 0
    assert "t: a clear gain. On 90 items" in outcome.out
    assert RULE in outcome.out
    summary = json.loads(Path("r/summary.json").read_text())
    [gain], [row] = summary["gains"], summary["results"]
    assert (gain["start"], gain["score"]) == ("plain, 0-shot", row["score"])
    assert gain["ci95"][0] > 10
    assert len(gain["fixed"]) - len(gain["broken"]) == round(0.9 * gain["difference"])
    assert gain["cost_per_item_usd"] == pytest.approx(row["cost_usd"] / 90)
    assert gain["cost_per_item_usd"] > gain["start_cost_per_item_usd"]

    final = {json.loads(line)["id"] for line in Path("r/items.jsonl").read_text().splitlines()}
    is_proposing = ["<current>" in request.question for request in ASKED]
    last = max(n for n, found in enumerate(is_proposing) if found)
    practice = set().union(*(tickets_in(request.question) for request in ASKED[: last + 1]))
    shots = set().union(*(tickets_in(request.prefix.text()) for request in ASKED))
    asked = set().union(*(tickets_in(request.question) for request in ASKED))
    raced = asked - practice - final
    sizes = summary["tuning"][0]["items"]
    assert [len(practice), len(raced), len(final)] == [
        sizes[x] for x in ("practice", "race", "final")
    ]
    assert (practice & final, shots & asked, len(shots | asked)) == (set(), set(), 180)
    assert summary["tuning"][0]["rounds"][-1]["items"] == len(raced)


def test_where_all_prompts_are_equal_a_gain_is_rarely_claimed():
    found = proposing.trials(34, has_hidden_rule=False, rows=100, proposals=3)
    assert found["claimed"] <= 6
    assert found["a proposal led"] > 40  # which the race alone would have called a gain


def test_proposals_keep_to_the_dry_run_and_the_budget_and_repeat_offline(pbsg, scripted):
    planned = pbsg(PROPOSE, "--dry-run", "--json").json
    assert not ASKED
    stopped = pbsg(PROPOSE, "--budget", "0.015", "--json")
    assert (stopped.status, stopped.json["results"]) == (3, [])
    assert stopped.json["tuning"][0]["winner"] is None
    first = pbsg(PROPOSE, "--json", "--out", "r").json
    assert len({request.text() for request in ASKED}) == len(ASKED) <= planned["usage"]["requests"]
    pbsg("cache export b.gz --run r")
    pbsg("cache import b.gz --cache new")
    for command in ("run", "tune"):
        again = pbsg(f"{command} r --cache new --offline --json")
        assert again.status == 0
        assert all(again.json[key] == first[key] for key in ("results", "tuning", "gains"))
    assert pbsg("pack r -o r.pack --with-data").status == 0
    Path("t.csv").unlink()
    assert pbsg("run r.pack --cache third --offline --json").json["gains"] == first["gains"]
    assert "gains" not in rescore("r", regex="billing").summary  # it would no longer be true


def test_the_dry_run_bounds_a_hosted_bill_even_with_the_longest_proposals(pbsg, provider):
    write_tickets(Path("t.csv"), 70)
    sort = proposing.sorter(True)

    def reply(call):
        if "<current>" not in call.prompt:
            return sort(call.prompt)
        return f"<instruction>{len(provider.calls)}{len(call.prompt)}{' word' * 395}</instruction>"

    provider.reply = reply
    Path("e.toml").write_text(
        'models = "openai:gpt-6-luna"\ntasks = "t.csv"\n'
        'propose = "anthropic:claude-haiku-5-5"\nproposals = 2\n'
    )
    planned = pbsg("tune e.toml --dry-run --json").json["usage"]
    summary = pbsg("tune e.toml --json").json
    assert len(summary["tuning"][0]["proposals"]) == 2
    assert summary["usage"]["cost_usd"] == pytest.approx(provider.bill)
    assert provider.bill <= planned["max_cost_usd"]


@pytest.mark.parametrize(
    ("reply", "kept", "warning"),
    [
        (
            'So.\n<instruction>\n{{ text }} \\ "é" %}\n</instruction> Done',
            '{{ text }} \\ "é" %}',
            "",
        ),
        ("Here:\n```text\nSort it.\n```", "Sort it.", ""),
        ("Sort it.", "Sort it.", ""),
        (Response("<instruction>Sort", finish="length"), None, "cut off"),
        ("word " * 500, None, "more than 2,000 characters"),
        ("<instruction> </instruction>", None, "empty"),
    ],
    ids=["tags", "code", "bare", "cut", "long", "empty"],
)
def test_a_proposal_is_plain_text_or_is_left_out(scripted, reply, kept, warning):
    scripted["p"] = lambda request: reply
    summary = tune("fake:m", "t.csv", propose="fake:p", proposals=2, holdout=12, limit=5).summary
    proposals = summary["tuning"][0].get("proposals", [])
    assert [each["instruction"] for each in proposals] == ([kept] if kept else [])
    assert warning in " ".join(summary["warnings"])
    if kept:
        assert kept in {request.prefix.instruction for request in ASKED}
    else:
        assert (summary["complete"], summary["gains"][0]["outcome"]) == (True, "unchanged")


def test_groups_and_duplicates_stay_in_one_half_however_the_file_is_sorted(answers):
    rows = [f"text {n % 70},g{n // 2},{'ab'[n % 2]}\n" for n in range(80)]
    Path("t.toml").write_text('val = "t.csv"\ngroup = "user"\n')
    answers["m"] = lambda request: "a"

    def final_texts(rows, **options):
        Path("t.csv").write_text("text,user,label\n" + "".join(rows))
        run = tune("fake:m", "t.toml", shots=[0, 1], **options)
        assert run.summary["results"][0]["partial"]
        return sorted(int(record.fields["text"][5:]) for record in run.results[0].records)

    final = final_texts(rows)
    assert 38 <= len(final) <= 42
    assert all(n ^ 1 in final and final.count(n) == (2 if n < 10 else 1) for n in final)
    assert final_texts(rows[::-1]) == final != final_texts(rows, sample_seed=1)
    assert final[-1] not in final_texts(rows, shot_ids=[final[-1]])


def test_no_twin_of_a_final_item_is_shown_to_the_proposer(scripted):
    lines = Path("t.csv").read_text().splitlines(keepends=True)
    Path("val.csv").write_text("".join(lines[:100]))
    Path("both.toml").write_text('train = "t.csv"\nval = "val.csv"\n')
    tune("fake:m", "both.toml", propose="fake:p", proposals=3)
    shown = set().union(*(tickets_in(r.question) for r in ASKED if "<current>" in r.question))
    assert min(map(int, shown)) >= 99


def test_a_tie_or_a_field_of_zeros_has_no_winner(pbsg, answers):
    command = "tune -m fake:m -t parity --holdout 20 --limit 9"
    answers["m"] = lambda request: "odd"
    assert "No winner: 2 candidates tie (0-shot; 1-shot)" in pbsg(command, "--shots", "0,1").out
    summary = pbsg(command, "--shots", "0,1", "--json").json
    assert summary["tuning"][0]["tied"] == ["0-shot", "1-shot"]
    assert summary["gains"][0]["outcome"] == "unchanged"
    assert "tied" not in pbsg(command, "--seeds", "0,1", "--json").json["tuning"][0]
    answers["m"] = lambda request: "hmm"
    command += " --shots 0,1 --cache-tag zero"
    assert "No winner: no candidate scored above 0" in pbsg(command).out
    outcome = pbsg(command, "--json")
    assert (outcome.status, outcome.json["tuning"][0]["winner"]) == (0, None)
    assert outcome.json["tuning"][0]["cell"] == outcome.json["results"][0]["cell"]


def test_a_task_files_own_template_is_the_start(scripted):
    Path("mine.jinja").write_text(f'{{% set instruction = "{RULE}" %}}{{{{ text }}}}')
    Path("t.toml").write_text('val = "t.csv"\ntemplate = "mine.jinja"\n')
    run = tune("fake:m", "t.toml", out="r")
    assert [(x["start"], x["outcome"]) for x in run.summary["gains"]] == [("mine", "unchanged")]
    assert run_experiment("r", offline=True).summary["tuning"] == run.summary["tuning"]


def test_what_a_release_without_the_starting_prompts_replies_stored_still_repeats(pbsg, answers):
    def answer(request):
        number = int(request.question.split()[0])
        if not request.prefix.shots:
            return "odd" if number >= 1000 else Fault("item", "Not asked then")
        return ("even", "odd")[number % 2]

    answers["m"] = answer
    command = "tune -m fake:m -t parity --shots 0,1 --holdout 20 --limit 9 --json"
    first = pbsg(command, "--out", "r")
    assert (first.status, len(first.json["results"]), "gains" in first.json) == (3, 1, False)
    offline = pbsg(command, "--offline")
    assert (offline.status, "no gain was tested" in offline.err) == (0, True)
    manifest = json.loads(Path("r/run.json").read_text())
    del manifest["tuned"]["has_start"]
    Path("r/run.json").write_text(json.dumps(manifest))
    assert run_experiment("r").summary["usage"]["requests"] == 0


def test_a_tuned_suite_is_tested_as_a_whole_and_submitted_with_its_diagnostics(
    pbsg, answers, sample
):
    shutil.copytree(sample, "data")
    for path in Path("data").glob("*/train.jsonl"):
        path.write_text(path.read_text() * 6)
        shutil.copy(path.with_name("val.jsonl"), path.with_name("test.jsonl"))
    Path("data/AX-g").mkdir()
    shutil.copy("data/RTE/val.jsonl", "data/AX-g/AX-g.jsonl")
    answers["m"] = lambda request: "A" if "\nA. " in request.question else "hmm"
    command = "tune -m fake:m -t superglue,axg --data data --template instruct,lettered --json"
    summary = pbsg(command, "--out", "r").json
    assert [row["template"] for row in summary["results"] if row["task"] in ("rte", "axg")] == [
        "lettered"
    ] * 2
    suite, *tasks = summary["gains"]
    assert (suite["task"], len(tasks)) == ("superglue", 8)
    assert suite["score"] == pytest.approx(summary["tuned_suites"][0]["score"])
    assert load_prompt("r", task="axg").choices({"premise": "p", "hypothesis": "h"})
    assert f"{suite['score']:.1f} [" in pbsg("report r --format md").out.splitlines()[2]
    assert pbsg("submit r -o s.zip --allow-partial").status == 0
    assert len(zipfile.ZipFile("s.zip").namelist()) == 9
    with pytest.raises(InputError, match="Add rte"):
        tune("fake:m", "axg", data="data")


def test_what_cannot_be_tuned_is_refused_before_any_request(pbsg, scripted):
    write_tickets(Path("few.csv"), 40)
    Path("varies.jinja").write_text('{% set instruction = "Sort " ~ text %}Team:')
    for options, cause in {
        "-t t.csv": "add --propose",
        "-t few.csv --propose fake:p": "too few training items",
        "-t t.csv --propose fake:p --template varies.jinja": "differs between the items",
        "-t t.csv --shots 0,1 --proposals 3": "--propose",
        "-t t.csv --propose nonsense": "PROVIDER:NAME",
    }.items():
        outcome = pbsg(f"tune -m fake:m {options}")
        assert (outcome.status, cause in outcome.err) == (2, True), outcome.err
    assert not ASKED
