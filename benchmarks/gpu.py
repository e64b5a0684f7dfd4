"""Check the hf: engines on a GPU: exactness, back-off when memory runs out, and speed.

The models have real sizes and random weights, so nothing is downloaded. The largest needs about
45 GB in float32: it is gpt-oss-20b with half its layers. One that does not fit is reported
and left out.
"""

import argparse
import gc
import math
import random
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import torch
import transformers

from promptbench_sg.backends.hf.plain import PlainEngine
from promptbench_sg.backends.hf.runner import engine_for
from promptbench_sg.backends.hf.work import BatchSize, Generation, Scoring
from promptbench_sg.backends.tokens import Encoded

MODELS: dict[str, dict[str, Any]] = {
    "llama": {"vocab_size": 128_256, "intermediate_size": 14_336, "num_key_value_heads": 8},
    "gemma4_text": {},
    "ministral3": {},
    "gpt_oss": {"num_hidden_layers": 12, "num_local_experts": 32},
    "qwen3_5_text": {},
}
"""What differs from each architecture's default configuration."""
BATCH_TOKENS = 4096
ITEMS, ITEMS_TO_CHECK = 200, 8
SHOT_TOKENS, QUESTION_TOKENS, REPLY_TOKENS = 600, 150, 8
TOLERANCE = 1e-3


def prompts(count: int, vocabulary: int) -> list[Encoded]:
    """Shots that all share, a question of its own, and choices of one and of three tokens."""
    draw = random.Random(0)

    def tokens(length: int) -> list[int]:
        return [draw.randrange(10, vocabulary) for _ in range(length)]

    shots, choices = tokens(SHOT_TOKENS), [tokens(1), tokens(1), tokens(3)]
    starts = sorted(shots + tokens(QUESTION_TOKENS + draw.randint(-50, 50)) for _ in range(count))
    return [Encoded([each + c for c in choices], len(each), 3, len(shots)) for each in starts]


def forward_pass(model: Any, tokens: list[int], start: int) -> torch.Tensor:
    """The log-probabilities at each position from `start`, with no batch and no cache."""
    ids = torch.tensor([tokens[:-1]], device=model.device)
    output = model(ids, use_cache=False, logits_to_keep=len(tokens) - start)
    return output.logits[0].float().log_softmax(-1).cpu()


def reference_scores(model: Any, items: list[Encoded]) -> list[float]:
    return [
        sum(float(row[token]) for row, token in zip(rows, tokens[item.start :], strict=True))
        for item in items
        for tokens in item.sequences
        for rows in [forward_pass(model, tokens, item.start)]
    ]


def scores(engine: Any, items: list[Encoded]) -> tuple[list[float], float]:
    """And the seconds. Reading the scores waits for the device."""
    jobs = [Scoring(number, item) for number, item in enumerate(items)]
    start = time.perf_counter()
    list(engine.score(jobs))
    return [total for job in jobs for total in job.totals], time.perf_counter() - start


def replies(engine: Any, items: list[Encoded]) -> list[Generation]:
    alone = [Encoded([i.sequences[0][: i.start]], i.start, 3, i.shared) for i in items]
    jobs = [Generation(n, item, REPLY_TOKENS, frozenset()) for n, item in enumerate(alone)]
    return list(engine.generate(jobs))


def shortfall(model: Any, jobs: list[Generation]) -> float:
    """How far any generated token is below a plain pass's best. A near tie may go either way."""
    return max(
        float((rows.max(-1).values - rows[range(len(rows)), job.tokens]).max())
        for job in jobs
        for rows in [forward_pass(model, job.prompt + job.tokens, len(job.prompt))]
    )


def gap(first: list[float], second: list[float]) -> float:
    return float((torch.tensor(first[: len(second)]) - torch.tensor(second)).abs().max())


