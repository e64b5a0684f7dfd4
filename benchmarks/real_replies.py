"""How rightly the replies of real models are read.

A seeded hash of its text puts each reply in one of two halves. Change the readers with the `fit`
half at hand, and judge the change by the `held-out` half, whose replies this never prints.

    python benchmarks/real_replies.py DATA [--half held-out] [--show SOURCE]
"""

import argparse
import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from promptbench_sg.core.short_answers import same_answer
from promptbench_sg.scoring import readers

FILES = ("real-replies.jsonl", "real-replies-2.jsonl")
HALVES = ("fit", "held-out")
CLASSES = "all class sources"
Row = dict[str, Any]


def half_of(row: Row) -> str:
    return HALVES[hashlib.sha256(f"halves 1\0{row['text']}".encode()).digest()[0] % 2]


def replies(data: Path, half: str) -> Iterator[Row]:
    """Those with an expected reading. A reply that contradicts itself has none."""
    for name in FILES:
        for line in (data / name).read_bytes().splitlines():
            row = json.loads(line)
            if "expect" in row and not row.get("unclear") and half_of(row) == half:
                yield row


def reading(row: Row) -> str | None:
    cut, aliases = row.get("cut", False), row.get("aliases", {})
    if "choices" not in row:
        return readers.parse_quantity(row["text"], row["question"], cut=cut)
    texts = row["choices"] if isinstance(row["choices"], dict) else {x: x for x in row["choices"]}
    choices = {x: [texts[x], aliases[x]] if x in aliases else [texts[x]] for x in texts}
    return readers.parse_choice(row["text"], choices, cut=cut)


def outcome(row: Row) -> str:
    found, expected = reading(row), row["expect"]
    if found is None:
        return "right" if expected is None else "missed"
    if "choices" in row or expected is None:
        return "right" if found == expected else "false"
    return "right" if same_answer(found, str(expected)) else "false"


def tally(rows: Iterable[Row]) -> dict[str, Counter[str]]:
    """Source -> how many replies are read rightly, falsely and not at all."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for row in rows:
        found = outcome(row)
        for source in (row["source"], CLASSES) if "choices" in row else (row["source"],):
            counts[source][found] += 1
    return dict(counts)


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("data", type=Path)
    options.add_argument("--half", choices=HALVES, default="fit")
    options.add_argument("--show", metavar="SOURCE", help="print its misread replies, of `fit`")
    given = options.parse_args()
    for row in replies(given.data, "fit"):
        if row["source"] == given.show and outcome(row) != "right":
            print(f"--- read as {reading(row)!r}, and not {row['expect']!r}\n{row['text']}\n")
    for source, count in sorted(tally(replies(given.data, given.half)).items()):
        shares = (f"{100 * count[x] / count.total():5.1f}% {x} ({count[x]})" for x in count)
        print(f"{source:<18} {count.total():>5}  {'  '.join(sorted(shares, reverse=True))}")


if __name__ == "__main__":
    main()
