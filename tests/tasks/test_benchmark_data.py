"""Reading the benchmarks' files, in the official layout and the Hub's."""

import csv
import json
import shutil
from collections import Counter
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from promptbench_sg import InputError, evaluate
from promptbench_sg.tasks import rows
from promptbench_sg.tasks.benchmark import item_id
from promptbench_sg.tasks.registry import BENCHMARKS, find_task
from promptbench_sg.tasks.superglue import mark_pronoun

# task: (train, val, test, validation labels). None: that file is absent or cut short.
OFFICIAL = {
    "boolq": (None, 3270, 3245, {"true": 2033, "false": 1237}),
    "cb": (250, 56, 250, {"contradiction": 28, "entailment": 23, "neutral": 5}),
    "copa": (400, 100, 500, {"choice1": 55, "choice2": 45}),
    "multirc": (27243, 4848, 9693, {"true": 2075, "false": 2773}),
    "rte": (2490, 277, 3000, {"entailment": 146, "not_entailment": 131}),
    "wic": (5428, 638, 1400, {"true": 319, "false": 319}),
    "wsc": (554, 104, 146, {"true": 38, "false": 66}),
    "axb": (None, 1104, None, {"entailment": 460, "not_entailment": 644}),
    "axg": (None, 356, None, {"entailment": 178, "not_entailment": 178}),
    "cola": (8551, 1043, 1063, {"acceptable": 721, "unacceptable": 322}),
    "sst2": (67349, 872, 1821, {"positive": 444, "negative": 428}),
    "mrpc": (3668, 408, 1725, {"equivalent": 279, "not_equivalent": 129}),
    "stsb": (5749, 1500, 1379, None),
    "qnli": (None, 5463, 5463, {"entailment": 2702, "not_entailment": 2761}),
    "glue_rte": (2490, 277, 3000, {"entailment": 146, "not_entailment": 131}),
    "wnli": (635, 71, 146, {"entailment": 31, "not_entailment": 40}),
    "ax": (None, 1104, None, None),
}


def load(task, split, data):
    return find_task(task).load(split, Path(data))


@pytest.mark.parametrize("task", OFFICIAL)
def test_complete_files_have_their_official_counts(task, real_data):
    *sizes, labels = OFFICIAL[task]
    for name, size in zip(("train", "val", "test"), sizes, strict=True):
        if size:
            split = load(task, name, real_data)
            golds = Counter(example.gold for example in split.examples)
            assert (golds.total(), split.partial) == (size, False)
            assert (None in golds) == (name == "test")
            assert name != "val" or labels in (None, golds)


def test_the_hubs_files_have_theirs(real_data):
    for task, counts in {"mnli_m": [3479, 3123, 3213], "mnli_mm": [3463, 3129, 3240]}.items():
        split = load(task, "val", real_data / "hub")
        golds = Counter(example.gold for example in split.examples)
        assert [golds[label] for label in ("entailment", "neutral", "contradiction")] == counts
        assert not split.partial
        assert split.examples[:2] == load(task, "val", real_data).examples
    qqp = load("qqp", "val", real_data / "hub")
    assert qqp.partial
    assert Counter(e.gold for e in qqp.examples) == {"duplicate": 2729, "not_duplicate": 4871}
    for task in ("cola", "stsb"):
        assert (
            load(task, "val", real_data / "hub").examples == load(task, "val", real_data).examples
        )


@pytest.mark.parametrize(
    ("task", "split"),
    [
        ("boolq", "train"),
        ("record", "train"),
        ("record", "val"),
        ("record", "test"),
        ("qqp", "val"),
        ("mnli_m", "val"),
        ("qnli", "train"),
    ],
)
def test_short_files_are_partial(task, split, real_data):
    assert load(task, split, real_data).partial


