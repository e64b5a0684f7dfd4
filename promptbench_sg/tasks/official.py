"""Recognising a complete official split by what is in it, whatever its layout."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from promptbench_sg.core.hashing import canonical, digest
from promptbench_sg.core.task import Example


@dataclass(frozen=True)
class Pinned:
    files: frozenset[str]
    """The sha256 of published files that hold this split. They need not be parsed to be known."""
    contents: frozenset[str]
    """Its `content_hash`. Empty if we have had no complete file to take it from."""


@cache
def pins() -> dict[str, Any]:
    return dict(json.loads(Path(__file__).with_name("pins.json").read_text()))


def pinned(task: str, split: str, hub_file: str) -> Pinned:
    known = pins()["splits"].get(f"{task}/{split}", {})
    on_hub = pins()["hub"].get(hub_file, {})
    files = {known.get("file"), on_hub.get("sha256")} - {None}
    return Pinned(frozenset(files), frozenset(known.get("contents", ())))


def content_hash(examples: Iterable[Example], with_ids: bool) -> str:
    """A hash of the items' texts and golds, apart from their order and their spacing.

    A leaderboard matches predictions by id, so a test split's ids are part of it.
    """
    hashes = []
    for example in examples:
        texts = {k: v.split() if isinstance(v, str) else v for k, v in example.fields.items()}
        content = canonical([example.id if with_ids else "", texts, example.gold])
        hashes.append(hashlib.sha256(content.encode()).hexdigest()[:16])
    return digest(sorted(hashes), length=32)
