"""A split is official only if it has the very items."""

import csv
import json
from pathlib import Path

import pytest

from promptbench_sg.tasks.official import content_hash, pins
from promptbench_sg.tasks.registry import find_task


def saved(task, split, name, content):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return find_task(task).load(split, Path())


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def copa(real_data, split):
    return list(map(json.loads, (real_data / f"superglue/COPA/{split}.jsonl").open()))


@pytest.mark.parametrize("name", ["cb/train", "copa/test", "wsc/val", "stsb/val", "ax/test"])
def test_a_pin_is_the_hash_of_the_official_file(name, real_data):
    task, split = name.split("/")
    found, pinned = find_task(task).load(split, real_data), pins()["splits"][name]
    assert found.sha256 == pinned["file"]
    assert content_hash(found.examples, with_ids=split == "test") == pinned["contents"][0]


def test_a_translation_is_not_official(real_data):
    italian = (real_data / "other/shapes/xcopa_val.it.jsonl").read_bytes()
    split = saved("copa", "val", "COPA/val.jsonl", italian)
    assert split.partial and "texts, labels or ids differ" in split.warnings[0]


def test_nor_is_a_tsv_that_was_quoted_again(real_data):
    with (real_data / "glue/RTE/dev.tsv").open(newline="") as file:
        rows = list(csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    with open("quoted.tsv", "w", newline="") as file:
        csv.writer(file, delimiter="\t").writerows(rows)
    split = saved("glue_rte", "val", "RTE/dev.tsv", Path("quoted.tsv").read_bytes())
    assert (len(split.examples), split.partial) == (277, True)


@pytest.mark.parametrize("split", ["train", "val"])
def test_order_does_not_matter_and_one_label_does(split, real_data):
    rows = copa(real_data, split)[::-1]
    assert not saved("copa", split, f"COPA/{split}.jsonl", lines(rows)).partial
    rows[0]["label"] ^= 1
    assert saved("copa", split, f"COPA/{split}.jsonl", lines(rows)).partial


def test_a_test_splits_ids_matter(real_data):
    rows = copa(real_data, "test")
    assert not saved("copa", "test", "COPA/test.jsonl", lines(rows)).partial
    rows[0]["idx"], rows[1]["idx"] = rows[1]["idx"], rows[0]["idx"]
    assert saved("copa", "test", "COPA/test.jsonl", lines(rows)).partial


def test_the_hubs_layout_is_recognised(real_data):
    for task in ("cola", "stsb"):
        assert not find_task(task).load("val", real_data / "hub").partial
    arrow = (real_data / "other/shapes/mrpc-validation.arrow").read_bytes()
    assert not saved("mrpc", "val", "mrpc/validation.arrow", arrow).partial
