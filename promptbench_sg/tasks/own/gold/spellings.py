"""One class under two names: `pos` in one split, and `1` or `positive` in another."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations

from promptbench_sg.core.short_answers import caseless
from promptbench_sg.tasks.own.gold.target import class_key
from promptbench_sg.tasks.own.settings import Part, Settings
from promptbench_sg.tasks.own.table import listing

_FEW_CLASSES = 10
_EXPECTED_ROWS = 5
"""A class that should occur this often in a split, and never does, is not absent by chance."""


def check_splits_agree(found: Mapping[Part, Counter[str]], settings: Settings) -> list[str]:
    """Refuses labels that are clearly spelled differently, and warns where they might be."""
    warnings = []
    keyed = {part: _by_key(counts) for part, counts in found.items() if counts}
    for (one, first), (other, second) in combinations(keyed.items(), 2):
        only_first, only_second = sorted(first.keys() - second), sorted(second.keys() - first)
        difference = (
            f"only {one} has the labels {listing(only_first[:8])}, and only {other} has "
            f"{listing(only_second[:8])}."
        )
        if not only_first or not only_second:
            continue
        few = max(len(first), len(second)) <= _FEW_CLASSES
        if (
            (few and first.keys().isdisjoint(second))
            or (_is_missed(first, second) and _is_missed(second, first))
            or (few and _all_shortened(only_first, only_second))
        ):
            raise settings.error(
                f"the splits spell their labels differently: {difference} Write them alike. If "
                "they are different classes, list them all as `labels`."
            )
        warnings.append(
            f"{settings.name}: {difference} All are offered as classes. If some are one class, "
            "write them alike."
        )
    return warnings


def spelling_warnings(labels: Sequence[str], settings: Settings) -> list[str]:
    """Within one file, as when two exports were joined. What is clearly one label is refused."""
    by_letters = defaultdict(list)
    for label in labels:
        by_letters[re.sub(r"""[\s_"'()]|(?<=\w)-(?=\D)""", "", caseless(class_key(label)))].append(
            label
        )
    alike = [label for group in by_letters.values() if len(group) > 1 for label in group]
    if alike:
        otherwise = " If they are different, list all the classes as `labels` in a task file."
        raise settings.error(
            f"the labels {listing(alike)} differ only in spaces or punctuation. Write them alike."
            + ("" if settings.answer == "labels" else otherwise)
        )
    numbers = sum(label.isdecimal() for label in labels)
    words = sum(not re.search(r"\d", label) for label in labels)
    halves = 2 <= numbers == words == len(labels) / 2 <= _FEW_CLASSES
    if not halves:
        return []
    return [
        f"{settings.name}: {listing(labels)} are scored as different classes. If some are one "
        "class, write them alike. If not, list them as `labels` in a task file."
    ]


def _by_key(counts: Counter[str]) -> Counter[str]:
    keyed: Counter[str] = Counter()
    for text, count in counts.items():
        keyed[class_key(text)] += count
    return keyed


def _is_missed(here: Counter[str], there: Counter[str]) -> bool:
    """Whether a class that is common here is absent there."""
    most = max(count for key, count in here.items() if key not in there)
    return min(most, most / here.total() * there.total()) >= _EXPECTED_ROWS


def _all_shortened(first: Sequence[str], second: Sequence[str]) -> bool:
    """Whether the labels are spellings of each other, as `neg` and `negative` are."""
    ones, others = ([re.sub(r"[\W_]", "", key) for key in keys] for keys in (first, second))
    words = [one for one in ones if not one.isdecimal()]
    return len(words) == len(ones) and all(
        any(one.startswith(other) or other.startswith(one) for other in others) for one in words
    )
