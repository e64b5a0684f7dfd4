"""Free answers, of which an item may accept several: phrases, numbers and formulas."""

import re
from collections.abc import Sequence
from statistics import median

from promptbench_sg.core.notation import is_formula, is_latex
from promptbench_sg.core.quantities import POINT_OR_THOUSANDS, as_number, as_quantity
from promptbench_sg.core.short_answers import UNANSWERABLE
from promptbench_sg.core.task import Kind
from promptbench_sg.core.text import counted
from promptbench_sg.tasks.own.gold.label_column import LabelColumn
from promptbench_sg.tasks.own.gold.lists import entries
from promptbench_sg.tasks.own.gold.numeric import check_for_summary, decimal_marks
from promptbench_sg.tasks.own.gold.target import RowAnswer, Target, class_key
from promptbench_sg.tasks.own.settings import Settings
from promptbench_sg.tasks.own.table import Row, quote

_PHRASE_WORDS, _SENTENCE_WORDS, _LONG_ANSWER_WORDS = 4, 6, 12
_FEW_FORMULAS = 4
_GOLDS_EXAMINED = 2_000
_ABOUT_NO_ANSWER = ("is_impossible", "plausible_answers")
"""SQuAD 2.0's columns, which say that a question has no answer."""


def free_text(column: LabelColumn, settings: Settings) -> Target:
    missing = set(map(class_key, settings.missing or ()))

    def accepted(row: Row) -> list[str] | None:
        """A row's right answers: none for a question that has no answer, and None with no label."""
        listed = _listed(row, column.field, settings.separator)
        if listed and missing:
            return [each for each in listed if class_key(each) not in missing] or None
        return listed

    golds: list[list[str]] = []
    unanswerable: set[int] = set()
    for rows in column.by_part.values():
        answers = list(map(accepted, rows))
        golds += filter(None, answers)
        # A split with nothing but empty lists is one whose labels are withheld.
        if any(answers) and "[]" not in missing:
            unanswerable |= {id(row) for row, x in zip(rows, answers, strict=True) if x == []}

    def read(row: Row) -> RowAnswer:
        answers = (
            (UNANSWERABLE,) if id(row) in unanswerable else (*dict.fromkeys(accepted(row) or ()),)
        )
        return RowAnswer(answers[0] if len(answers) == 1 else answers or None)

    instruction = _instruction(golds, settings)
    firsts = [each[0] for each in golds]
    warnings = [] if settings.answer == "math" else _check_golds(firsts, settings)
    warnings += _check_length(firsts, settings)
    if unanswerable:
        instruction += f" If the question cannot be answered, answer: {UNANSWERABLE}."
    if unanswerable and settings.missing is None:
        warnings.append(
            f"{settings.name}: an empty list of answers ({counted(len(unanswerable), 'row')}) was "
            "read as a question with no answer, and is scored. If it means no label, set "
            'missing = ["[]"] in a task file. If not, missing = [] says so.'
        )
    kind = "math" if settings.answer == "math" else _kind(golds, column, bool(unanswerable))
    hidden = _ABOUT_NO_ANSWER if unanswerable else ()
    return Target(read, instruction, kind=kind, hidden=hidden, warnings=tuple(warnings))


def needs_math(golds: Sequence[str]) -> str:
    """A formula among the golds, if they are a task in mathematics. A few plain ones are not."""
    golds = golds[:: 1 + len(golds) // _GOLDS_EXAMINED]
    formulas = sorted(filter(is_formula, golds), key=is_latex, reverse=True)
    if not formulas or (len(formulas) <= _FEW_FORMULAS and not is_latex(formulas[0])):
        return ""
    words = sum(as_quantity(gold) is None and not is_formula(gold) for gold in golds)
    return formulas[0] if len(formulas) * 10 >= len(golds) or words * 2 <= len(golds) else ""


def _listed(row: Row, field: str, separator: str) -> list[str] | None:
    cell = row.cells.get(field, "")
    # An answer such as "[1, 2]" or "{a}" is text. A list of answers has them in quotes.
    if isinstance(cell, str) and cell.lstrip()[:1] in ("[", "{") and not {*"'\""} & {*cell}:
        return [] if cell.strip() == "[]" else [row.text(field)]
    return entries(row, field, separator)


def _instruction(golds: Sequence[Sequence[str]], settings: Settings) -> str:
    if settings.answer == "math":
        return r"Give the result in LaTeX. If you show your working, put the result in \boxed{}."
    if golds and all(as_number(gold) is not None for each in golds for gold in each):
        return "Answer with only a number."
    return "Answer with only a word or a short phrase."


def _check_golds(golds: Sequence[str], settings: Settings) -> list[str]:
    """Refuses formulas, and gives the warnings about the rest."""
    if formula := needs_math(golds):
        raise settings.error(
            f"the golds are formulas, such as {quote(formula)}, which can be written in many ways. "
            "To compare them by value, pass --answer math."
        )
    warnings = []
    if formula := next(filter(is_formula, golds[:_GOLDS_EXAMINED]), ""):
        warnings.append(
            f"{settings.name}: a gold such as {quote(formula)} is right only as it is written. To "
            "accept every formula that equals it, pass --answer math."
        )
    return warnings


def _check_length(golds: Sequence[str], settings: Settings) -> list[str]:
    """A worked solution is no answer. The terms of a long formula are no words."""
    word = re.compile(r"(?<!\S)[^\W\d]{2,}" if settings.answer == "math" else r"\S+")
    if not golds or (words := median(len(word.findall(x)) for x in golds)) <= _LONG_ANSWER_WORDS:
        return []
    return [
        f"{settings.name}: the typical gold has {words:.0f} words, which a reply will hardly "
        "match. To take the answer out of it, set `pattern` in a task file, like "
        "pattern = 'The answer is (.+)'."
    ]


def _kind(golds: Sequence[Sequence[str]], column: LabelColumn, has_unanswerable: bool) -> Kind:
    """What a reply is searched for, so that it is read as the golds are written."""
    if not golds:
        return "text"
    in_words = [each for each in golds if any(as_quantity(gold) is None for gold in each)]
    if not in_words and not has_unanswerable:
        rows = [row for row in column.rows if isinstance(row.cells.get(column.field), str)]
        check_for_summary(rows, column.field)
        return "comma_number" if _has_decimal_commas(rows, column.field) else "exact_number"
    are_short = all(len(each[0].split()) <= _PHRASE_WORDS for each in in_words)
    if len(in_words) * 5 <= len(golds) and are_short:
        return "mostly_number"
    return "sentence" if median(len(x[0].split()) for x in golds) >= _SENTENCE_WORDS else "text"


def _has_decimal_commas(rows: Sequence[Row], field: str) -> bool:
    """Whether a gold such as 1.250 is over a thousand, as the column's other cells show."""
    doubtful = next((row for row in rows if POINT_OR_THOUSANDS.fullmatch(row.text(field))), None)
    marks = decimal_marks(rows, field) if doubtful else set()
    if doubtful and len(marks) > 1:
        raise doubtful.error(
            f"{quote(doubtful.text(field))} has two values, since the column has both decimal "
            "points and decimal commas. Write all its numbers in one way."
        )
    return marks == {","}
