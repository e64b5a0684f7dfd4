"""Dividing items into parts that tell nothing about one another."""

from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import replace
from pathlib import Path

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.hashing import digest
from promptbench_sg.core.task import Example, Split, content_key
from promptbench_sg.planning.material import Material

FEWEST_ITEMS = 10


def set_apart(
    examples: Sequence[Example],
    identifiers: Container[str],
    count: int,
    seed: object,
    first: Container[str] = (),
) -> set[str]:
    """The clusters that make up about `count` of the items, starting with the ids in `first`.

    Duplicates stay together. The draw goes by the items' content, so that sorting a file or
    correcting its labels moves none of them.
    """

    def place(members: Sequence[Example]) -> tuple[bool, str]:
        named = any(each.id in first for each in members)
        return not named, min(digest(seed, dict(each.fields)) for each in members)

    clusters: set[str] = set()
    size = 0
    for members in sorted(_related(examples, identifiers), key=place):
        if size + len(members) / 2 <= count or any(each.id in first for each in members):
            clusters |= {each.cluster for each in members}
            size += len(members)
    return clusters


def _related(examples: Sequence[Example], identifiers: Container[str]) -> list[list[Example]]:
    """The items by cluster, with clusters that share a duplicate joined."""
    joined_to = {each.cluster: each.cluster for each in examples}

    def root(cluster: str) -> str:
        while joined_to[cluster] != cluster:
            joined_to[cluster] = joined_to[joined_to[cluster]]
            cluster = joined_to[cluster]
        return cluster

    first_seen_in: dict[object, str] = {}
    for each in examples:
        earlier = first_seen_in.setdefault(content_key(each, identifiers), each.cluster)
        joined_to[root(each.cluster)] = root(earlier)
    groups = defaultdict(list)
    for each in examples:
        groups[root(each.cluster)].append(each)
    return list(groups.values())


def in_halves(material: Material) -> Material:
    """A task of one file, with half of its labelled items as the training split."""
    whole, experiment = material.split, material.experiment
    if material.task.diagnostic or "train" not in whole.shared_with:
        return material
    labelled = [each for each in whole.examples if each.gold is not None]
    seed = "halves", experiment.sample_seed
    training = set_apart(labelled, whole.identifiers, len(labelled) // 2, seed, experiment.shot_ids)
    if sum(each.cluster not in training for each in labelled) < FEWEST_ITEMS:
        raise InputError(
            f"tune chooses on one half of {material.task.name} and scores on the other, since a "
            f"score on the same items would be inflated. Each half needs {FEWEST_ITEMS} or more "
            "labelled items, and neither a group nor duplicates are divided."
        )

    def load(split: str, _data_folder: Path | None) -> Split:
        is_training = split == "train"
        half = [each for each in labelled if (each.cluster in training) == is_training]
        return replace(whole, examples=half, shared_with=(), partial=not is_training)

    return replace(material, task=replace(material.task, load=load), halved=True)
