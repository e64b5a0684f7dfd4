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
        InputError, match=r"""(?s)'rationale' gives the answer.*hide = \["rationale"]"""
    ):
        evaluate("fake:m", str(CASES / "leak.toml"))
    assert stand_ins.ASKED == []


@pytest.mark.parametrize(
    ("setting", "options", "is_shown"),
    [
        ('hide = ["rationale"]', {}, False),
        ('show = ["rationale"]', {}, True),
        ("", {"hide": "rationale"}, False),
        ("", {"show": ["Rationale"]}, True),
        ('show = ["rationale"]', {"hide": "rationale"}, False),
        ('hide = ["rationale"]', {"show": "rationale"}, True),
        ("", {"template": "{{ question }}"}, False),
        ("", {"template": "{% macro shot_answer(x) %}{{ x }}{% endmacro %}{{ question }}"}, False),
        ("", {"template": "{{ question }} {{ rationale }}", "show": "rationale"}, True),
    ],
)
def test_the_ways_on(answers, setting, options, is_shown):
    answers["m"] = lambda request: "A"
    settings = f'choices = "options"\nlabel = "correct"\n{setting}'
    path = task_file((CASES / "leak.jsonl").read_text(), settings, "a.jsonl")
    run = evaluate("fake:m", str(path), **options)
    assert ("Double it" in stand_ins.ASKED[0].question) == is_shown
    assert not any("rationale" in warning for warning in run.summary["warnings"])


@pytest.mark.parametrize(
    "template",
    ["{{ question }} {{ rationale }}", "{% set instruction = rationale %}{{ question }}"],
)
def test_a_users_own_template_is_refused_too(answers, template):
    with pytest.raises(InputError, match=r"Take it out of the template.*--show rationale"):
        evaluate("fake:m", str(CASES / "leak.toml"), template=template)


def test_hide_and_show_must_name_a_column_of_some_task(answers, pbsg):
    answers["m"] = lambda request: "A"
    leak, other = CASES / "leak.toml", CASES / "twins.csv"
    assert pbsg(f"run -m fake:m -t {leak},{other} --hide rationale").status == 0
    assert "Did you mean 'rationale'?" in pbsg(f"run -m fake:m -t {leak} --hide rational").err
    assert "no task here is one" in pbsg("run -m fake:m -t parity --show number").err
    rows = [{"text": f"a b {n}", "tag": NAMES[k], "label": NAMES[k]} for n, k in enumerate(CLASSES)]
    evaluate("fake:m", rows, hide="tag", limit=1)
    assert "Tag" not in stand_ins.ASKED[-1].question
    with pytest.raises(InputError, match="--hide: unknown column 'tug'"):
        evaluate("fake:m", rows, hide="tug")


def test_a_hidden_column_stays_hidden_in_a_repeat_and_a_pack(answers, pbsg):
    answers["m"] = lambda request: "A"
    first = pbsg(f"run -m fake:m -t {CASES / 'leak.toml'} --hide rationale --out run --json").json
    assert pbsg("pack run --with-data -o run.zip").status == 0
    for source in ("run", "run.zip"):
        assert pbsg(f"run {source} --offline --json").json["results"] == first["results"]


@pytest.mark.parametrize(
    ("case", "column", "status"),
    [
        ("leak_filled", "complaint_topic", 0),
        ("leak_raters", "raters.votes", 2),
        ("leak_accepted", "accepted", 2),
        ("leak_formula", "formula", 2),
    ],
)
def test_prompt_prints_a_finding_and_its_cure_works(pbsg, case, column, status):
    command = f"prompt -t {CASES / case}.toml"
    outcome = pbsg(command)
    assert outcome.status == status and f"--hide {column}" in " ".join(outcome.err.split())
    for flag in ("--hide", "--show"):
        cured = pbsg(f"{command} {flag} {column}")
        assert (cured.status, "answer away" in cured.err) == (0, False)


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
        (lambda n, k: f"{NAMES[k]}/{n}.txt", True),
        (lambda n, k: f"{'xyz'[k]}{n}", False),
        (lambda n, k: [NAMES[k], NAMES[n % 3], NAMES[k]], True),
        (lambda n, k: [0.8 if each == k else n / 900 for each in range(3)], True),
        (lambda n, k: "" if k else f"complaint {n}", False),
        (lambda n, k: f"One might call it {NAMES[k]} on the whole, given points {n} and 2", False),
        (lambda n, k: k + n / 200, True),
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


def test_a_column_that_is_filled_for_one_class_of_many():
    rows = [
        {"text": f"a b {n}", "fee": "" if n % 12 else n, "label": f"c{n % 12}"} for n in range(240)
    ]
    assert leaks(own_task(rows)) == {"fee": False}


def test_the_features_of_a_table_and_the_ids_of_a_sorted_file_are_not_refused():
    rows = [
        {"width": k + n / 200, "depth": n % 7, "label": NAMES[k]} for n, k in enumerate(CLASSES)
    ]
    assert leaks(own_task(rows)) == {"width": False}
    rows = [{"n": n, "text": f"a b {n}", "label": NAMES[n // 100]} for n in range(300)]
    assert leaks(own_task(rows)) == {"n": False}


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
    **{f"superglue/{name}/train.jsonl": "" for name in ("CB", "WSC")},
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


@pytest.mark.parametrize("code", ["ann{n}@{desk}.example", "{year}-{month:02}-{day:02}"])
def test_one_part_of_a_code_may_give_the_gold(code):
    def rows(follows_gold):
        for n in range(90):
            at = n % 3 if follows_gold else n // 3 % 3
            desk = ["pay", "help", "deal"][at]
            side = code.format(n=n, desk=desk, year=2020 + at, month=1 + n % 11, day=1 + n % 28)
            yield {"text": f"a ticket about thing {n}", "side": side, "label": "xyz"[n % 3] * 3}

    assert [*leaks(own_task(list(rows(True))))] == ["side"]
    assert leaks(own_task(list(rows(False)))) == {}


def test_working_that_names_a_sums_result_midway():
    rows = [
        {
            "text": f"What is {n} plus 7?",
            "note": f"That gives {n + 7} boxes in all.",
            "label": n + 7,
        }
        for n in range(20, 400, 10)
    ]
    assert leaks(own_task(rows, 'answer = "text"')) == {"note": False}


def test_a_sentence_may_end_in_its_answer_unless_it_holds_the_question():
    rows = [
        {"sentence": f"Ann moved to {town}.", "question": "Where to?", "label": town}
        for town in (f"Town{letter}{other}" for letter in "abcdef" for other in "ghijk")
    ]
    assert leaks(own_task(rows, 'answer = "text"')) == {}
    rows = [row | {"text": f"Where to? ### Response: {row['label']}"} for row in rows]
    assert leaks(own_task(rows, 'answer = "text"')) == {"text": True}
