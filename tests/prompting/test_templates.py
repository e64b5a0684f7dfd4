"""Templates: the fixed contract, errors, inheritance, variation and limits."""

from pathlib import Path

import pytest

from promptbench_sg import InputError
from promptbench_sg.core.task import Example, Task
from promptbench_sg.prompting.library import Library
from promptbench_sg.prompting.template import Template
from promptbench_sg.prompting.vary import MAX_FORMATS, Variant
from promptbench_sg.tasks.registry import BENCHMARKS, find_task

BOOLQ = find_task("boolq")
ITEM = Example("7", {"passage": "P: {{ x }}\nText: q", "question": "why", "items": "many"}, "true")


def render(text, task=BOOLQ, item=ITEM, variant=None, **options):
    Path("mine.jinja").write_text(text, **options)
    return Template(Library().find(task, "mine.jinja"), task, variant).render(item)


@pytest.mark.parametrize(
    "settings",
    [
        '{% set choices = {"true": question, "false": "no"} %}',
        '{% set choices = {"true": "a", "false": "no"} %}'
        '{% if question == "b" %}{% set choices = {"true": "b", "false": "no"} %}{% endif %}',
        '{% set yes = question %}{% set choices = {"true": yes, "false": "no"} %}',
        '{% set choices, other = {"true": question, "false": "no"}, 1 %}',
        '{% macro choice(label) %}{{ question if label == "true" else "no" }}{% endmacro %}',
    ],
)
def test_a_setting_that_depends_on_the_item_is_read_for_each(settings):
    Path("mine.jinja").write_text(settings + "Well?")
    template = Template(Library().find(BOOLQ, "mine.jinja"), BOOLQ)
    items = [Example(word, {"question": word}) for word in "ab"]
    assert [template.render(item).question.choices["true"] for item in items] == ["a", "b"]


def test_every_task_has_its_library():
    for task in (each.task for each in BENCHMARKS.values()):
        names = Library().names(task)
        assert {"classic", "instruct", "question"} <= set(names)
        assert task.suite == "glue" or {"cloze", "lettered", "reasoning"} <= set(names)


# Read off the data by eye: (task, split, a known item, template, the word that must follow it).
@pytest.mark.parametrize(
    ("task", "shot", "cue", "classic", "instruct"),
    [
        ("boolq", 1, "does sourdough use wild yeast", "yes", "yes"),
        ("boolq", 3, "do bats lay eggs", "no", "no"),
        ("cb", 0, "the door was unlocked", "True", "entailment"),
        ("cb", 1, "the shop is open late", "False", "contradiction"),
        ("copa", 1, "butter by the stove", " it melted.", "B"),
        ("multirc", 0, "Apples", "yes", "yes"),
        ("multirc", 1, "A map", "no", "no"),
        ("record", 0, "Ida Marsh won", "  - The winner's medal went to Ida Marsh.", "Ida Marsh"),
        ("rte", 3, "No passenger was injured", "True", "yes"),
        ("wic", 2, "key to the shed", "yes", "yes"),
        ("wsc", 0, "flying too low", "yes", "yes"),
    ],
)
def test_a_known_item_shows_the_right_word_as_a_shot(
    pbsg, sample, task, shot, cue, classic, instruct
):
    shown = pbsg(
        f"prompt -t {task} --template classic,instruct --form chat --json --shot-ids {shot} --data",
        sample,
    )
    for prompt, word in zip(shown.json, (classic, instruct), strict=True):
        question, answer = prompt["messages"][-3:-1]
        assert (cue in question["content"], answer["content"]) == (True, word)


YES = {"yes", "true", "right", "identical", "entailment", "positive"}
TRUE_LABELS = {"true", "entailment", "acceptable", "positive", "equivalent", "duplicate"}
FIRST_OPTION = {
    "Yes",
    "It is true",
    "The text supports it",
    "The text establishes the claim",
    "One sense in both",
    "x",
}


@pytest.mark.parametrize("name", [n for n in BENCHMARKS if n not in ("copa", "record", "stsb")])
def test_no_template_inverts_its_labels(name):
    task = find_task(name)
    item = Example("0", dict.fromkeys(task.text_fields, "x"))
    for template in Library().names(task):
        question = Template(Library().find(task, template), task).render(item).question
        for label, text in question.choices.items():
            affirms = (
                question.aliases[label] in FIRST_OPTION if question.aliases else text.lower() in YES
            )
            assert affirms == (label in TRUE_LABELS), (template, label)


