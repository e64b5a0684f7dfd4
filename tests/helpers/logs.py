"""Logs in the forms of lm-eval and Inspect, as in tests/fixtures/logs, for any items."""

import json
from pathlib import Path

DATE = "2026-01-02T03-04-05.678901"


def lm_eval_log(folder, task, samples, model="org/model", date=DATE, **about):
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    lines = (json.dumps({"doc_id": n, "filter": "none", **x}) for n, x in enumerate(samples))
    (folder / f"samples_{task}_{date}.jsonl").write_text("\n".join(lines) + "\n")
    sizes = {task: {"original": len(samples)}}
    results = {"results": {task: {}}, "model_name": model, "n-samples": sizes, **about}
    (folder / f"results_{date}.json").write_text(json.dumps(results))


def ranked(doc, choices, target, chosen, context="Q"):
    scores = [[str(-1.0 if n == chosen else -3.0), "False"] for n in range(len(choices))]
    return {
        "doc": doc,
        "target": str(target),
        "arguments": {
            f"gen_args_{n}": {"arg_0": context, "arg_1": f" {text}"}
            for n, text in enumerate(choices)
        },
        "resps": [[each] for each in scores],
        "filtered_resps": scores,
        "acc": float(chosen == target),
    }


def inspect_log(path, task, samples, model="org/model", **spec):
    about = {"task": task, "model": model, "dataset": {"samples": len(samples)}, **spec}
    numbered = [{"id": n, "epoch": 1, **each} for n, each in enumerate(samples, 1)]
    log = {"version": 2, "status": "success", "eval": about, "samples": numbered}
    Path(path).write_text(json.dumps(log, indent=2))


def answered(text, target, reply, value, answer=None, scorer="match", **more):
    message = {"role": "assistant", "content": reply, "source": "generate"}
    return {
        "input": text,
        "target": target,
        "messages": [{"role": "user", "content": text}, message],
        "output": {"model": "model-1", "choices": [{"message": message}]},
        "scores": {scorer: {"value": value, "answer": answer}},
        **more,
    }