def hub_rows(task, row):
    """Written from the Hub's column lists, apart from the reader's code."""
    numbers = {"entailment": 0, "not_entailment": 1, "contradiction": 1, "neutral": 2}
    if task == "multirc":
        return [
            {
                "paragraph": row["passage"]["text"],
                "question": q["question"],
                "answer": a["text"],
                "idx": {"paragraph": row["idx"], "question": q["idx"], "answer": a["idx"]},
                "label": a["label"],
            }
            for q in row["passage"]["questions"]
            for a in q["answers"]
        ]
    if task == "record":
        text = row["passage"]["text"]
        entities = list({text[e["start"] : e["end"] + 1] for e in row["passage"]["entities"]})
        return [
            {
                "passage": text,
                "query": q["query"],
                "entities": entities,
                "answers": sorted({a["text"] for a in q["answers"]}),
                "idx": {"passage": row["idx"], "query": q["idx"]},
            }
            for q in row["qas"]
        ]
    flat = {**row.pop("target", {}), **row, "label": int(numbers.get(row["label"], row["label"]))}
    return [{key: value for key, value in flat.items() if key not in ("version", "pair_id")}]


@pytest.mark.parametrize("suffix", [".jsonl", "-00000-of-00001.parquet"])
@pytest.mark.parametrize(
    "task", ["boolq", "cb", "copa", "multirc", "record", "rte", "wic", "wsc", "axg"]
)
def test_superglue_in_the_hubs_layout_gives_the_same_examples(task, suffix, real_data):
    source, split = BENCHMARKS[task].source, "test" if task == "axg" else "val"
    lines = (
        (real_data / "superglue" / source.folder / source.files[split]).read_bytes().splitlines()
    )
    table = [each for line in lines for each in hub_rows(task, json.loads(line))]
    path = Path("hub/super_glue", task, {"val": "validation"}.get(split, split) + suffix)
    path.parent.mkdir(parents=True)
    if suffix == ".jsonl":
        path.write_text("".join(json.dumps(row) + "\n" for row in table))
    else:
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(table), path)
    assert load(task, split, "hub").examples == load(task, split, real_data).examples


