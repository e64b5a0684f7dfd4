"""Counting and pruning the cache."""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from promptbench_sg.core.errors import unknown
from promptbench_sg.store.cache import Cache

_SECONDS_A_DAY = 86_400


def _by_model(cache: Cache) -> Iterator[tuple[str, str, Any]]:
    names = {
        key: f"{each['provider']}:{each['model']}" for key, each in cache.notes("profile").items()
    }
    return ((names.get(entry["profile"], "unknown"), key, entry) for key, entry in cache.entries())


def statistics(cache: Cache) -> dict[str, Any]:
    models: dict[str, Counter[str]] = defaultdict(Counter)
    for model, _, entry in _by_model(cache):
        cost = entry["response"].get("cost_usd")
        models[model].update(responses=1, cost_usd=cost or 0, unpriced=int(cost is None))
    return {
        "folder": str(cache.folder),
        "bytes": sum(path.stat().st_size for path in cache.folder.glob("cache.db*")),
        "responses": sum(counts["responses"] for counts in models.values()),
        "models": [
            {
                "model": model,
                "responses": counts["responses"],
                "cost_usd": None if counts["unpriced"] else float(counts["cost_usd"]),
            }
            for model, counts in sorted(models.items())
        ],
    }


def prunable(
    cache: Cache, model: str | None, days: float | None, keep: Collection[str]
) -> list[str]:
    cutoff = time.time() - (days or 0) * _SECONDS_A_DAY
    entries = [(name, key, entry["at"]) for name, key, entry in _by_model(cache)]
    if model and model not in (known := {name for name, *_ in entries}):
        raise unknown("model in the cache", model, known)
    return [
        key
        for name, key, at in entries
        if model in (None, name) and at <= cutoff and key not in keep
    ]


def remove(cache: Cache, keys: Collection[str]) -> None:
    with cache.transaction():
        for key in keys:
            cache.delete(key)
