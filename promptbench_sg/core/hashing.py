"""Stable hashes and seeds. Cache keys and samples rest on these, so they never change."""

import hashlib
import json
import random
from collections.abc import Iterator

canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False).encode


def digest(*parts: object, length: int = 64) -> str:
    return hashlib.sha256(canonical(parts).encode()).hexdigest()[:length]


def permutation(size: int, *seed: object) -> Iterator[int]:
    """0..size-1 in a seeded order, lazily.

    Python promises a stable sequence only for `random()`, not for `shuffle` or `sample`.
    """
    draw = random.Random(int(digest(*seed), 16)).random
    moved: dict[int, int] = {}
    for position in range(size):
        pick = position + int(draw() * (size - position))
        yield moved.get(pick, pick)
        moved[pick] = moved.get(position, position)
