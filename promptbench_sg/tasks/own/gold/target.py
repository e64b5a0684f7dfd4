"""What each kind of answer makes of a label column."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from promptbench_sg.core.task import Gold, Kind, label_key
from promptbench_sg.tasks.own.table import Row

_WHOLE_NUMBER = re.compile(r"(-?\d++)[.,](?:00?|0{4,}+)")  # 1.000 may be a thousand
MISSING_ADVICE = "If it means no label, list it as `missing` in a task file."


@dataclass(frozen=True, slots=True)
class RowAnswer:
    gold: Gold
    options: Mapping[str, str] | None = None
    """Label -> text, where each item has its own."""


@dataclass(frozen=True)
class Target:
    read: Callable[[Row], RowAnswer]
    instruction: str
    """That of the plain prompt."""
    labels: tuple[str, ...] = ()
    scale: tuple[float, float] | None = None
    kind: Kind = ""
    hidden: tuple[str, ...] = ()
    """Columns other than the label's that give the gold away."""
    in_gold_order: tuple[str, ...] = ()
    """Columns of options in which the right one always stands at the same place."""
    warnings: tuple[str, ...] = ()


def spelling(label: str) -> str:
    """A column of whole numbers with a gap in it is often saved as 1.0, 0.0."""
    whole = _WHOLE_NUMBER.fullmatch(label)
    return whole[1] if whole else label


def class_key(label: str) -> str:
    """Full-width letters and doubled spaces do not make another class."""
    return label_key(spelling(" ".join(unicodedata.normalize("NFKC", label).split())))
