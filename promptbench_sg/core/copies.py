"""Copies of an item get one reply, so together they are one piece of evidence."""

from collections import defaultdict
from collections.abc import Hashable, Iterable


def clusters_of_copies(items: Iterable[tuple[str, Hashable]]) -> dict[str, str]:
    """A map from each cluster that repeats an earlier one to that one.

    `items` has each item's cluster and what it asks.

    Clusters that share only some items stay apart, or one "Thanks" would chain them all together.
    """
    asked: dict[str, list[Hashable]] = defaultdict(list)
    for cluster, key in items:
        asked[cluster].append(key)
    first: dict[Hashable, str] = {}
    merged = {}
    for cluster, keys in asked.items():
        original = first.setdefault(keys[0] if len(set(keys)) == 1 else frozenset(keys), cluster)
        if original != cluster:
            merged[cluster] = original
    return merged
