"""An item's gold reaches its prompt neither through a column nor through a shot."""

import random

import pytest
from helpers import stand_ins
from helpers.own_tasks import CASES, examples, own_task, task_file, warnings, write
from helpers.tables import workbook

from promptbench_sg import InputError, evaluate
from promptbench_sg.tasks.own import load_task


def leaks(task):
    return {".".join(leak.path): leak.certain for leak in task.load("val", None).leaks}


def test_a_rationale_is_refused_before_anything_is_sent(answers):
    answers["m"] = lambda request: "A"
    with pytest.raises(
        InputError, match=r"""'rationale' gives the answer.*hide = \["rationale"]"""
    ):
        evaluate("fake:m", str(CASES / "leak.toml"))
    assert stand_ins.ASKED == []


@pytest.mark.parametrize(
    ("setting", "template", "is_shown", "is_remarked"),
    [
        ('hide = ["rationale"]', "", False, False),
        ('show = ["rationale"]', "", True, False),
        ("", "{{ question }}", False, False),
        ("", "{{ question }} {{ rationale }}", True, True),
    ],
)
def test_the_ways_on(answers, setting, template, is_shown, is_remarked):
    answers["m"] = lambda request: "A"
    settings = f'choices = "options"\nlabel = "correct"\n{setting}'
    path = task_file((CASES / "leak.jsonl").read_text(), settings, "a.jsonl")
    options = {"template": str(write("t.jinja", template))} if template else {}
    run = evaluate("fake:m", str(path), **options)
    assert ("Double it" in stand_ins.ASKED[0].question) == is_shown
    assert any("rationale" in warning for warning in run.summary["warnings"]) == is_remarked


NAMES = ["negative", "neutral", "positive"]
DRAW = random.Random(0)
CLASSES = [DRAW.randrange(3) for _ in range(90)]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        (lambda n, k: NAMES[k].upper(), True),
        (lambda n, k: k, True),
        (lambda n, k: [1, 3, 5][k] if n % 2 else [2, 3, 4][k], True),
        (lambda n, k: f"Having read it {n} times, I find it {NAMES[k]}.", True),
        (lambda n, k: f"Label: {NAMES[k]}. Checked by editor {n}.", True),
        (lambda n, k: NAMES[k if n % 6 else k - 1], False),
        (lambda n, k: f"{NAMES[k]}/{n}.txt", False),
        (lambda n, k: f"One might call it {NAMES[k]} on the whole, given points {n} and 2", False),
        (lambda n, k: k + n / 100, False),
        (lambda n, k: n, None),
        (lambda n, k: "positive", None),
        (lambda n, k: NAMES[n % 3], None),
        (lambda n, k: f"Is item {n} negative, neutral or positive?", None),
    ],
)
def test_kinds_of_leak(cell, expected):
    rows = [
        {"text": f"A fairly long review, number {n}", "extra": cell(n, k), "label": NAMES[k]}
        for n, k in enumerate(CLASSES)
    ]
    assert leaks(own_task(rows)).get("extra") == expected


def test_a_column_that_follows_the_commonest_label_is_no_leak():
    rows = [
        {"text": f"a b {n}", "guess": "no", "label": "no" if n % 20 else "yes"} for n in range(400)
    ]
    assert leaks(own_task(rows)) == {}


def test_leaks_of_the_other_kinds_of_answer():
    cities = [f"Town{letter}{other}" for letter in "abcdef" for other in "ghijk"]
    rows = [
        {
            "passage": f"The mill of region {n} stands in {city}.",
            "notes": f"We went from {city} to the coast.",
            "question": f"Where is mill {n}?",
            "solution": f"It must be {city}, as the map shows.",
            "label": city,
        }
        for n, city in enumerate(cities)
    ]
    assert leaks(own_task(rows, 'answer = "text"')) == {"solution": True}
    rows = [{"text": f"a b {n}", "percent": n * 2.5, "label": n / 8} for n in range(40)]
    assert leaks(own_task(rows, "range = [0, 5]")) == {"percent": True}
    rows = [{"q": f"Which is {n}?", "options": [n, "x"], "label": "A"} for n in range(12)]
    assert leaks(own_task(rows, 'choices = "options"')) == {"": False}


def test_a_leak_inside_an_object():
    rows = [
        {"text": f"a b {n}", "meta": {"n": n % 7, "gold": NAMES[k]}, "label": NAMES[k]}
        for n, k in enumerate(CLASSES)
    ]
    assert leaks(own_task(rows)) == {"meta.gold": True}
    assert examples(own_task(rows, 'hide = "meta.gold"'))[1].fields["meta"] == {"n": 1}
    with pytest.raises(InputError, match=r"`hide`: unknown column 'mata'. Did you mean 'meta'"):
        own_task(rows, 'hide = "mata"')


