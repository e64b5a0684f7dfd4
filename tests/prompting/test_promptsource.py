"""promptsource's YAML: the real files against a plain Jinja rendering, and made-up ones."""

import json
import shutil
from functools import cache
from pathlib import Path

import jinja2
import pytest
import yaml
from helpers.stand_ins import ASKED

from promptbench_sg import InputError, evaluate, run_experiment
from promptbench_sg.planning.material import sample as sample_of
from promptbench_sg.tasks.registry import BENCHMARKS

FOLDERS = {
    "wsc": "wsc.fixed",
    "glue_rte": "rte",
    "mnli_m": "mnli_matched",
    "mnli_mm": "mnli_mismatched",
}
# From the Hub's cards, and not from our own tables.
NUMBERED = {
    **dict.fromkeys(["boolq", "multirc", "wic", "wsc"], "false true"),
    **dict.fromkeys(["rte", "axb", "axg", "qnli", "glue_rte"], "entailment not_entailment"),
    **dict.fromkeys(["mnli_m", "mnli_mm", "ax"], "entailment neutral contradiction"),
    "cb": "entailment contradiction neutral",
    "copa": "choice1 choice2",
    "cola": "unacceptable acceptable",
    "sst2": "negative positive",
    "mrpc": "not_equivalent equivalent",
    "qqp": "not_duplicate duplicate",
    "wnli": "not_entailment entailment",
}
PLAIN = jinja2.Environment()
PLAIN.filters["choice"] = min
compiled = cache(PLAIN.from_string)


class Loader(yaml.SafeLoader):
    pass


Loader.add_multi_constructor("!", lambda loader, tag, node: loader.construct_mapping(node, True))


def hub_row(name, example, data):
    row = dict(example.fields)
    if name == "record":
        return row | {"entities": list(row["entities"]), "answers": list(example.gold)}
    if name == "axb":
        row = {"sentence1": row["premise"], "sentence2": row["hypothesis"]}
    if name == "wsc":
        row["span2_index"] = wsc_indexes(data)[example.id, row["text"]]
    return row | {
        "label": NUMBERED[name].split().index(example.gold) if name in NUMBERED else example.gold
    }


@cache
def wsc_indexes(data):
    files = (data / "superglue/WSC" / name for name in ("train.jsonl", "val.jsonl"))
    rows = (json.loads(line) for file in files for line in file.read_text().splitlines())
    return {(str(row["idx"]), row["text"]): row["target"]["span2_index"] for row in rows}


def plainly(template, row):
    offered = compiled(template["answer_choices"] or "").render(row).split("|||")
    whole = compiled(template["jinja"]).render(row, answer_choices=[x.strip() for x in offered])
    return tuple(part.strip() for part in whole.split("|||"))


@pytest.mark.parametrize("name", BENCHMARKS)
def test_the_real_templates_render_as_plain_jinja_and_their_targets_score_100(
    name, real_data, answers
):
    task = BENCHMARKS[name].as_task()
    folder = real_data / "promptsource" / task.suite.replace("superglue", "super_glue")
    stored = yaml.load((folder / FOLDERS.get(name, name) / "templates.yaml").read_text(), Loader)
    originals = {
        t["name"]: t for t in stored["templates"].values() if t["metadata"]["original_task"]
    }
    limit = 16 if name == "cola" else 6  # a correlation needs both labels
    items = [
        item.example for item in sample_of(task, task.load("val", real_data).examples, 0, limit)
    ]
    train = BENCHMARKS[task.shots_from or name].as_task().load("train", real_data).examples
    expected, shots = {}, {}
    for title, template in originals.items():
        shots[title] = [plainly(template, hub_row(name, train[n], real_data)) for n in range(2)]
        expected |= {(title, e.id): plainly(template, hub_row(name, e, real_data)) for e in items}
    targets = dict(parts for parts in expected.values() if len(parts) == 2)
    answers["oracle"] = lambda request: targets[request.question]

    options = {"data": real_data, "template_dir": real_data / "promptsource", "limit": limit}
    options |= {"scoring": "generate", "form": "chat", "shots": "0,2", "sampler": "first"}
    run = evaluate("fake:oracle", name, template="promptsource", **options)
    skipped = originals.keys() - {result.cell.template for result in run.results}
    # Four of COPA's ask about causes alone or effects alone. They are 2% of all the templates.
    assert len(skipped) == (4 if name == "copa" else 0)
    assert all(repr(title) in "".join(run.summary["warnings"]) for title in skipped)
    for result in run.results:
        title = result.cell.template
        for record in result.records:
            assert record.question.text == expected[title, record.id][0]
            assert record.prefix.instruction == ""
            assert list(record.prefix.shots) == shots[title][: result.cell.shots]
        # STS-B's targets are rounded to a fifth of a point.
        assert result.estimate.score > (99 if name == "stsb" else 99.999), title


def write(path, subset="cb", **templates):
    lines = [f"dataset: super_glue\nsubset: {subset}\ntemplates:"]
    for number, (name, text) in enumerate(templates.items()):
        lines.append(
            f"  id{number}: !Template\n    answer_choices: Yes ||| No ||| Maybe\n"
            f"    jinja: {json.dumps(text)}\n    metadata: !TemplateMetadata\n"
            f"      original_task: {name != 'other task'}\n    name: {json.dumps(name)}"
        )
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("\n".join(lines))


