"""Choosing shots. The choice depends on (seed, task, item) alone, never on run order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice, zip_longest

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.hashing import permutation
from promptbench_sg.core.task import Example, Task

Picker = Callable[[Example], tuple[Example, ...]]


class Pool:
    """The examples that shots are drawn from."""

    def __init__(self, task: Task, examples: Sequence[Example], holds_the_items: bool) -> None:
        self._task = task
        self._examples = examples
        self._holds_the_items = holds_the_items

    def picker(
        self, count: int, sampler: str, seed: int, per_item: bool, ids: Sequence[str] = ()
    ) -> Picker:
        def draw(item: Example | None) -> tuple[Example, ...]:
            key = (seed, self._task.name, item.id if item and per_item else None)
            order = self._named(ids) if ids else self._order(sampler, key, item)
            usable = (each for each in order if each.gold is not None and self._apart(each, item))
            if sampler == "balanced" and self._task.labels and not ids:
                shots = _balanced(usable, self._task.labels, count, key)
            else:
                shots = tuple(islice(usable, count))
            if len(shots) < count and not ids:
                raise InputError(
                    f"{self._task.name}: {count} shots were asked for, and only {len(shots)} "
                    "labelled examples can serve as shots."
                )
            return shots

        if per_item or sampler == "similar":
            return draw
        shared = draw(None)
        if not self._holds_the_items:
            return lambda item: shared
        return lambda item: shared if all(self._apart(s, item) for s in shared) else draw(item)

    def _apart(self, shot: Example, item: Example | None) -> bool:
        """Within one split, neither the item nor its cluster may show the way to its answer."""
        return not (self._holds_the_items and item and shot.cluster == item.cluster)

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


def _balanced(
    candidates: Iterable[Example], labels: Sequence[str], count: int, key: object
) -> tuple[Example, ...]:
    """As even over the labels as the pool allows, in a seeded order."""
    by_label: dict[object, list[Example]] = {
        labels[index]: [] for index in permutation(len(labels), "labels", key)
    }
    share, extra = divmod(count, len(labels))
    wanted = {label: share + (place < extra) for place, label in enumerate(by_label)}
    for example in candidates:
        by_label.setdefault(example.gold, []).append(example)
        if all(len(by_label[label]) >= wanted[label] for label in wanted):
            break
    in_turn = (each for each in chain.from_iterable(zip_longest(*by_label.values())) if each)
    shots = list(islice(in_turn, count))
    return tuple(shots[index] for index in permutation(len(shots), "mix", key))