def test_the_bytes_of_both_forms(pbsg, sample):
    Path("t.jinja").write_text(
        '{% set instruction = "Be brief." %}\n{% set choices = {"true": "Y ", "false": "N"} %}\n'
        '{% set separator = "=" %}\n{% set shot_separator = "|" %}\n'
        "  {% if true %}\n {{ question[:7] }} \n  {% endif %}\n?\n"
    )
    text, chat = pbsg(
        "prompt -t boolq --template t.jinja --shots 2 --sampler first --form text,chat --json",
        "--data",
        sample,
    ).json
    assert text["prompt"] == "Be brief.| does th \n?=N| does so \n?=Y | is harr \n?"
    assert text["choices"] == {"true": "=Y ", "false": "=N"}
    assert [tuple(message.values()) for message in chat["messages"]] == [
        ("system", "Be brief."),
        ("user", " does th \n?"),
        ("assistant", "N"),
        ("user", " does so \n?"),
        ("assistant", "Y "),
        ("user", " is harr \n?"),
    ]


def test_fields_stay_text_and_labels_name_themselves():
    question = render("{{ passage }} {{ item.items }}").question
    assert question.text == "P: {{ x }}\nText: q many"
    assert question.choices == {"true": "true", "false": "false"}
    assert render("{% set choices = {true: 1, 'FALSE': 0} %}?").question.choices == {
        "true": "1",
        "false": "0",
    }


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_template_saved_on_windows_is_the_same(encoding):
    text = '{% set instruction = "é" %}\n“{{ question }}”\nA:\n'
    assert render(text, encoding=encoding, newline="\r\n") == render(text, encoding="utf-8")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\n{{ pasage }}", r"mine\.jinja, line 2 .*'pasage'\. Did you mean 'passage'"),
        ("{{ item.quesion }}", "Did you mean 'question'"),
        ("{{ label }}", "unknown field 'label'"),
        ("{{ item.gold }}", "unknown field 'gold'"),
        ("{{ item._fields }}", "unsafe"),
        ("a\n\n{% if %}", r"mine\.jinja, line 3"),
        ("{{ question | nofilter }}", "nofilter"),
        ('{% set choices = {"true": "yes"} %}?', "no text for the label 'false'"),
        ('{% set choices = {"true": "Yes", "false": "yes "} %}?', "share the choice"),
        ('{% set choices = {"true": yes, "false": "no"} %}?', "unknown field 'yes'"),
        ('{% set choices = ["yes", "no"] %}?', "must map labels"),
        ('{% set instructions = "x" %}?', "Did you mean 'instruction'"),
        ("{% set max_tokens = 0 %}?", "max_tokens"),
        ("{# nothing #}", "empty"),
        ("{{ ''.__class__.__mro__ }}", "unsafe"),
        ('{% include "../secret" %}', "outside the template folders"),
        ('{% include "mine.jinja" %}', "includes itself"),
        ('{% extends "boolq/clasic.jinja" %}', "Did you mean 'boolq/classic.jinja'"),
        ("{{ [1, 2] | random }}", "random"),
    ],
)
def test_mistakes_are_explained(text, message):
    with pytest.raises(InputError, match=message):
        render(text)


@pytest.mark.parametrize(
    "text",
    [
        "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}x",
        "{{ 'a' * 10**10 }}",
        "{{ 9 ** (9 ** 9) }}",
        "{% set n = namespace(s='ab') %}"
        "{% for _ in range(60) %}{% set n.s = n.s ~ n.s %}{% endfor %}x",
        "{% set n = namespace(s=[1]) %}"
        "{% for _ in range(60) %}{% set n.s = [n.s, n.s] %}{% endfor %}{{ n.s }}",
        "{% macro f(n) %}{{ f(n) }}{% endmacro %}{{ f(1) }}",
        "{% macro f(n) %}{% if n %}{{ f(n-1) }}{{ f(n-1) }}{% endif %}{% endmacro %}{{ f(60) }}",
        "{% set s = 'a' * 9000000 %}{% for _ in range(9999) %}{{ s }}{% endfor %}",
        "{{ 'a'.ljust(10**11) }}",
        "{{ 'a' | center(10**11) }}",
        "{{ '%99999999999d' % 1 }}",
        "{{ '{:>99999999999}'.format(1) }}",
        "{% set s = 'a' * 1000000 %}{{ s.replace('a', s) }}",
        "{% set s = 'a' * 1000000 %}{{ s | join(s) }}",
        "{{ " + "(" * 5000 + "1" + ")" * 5000 + " }}",
        "{% if true %}" * 300 + "{% endif %}" * 300,
        "x" * 2_000_000,
    ],
    ids=range(17),
)
def test_runaway_templates_are_stopped(text):
    with pytest.raises(InputError, match=r"more than|without end|too deeply|larger than"):
        render(text)


