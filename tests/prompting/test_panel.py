"""The panel, and one idea over every task: system texts, a parent's settings and globs."""

import hashlib
import shutil
from pathlib import Path

import pytest
from helpers.stand_ins import ASKED

from promptbench_sg import InputError, evaluate, run_experiment
from promptbench_sg.core.cell import Cell, cell_names
from promptbench_sg.core.suites import suite_tasks
from promptbench_sg.prompting.library import PANEL_NAMES, SHIPPED, Library
from promptbench_sg.prompting.template import Template
from promptbench_sg.scoring import parsing
from promptbench_sg.tasks.registry import find_task

SIX = ["classic", "cloze", "instruct", "lettered", "question", "reasoning"]


def test_the_panel_never_changes():
    files = sorted(SHIPPED.glob("*/panel/*"))
    content = b"".join(f"{f.parts[-3]}/{f.name}".encode() + f.read_bytes() for f in files)
    assert len(files) == 8 * len(PANEL_NAMES) == 80
    assert hashlib.sha256(content).hexdigest()[:16] == "9f84c8e3042beeb7"


@pytest.mark.parametrize("name", suite_tasks("superglue"))
def test_the_panel_differs_in_wording_and_answers_and_each_answer_is_read(name, sample):
    task = find_task(name)
    item = task.load("val", sample).examples[0]
    questions = [Template(Library().find(task, n), task).render(item).question for n in PANEL_NAMES]
    assert len({question.text for question in questions}) == 10
    answers = {tuple(map(str.lower, question.choices.values())) for question in questions}
    assert len(answers) >= (4 if name == "record" else 7)
    for question in questions:
        for label, text in question.choices.items():
            assert task.answer.read(text, question, parsing) == label


# What each template's wording makes the right answer, for a known item of the sample.
@pytest.mark.parametrize(
    ("task", "shot", "words"),
    [
        ("boolq", 1, "Yes yes true B affirmative yes True correct 1 CONFIRMED"),
        ("cb", 1, "No no false A contradiction disagree False incorrect 2 REFUTED"),
        ("copa", 1, "It_melted. second false A Y It_melted. B correct 2 TOP"),
        ("multirc", 0, "Yes yes true B accept right True correct 1 VALID"),
        ("rte", 3, "Yes yes true B valid right True correct 1 SUPPORTED"),
        ("wic", 2, "Yes no true B together same True correct 1 MATCH"),
        ("wsc", 0, "Yes yes true B same right True correct 1 MATCH"),
    ],
)
def test_the_panel_gives_each_label_the_word_that_means_it(pbsg, sample, task, shot, words):
    shown = pbsg(
        f"prompt -t {task} --template panel --form chat --json --shot-ids {shot} --data", sample
    )
    assert [
        each["messages"][-2]["content"].replace(" ", "_") for each in shown.json
    ] == words.split()


def test_all_keeps_its_members(pbsg, sample):
    Path("own/cb/panel").mkdir(parents=True)
    Path("own/cb/mine.jinja").write_text("{{ premise }}")
    Path("own/cb/panel/direct.jinja").write_text("{{ premise }}")

    def names(*options):
        return [p["template"] for p in pbsg("prompt -t cb --json --data", sample, *options).json]

    assert names("--template", "all") == SIX
    assert names("--template", "all", "--template-dir", "own") == sorted([*SIX, "mine"])
    assert names("--template", "panel", "--template-dir", "own") == list(PANEL_NAMES)
    Path("own/cb/panel.jinja").write_text("{{ premise }}")
    assert names("--template", "panel", "--template-dir", "own") == ["panel"]
    assert "SuperGLUE's tasks" in pbsg("templates -t sst2 --template panel").err


def test_globs_match_names_and_files_and_a_run_repeats_without_them(answers, sample):
    answers["m"] = lambda request: [-1.0 - n for n, _ in enumerate(request.choices)]
    Path("ideas [1]").mkdir()
    for name in "ba":
        Path(f"ideas [1]/{name}.jinja").write_text(name + "{{ premise }}")
    asked = "c*,panel-ex*,ideas [1]/*.jinja"
    run = evaluate("fake:m", "cb", template=asked, data=sample, scoring="logit", out="run")
    names = ["classic", "cloze", "panel-exam", "panel-expert", "a", "b"]
    assert [row["template"] for row in run.rows()] == names
    shutil.rmtree("ideas [1]")
    assert run_experiment("run", offline=True).rows() == run.rows()
    for pattern, message in (("z*", "unknown template 'z\\*'"), ("x/*.jinja", "No template file")):
        with pytest.raises(InputError, match=message):
            evaluate("fake:m", "cb", template=pattern, data=sample)


