"""Reproduce the GLUE accuracies that FusionBench publishes for google/flan-t5-base.

The prompts and figures are those of https://github.com/tanganke/fusion_bench, commit 54c9e8c9
(MIT licence). They are their authors' text, so they are read from the data folder, as
flan-t5-base-glue.json. It has each task's prompt, its words for the Hub's class numbers, and its
score:

    {"model": "google/flan-t5-base",
     "tasks": {"rte": {"prompt": "... {sentence1} ... {sentence2} ...",
                       "targets": {"0": "yes", "1": "no"}, "score": 80.14},
               "mrpc": ..., "sst2": ...}}

The script fails unless each accuracy equals the published one to two decimals.
"""

import argparse
import json
import re
import tempfile
from pathlib import Path
from typing import Any

from promptbench_sg import evaluate

MAX_TOKENS = 10
TASKS = {
    "rte": ("glue_rte", ("entailment", "not_entailment")),
    "mrpc": ("mrpc", ("not_equivalent", "equivalent")),
    "sst2": ("sst2", ("negative", "positive")),
}
"""Their name for a task -> ours, and our labels in the order of the Hub's class numbers."""


def template_for(published: dict[str, Any], labels: tuple[str, ...]) -> str:
    choices = {labels[int(number)]: text for number, text in published["targets"].items()}
    prompt = re.sub(r"\{(\w+)\}", r"{{ \1 }}", published["prompt"])
    return f"{{% set choices = {json.dumps(choices)} %}}\n{prompt}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds glue/ and the JSON file")
    parser.add_argument("--cache", type=Path, help="to resume; by default every reply is new")
    args = parser.parse_args()
    source = args.data / "flan-t5-base-glue.json"
    if not source.is_file():
        raise SystemExit(f"{source} is missing. --help says what it holds.")
    row, different = json.loads(source.read_text()), []
    with tempfile.TemporaryDirectory() as scratch:
        for name, (task, labels) in TASKS.items():
            template = Path(scratch, f"{name}.jinja")
            template.write_text(template_for(row["tasks"][name], labels))
            [result] = evaluate(
                f"hf:{row['model']},max_tokens={MAX_TOKENS}",
                task,
                data=args.data,
                template=template,
                scoring="generate",
                cache=args.cache or Path(scratch, "cache"),
            ).summary["results"]
            ours = f"{result['metrics']['accuracy']:.2f}"
            theirs = f"{row['tasks'][name]['score']:.2f}"
            print(f"{name}: {ours} here, {theirs} published", flush=True)
            if ours != theirs:
                different.append(name)
    if different:
        raise SystemExit(f"The accuracy differs on {', '.join(different)}.")


if __name__ == "__main__":
    main()
