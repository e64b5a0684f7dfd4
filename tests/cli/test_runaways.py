"""Small files that would run away. Each is refused, in a process with little memory and time."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from helpers.hosted import GPT, command, write_items

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (1500 << 20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
from promptbench_sg.cli import main
sys.exit(main())
"""
DOUBLING = "{% set a %}{{ a }}{{ a }}{% endset %}" * 40
TEMPLATES = [
    "{{ 5|round(-999999999) }}",
    "{{ (5).__round__(-999999999) }}",
    "{{ (1).to_bytes(2900000000, 'big') }}",
    "{{ '%*d' % (2500000000, 1) }}",
    "{{ '%.*f'|format(2000000000, 1.0) }}",
    "{{ '%2500000000d' % 1 }}",
    "{{ '{:{}}'.format(1, '2500000000') }}",
    "{{ '{:{}{}}'.format(1, 25000, 10000) }}",
    "{{ ('{0}' * 50000).format('a' * 100000) }}",
    "{{ '%*d'.encode() % (2500000000, 1) }}",
    "{{ [1]|tojson(indent=900000000) }}",
    "{{ (range(50000)|list)|tojson(indent=100000) }}",
    "{{ ('\\n' * 100000)|indent('a' * 100000, blank=true) }}",
    "{{ ('a' * 100000).translate({97: 'b' * 100000}) }}",
    "{{ ('a' * 100000)|replace('', 'b' * 100000) }}",
    "{{ ('a ' * 50000)|wordwrap(1, wrapstring='b' * 100000) }}",
    "{{ range(50000)|map('string')|join('a' * 100000) }}",
    "{{ range(50000)|map('center', 100000)|list }}",
    "{{ 'a'.encode() * 100000 * 100000 }}",
    "{% for _ in range(1000) %}{{ ('<>' * 100000)|striptags }}{% endfor %}",
    "{% set a = 'ab' %}" + DOUBLING + "{{ a }}",
    "{% set a = '𝄞' * 190000 %}" + "{{ a }}" * 3000,
    "{% set a = '𝄞' * 190000 %}{{ " + " ~ ".join(["a"] * 3000) + " }}",
    "{% set a = ['𝄞' * 190000] %}{% set b %}" + "{{ a }}" * 3000 + "{% endset %}",
    "{% set a = 1 %}" + "{% set a = {1: a, 2: a}.values() %}" * 40 + "{{ a }}",
    "{% macro m(a, n) %}{{ m(a, n - 1) ~ m(a, n - 1) if n else a }}{% endmacro %}{{ m('', 60) }}",
]


def capped(*arguments):
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    words = [sys.executable, "-c", CAPPED, *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, env=environment, timeout=300)


def test_no_template_runs_away():
    write_items(1)
    files = [Path(f"{n}.jinja") for n in range(len(TEMPLATES))]
    for file, text in zip(files, TEMPLATES, strict=True):
        file.write_text(text + "{{ question }}")
    done = capped("templates", "check", *files, "-t", "boolq", "--data", "data", "--json")
    assert done.returncode == 2, done.stderr
    for text, row in zip(TEMPLATES, json.loads(done.stdout), strict=True):
        [problem] = row["problems"]
        assert any(x in problem for x in ("build", "for one item", "unsafe")), text[:80]


def test_templates_that_draw_on_one_another_twice_over_are_refused(pbsg):
    write_items(1)
    Path("0.jinja").write_text("{{ question }}")
    for n in range(1, 40):
        Path(f"{n}.jinja").write_text(f'{{% include "{n - 1}.jinja" %}}' * 2)
    done = capped("prompt", "-t", "boolq", "--data", "data", "--template", "39.jinja")
    assert (done.returncode, "draws on" in done.stderr) == (2, True)


def test_honest_work_on_a_long_item_is_allowed(pbsg):
    rows = [{"text": "some words\n" * 40_000, "sum": 1234567890, "label": x} for x in "ab"]
    Path("long.jsonl").write_text("\n".join(map(json.dumps, rows)))
    template = (
        "{{ text|indent(4)|replace('some words', 'other words' * 3)|truncate(900000) }} "
        "{{ '{:,}'.format(sum|int) }} {{ '%*d' % (4, 1) }} {{ sum|int|round(2) }} "
        "{{ text.split()|length }}"
    )
    outcome = pbsg("prompt -t long.jsonl --template", template)
    assert "1,234,567,890    1 1234567890 80000" in outcome.out, outcome.err


@pytest.fixture
def run(provider, pbsg):
    provider.reply = lambda call: "a" * 900 + "!"
    write_items(3)
    pbsg(f"{command(GPT)} --out run")
    return Path("run")


@pytest.mark.parametrize(
    ("step", "said"),
    [
        ({"regex": "(a|aa)+$"}, "takes too long"),
        ({"regex": "((a{999}){999}){999}"}, "too many repeats"),
        ({"vote": ["model"]}, "damaged"),
        ({"vote": ["anything"]}, "damaged"),
        ({"normalize": "anything"}, "damaged"),
    ],
)
def test_a_packs_steps_are_checked(run, pbsg, step, said):
    pbsg("pack run -o ours.zip")
    with zipfile.ZipFile("ours.zip") as ours, zipfile.ZipFile("theirs.zip", "w") as theirs:
        described = json.loads(ours.read("pack.json"))
        described["manifest"]["rescored"] = [step]
        theirs.writestr("pack.json", json.dumps(described))
        theirs.writestr("responses.jsonl.gz", ours.read("responses.jsonl.gz"))
    outcome = pbsg("run theirs.zip --data data")
    assert (outcome.status, said in outcome.err) == (2, True), outcome.err


@pytest.mark.parametrize("name", ["items.jsonl", "prompts.jsonl", "fields.jsonl", "summary.json"])
@pytest.mark.parametrize("kind", ["device", "pipe"])
def test_a_runs_file_must_be_a_file(run, pbsg, name, kind):
    (run / name).unlink()
    os.mkfifo(run / name) if kind == "pipe" else (run / name).symlink_to("/dev/zero")
    outcome = pbsg("show run")
    assert (outcome.status, f"{name} is not a file" in outcome.err) == (2, True)


@pytest.mark.parametrize("counted", [True, False], ids=["today's", "with no count"])
def test_fields_that_are_cut_short_are_noticed(run, pbsg, counted):
    if not counted:
        stored = json.loads((run / "run.json").read_text())
        del stored["fields"]
        (run / "run.json").write_text(json.dumps(stored))
    whole = (run / "fields.jsonl").read_text()
    for kept in [whole[:-9], whole.splitlines(True)[0], *([""] if counted else [])]:
        (run / "fields.jsonl").write_text(kept)
        outcome = pbsg("show run --only all")
        assert (outcome.status, "fields.jsonl" in outcome.err) == (2, True)


@pytest.mark.parametrize(
    "body", ["raise SystemExit(1)", "raise SystemExit('no')", "raise GeneratorExit"]
)
def test_no_crash_has_the_gates_status(run, body):
    Path("mine.py").write_text(f"def read(reply, choices):\n    {body}\n")
    done = capped("rescore", "run", "--parser", "mine.py:read")
    assert (done.returncode, "crashed" in done.stderr) == (70, True)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize(
    ("words", "statuses"), [("tasks >&- 2>&-", {0}), ("show none 2>/dev/full", {70, 120})]
)
def test_nor_has_a_command_that_cannot_print(words, statuses):
    done = subprocess.run(f"{sys.executable} -m promptbench_sg {words}", shell=True, timeout=300)
    assert done.returncode in statuses
