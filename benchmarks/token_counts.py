"""Tokens computed by tiny models of newer architectures, beside the distinct tokens asked for.

Run as a program, it makes the models, or counts.
"""

import json
import sys
from pathlib import Path

from bench import ROOT, Bench

KINDS = ("gemma3", "gemma4", "llama4", "gpt_oss", "mistral3", "qwen3_vl", "qwen3_5")
ROWS = {"BoolQ": slice(20), "ReCoRD": slice(2)}
CONTEXT = 8192


def newer_architectures(bench: Bench) -> None:
    data, folder = bench.subset(ROWS), bench.scratch
    bench.python(__file__, "make", folder)
    bench.python(__file__, "count", folder, data, bench.cache)
    print("3-shot tokens computed, per distinct one (target: 1.2x; qwen3_5, the shots once)")
    for kind, ratio in json.loads((folder / "counts.json").read_text()).items():
        print(f"  {kind}: {ratio:.2f}x", flush=True)


def _make(folder: Path) -> None:
    from helpers import tiny_models

    for kind in KINDS:
        tiny_models.save(folder / kind, kind, max_position_embeddings=CONTEXT)


def _count(folder: Path, data: Path, cache: Path) -> None:
    import torch
    import transformers
    from helpers.plain_pass import distinct_tokens

    from promptbench_sg import evaluate

    seen: list[int] = []

    def count(module: torch.nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
        """The table of tokens is the one that is as wide as the model."""
        if isinstance(module, torch.nn.Embedding) and module.embedding_dim == width:
            seen.append(inputs[0].numel())

    torch.nn.modules.module.register_module_forward_pre_hook(count)
    counts = {}
    for kind in KINDS:
        seen.clear()
        width = transformers.AutoConfig.from_pretrained(folder / kind).get_text_config().hidden_size
        options = {"data": data, "shots": 3, "sampler": "first", "cache": cache}
        run = evaluate(f"hf:{folder / kind}", ",".join(ROWS).lower(), **options)
        distinct = distinct_tokens(run, transformers.AutoTokenizer.from_pretrained(folder / kind))
        counts[kind] = sum(seen) / distinct
    (folder / "counts.json").write_text(json.dumps(counts))


if __name__ == "__main__":
    sys.path.append(str(ROOT / "tests"))
    {"make": _make, "count": _count}[sys.argv[1]](*map(Path, sys.argv[2:]))
