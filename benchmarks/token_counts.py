"""Tokens computed by tiny models of newer architectures, beside the distinct tokens asked for.

Run as a program, it makes the models, or counts with whichever version is on its path.
"""

import json
import sys
from pathlib import Path

from bench import ROOT, TOLERANCE, Bench

KINDS = ("gemma3", "gemma4", "llama4", "gpt_oss", "mistral3", "qwen3_vl", "qwen3_5")
ROWS = {"BoolQ": slice(20), "ReCoRD": slice(2)}
CONTEXT = 8192


def newer_architectures(bench: Bench) -> None:
    data, folder = bench.subset(ROWS), bench.scratch
    bench.now.python(__file__, "make", folder)
    counts = []
    for side in bench.sides:
        side.python(__file__, "count", folder, data, side.cache)
        counts.append(json.loads((folder / "counts.json").read_text()))
    print("3-shot tokens computed, per distinct one (target: 1.2x; qwen3_5, the shots once)")
    for kind in KINDS:
        now, earlier = (each.get(kind) for each in counts)
        then = "does not load"
        if earlier:
            gap = max(abs(a - b) for a, b in zip(now["scores"], earlier["scores"], strict=True))
            if gap > TOLERANCE:
                raise SystemExit(f"On {kind}, the two versions differ by {gap}.")
            then = f"{earlier['ratio']:.2f}x, with scores within {gap:.0e}"
        print(f"  {kind}: {now['ratio']:.2f}x; the earlier version {then}", flush=True)


def _make(folder: Path) -> None:
    from helpers import tiny_models

    for kind in KINDS:
        tiny_models.save(folder / kind, kind, max_position_embeddings=CONTEXT)


def _count(folder: Path, data: Path, cache: Path) -> None:
    import torch
    import transformers
    from helpers.plain_pass import distinct_tokens

    from promptbench_sg import InputError, evaluate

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
        try:
            run = evaluate(f"hf:{folder / kind}", ",".join(ROWS).lower(), **options)
        except InputError:
            continue
        distinct = distinct_tokens(run, transformers.AutoTokenizer.from_pretrained(folder / kind))
        scores = [score for item in run.items() for score in item["logprobs"].values()]
        counts[kind] = {"ratio": sum(seen) / distinct, "scores": scores}
    (folder / "counts.json").write_text(json.dumps(counts))


if __name__ == "__main__":
    sys.path.append(str(ROOT / "tests"))
    {"make": _make, "count": _count}[sys.argv[1]](*map(Path, sys.argv[2:]))
