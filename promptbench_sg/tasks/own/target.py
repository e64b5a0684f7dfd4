"""What a task asks for, and the commonest kind: one of a fixed set of classes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median

from promptbench_sg.core.task import Gold, label_key
from promptbench_sg.tasks.own.settings import Settings
from promptbench_sg.tasks.own.table import Row, listing, quote

MAX_FOUND_LABELS = 1_000
_WHOLE_NUMBER = re.compile(r"(-?\d++)[.,](?:00?|0{4,}+)")  # 1.000 may be a thousand
_FRACTION = re.compile(r"[-+]?\d*+[.,]\d++")
_SPREADSHEET_ERRORS = {"#n/a", "#ref!", "#value!", "#name?", "#div/0!", "#num!"}


@dataclass(frozen=True, slots=True)
class Answer:
    gold: Gold
    options: Mapping[str, str] | None = None
    """Label -> text, where each item has its own."""


@dataclass(frozen=True)
class Target:
    answer: Callable[[Row], Answer]
    metrics: tuple[str, ...]
    """Those that suit it."""
    labels: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()
    """Columns other than the label's that give the gold away."""


def spelling(label: str) -> str:
    """A column of whole numbers with a gap in it is often saved as 1.0, 0.0."""
    whole = _WHOLE_NUMBER.fullmatch(label)
    return whole[1] if whole else label


def class_key(label: str) -> str:
    """Full-width letters and doubled spaces do not make another class."""
    return label_key(spelling(" ".join(unicodedata.normalize("NFKC", label).split())))


def classes(rows: Sequence[Row], column: str, settings: Settings) -> Target:
    labels = settings.labels or _find_labels(rows, column, settings)
    by_key = {class_key(label): label for label in labels}
    if len(by_key) < len(labels):
        raise settings.error("`labels` has the same label twice. Case does not tell them apart.")

    def answer(row: Row) -> Answer:
        text = row.text(column)
        if text and class_key(text) not in by_key:
            raise row.error(
                f"the label {quote(text)} is not among {listing(labels)}. Correct it, or add it "
                "to `labels`."
            )
        return Answer(by_key[class_key(text)] if text else None)

    return Target(answer, ("accuracy", "f1", "mcc", "em"), labels)


def _find_labels(rows: Sequence[Row], column: str, settings: Settings) -> tuple[str, ...]:
    counts: Counter[str] = Counter()
    first_rows: dict[str, Row] = {}
    for row in rows:
        text = row.text(column)
        if label_key(text) in _SPREADSHEET_ERRORS:
            raise row.error(f"the label is the spreadsheet error {text}. Correct it or clear it.")
        if text:
            counts[spelling(text)] += 1
            first_rows.setdefault(class_key(text), row)
    # The best spelling comes last, and so stays: the commonest, then the one in lower case.
    ranked = sorted(counts, key=lambda label: (counts[label], _plainness(label), label))
    by_key = {class_key(label): label for label in ranked}
    labels = tuple(by_key[key] for key in sorted(by_key))
    if problem := _why_not_classes(labels, counts.total()):
        raise settings.error(f"the column {quote(column)} {problem}")
    for key, row in first_rows.items():
        if key.endswith(".") and key[:-1] in by_key:
            raise row.error(
                f"the label {quote(by_key[key])} differs from {quote(by_key[key[:-1]])} only by "
                "a full stop. Correct it, or list both as `labels` in a task file."
            )
    return labels


def _plainness(label: str) -> tuple[bool, bool]:
    return unicodedata.is_normalized("NFKC", label), label == label.lower()


def _why_not_classes(labels: tuple[str, ...], labelled_rows: int) -> str:
    if len(labels) < 2:
        found = f"only the label {listing(labels)}" if labels else "no labels"
        return f"has {found}. List the possible answers as `labels` in a task file."
    seldom_repeats = len(labels) > labelled_rows / 2
    fractions = sum(bool(_FRACTION.fullmatch(label)) for label in labels)
    otherwise = "If these are classes, list them as `labels` in a task file."
    numbers = fractions + sum(label.lstrip("+-").isdecimal() for label in labels)
    if (
        fractions > 5
        or (fractions > 2 and seldom_repeats)
        or (fractions and numbers == len(labels))
    ):
        return (
            f"looks like a numeric target ({listing(labels[:3])}, ...). Give its scale as "
            f"`range = [low, high]` in a task file. {otherwise}"
        )
    sentences = len(labels) >= 5 and median(len(label.split()) for label in labels) >= 5
    never_repeats = len(labels) == labelled_rows >= 20
    many = len(labels) > (100 if seldom_repeats else MAX_FOUND_LABELS)
    if many or never_repeats or (seldom_repeats and sentences):
        return (
            f"looks like free text: {len(labels):,} different values in {labelled_rows:,} rows. "
            "Name another column with --label, or set `choices` (options that vary by row) or "
            f"`range` (a numeric target) in a task file. {otherwise}"
        )
    return ""