BENCHMARK_FILES = {
    **{f"superglue/{name}/val.jsonl": "" for name in ("BoolQ", "CB", "RTE", "WiC", "WSC", "COPA")},
    "superglue/COPA/train.jsonl": 'choices = ["choice1", "choice2"]\nfirst_index = 0',
    "superglue/AX-b/AX-b.jsonl": "",
    "superglue/AX-g/AX-g.jsonl": "",
    **{f"glue/{name}/dev.tsv": "" for name in ("RTE", "WNLI", "SST-2", "QNLI")},
    "glue/MRPC/dev.tsv": 'label = "Quality"',
    "glue/STS-B/dev.tsv": 'label = "score"\nrange = [0, 5]',
    "glue/diagnostic/diagnostic-full.tsv": "",
    "hub/glue/cola/validation.arrow": "",
    "hub/glue/mnli/validation_matched.jsonl": "",
}


@pytest.mark.parametrize("name", BENCHMARK_FILES)
def test_the_benchmarks_files_have_no_leak(name, real_data):
    settings = f"data = '{real_data / name}'\n{BENCHMARK_FILES[name]}"
    assert leaks(load_task(write("t.toml", settings))) == {}


def test_colas_asterisk_is_a_real_one(real_data):
    columns = 'columns = ["source", "label", "mark", "sentence"]'
    task = load_task(write("t.toml", f"data = '{real_data / 'glue/CoLA/dev.tsv'}'\n{columns}"))
    assert leaks(task) == {"mark": True}


def test_hidden_columns_stay_hidden():
    task = load_task(CASES / "hidden_column.xlsx")
    assert examples(task)[0].fields == {"text": "a"}
    assert "'first_pass'" in warnings(task)
    rows = [["text", "one", "", "two", "label"], ["a", 1, "x", 2, "yes"], ["b", 3, "", 4, "no"]]
    book = workbook(rows, lambda sheet: sheet.column_dimensions.group("B", "E", hidden=True))
    assert examples(own_task(book, "", "a.xlsx"))[0].fields == {"text": "a"}
    assert list(examples(own_task(book, 'show = "two"', "a.xlsx"))[0].fields) == ["text", "two"]


def shots_and_questions(task, **options):
    stand_ins.ANSWERS["m"] = lambda request: "ham"
    records = evaluate("fake:m", str(task), shots=3, **options).results[0].records
    return [([body for body, _ in each.prefix.shots], each.question.text) for each in records]


@pytest.mark.parametrize("sampler", ["similar", "random", "balanced", "first"])
def test_an_items_duplicate_is_not_its_shot(answers, sampler):
    for shots, question in shots_and_questions(CASES / "twins.csv", sampler=sampler):
        assert len(shots) == 3 and question not in shots


def test_duplicates_differ_in_case_spacing_and_ids(answers):
    labels = ["ham", "spam"] * 5
    train = [{"ref": f"t{n}", "text": f"CALL  me {n} ", "label": x} for n, x in enumerate(labels)]
    test = [{"ref": f"v{n}", "text": f"call me {n}", "label": "ham"} for n in (2, 3, 44)]
    write("train.json", train), write("test.json", test)
    path = write("t.toml", 'train = "train.json"\ntest = "test.json"')
    for n, (shots, _) in zip((2, 3), shots_and_questions(path, sampler="similar"), strict=False):
        assert f"me {n}" not in "".join(shots)
    assert "2 of 3 items also occur in the training data" in warnings(load_task(path))
    assert "disagree on their label in 1 case. See the items with these ids: 1." in warnings(
        load_task(path)
    )


def test_duplicates_differ_in_what_the_template_leaves_out(answers):
    rows = [
        {"text": f"call me {n // 2}", "phone": ["old", "new"][n % 2], "label": "ab"[n // 2 % 2]}
        for n in range(12)
    ]
    options = {"template": str(write("t.jinja", "{{ text }}")), "sampler": "similar"}
    for shots, question in shots_and_questions(task_file(rows), **options):
        assert question not in shots
    write("t.jinja", "{{ phone }}")
    assert all(len(shots) == 3 for shots, _ in shots_and_questions(task_file(rows), **options))


def test_a_copy_beside_single_words():
    rows = [{"word": f"w{n}", "tag": NAMES[k], "label": NAMES[k]} for n, k in enumerate(CLASSES)]
    assert leaks(own_task(rows)) == {"tag": True}


def test_numbers_that_are_the_item_are_no_ids():
    rows = [{"ask": "Is a above b?", "a": n, "b": 99 - n, "label": n > 49} for n in range(0, 99, 3)]
    assert warnings(own_task(rows)) == ""
