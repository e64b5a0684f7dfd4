"""Logit scoring beside lm-eval, in process and against one vLLM server."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench import TOLERANCE, Bench, Timing, report_lead
from huggingface_hub import snapshot_download

from promptbench_sg import load_run
from promptbench_sg.backends.vllm.server import Server
from promptbench_sg.core.messages import Request

NEO = "EleutherAI/gpt-neo-125m"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PEER_IN_PROCESS = ("--model", "hf", "--model-args", f"pretrained={NEO},dtype=float32")
# The last lets lm-eval use the server's tokenizer, as we do. Its own is from transformers 4.
VLLM_ARGUMENTS = (
    "--dtype float32 --max-model-len 2048 --enforce-eager --enable-tokenizer-info-endpoint"
)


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


def beside_the_peer(bench: Bench, run: Path, *arguments: object) -> Timing:
    timing, theirs = bench.peer(*arguments)
    scores = list(paired_scores(run, theirs))
    if apart := [f"{x}: ours {a}, lm-eval {b}" for x, a, b in scores if abs(a - b) > TOLERANCE]:
        raise SystemExit("\n".join([f"The answers do not agree. lm-eval took {timing}.", *apart]))
    gap = max(abs(a - b) for _, a, b in scores)
    print(f"  log-probabilities differ from lm-eval's by up to {gap:.1e}")
    return timing


def job_flags(bench: Bench, rows: dict[str, slice], shots: int) -> list[object]:
    """Both tools take these."""
    if bench.smoke:
        rows, shots = dict(list(rows.items())[:1]), min(shots, 1)
    return ["--data", bench.subset(rows), "--tasks", ",".join(rows).lower(), "--shots", shots]


def in_process(bench: Bench, name: str, flags: list[object], peer_batch: int) -> None:
    ours = ["-m", f"hf:{NEO}", *flags, "--sampler", "first"]
    bench.one_item(f"hf:{NEO}")
    timing, run = bench.median(lambda: bench.run(*ours, *bench.empty_cache()))
    print(f"{name}: {timing}", flush=True)
    peer = beside_the_peer(bench, run, *PEER_IN_PROCESS, "--batch-size", peer_batch, *flags)
    report_lead(name, timing, peer)


def shared_prefixes(bench: Bench) -> None:
    flags = job_flags(bench, {"BoolQ": slice(20), "MultiRC": slice(3, 4), "ReCoRD": slice(6)}, 3)
    in_process(bench, "A. 3 shots in process", flags, peer_batch=4)


def nothing_shared(bench: Bench) -> None:
    flags = job_flags(bench, {"RTE": slice(100), "WiC": slice(230)}, 0)
    in_process(bench, "Nothing shared", flags, peer_batch=16)


def vllm_server(bench: Bench) -> None:
    if not os.environ.get("PBSG_VLLM_PYTHON"):
        print("vLLM: skipped, as PBSG_VLLM_PYTHON is not set (see CONTRIBUTING.md)")
        return
    # From a folder, since vLLM's own download fails on some mirrors of the Hub.
    folder = snapshot_download(SMOL, allow_patterns=["*.json", "*.txt", "*.safetensors"])
    server = Server(SMOL, ["--model", folder, "--served-model-name", SMOL, *VLLM_ARGUMENTS.split()])
    try:
        url = server.start()
        model = f"vllm:{SMOL},base_url={url}"
        bench.one_item(model)
        settings = f"model={SMOL},base_url={url}/completions,num_concurrent=4,timeout=3600"
        peer = ["--model", "local-completions", "--model-args", settings, "--batch-size", 4]
        flags = job_flags(bench, {"BoolQ": slice(50)}, 3)
        # A second run would find its prompts in the server's prefix cache, so ours runs once,
        # and first: lm-eval's requests fill that cache, and never read it.
        timing, run = bench.run("-m", model, *flags, "--sampler", "first")
        report_lead("vLLM, 3-shot BoolQ", timing, beside_the_peer(bench, run, *peer, *flags))
    finally:
        server.stop()
