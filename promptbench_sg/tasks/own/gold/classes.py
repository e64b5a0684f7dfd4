"""The commonest kind of answer: one of a fixed set of classes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from statistics import median

from promptbench_sg.tasks.own.gold.label_column import LabelColumn
from promptbench_sg.tasks.own.gold.lists import looks_like_lists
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
_FRACTION = re.compile(r"[-+]?\d*+[.,]\d++")
_OTHERWISE = "If these are classes, pass --answer class, or list them as `labels` in a task file."


def classes(column: LabelColumn, settings: Settings) -> Target:
    _check_for_lists(column)
    labels, warnings = settings.labels or column.names, list[str]()
    if not labels:
        found = {
            part: Counter(filter(None, (row.text(column.field) for row in rows)))
            for part, rows in column.by_part.items()
        }
        counts = sum(found.values(), Counter())
        labels = best_spellings(counts)
        _check_are_classes(labels, counts, column, settings)
        warnings += check_splits_agree(found, settings)
        warnings += spelling_warnings(labels, settings.name)
        warnings += _may_be_free_answers(labels, counts.total(), settings)
    by_key = labels_by_key(labels, settings)

    def read(row: Row) -> RowAnswer:
        text = row.text(column.field)
        return RowAnswer(known_label(text, by_key, row) if text else None)

    instruction = f"Answer with one of: {', '.join(labels)}."
    return Target(read, instruction, labels, warnings=tuple(warnings))


def labels_by_key(labels: Sequence[str], settings: Settings) -> dict[str, str]:
    by_key = {class_key(label): label for label in labels}
    if len(by_key) < len(labels):
        raise settings.error("`labels` has the same label twice. Case does not tell them apart.")
    return by_key


def known_label(text: str, by_key: dict[str, str], row: Row) -> str:
    if (label := by_key.get(class_key(text))) is not None:
        return label
    raise row.error(
        f"the label {quote(text)} is not among {listing(by_key.values())}. Correct it, or add it "
        f"to `labels`. {MISSING_ADVICE}"
    )


def best_spellings(found: Counter[str]) -> tuple[str, ...]:
    """One for each class: the commonest, then the one in lower case."""
    counts: Counter[str] = Counter()
    for text, count in found.items():
        counts[spelling(text)] += count
    ranked = sorted(counts, key=lambda label: (counts[label], _plainness(label), label))
    by_key = {class_key(label): label for label in ranked}  # the best comes last, and so stays
    return tuple(by_key[key] for key in sorted(by_key))


def _plainness(label: str) -> tuple[bool, bool]:
    return unicodedata.is_normalized("NFKC", label), label == label.lower()


def _check_for_lists(column: LabelColumn) -> None:
    for row in column.rows:
        if not isinstance(row.cells.get(column.field, ""), str):
            raise row.error(
                f"{column.field!r} holds a list or object where one class is expected. For a set "
                "of labels, pass --answer labels; for acceptable answers, --answer text. A key "
                f"inside an object is named with a dot: --label {column.field}.KEY."
            )


def _check_are_classes(
    labels: tuple[str, ...], counts: Counter[str], column: LabelColumn, settings: Settings
) -> None:
    name = f"the column {quote(column.field)}"
    if len(labels) < 2:
        found = f"only the label {listing(labels)}" if labels else "no labels"
        raise settings.error(
            f"{name} has {found}. List the possible answers as `labels` in a task file."
        )
    if not settings.answer and (problem := _why_not_classes(labels, counts)):
        raise settings.error(f"{name} {problem} {_OTHERWISE}")
    by_key = {class_key(label): label for label in labels}
    for key, label in by_key.items():
        if key.endswith(".") and key[:-1] in by_key:
            raise next(r for r in column.rows if class_key(r.text(column.field)) == key).error(
                f"the label {quote(label)} differs from {quote(by_key[key[:-1]])} only by "
                "a full stop. Correct it, or list both as `labels` in a task file."
            )


def _why_not_classes(labels: tuple[str, ...], counts: Counter[str]) -> str:
    labelled_rows = counts.total()
    seldom_repeats = len(labels) > labelled_rows / 2
    fractions = sum(bool(_FRACTION.fullmatch(label)) for label in labels)
    numbers = fractions + sum(label.lstrip("+-").isdecimal() for label in labels)
    as_numbers = "pass --answer number, or give its scale as `range = [low, high]` in a task file."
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


def _are_identifiers(labels: Sequence[str]) -> bool:
    """`card_arrival` is the name of a class, even in a sample that has it once."""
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
