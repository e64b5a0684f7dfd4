"""Run lm-eval on the official SuperGLUE files, and write what it sent and got.

This runs in lm-eval's own environment and imports nothing of ours. The tasks are lm-eval's, with
the data source changed to local files and the shots to the first rows. MultiRC's labels are
inverted there, so it gets our wording, which has the same number of tokens.
"""

import argparse
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import lm_eval
from lm_eval.tasks import TaskManager

FOLDERS = {
    name.lower(): name for name in ("BoolQ", "CB", "COPA", "MultiRC", "ReCoRD", "RTE", "WiC", "WSC")
}
LABEL_NUMBERS = {"entailment": 0, "not_entailment": 1, "contradiction": 1, "neutral": 2}
MULTIRC = {
    "doc_to_text": "{{paragraph}}\nQuestion: {{question}}\n"
    "Answer: {{answer}}\nIs the answer correct?",
    "doc_to_choice": ["no", "yes"],
}
GENERATION = {
    "output_type": "generate_until",
    "generation_kwargs": {"until": ["\n\n"], "max_gen_toks": 16},
    "metric_list": [{"metric": "exact_match", "aggregation": "mean", "higher_is_better": True}],
}


def hub_rows(task: str, row: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if task == "multirc":
        for question in row["passage"]["questions"]:
            for answer in question["answers"]:
                yield {
                    "paragraph": row["passage"]["text"],
                    "question": question["question"],
                    "answer": answer["text"],
                    "label": answer["label"],
                }
    elif task == "record":
        text = row["passage"]["text"]
        entities = [text[span["start"] : span["end"] + 1] for span in row["passage"]["entities"]]
        for query in row["qas"]:
            answers = [answer["text"] for answer in query["answers"]]
            yield {
                "passage": text,
                "query": query["query"],
                "entities": entities,
                "answers": answers,
            }
    else:
        spans = row.pop("target", {})
        yield {**row, **spans, "label": int(LABEL_NUMBERS.get(row["label"], row["label"]))}


def write_task(task: str, data: Path, folder: Path, generate: bool) -> None:
    files = {}
    for split, name in (("train", "train.jsonl"), ("validation", "val.jsonl")):
        files[split] = str(folder / f"{task}-{name}")
        with (data / FOLDERS[task] / name).open() as source, open(files[split], "w") as target:
            for line in source:
                target.writelines(json.dumps(r) + "\n" for r in hub_rows(task, json.loads(line)))
    config = {
        "include": str(Path(lm_eval.__file__).parent / f"tasks/super_glue/{task}/default.yaml"),
        "task": f"local_{task}",
        "tag": [],
        "dataset_path": "json",
        "dataset_name": None,
        "dataset_kwargs": {"data_files": files, "cache_dir": str(folder / "datasets")},
        "fewshot_config": {"sampler": "first_n"},
        **(MULTIRC if task == "multirc" else {}),
        **(GENERATION if generate else {}),
    }
    (folder / f"{task}.yaml").write_text(json.dumps(config))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("--model", "--model-args", "--tasks", "--data", "--out"):
        parser.add_argument(name, required=True)
    parser.add_argument("--shots", type=int, default=0)
    parser.add_argument("--batch-size", type=int, default=1)
    parser.add_argument("--limit", type=int)
    parser.add_argument("--generate", action="store_true")
    parser.add_argument("--cache")
    parser.add_argument("--no-index", action="store_true", help="skip its own tasks at start-up")
    args = parser.parse_args()
    tasks = args.tasks.split(",")
    with tempfile.TemporaryDirectory() as folder:
        for task in tasks:
            write_task(task, Path(args.data), Path(folder), args.generate)
        output = lm_eval.simple_evaluate(
            model=args.model,
            model_args=args.model_args,
            tasks=[f"local_{task}" for task in tasks],
            num_fewshot=args.shots,
            batch_size=args.batch_size,
            device="cpu",
            limit=args.limit,
            use_cache=args.cache,
            apply_chat_template=args.generate,
            bootstrap_iters=0,
            task_manager=TaskManager(include_path=folder, include_defaults=not args.no_index),
        )
    items = {
        task: [
            {"requests": sample["arguments"], "answers": sample["filtered_resps"]}
            for sample in sorted(output["samples"][f"local_{task}"], key=lambda s: s["doc_id"])
        ]
        for task in tasks
    }
    Path(args.out).write_text(json.dumps(items, default=str))


if __name__ == "__main__":
    main()
