"""Choosing shots. The choice depends on (seed, task, item) alone, never on run order."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice
from typing import TYPE_CHECKING

from promptbench_sg.core.answers import Classes
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.hashing import permutation
from promptbench_sg.core.task import Example, Task, content_key

if TYPE_CHECKING:
    from promptbench_sg.prompting.shuffle import Shuffle

Picker = Callable[[Example], tuple[Example, ...]]
Usable = Callable[[Example], bool]

_SCANNED_PER_SHOT = 12
"""After this many candidates for each shot, the labels still missing are looked up instead."""


class ShotPool:
    """The examples that shots are drawn from."""

    def __init__(self, task: Task, examples: Sequence[Example], holds_the_items: bool) -> None:
        self._task = task
        self._examples = examples
        self._holds_the_items = holds_the_items

    def picker(
        self,
        count: int,
        sampler: str,
        seed: int,
        per_item: bool,
        ids: Sequence[str] = (),
        ignored: Container[str] = (),
        only: Usable | None = None,
    ) -> Picker:
        """An item and its duplicate may differ in the fields that are `ignored`.

        With `only`, a draw passes over the other examples.
        """
        contents: dict[str, object] = {}

        def usable_for(item: Example | None) -> Usable:
            """Neither an item's duplicate nor, in one split, its cluster may show its answer."""
            content = item and content_key(item, ignored)
            cluster = item.cluster if item and self._holds_the_items else None

            def usable(shot: Example) -> bool:
                if only and not ids and not only(shot):
                    return False
                if shot.id not in contents:
                    contents[shot.id] = content_key(shot, ignored)
                is_apart = shot.cluster != cluster and contents[shot.id] != content
                return shot.gold is not None and is_apart

            return usable

        balances = sampler == "balanced" and isinstance(self._task.answer, Classes) and not ids

        def draw(item: Example | None) -> tuple[Example, ...]:
            key = (seed, self._task.name, item.id if item and per_item else None)
            usable = usable_for(item)
            if balances:
                shots = self._balanced(count, key, usable)
            else:
                order = self._named(ids) if ids else self._order(sampler, key, item)
                shots = tuple(islice(filter(usable, order), count))
            if len(shots) < count and not ids:
                raise InputError(
                    f"{self._task.name}: {count} shots were asked for, and only {len(shots)} "
                    "labelled examples can serve as shots."
                )
            return shots

        if per_item or sampler == "similar":
            return draw
        shared = draw(None)
        return lambda item: shared if all(map(usable_for(item), shared)) else draw(item)

    def _balanced(self, count: int, key: object, usable: Usable) -> tuple[Example, ...]:
        """Shots that are as even over the labels as the pool allows, in a seeded order."""
        labels = self._task.labels
        order = (labels[index] for index in permutation(len(labels), "labels", key))
        first = list(islice(order, count))
        candidates = islice(self._order("random", key, None), _SCANNED_PER_SHOT * (count + 1))
        found, is_enough = _scan(filter(usable, candidates), first, count)
        groups: Iterable[Iterable[Example]] = (found[label] for label in first)
        if not is_enough:
            self._shuffle.reseed("shots", key)
            others = (gold for gold in self._shuffle.golds if gold not in labels)
            groups = (self._all_of(x, found[x], usable) for x in chain(first, order, others))
        shots = list(islice(_in_turn(groups), count))
        return tuple(shots[index] for index in permutation(len(shots), "mix", key))

    def _all_of(self, gold: object, found: list[Example], usable: Usable) -> Iterator[Example]:
        """The examples of one gold: those already found and, if more are wanted, the later ones."""
        yield from found
        every = map(self._examples.__getitem__, self._shuffle.positions_of(gold))
        yield from islice(filter(usable, every), len(found), None)

    @cached_property
    def _shuffle(self) -> "Shuffle":
        from promptbench_sg.prompting.shuffle import Shuffle

        return Shuffle([example.gold for example in self._examples])

    def _order(self, sampler: str, key: object, item: Example | None) -> Iterator[Example]:
        size = len(self._examples)
        positions: Iterable[int]
        if sampler == "first":
            positions = range(size)
        elif sampler == "similar" and item:
            positions = self._rank(_words(item))
        else:
            positions = permutation(size, "shots", key)
        return (self._examples[position] for position in positions)

    def _named(self, ids: Sequence[str]) -> Iterator[Example]:
        for wanted in ids:
            if wanted not in self._by_id or self._by_id[wanted].gold is None:
                raise InputError(f"{self._task.name}: no labelled training item has id {wanted}.")
            yield self._by_id[wanted]

    @cached_property
    def _by_id(self) -> dict[str, Example]:
        return {example.id: example for example in self._examples}

    @cached_property
    def _rank(self) -> Callable[[str], Iterator[int]]:
        from promptbench_sg.prompting.similar import ranker

        return ranker(map(_words, self._examples))


def _words(example: Example) -> str:
    return " ".join(value for value in example.fields.values() if isinstance(value, str))


def _scan(
    candidates: Iterable[Example], labels: Sequence[str], count: int
) -> tuple[dict[object, list[Example]], bool]:
    """The candidates by gold, up to where each label has its share of `count`, if it gets there."""
    share, extra = divmod(count, len(labels))
    wanted: dict[object, int] = {label: share + (n < extra) for n, label in enumerate(labels)}
    found: dict[object, list[Example]] = defaultdict(list)
    for example in candidates:
        found[example.gold].append(example)
        count -= len(found[example.gold]) <= wanted.get(example.gold, 0)
        if not count:
            return found, True
    return found, False


def _in_turn(groups: Iterable[Iterable[Example]]) -> Iterator[Example]:
    """The first of each group, then the second of each, and so on. No group is read ahead."""
    sources: Iterable[Iterator[Example]] = map(iter, groups)
    while sources:
        unfinished = []
        for source in sources:
            if (example := next(source, None)) is not None:
                unfinished.append(source)
                yield example
        sources = unfinished
