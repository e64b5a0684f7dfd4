"""Logit scoring beside lm-eval, in process and against one vLLM server."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench import Bench, report

from promptbench_sg import load_run
from promptbench_sg.backends.vllm.server import Server
from promptbench_sg.core.messages import Request

NEO = "EleutherAI/gpt-neo-125m"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# The last lets lm-eval use the server's tokenizer, as we do. Its own is from transformers 4.
VLLM_ARGUMENTS = (
    "--dtype float32 --max-model-len 2048 --enforce-eager --enable-tokenizer-info-endpoint"
)
TOLERANCE = 1e-3


def paired_scores(run: Path, theirs: dict[str, Any]) -> Iterator[tuple[str, float, float]]:
    """(where, ours, lm-eval's) for each choice. Raises if the prompts differ by a byte."""
    for result in load_run(run).results:
        for record, item in zip(result.records, theirs[result.task.name], strict=True):
            prompt = Request(record.prefix, record.question.text, "logit").text()
            pairs = zip(item["requests"], item["answers"], strict=True)
            scores = {tuple(sent): float(got[0]) for sent, got in pairs}
            for label, text in record.question.choices.items():
                where = f"{result.task.name} item {record.id}, {label}"
                yield where, record.logprobs[label], scores[prompt, " " + text]


def side_by_side(
    bench: Bench,
    rows: dict[str, slice],
    shots: int,
    ours: list[object],
    peer: list[object],
    name: str,
    target: str,
) -> None:
    tasks = ",".join(rows).lower()
    common = ["--data", bench.subset(rows), "--tasks", tasks, "--shots", shots]
    our_timing, run = bench.ours(*ours, *common, "--sampler", "first")
    peer_timing, theirs = bench.peer(*peer, *common)
    scores = list(paired_scores(run, theirs))
    gap = max(abs(a - b) for _, a, b in scores)
    report(name, our_timing, peer_timing, target, f"log-probabilities differ by up to {gap:.1e}")
    if gap > TOLERANCE:
        apart = [f"{x}: ours {a}, lm-eval {b}" for x, a, b in scores if abs(a - b) > TOLERANCE]
        raise SystemExit("\n".join(["The answers do not agree.", *apart]))


def in_process(bench: Bench, rows: dict[str, slice], shots: int, batch: int, *said: str) -> None:
    bench.warm_up(f"hf:{NEO}")
    peer = ["--model", "hf", "--model-args", f"pretrained={NEO},dtype=float32"]
    side_by_side(bench, rows, shots, ["-m", f"hf:{NEO}"], [*peer, "--batch-size", batch], *said)


def shared_prefixes(bench: Bench) -> None:
    rows = {"BoolQ": slice(20), "MultiRC": slice(3, 4), "ReCoRD": slice(6)}
    in_process(bench, rows, 3, 4, "A. 3 shots in process", "25x, under 2 GB")


def nothing_shared(bench: Bench) -> None:
    rows = {"RTE": slice(None), "WiC": slice(None)}
    in_process(bench, rows, 0, 16, "Zero-shot RTE and WiC in process", "1x")


def vllm_server(bench: Bench) -> None:
    if not os.environ.get("PBSG_VLLM_PYTHON"):
        print("vLLM: skipped, as PBSG_VLLM_PYTHON is not set (see CONTRIBUTING.md)")
        return
    server = Server(SMOL, VLLM_ARGUMENTS.split())
    try:
        url = server.start()
        model = f"vllm:{SMOL},base_url={url}"
        bench.warm_up(model)
        settings = f"model={SMOL},base_url={url}/completions,num_concurrent=4,timeout=3600"
        peer = ["--model", "local-completions", "--model-args", settings, "--batch-size", 4]
        # Ours goes first: lm-eval's requests fill the prefix cache, and never read it.
        side_by_side(
            bench, {"BoolQ": slice(50)}, 3, ["-m", model], peer, "vLLM, 3-shot BoolQ", "4x"
        )
    finally:
        server.stop()