SOUND = "{{ premise }} ||| {{ answer_choices[label] }}"


@pytest.fixture
def run(answers, sample):
    answers["m"] = lambda request: "Yes"
    return lambda template, tasks="cb", **more: evaluate(
        "fake:m", tasks, template=template, data=sample, scoring="generate", **more
    )


def test_labels_are_learnt_from_the_target_and_white_space_is_jinjas_own(run):
    text = "{% set n = 2 %}\n  {% if premise %}\n{# c #}\n{{ hypothesis[:1] }}|{% endif %}\n! ||| "
    write("t.yaml", flipped=text + "{{ answer_choices[n - label] }}")
    question = run("t.yaml").results[0].records[0].question
    assert question.choices == {"entailment": "Maybe", "contradiction": "No", "neutral": "Yes"}
    assert question.text[1:] == "|\n!"


def test_what_cannot_run_is_named_with_its_reason(run):
    reasons = {
        "leak": ("{{ premise }} {{ label }} ||| x", "built from the gold"),
        "some": ("{% if label == 1 %}{{ premise }} ||| x{% endif %}", "under a condition"),
        "bare": ("{{ premise }}", "no |||"),
        "field": ("{{ sentence }} ||| {{ answer_choices[label] }}", "unknown field 'sentence'"),
        "broken": ("{% if %} ||| x", "not valid Jinja"),
        "constant": ("{{ premise }} ||| Yes", "share the choice"),
        "unsafe": ("{{ premise.__class__.__mro__ }} ||| {{ label }}", "unsafe"),
    }
    write("t.yaml", sound=SOUND, **{"other task": SOUND}, **{n: r[0] for n, r in reasons.items()})
    done = run("t.yaml")
    assert [row["template"] for row in done.rows()] == ["sound"]
    for name, (_, reason) in {**reasons, "other task": ("", "original task")}.items():
        assert any(repr(name) in text and reason in text for text in done.summary["warnings"]), name
    with pytest.raises(InputError, match=r"t\.yaml#leak cannot be run: .*gold"):
        run("t.yaml#leak")
    assert run("t.yaml#other task").complete


def test_names_ids_folders_and_globs_and_a_repeat_without_the_files(run, pbsg, sample):
    name = "yes/no, or maybe?"
    write("ps/super_glue/cb/templates.yaml", first=SOUND, **{name: "Q " + SOUND})
    write("ps/super_glue/rte/templates.yaml", "rte", third=SOUND)
    cb = "ps/super_glue/cb/templates.yaml"
    asked = [
        ({"template": f"{cb}#{name},{cb}#id0"}, [name, "first"]),
        ({"template": "first", "template_dir": "ps"}, ["first"]),
        ({"template": "f*,classic", "template_dir": "ps/super_glue"}, ["first", "classic"]),
        ({"template": "promptsource", "template_dir": "ps"}, ["first", name]),
        ({"template": "ps/**/*.yaml", "tasks": "cb,rte"}, ["first", name, "third"]),
    ]
    runs = [run(**options, out=f"run{n}") for n, (options, _) in enumerate(asked)]
    assert [[row["template"] for row in each.rows()] for each in runs] == [n for _, n in asked]
    runs.append(run("all", template_dir="ps", out="all"))
    assert [len(each.rows()) for each in (run("all"), runs[-1])] == [6, 6 + 2]
    with pytest.raises(InputError, match=r"rte has no templates.*is for super_glue/cb"):
        run(cb, "rte")
    with pytest.raises(InputError, match="Did you mean 'first'"):
        run(f"{cb}#frist")
    shutil.rmtree("ps")
    for each in runs:
        assert run_experiment(each.path, offline=True).rows() == each.rows()
        assert pbsg(f"pack {each.path} -o {each.path}.pack").status == 0
        unpacked = pbsg(f"run {each.path}.pack --offline --json --cache new --data", sample)
        assert unpacked.json["results"] == each.summary["results"], unpacked.err


def test_a_users_labels_are_never_numbered_by_position(run):
    write("t.yaml", "mine", only=SOUND)
    Path("numbers.csv").write_text("premise,label\nx,2\ny,0\nz,1\n")
    Path("words.csv").write_text("premise,label\nx,c\ny,a\nz,b\n")
    choices = run("t.yaml", "numbers.csv").results[0].records[0].question.choices
    assert choices == {"0": "Yes", "1": "No", "2": "Maybe"}
    with pytest.raises(InputError, match="Write them as those numbers"):
        run("t.yaml", "words.csv")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("templates: !!python/object/apply:os.getcwd []", "line 1: not valid YAML"),
        ("a: [", "not valid YAML"),
        ("task: cb\ndoc_to_text: x", "not a file of promptsource's"),
        ("", "not a file of promptsource's"),
        ("- " * 1000, "nested too deeply"),
    ],
    ids=range(5),
)
def test_other_files_are_refused_before_any_request(run, text, message):
    Path("t.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        run("t.yaml")
    assert not ASKED