def test_a_child_wins_over_the_template_it_extends():
    child = render(
        '{% extends "boolq/instruct.jinja" %}{% set choices = {"true": "ja", "false": "nein"} %}'
    )
    parent = render('{% extends "instruct" %}')
    assert child.question.choices == {"true": "ja", "false": "nein"}
    assert (child.instruction, child.question.text) == (parent.instruction, parent.question.text)
    Path("base.jinja").write_text(
        '{% set word = "old" %}{% set instruction = word %}{% block b %}1{% endblock %}{{ word }}'
    )
    own = render(
        '{% extends "base.jinja" %}{% set word = "new" %}{% block b %}{{ super() }}2{% endblock %}'
    )
    assert (own.instruction, own.question.text) == ("new", "12new")


def test_an_own_folder_adds_to_and_overrides_the_library(pbsg, sample):
    Path("own/boolq").mkdir(parents=True)
    Path("own/boolq/classic.jinja").write_text(
        '{% extends "classic" %}{% set instruction = "Mine." %}'
    )
    Path("own/boolq/typo.jinja").write_text("{{ pasage }}")
    Path("own/boolq/same.jinja").write_text("Well?")
    assert (
        pbsg("prompt -t boolq --template-dir own --json --data", sample)
        .json[0]["prompt"]
        .startswith("Mine.\n\nHarrow")
    )
    checked = pbsg("templates check -t boolq --template-dir own --json --data", sample)
    assert checked.status == 2
    assert {row["template"] for row in checked.json if row["problems"]} == {"typo", "same"}
    assert "Did you mean 'passage'" in checked.err


def test_the_library_checks_out_on_the_real_data(pbsg, real_data):
    checked = pbsg(
        "templates check -t superglue,glue,axb,axg,ax --limit 700 --json --data", real_data
    )
    assert (checked.status, checked.err) == (0, "")
    assert all(row["items"] and row["characters"][0] > 0 for row in checked.json)


def test_format_variants_are_distinct_and_leave_the_item_alone():
    text = "Passage: {{ passage }}\nQuestion: {{ question }}?\nAnswer:"
    bodies = [
        render(text, variant=Variant("format", n + 1)).question.text for n in range(MAX_FORMATS)
    ]
    assert len({*bodies, render(text).question.text}) == MAX_FORMATS + 1
    assert all(ITEM.fields["passage"] in body and "answer" in body.lower() for body in bodies)


def test_letters_follow_their_options_when_the_order_varies():
    task = Task("quiz", ("accuracy",))
    item = Example("0", {}, labels=tuple(f"option {n}" for n in range(28)))
    text = "{% set menu = lettered(labels) %}{% set choices = menu.choices %}{{ menu }}"
    questions = [render(text, task, item, Variant("order", n)).question for n in (0, 1, 30)]
    assert questions[0].choices["option 27"] == "AB"
    assert len({question.text for question in questions}) == 3
    for question in questions:
        assert {f"{letter}. {label}" for label, letter in question.choices.items()} == set(
            question.text.split("\n")
        )


@pytest.mark.parametrize(
    "parent",
    [
        "{% set instruction = 'old' %}",
        "{% if false %}{% elif question %}{% set instruction = 'old' %}{% endif %}",
        "{% set other, instruction = 1, 'old' %}",
        "{% set instruction %}old{% endset %}",
    ],
)
@pytest.mark.parametrize(
    ("child", "expected"),
    [
        ("{% set instruction = 'new' %}", "new"),
        ("{% if question %}{% set instruction = 'new' %}{% endif %}", "new"),
        ("{% if not question %}{% set instruction = 'new' %}{% endif %}", "old"),
        ("{% set instruction, more = 'new', 1 %}", "new"),
    ],
)
def test_a_child_wins_however_either_sets_it(parent, child, expected):
    Path("base.jinja").write_text(parent + "{{ instruction }}")
    Path("middle.jinja").write_text('{% extends "base.jinja" %}')
    rendered = render('{% extends "middle.jinja" %}' + child)
    assert (rendered.instruction, rendered.question.text) == (expected, expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{{ question.strip }}", "prints <built-in method"),
        ("{{ item }}", "prints <"),
        ("{% set instruction = '' ~ labels | map('upper') %}x", "prints <"),
        ("{{ [nope] }}", "unknown field 'nope'"),
    ],
)
def test_no_python_object_reaches_a_prompt(text, cause):
    with pytest.raises(InputError, match=cause):
        render(text)
