"""Run Inspect on a file of BoolQ's rows. This runs in its environment, and imports nothing of ours.

python peer_inspect.py BOOLQ.jsonl IN_FLIGHT LOG_FOLDER
"""

import json
import sys
from pathlib import Path

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.scorer import match
from inspect_ai.solver import generate

file, in_flight, logs = sys.argv[1:]
samples = [
    Sample(
        f"{row['passage']}\nQuestion: {row['question']}?\nAnswer:",
        target=("no", "yes")[row["label"]],
    )
    for row in map(json.loads, Path(file).read_text().splitlines())
]
[log] = eval(
    Task(samples, solver=generate(), scorer=match()),
    model="openai/gpt-6-luna",
    model_args={"responses_api": False},
    max_connections=int(in_flight),
    log_dir=logs,
    display="none",
)
if log.status != "success":
    raise SystemExit(str(log.error))
