"""Which of our labels each option or answer in a log stands for.

A log does not say. But it says which is right for each item, and we know that item's gold.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TypeVar

from promptbench_sg.core.task import Example, Task
from promptbench_sg.importing.logs.log import LoggedItem
from promptbench_sg.tasks.own.gold.target import class_key
from promptbench_sg.tasks.registry import BENCHMARKS

Key = TypeVar("Key", bound=Hashable)
Pairs = Sequence[tuple[LoggedItem, Example]]
_MULTIRC_ENDINGS = {"Is the answer correct? yes": "true", "Is the answer correct? no": "false"}


def labels_of_options(task: Task, pairs: Pairs) -> list[list[str]] | None:
    """The label of each option of each item. None if the log's targets fit no one reading."""
    ways = (_by_multircs_words, _by_own_texts, _by_text, _by_place)
    return next(filter(None, (way(task, pairs) for way in ways)), None)


def has_inverted_targets(task: Task, pairs: Pairs) -> bool:
    """lm-eval's MultiRC takes "no" for the right continuation of a true answer."""
    found = _by_multircs_words(task, pairs)
    return bool(found and not _fit(found, pairs))


def labels_of_answers(pairs: Pairs) -> dict[str, str] | None:
    """The label of each target's text, for free replies."""
    return _learnt([(class_key(item.targets[0]), x.gold) for item, x in pairs if item.targets])


def _fit(labels: Sequence[Sequence[str]], pairs: Pairs) -> bool:
    return all(
        own[at] in (example.gold if isinstance(example.gold, tuple) else [example.gold])
        for own, (item, example) in zip(labels, pairs, strict=True)
        for at in item.right
        if example.gold is not None
    )


def _by_multircs_words(task: Task, pairs: Pairs) -> list[list[str]] | None:
    if (task.suite, task.name) != ("superglue", "multirc"):
        return None
    found = [
        [_MULTIRC_ENDINGS.get(option.rpartition("\n")[2], "") for option in item.options]
        for item, _ in pairs
    ]
    return found if all(sorted(each) == ["false", "true"] for each in found) else None


def _by_own_texts(task: Task, pairs: Pairs) -> list[list[str]] | None:
    """The options' labels, where the item has texts for them, as in ReCoRD and COPA."""
    found = []
    for item, example in pairs:
        labels = list(example.labels or task.labels)
        given = example.fields.get("options", example.fields)
        texts = [str(given.get(x, x)) if isinstance(given, Mapping) else x for x in labels]
        by_key = dict(zip(map(class_key, texts), labels, strict=True))
        if len(texts) == len(item.options) and set(map(class_key, item.options)) == {*by_key}:
            is_in_order = list(map(class_key, item.options)) == list(map(class_key, texts))
            found.append(labels if is_in_order else [by_key[class_key(x)] for x in item.options])
        elif len(texts) == len(item.options) and all(map(str.__contains__, item.options, texts)):
            found.append(labels)
        else:
            return None
    return found if _fit(found, pairs) else None


def _by_text(task: Task, pairs: Pairs) -> list[list[str]] | None:
    return _by_key(task, pairs, lambda item, at: class_key(item.options[at]), {})


def _by_place(task: Task, pairs: Pairs) -> list[list[str]] | None:
    """The options' labels by the Hub's numbering, which serves where few items lack a class."""
    numbered = BENCHMARKS[task.name].numbered if task.suite else ()
    return _by_key(task, pairs, lambda _, at: at, dict(enumerate(numbered)))


def _by_key(
    task: Task,
    pairs: Pairs,
    key: Callable[[LoggedItem, int], Hashable],
    usual: Mapping[Hashable, str],
) -> list[list[str]] | None:
    seen = [(key(item, at), example.gold) for item, example in pairs for at in item.right]
    if not (known := _learnt(seen)):
        return None
    meanings = usual if known.items() <= usual.items() else known
    found = []
    for item, example in pairs:
        labels = [meanings.get(key(item, at)) for at in range(len(item.options))]
        spare = [x for x in example.labels or task.labels if x not in labels]
        if None in labels and not labels.count(None) == len(spare) == 1:
            return None
        found.append([label or spare[0] for label in labels])
    return found


def _learnt(seen: Sequence[tuple[Key, object]]) -> dict[Key, str] | None:
    """The gold of each key. None unless each key goes with one gold, and each gold with one key."""
    pairs = {(key, gold) for key, gold in seen if isinstance(gold, str)}
    known = dict(pairs)
    return known if len(pairs) == len(known) == len(set(known.values())) > 0 else None