def test_one_file_builds_on_every_tasks_instruction(pbsg, sample):
    Path("judge.jinja").write_text(
        '{% extends "instruct" %}{% set instruction = "Judge. " ~ parent.instruction %}'
    )
    Path("strict.jinja").write_text(
        '{% extends "judge" %}{% set instruction %}{{ parent.instruction }} Now.{% endset %}'
    )
    Path("mine.csv").write_text("text,label\nfine,good\nawful,bad\n")
    for tasks, usual in (("superglue", "instruct"), ("mine.csv", "plain")):
        command = f"prompt -t {tasks} --form chat --json --template"
        parents = pbsg(command, usual, "--data", sample).json
        children = pbsg(command, "strict.jinja", "--data", sample).json
        for parent, child in zip(parents, children, strict=True):
            *system, question = (message["content"] for message in parent["messages"])
            expected = [f"Judge. {''.join(system)} Now.", question]
            assert [message["content"] for message in child["messages"]] == expected
            assert child["choices"] == parent["choices"]
    Path("bare.jinja").write_text(
        '{% extends "instruct" %}{% set instruction = instruction ~ "!" %}'
    )
    assert "parent.instruction" in pbsg("prompt -t cb --template bare.jinja --data", sample).err


def test_a_field_named_parent_is_still_the_field(pbsg):
    Path("mine.csv").write_text("parent,label\nAda,good\nBo,bad\n")
    Path("t.jinja").write_text('{% extends "plain" %}{% set instruction = parent %}')
    assert (
        pbsg("prompt -t mine.csv --template t.jinja --json").json[0]["prompt"].startswith("Ada\n")
    )


def test_system_texts_are_an_axis_and_an_empty_one_is_the_run_without(answers, sample):
    answers["m"] = lambda request: "yes"
    options = {"data": sample, "scoring": "generate", "form": "chat", "limit": 1}
    before = evaluate("fake:m", "boolq", **options).summary["results"][0]
    instruction = ASKED.pop().prefix.instruction
    Path("sub").mkdir()
    Path("sub/long.txt").write_bytes("@home, be très\r\ncareful.\r\n".encode("utf-8-sig"))
    Path("sub/e.toml").write_text(
        'models = ["fake:m"]\ntasks = ["boolq"]\nsystem = ["", "Be brief, please.", "@long.txt"]'
    )
    run = run_experiment("sub/e.toml", out="run", **options)
    texts = ["Be brief, please.", "@home, be très\ncareful."]
    assert [r.prefix.instruction for r in ASKED] == [f"{t}\n\n{instruction}" for t in texts]
    assert run.summary["results"][0] == before and "system" not in before
    assert [row["system"] for row in run.summary["results"][1:]] == texts
    shutil.rmtree("sub")
    assert run_experiment("run", offline=True).rows() == run.rows()
    with pytest.raises(InputError, match=r"gone\.txt"):
        evaluate("fake:m", "boolq", system="@gone.txt", **options)


def test_long_system_texts_that_start_alike_get_short_distinct_names():
    texts = [None, "Be brief.", *(f"You are a careful and patient {x}." * 9 for x in "ab")]
    names = cell_names([Cell("m", "t", system=text) for text in texts])
    assert names[:2] == ["no system text", 'system "Be brief."']
    assert len(set(names)) == 4 and max(map(len, names)) < 45


def test_fixed_shots_come_first_and_never_give_an_item_its_answer(answers):
    answers["m"] = lambda request: "odd"
    text = '{% set fixed_shots = [["0 is", "even"], ["-1 is", "odd"]] %}{{ number }} is'
    evaluate("fake:m", "parity", template=text, scoring="generate", shots=1, sampler="first")
    shots = {request.question: [body for body, _ in request.prefix.shots] for request in ASKED}
    assert shots["0 is"] == ["-1 is", "1000 is"]
    assert shots["1 is"] == ["0 is", "-1 is", "1000 is"]
