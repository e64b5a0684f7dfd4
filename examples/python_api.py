"""Evaluate two shot settings, test the difference, and try another parser on the replies."""

from pathlib import Path

import promptbench_sg as pbsg

own = Path(__file__).parent / "own_csv"

run = pbsg.evaluate(
    "hf:HuggingFaceTB/SmolLM2-135M-Instruct",
    own / "reviews.csv",
    label="sentiment",
    template=own / "mine.jinja",
    shots=[0, 2],
    scoring="generate",
)
for row in run.rows():  # or pandas.DataFrame(run.rows())
    print(f"{row['shots']} shots: {row['score']:.1f} ({row['ci_low']:.1f} to {row['ci_high']:.1f})")

for comparison in pbsg.compare(run)["comparisons"]:
    print(comparison["verdict"])

strict = pbsg.rescore(run, parser=lambda reply, choices: reply.strip().lower())
print(len(strict.summary["changes"]), "items change if the reply must be the bare word.")
