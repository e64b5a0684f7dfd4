"""What release 0.1.0 gave for the lasting scenarios, it still gives. Fields may be added.

The fixture comes from the released code alone. After a change to a scenario, or to what is
compared, write it again with a checkout of commit 9328098 first on the path:

    PYTHONPATH=CHECKOUT:tests python tests/project/test_released.py
"""

import csv
import gzip
import hashlib
import json
import tempfile
from pathlib import Path

import pytest
from helpers import FIXTURES, ROOT
from helpers.released.differences import differences
from helpers.released.inputs import write_inputs
from helpers.released.recorder import recording
from helpers.released.scenarios import LASTING

import promptbench_sg
from promptbench_sg.core.suites import SUITES

PORT = 18471  # a hosted model's cache keys hold it
FEWEST_ITEMS_FOR_AN_INTERVAL = 50

# These keys must be there, but their values may be corrected or reworded.
WORDING = {"warnings", "errors", "error", "verdict"}
TESTS = {"p_value", "p_uncorrected", "significant", "detectable", "holds"}
INTERVALS = {"ci95", "metrics_ci95", "ci_low", "ci_high"}
ESTIMATES = {"input_tokens", "output_tokens"} | {
    f"{mode}{bound}cost_usd" for mode in ("", "batch_") for bound in ("", "max_")
}


def promised(value, free=WORDING | TESTS):
    if isinstance(value, list):
        return [promised(each, free) for each in value]
    if not isinstance(value, dict):
        return value
    if value.get("dry_run"):
        free = free | ESTIMATES
    has_firm_interval = "cell" in value and int(value.get("n", 0)) >= FEWEST_ITEMS_FOR_AN_INTERVAL
    has_firm_interval &= value.get("task") not in SUITES  # a mean has one prior, not one a task
    blank = free if has_firm_interval else free | INTERVALS
    return {key: None if key in blank else promised(each, free) for key, each in value.items()}


def short_hash(value):
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:8]


def stored_items(items, prompts):
    """With hashes of the prompts in place of line numbers."""
    for item in items:
        item = item | {"keys": [key[:10] for key in item.get("keys", ())]}
        if "prefix" in item:
            prefix, question = prompts[item["prefix"]], prompts[item["question"]]
            parts = [prefix[key] for key in ("form", "instruction", "separator", "shot_separator")]
            item["prefix"] = short_hash([parts, [prompts[n]["shot"] for n in prefix["shots"]]])
            item["question"] = short_hash([question[key] for key in ("text", "choices")])
        yield item


def lasting_files(files):
    for name, content in files.items():
        if name.endswith("/items.jsonl"):
            prompts = files[name.replace("items.jsonl", "prompts.jsonl")]
            yield name, list(stored_items(content, prompts))
        elif name.endswith("/run.json"):
            yield name, dict.fromkeys(content) | {"cells": content["cells"]}
        elif name.endswith(".csv"):
            yield name, list(csv.DictReader(content.splitlines()))
        elif name.endswith(".zip"):
            yield name, content


def lasting_part(step):
    printed = step.get("json")
    if isinstance(printed, dict) and "tables" in printed:  # more results will be published
        rows = (row for table in printed["tables"] for row in table["rows"])
        printed = [row | {"rank": None} for row in rows if row["ours"]]
    if isinstance(printed, dict):
        printed.pop("types", None)
    return {
        "status": step.get("status"),
        "requests": len(step["asked"]),
        "json": promised(printed),
        "files": promised(dict(lasting_files(step["files"]))),
    }


def record(scenario, work):
    write_inputs(work)
    with recording(work, scenario.__name__, PORT) as pbsg:
        scenario(pbsg)
    return {name: lasting_part(step) for name, step in pbsg.steps.items()}


def counts_the_starting_prompt(steps, path, old, new):
    """`tune` also evaluates the prompt that it started from, which adds just that many requests."""
    printed = steps[path[0]]["json"]
    summary = printed.get("summary", printed) if isinstance(printed, dict) else {}
    items = sum(gain["n"] for gain in summary.get("gains", ()))
    return bool(items) and path[-1] in ("requests", "cache_hits") and new == old + items


def fixture_of(scenario):
    return FIXTURES / "released" / f"{scenario.__name__}.json.gz"


@pytest.mark.parametrize("scenario", LASTING, ids=lambda scenario: scenario.__name__)
def test_what_was_released_stays(scenario, tmp_path):
    released = json.loads(gzip.decompress(fixture_of(scenario).read_bytes()))
    now = record(scenario, tmp_path.resolve())
    assert list(now) == list(released)
    changes = [
        f"{' > '.join(map(str, path))}: was {old!r:.200}, is {new!r:.200}"
        for path, old, new in differences(released, now, additions=True)
        if not counts_the_starting_prompt(now, path, old, new)
        if not (new is None and path[-1] in INTERVALS)  # a suite's, which the fixture still has
    ]
    assert not changes, "\n".join([f"{len(changes)} changes, such as:", *changes[:10]])


def test_an_added_field_passes_but_a_changed_or_lost_one_does_not():
    def places(new):
        old = {"results": [{"score": 50.0, "ci95": None}]}
        return [path for path, _, _ in differences(old, {"results": new}, additions=True)]

    assert places([{"vote": None, "ci95": None, "score": 50.0}]) == []
    assert places([{"score": 50.01, "ci95": None}]) == [("results", 0, "score")]
    assert places([{"score": 50.0}]) == [("results", 0, "ci95")]
    assert places([]) == [("results", 0)]


if __name__ == "__main__":
    assert not Path(promptbench_sg.__file__).is_relative_to(ROOT), "this is not the released code"
    for each in LASTING:
        with tempfile.TemporaryDirectory() as folder:
            text = json.dumps(record(each, Path(folder).resolve()))
        fixture_of(each).write_bytes(gzip.compress(text.encode(), mtime=0))
