"""Marks of a missing label, which must not become classes unremarked."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from promptbench_sg.core.text import counted
from promptbench_sg.tasks.own.gold.target import MISSING_ADVICE, class_key
from promptbench_sg.tasks.own.settings import Settings
from promptbench_sg.tasks.own.table import Row, quote, tidy, toml_list

_SPREADSHEET_ERROR = re.compile(
    r"#(?:n/a|n/d|n/b|nv|name\?|nom\?|¿nombre\?|getting_data|¡?[^\W\d]{3,}(?:/0)?!)|err:5\d\d"
)
_WRITTEN_BY_PROGRAMS = {"na", "n/a", "n.a.", "<na>", "nan", "null", "(null)", "\\n", "undefined"}
_WRITTEN_BY_PEOPLE = {
    *("-", "--", "---", "–", "—", "?", "??", "???", ".", "(blank)", "(empty)"),
    *("tbd", "unlabeled", "unlabelled", "no label", "not labeled", "not labelled"),
}
_OFTEN_A_CLASS = {"none", "nil", "unknown", "unk", "missing", "skip", "todo", "99", "999"}
_NEGATIVE = re.compile(r"-(?:1|9+|100)")


def missing_values(
    rows: Sequence[Row], named: bool, settings: Settings
) -> tuple[set[str], list[str]]:
    """The cells that mean no label, and what to tell the user of how doubtful ones were read.

    `named` says that the classes are numbered from 0, and have names.
    """
    field = settings.label_field
    cells = Counter(cell for row in rows if isinstance(cell := row.cells.get(field, ""), str))
    keys = {cell: key for cell in cells if (key := class_key(tidy(cell)))}
    if settings.missing is not None:
        listed = set(map(class_key, settings.missing))
        return {cell for cell, key in keys.items() if key in listed}, []
    if settings.labels:  # any other value is then refused
        return set(), []
    for cell, key in keys.items():
        if _SPREADSHEET_ERROR.fullmatch(key):
            raise next(row for row in rows if row.cells.get(field) == cell).error(
                f"the label is the spreadsheet error {tidy(cell)}. Correct it or clear it. "
                f"{MISSING_ADVICE}"
            )
    marks, doubtful = _marks(set(keys.values()), named, settings)

    def told(wanted: set[str]) -> tuple[list[str], str]:
        found = [cell for cell, key in keys.items() if key in wanted]
        spelled = list(dict.fromkeys(map(tidy, found)))
        size = counted(sum(cells[cell] for cell in found), "row")
        return spelled, f"{settings.name}: {', '.join(map(quote, spelled))} ({size})"

    warnings = []
    if marks:
        warnings.append(
            f"{told(marks)[1]} was read as no label, so those rows are not scored. If it is a "
            "real answer, set missing = [] in a task file."
        )
    if doubtful:
        warnings.append(
            f"{told(doubtful)[1]} was read as a real answer, and is scored. If it means no label, "
            f"set missing = {toml_list(told(marks | doubtful)[0])} in a task file. If not, "
            f"missing = {toml_list(told(marks)[0])} says so."
        )
    return {cell for cell, key in keys.items() if key in marks}, warnings


def _marks(keys: set[str], named: bool, settings: Settings) -> tuple[set[str], set[str]]:
    """The values that are taken for no label, and those that only might be."""
    negatives = {key for key in keys if re.fullmatch(r"[-−]\d[\d.,]*+", key)}
    lone_negative = set(filter(_NEGATIVE.fullmatch, negatives)) if len(negatives) == 1 else set()
    if named:
        marks = (keys & (_WRITTEN_BY_PROGRAMS | _WRITTEN_BY_PEOPLE)) | negatives
        return marks - set(map(class_key, settings.class_names)), set()
    if settings.choices:  # "NA" may be an option. What is none is refused
        return set(), set()
    if settings.answer in ("text", "math"):
        results = {"undefined"} if settings.answer == "math" else set()
        return (keys & _WRITTEN_BY_PROGRAMS) - results, set()
    marks = keys & (_WRITTEN_BY_PROGRAMS | _WRITTEN_BY_PEOPLE)
    if settings.answer == "number":
        return marks, set() if settings.scale else lone_negative
    if "+" in keys:
        marks -= {"-", "--", "–"}
    others = keys - marks - lone_negative
    doubtful = others & _OFTEN_A_CLASS if not _has_near_numbers(others) else set()
    if lone_negative == {"-1"} and others <= {"0", "1", "+1"}:
        doubtful |= lone_negative  # a sentiment of -1, 0 or 1
    else:
        marks |= lone_negative
    enough = 1 if settings.answer == "labels" else 2
    return (marks, doubtful) if len(keys - marks) >= enough else (set(), marks | doubtful)


def _has_near_numbers(keys: Collection[str]) -> bool:
    """Whether other labels have several digits. Among a hundred classes, 99 is just one more."""
    return any(key.isdecimal() and len(key) > 1 and set(key) != {"9"} for key in keys)
