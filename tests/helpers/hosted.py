import json
import re
import time
from collections import Counter
from pathlib import Path

import pytest
from scripted import Mishap

import promptbench_sg

GPT, CLAUDE = "openai:gpt-6-luna", "anthropic:claude-haiku-5-5"
HANG_SECONDS = 300

on_both = pytest.mark.parametrize("model", [GPT, CLAUDE], ids=["openai", "anthropic"])
in_both_modes = pytest.mark.parametrize("batch", [False, True], ids=["direct", "batch"])


def write_items(count, shot_words=5):
    """A BoolQ in the working directory, whose questions carry their numbers."""
    folder = Path("data", "BoolQ")
    folder.mkdir(parents=True, exist_ok=True)
    for split, size, word, words in (("val", count, "item", 5), ("train", 8, "shot", shot_words)):
        rows = (
            {"idx": n, "question": f"is {word} {n} even", "passage": "word " * words}
            | {"label": n % 2 == 0}
            for n in range(size)
        )
        (folder / f"{split}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def evaluate(models, items=None, **options):
    if items:
        write_items(items)
    return promptbench_sg.evaluate(models, "boolq", data="data", **options)


def command(*models):
    return "run -t boolq --data data " + " ".join(f"-m {model}" for model in models)


def number(call):
    return int(re.findall(r"item (\d+)", call.question)[-1])


def by_item(call):
    """Names its item, so that a reply filed under the wrong one shows."""
    return f"Item {number(call)}. The answer is {'yes' if number(call) % 3 else 'no'}."


def answers(run):
    return [(i["model"], i["id"], i["status"], i["prediction"], i["reply"]) for i in run.items()]


def assert_all_answered(run, items):
    """As a run would be that met no trouble, with `by_item` replying."""
    assert run.complete
    assert not run.summary["errors"]
    models = dict.fromkeys(item["model"] for item in run.items())
    assert answers(run) == [
        (model, str(n), "ok", label, f"Item {n}. The answer is {word}.")
        for model in models
        for n in range(items)
        for label, word in [("true", "yes") if n % 3 else ("false", "no")]
    ]


def answered(run, model):
    return {i["id"] for i in run.items() if i["model"] == model and i["status"] != "failed"}


def bought_again(provider):
    times = Counter((call.model, call.prompt) for call in provider.billed)
    return sum(times.values()) - len(times)


def warnings_of(run):
    return "\n".join(run.summary["warnings"])


def statuses(run):
    return [item["status"] for item in run.items()]


def errors(run):
    return "\n".join(run.summary["errors"])


def in_turn(*outcomes, then=by_item):
    """A script that gives these outcomes first."""
    remaining = list(outcomes)
    return lambda call: remaining.pop(0) if remaining else then(call)


def on_first(name, *mishaps):
    """For `on_request`: the first requests of that name meet these mishaps."""
    remaining = list(mishaps)
    return lambda asked: remaining.pop(0) if asked == name and remaining else None


def leave_a_job_open(provider, model, items, submission=None, **options):
    """The provider takes the job, and then cannot be asked about it."""
    first = on_first("submit", submission)
    provider.on_request = lambda name: Mishap(503) if name == "poll" else first(name)
    run = evaluate(model, items, batch=True, patience=0, **options)
    provider.on_request = lambda name: None
    assert "stays on record" in errors(run)


def wait_until(condition):
    deadline = time.monotonic() + HANG_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