@pytest.mark.parametrize(
    ("task", "config", "columns", "label"),
    [
        ("sst2", "sst2", {"sentence": "sentence"}, "label"),
        ("mrpc", "mrpc", {"sentence1": "#1 String", "sentence2": "#2 String"}, "Quality"),
        ("qqp", "qqp", {"question1": "question1", "question2": "question2"}, "is_duplicate"),
        ("qnli", "qnli", {"question": "question", "sentence": "sentence"}, "label"),
        ("glue_rte", "rte", {"sentence1": "sentence1", "sentence2": "sentence2"}, "label"),
        ("wnli", "wnli", {"sentence1": "sentence1", "sentence2": "sentence2"}, "label"),
    ],
)
def test_glue_in_the_hubs_layout_gives_the_same_examples(task, config, columns, label, real_data):
    numbers = {"0": 0, "1": 1, "entailment": 0, "not_entailment": 1}
    official = real_data / "glue" / BENCHMARKS[task].source.folder / "dev.tsv"
    with official.open(encoding="utf-8-sig", newline="") as file:
        table = [
            {
                **{new: row[old] for new, old in columns.items()},
                "label": numbers[row[label]],
                "idx": 9 * n,
            }
            for n, row in enumerate(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
        ]
    Path(config).mkdir()
    Path(config, "validation.jsonl").write_text("".join(json.dumps(row) + "\n" for row in table))
    assert load(task, "val", ".").examples == load(task, "val", real_data).examples


def test_the_diagnostics_keep_pairs_and_categories(real_data):
    pairs = load("axg", "val", real_data).examples
    assert set(Counter(example.group for example in pairs).values()) == {2}
    assert pairs[0].fields["hypothesis"] == pairs[1].fields["hypothesis"]
    for task in ("axb", "ax"):
        assert load(task, "val", real_data).examples[0].categories == ("logic", "logic/Negation")
    unlabelled = (real_data / "glue/diagnostic/diagnostic.tsv").read_text().split("\n")[1:]
    premises = [
        example.fields["premise"].strip() for example in load("ax", "test", real_data).examples
    ]
    assert premises == [line.split("\t")[1].strip() for line in unlabelled if line]


def test_a_pronoun_is_marked_even_where_its_index_is_off():
    assert mark_pronoun("We may use it , with grit .", "it", 2) == "We may use *it* , with grit ."
    assert mark_pronoun("He said he left.", "he", 2) == "He said *he* left."


def test_drawing_shots_parses_only_their_lines(sample, monkeypatch, pbsg):
    shutil.copytree(sample / "ReCoRD", "ReCoRD")
    passage = json.loads((sample / "ReCoRD/train.jsonl").read_text().splitlines()[0])
    passage["passage"]["text"] += ' He wrote "query": "x".'
    with open("ReCoRD/train.jsonl", "w") as file:
        for n in range(500):
            queries = [{**q, "idx": 2 * n + k} for k, q in enumerate(passage["qas"])]
            print(json.dumps({**passage, "qas": queries, "idx": n}), file=file)
    parsed, real = [], rows.parse_json
    monkeypatch.setattr(
        rows, "parse_json", lambda text, where: parsed.append(where) or real(text, where)
    )
    assert pbsg("prompt -t record --shots 3 --data .").status == 0
    assert sum("train" in where for where in parsed) == 3
    assert len(load("record", "train", ".").examples) == 1000


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"premise": "a", "hypothesis": ', "not valid JSON"),
        ('{"premise": "a", "label": "neutral", "idx": 9}', "'hypothesis' is missing"),
        ('{"premise": null, "hypothesis": "b", "label": "neutral", "idx": 9}', "must be text"),
        ('{"premise": "a", "hypothesis": "b", "label": "maybe", "idx": 9}', "'maybe' is none of"),
        ('{"premise": "a", "hypothesis": "b", "idx": 9}', "no label"),
        ("[1, 2]", ""),
    ],
)
def test_a_malformed_row_is_named_by_file_and_line(line, cause, sample):
    shutil.copytree(sample / "CB", "CB")
    with open("CB/val.jsonl", "a") as file:
        file.write(f"\n{line}\n")
    with pytest.raises(InputError, match=rf"val\.jsonl, line 8: .*{cause}"):
        evaluate("openai:m", "cb", data=".")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_the_same(encoding, sample):
    Path("CB").mkdir()
    Path("CB/val.jsonl").write_text((sample / "CB/val.jsonl").read_text(), encoding, newline="\r\n")
    assert load("cb", "val", ".").examples == load("cb", "val", sample).examples


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["text", "idx", "start", "end"]), inner)
    ),
    max_leaves=4,
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(data=st.data())
def test_no_row_makes_the_reader_crash(data, sample, tmp_path_factory):
    task = data.draw(st.sampled_from(["boolq", "copa", "multirc", "record", "wic", "wsc"]))
    folder = BENCHMARKS[task].source.folder
    row = node = json.loads((sample / folder / "val.jsonl").read_text().splitlines()[0])
    while True:
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not isinstance(node[key], dict | list) or data.draw(st.booleans()):
            break
        node = node[key]
    node[key] = data.draw(JSON)
    path = tmp_path_factory.getbasetemp() / "fuzz" / folder / "val.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(json.dumps(row).encode() + data.draw(st.binary(max_size=2)))
    try:
        assert load(task, "val", path.parent.parent).examples
    except InputError as error:
        assert "val.jsonl" in str(error)


def test_an_id_is_a_whole_number_however_it_was_saved():
    assert [item_id(value) for value in (12, "12", 12.0, " 012")] == ["12"] * 4
    for value in (None, float("nan"), 1.5, "Total"):
        with pytest.raises(ValueError, match="not a whole number"):
            item_id(value)
