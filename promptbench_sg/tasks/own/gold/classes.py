"""The commonest kind of answer: one of a fixed set of classes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from statistics import median

from promptbench_sg.core.quantities import as_quantity
from promptbench_sg.tasks.own.gold.free_text import needs_math
from promptbench_sg.tasks.own.gold.label_column import LabelColumn
from promptbench_sg.tasks.own.gold.lists import entries, flags, looks_like_lists
from promptbench_sg.tasks.own.gold.spellings import check_splits_agree, spelling_warnings
from promptbench_sg.tasks.own.gold.target import (
    MISSING_ADVICE,
    RowAnswer,
    Target,
    class_key,
    spelling,
)
from promptbench_sg.tasks.own.settings import Settings
from promptbench_sg.tasks.own.table import Row, listing, quote

MAX_FOUND_LABELS = 1_000
_MANY_RESULTS = 12
_FRACTION = re.compile(r"[-+]?\d*+[.,]\d++")
_OTHERWISE = "If these are classes, pass --answer class, or list them as `labels` in a task file."


def classes(column: LabelColumn, settings: Settings) -> Target:
    labels, warnings = settings.labels or column.names, list[str]()
    for row in column.rows:  # a map of scores may start with rows that look like sets of labels
        if isinstance(row.cells.get(column.field), dict):
            flags(row, column.field)
    if not labels:
        found = {
            part: Counter(filter(None, (_one_label(row, column.field) for row in rows)))
            for part, rows in column.by_part.items()
        }
        counts = sum(found.values(), Counter())
        labels = best_spellings(counts)
        _check_are_classes(labels, counts, column, settings)
        warnings += check_splits_agree(found, settings)
        warnings += spelling_warnings(labels, settings)
        warnings += _may_be_free_answers(labels, counts.total(), settings)
    by_key = labels_by_key(labels, settings)

    def read(row: Row) -> RowAnswer:
        text = _one_label(row, column.field)
        return RowAnswer(known_label(text, by_key, row) if text else None)

    instruction = f"Answer with one of: {', '.join(labels)}."
    return Target(read, instruction, labels, warnings=tuple(warnings))


def labels_by_key(labels: Sequence[str], settings: Settings) -> dict[str, str]:
    by_key = {class_key(label): label for label in labels}
    if len(by_key) < len(labels):
        raise settings.error("`labels` has the same label twice. Case does not tell them apart.")
    return by_key


def known_label(text: str, by_key: dict[str, str], row: Row) -> str:
    key = class_key(text)
    if (label := by_key.get(key if key in by_key else key.removesuffix("."))) is not None:
        return label
    raise row.error(
        f"the label {quote(text)} is not among {listing(by_key.values())}. Correct it, or add it "
        f"to `labels`. {MISSING_ADVICE}"
    )


def best_spellings(found: Counter[str]) -> tuple[str, ...]:
    """One for each class: the commonest, then the one in lower case.

    A full stop after a label that is also there without one makes no other class.
    """
    counts: Counter[str] = Counter()
    for text, count in found.items():
        counts[spelling(text)] += count
    ranked = sorted(counts, key=lambda label: (counts[label], _plainness(label), label))
    by_key = {class_key(label): label for label in ranked}  # the best comes last, and so stays
    return tuple(by_key[key] for key in sorted(by_key) if key[-1:] != "." or key[:-1] not in by_key)


def _plainness(label: str) -> tuple[bool, bool]:
    return unicodedata.is_normalized("NFKC", label), label == label.lower()


def _one_label(row: Row, field: str) -> str:
    """A map of labels to 0 and 1 names a class if just one has a 1. Other shapes are refused."""
    if isinstance(cell := row.cells.get(field, ""), str):
        return row.text(field)
    marks = flags(row, field)
    if marks is not None and sum(marks.values()) == 1:
        return max(marks, key=marks.__getitem__)
    as_set, as_text = (
        "For a set of labels, pass --answer labels.",
        "For acceptable answers, pass --answer text.",
    )
    if marks is not None:
        advice = as_set
    else:
        entries(row, field, "")  # where neither kind takes the shape, this says how to name a key
        is_list = isinstance(cell, list) and not any(isinstance(each, dict) for each in cell)
        advice = f"{as_set} {as_text}" if is_list else as_text
    raise row.error(f"{field!r} holds a list or object where one class is expected. {advice}")


def _check_are_classes(
    labels: tuple[str, ...], counts: Counter[str], column: LabelColumn, settings: Settings
) -> None:
    name = f"the column {quote(column.field)}"
    if len(labels) < 2:
        found = f"only the label {listing(labels)}" if labels else "no labels"
        raise settings.error(
            f"{name} has {found}. Name another column with --label, or list the possible answers "
            "as `labels` in a task file."
        )
    if not settings.answer and (problem := _why_not_classes(labels, counts)):
        raise settings.error(f"{name} {problem} {_OTHERWISE}")


def _why_not_classes(labels: tuple[str, ...], counts: Counter[str]) -> str:
    labelled_rows = counts.total()
    seldom_repeats = len(labels) > labelled_rows / 2
    fractions = sum(bool(_FRACTION.fullmatch(label)) for label in labels)
    numbers = fractions + sum(label.lstrip("+-").isdecimal() for label in labels)
    as_numbers = "pass --answer number, or give its scale as `range = [low, high]` in a task file."
    if len(labels) >= _MANY_RESULTS and (formula := needs_math(list(counts))):
        return (
            f"looks like formulas ({quote(formula)}). To compare them by value, pass --answer math."
        )
    if example := looks_like_lists(list(counts)):
        advice = f"looks like lists of labels ({quote(example)}). For a set, pass --answer labels."
        return f"{advice} If that is a number, {as_numbers}" if numbers == len(labels) else advice
    if (
        fractions > 5
        or (fractions > 2 and seldom_repeats)
        or (fractions and numbers == len(labels))
    ):
        return (
            f"looks like a numeric target ({listing(labels[:3])}, ...). For a rating, {as_numbers} "
            "For an exact result, pass --answer text."
        )
    if _are_results(labels):
        return (
            f"has {len(labels):,} different numbers ({listing(labels[:3])}, ...). For an exact "
            "result, pass --answer text."
            + (f" For a rating, {as_numbers}" if numbers == len(labels) else "")
        )
    sentences = len(labels) >= 5 and median(len(label.split()) for label in labels) >= 5
    never_repeats = len(labels) == labelled_rows >= 20 and not _are_identifiers(labels)
    many = len(labels) > (100 if seldom_repeats else MAX_FOUND_LABELS)
    if many or never_repeats or (seldom_repeats and sentences):
        return (
            f"looks like free text: {len(labels):,} different values in {labelled_rows:,} rows. "
            "For a short free answer, pass --answer text. Or name another column with --label, "
            "or set `choices` (options that vary by row) or `range` (a rating) in a task file."
        )
    return ""


def _are_results(labels: Sequence[str]) -> bool:
    """Numbered classes count up with few gaps, and are not hundreds."""
    values = [value for label in labels if (value := as_quantity(label)) is not None]
    if len(values) < max(_MANY_RESULTS, 0.8 * len(labels)):
        return False
    return len(values) > 100 or max(values) - min(values) > 2 * len(values)


def _are_identifiers(labels: Sequence[str]) -> bool:
    """Whether the labels are names like `card_arrival`, which is a class even if it occurs once."""
    joined = ["_" in label for label in labels if label.replace("_", "").isalpha()]
    return sum(joined) * 2 > len(labels)


def _may_be_free_answers(labels: tuple[str, ...], rows: int, settings: Settings) -> list[str]:
    if settings.answer or len(labels) < 8 or len(labels) <= rows / 2 or _are_identifiers(labels):
        return []
    return [
        f"{settings.name}: {len(labels):,} different labels in {rows:,} rows were read as classes, "
        "which the plain prompt lists. For a short free answer, pass --answer text. "
        "--answer class says that they are classes."
    ]
