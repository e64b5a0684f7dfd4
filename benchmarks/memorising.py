"""Plants a memorised score for real, and sees whether `--perturb twins` finds it.

A small model is fine-tuned on a random half of COPA's 500 training and validation items. On that
half it should be named, and on the other half it should not.

    python benchmarks/memorising.py DATA [--epochs N]
"""

import argparse
import json
import random
import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from promptbench_sg import evaluate

BASE = "distilbert/distilgpt2"
OTHERS = (BASE, "EleutherAI/gpt-neo-125m", "HuggingFaceTB/SmolLM2-135M-Instruct")
_BATCH, _LEARNING_RATE = 16, 1e-4


def write_halves(data: Path, work: Path) -> None:
    """Each as the validation split of a data folder."""
    files = (data / "superglue/COPA" / name for name in ("train.jsonl", "val.jsonl"))
    rows = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    random.Random(0).shuffle(rows)
    shutil.copytree(data / "twins", work / "twins", copy_function=shutil.copyfile)
    for name, half in {"seen": rows[::2], "unseen": rows[1::2]}.items():
        (work / name / "COPA").mkdir(parents=True)
        lines = (json.dumps(row | {"idx": n}) + "\n" for n, row in enumerate(half))
        (work / name / "COPA/val.jsonl").write_text("".join(lines))


def fine_tune(texts: Sequence[str], epochs: int, folder: Path) -> None:
    """On whole texts, as if they had been in its training data."""
    torch.manual_seed(0)
    tokenizer, model = (
        AutoTokenizer.from_pretrained(BASE),
        AutoModelForCausalLM.from_pretrained(BASE),
    )
    tokenizer.save_pretrained(folder)
    tokenizer.pad_token = tokenizer.eos_token
    optimizer = torch.optim.AdamW(model.train().parameters(), _LEARNING_RATE, fused=True)
    for _ in range(epochs):
        for places in torch.randperm(len(texts)).split(_BATCH):
            batch = tokenizer([texts[n] for n in places], padding=True, return_tensors="pt")
            labels = batch.input_ids.masked_fill(batch.attention_mask == 0, -100)
            model(**batch, labels=labels).loss.backward()
            optimizer.step()
            optimizer.zero_grad()
    model.save_pretrained(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--epochs", type=int, default=2)
    args = parser.parse_args()
    with TemporaryDirectory() as name:
        work = Path(name)
        write_halves(args.data, work)
        options = {"cache": work / "cache", "progress": False}
        [result] = evaluate(f"hf:{BASE}", "copa", data=work / "seen", **options).results
        texts = [f"{r.question.text} {r.question.choices[r.gold]}" for r in result.records]
        fine_tune(texts, args.epochs, work / "tuned")
        others = [f"hf:{each}" for each in OTHERS]
        for half in ("seen", "unseen"):
            models = [f"hf:{work / 'tuned'},label=tuned", *others]
            summary = evaluate(models, "copa", data=work / half, perturb="twins", **options).summary
            print(f"\nThe {half} half:")
            for row in summary["robustness"]:
                beyond = row["beyond_others"]
                print(
                    f"{row['model']}: {row['original_score']:.1f} to {row['score']:.1f}, "
                    f"beyond the others {beyond['difference']:+.1f} ({beyond['ci95'][0]:.1f} to "
                    f"{beyond['ci95'][1]:.1f}), {beyond['outcome']}"
                )
            print(*summary["conclusion"], sep="\n")


if __name__ == "__main__":
    main()