@contextmanager
def scarce_memory(model: Any, work: Callable[[], object]) -> Iterator[None]:
    """Leaves half the working memory that `work` takes. On a CPU, the shortage is simulated."""
    if model.device.type != "cuda":

        def refuse(_: Any, inputs: Any) -> None:
            if inputs[0].numel() > 2 * QUESTION_TOKENS:
                raise torch.OutOfMemoryError("simulated")

        with model.get_input_embeddings().register_forward_pre_hook(refuse):
            yield
        return
    torch.cuda.reset_peak_memory_stats(model.device)
    work()
    working = torch.cuda.max_memory_allocated(model.device) - torch.cuda.memory_allocated(
        model.device
    )
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved(model.device) + working / 2
    total = torch.cuda.get_device_properties(model.device).total_memory
    torch.cuda.set_per_process_memory_fraction(min(allowed / total, 1.0), model.device)
    try:
        yield
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0, model.device)


def check(make_model: Callable[[], Any], count: int) -> tuple[str, bool]:
    """An engine changes its model, so the same weights are built again for the plain passes."""
    model = make_model()
    items = prompts(count, model.config.vocab_size)
    few = items[:ITEMS_TO_CHECK]
    engine = engine_for(model, BATCH_TOKENS)
    scores(engine, few)  # the first passes choose their kernels
    shared, seconds = scores(engine, items)
    generated = replies(engine, few)
    with scarce_memory(model, partial(scores, engine, items)):
        squeezed, _ = scores(engine, items)
    backed_off_to = engine.size.tokens
    del model, engine
    free_memory()

    model = make_model()
    expected = reference_scores(model, few)
    errors = [gap(shared, expected), gap(squeezed, expected), shortfall(model, generated)]
    batches = PlainEngine(model, BatchSize(BATCH_TOKENS))
    scores(batches, few)
    _, plain_seconds = scores(batches, items)
    # Half precision rounds differently in every shape of batch, so its gaps are only reported.
    allowed = TOLERANCE if model.dtype == torch.float32 else math.inf
    report = (
        f"{model.num_parameters():,} parameters, {plain_seconds / seconds:.1f}x the speed "
        f"of plain batches ({seconds:.1f} s against {plain_seconds:.1f} s)\n"
        f"  off a plain pass by {errors[0]:.1e} in scores and {errors[2]:.1e} in replies\n"
        f"  short of memory, went from {BATCH_TOKENS} tokens a pass to {backed_off_to}, "
        f"and was off by {errors[1]:.1e}"
    )
    return report, all(error < allowed for error in errors) and backed_off_to < BATCH_TOKENS


def build(kind: str, dtype: str, device: str, tiny: bool) -> Any:
    settings = MODELS[kind]
    if tiny:
        sys.path.append(str(Path(__file__).parent.parent / "tests"))
        from helpers import tiny_models

        settings = tiny_models.settings_for(kind, vocabulary=900)
    torch.manual_seed(0)
    with torch.device(device):
        config = transformers.AutoConfig.for_model(kind, **settings)
        return transformers.AutoModelForCausalLM.from_config(config, dtype=dtype).eval()


def free_memory() -> None:
    gc.collect()
    torch.cuda.empty_cache()


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda:0")
    parser.add_argument("--dtypes", nargs="+", default=["float32", "bfloat16"])
    parser.add_argument("--only", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--tiny", action="store_true", help="tiny models, to try the script out")
    args = parser.parse_args()
    if args.device.startswith("cuda") and not torch.cuda.is_available():
        raise SystemExit("No GPU was found. To try the script out, add --device cpu --tiny.")
    transformers.logging.set_verbosity_error()
    passed = []
    for kind, dtype in product(args.only, args.dtypes):
        try:
            model = partial(build, kind, dtype, args.device, args.tiny)
            report, good = check(model, ITEMS_TO_CHECK if args.tiny else ITEMS)
            passed.append(good)
            print(f"{kind} in {dtype}: {'passed' if good else 'FAILED'}. {report}", flush=True)
        except torch.OutOfMemoryError:
            print(f"{kind} in {dtype}: not checked, as it does not fit the device", flush=True)
        free_memory()
    if not (passed and all(passed)):
        raise SystemExit("A check failed, or no model fitted.")


if __name__ == "__main__":
    main()
