"""Short free answers, of which an item may accept several."""

from statistics import median

from promptbench_sg.core.short_answers import as_number
from promptbench_sg.core.text import counted
from promptbench_sg.tasks.own.gold.label_column import LabelColumn
from promptbench_sg.tasks.own.gold.lists import entries
from promptbench_sg.tasks.own.gold.numeric import check_for_summary
from promptbench_sg.tasks.own.gold.target import RowAnswer, Target
from promptbench_sg.tasks.own.settings import Settings
from promptbench_sg.tasks.own.table import Row, listing

_LONG_ANSWER_WORDS = 12


def free_text(column: LabelColumn, settings: Settings) -> Target:
    def accepted(row: Row) -> list[str] | None:
        cell = row.cells.get(column.field, "")
        # An answer such as "[1, 2]" or "{a}" is text. A list of answers has them in quotes.
        if isinstance(cell, str) and cell.lstrip()[:1] in ("[", "{") and not {*"'\""} & {*cell}:
            return [] if cell.strip() == "[]" else [row.text(column.field)]
        return entries(row, column.field, settings.separator)

    def read(row: Row) -> RowAnswer:
        answers = tuple(dict.fromkeys(accepted(row) or ()))
        return RowAnswer(answers[0] if len(answers) == 1 else answers or None)

    golds = [each for row in column.rows if (each := accepted(row)) is not None]
    firsts = [each[0] for each in golds if each]
    warnings = []
    if empty := len(golds) - len(firsts):
        warnings.append(
            f"{settings.name}: an empty list of answers ({counted(empty, 'row')}) "
            "was read as no label, and is not scored."
        )
    if firsts and (words := median(len(gold.split()) for gold in firsts)) > _LONG_ANSWER_WORDS:
        warnings.append(
            f"{settings.name}: the typical gold has {words:.0f} words, which a reply will hardly "
            "match. To take the answer out of it, set `pattern` in a task file, like "
            "pattern = 'The answer is (.+)'."
        )
    in_words = [each[0] for each in golds if any(as_number(gold) is None for gold in each)]
    if in_words and len(in_words) <= max(1, len(firsts) // 20) < len(firsts) - 1:
        warnings.append(
            f"{settings.name}: every gold is a number but {listing(in_words[:5])}, so replies are "
            "read as phrases. If all are numbers, a reply's working is searched for its result."
        )
    if firsts and not in_words:
        check_for_summary(column.rows, column.field)
        instruction = "Answer with only a number."
        return Target(read, instruction, kind="exact_number", warnings=tuple(warnings))
    instruction = "Answer with only a word or a short phrase."
    return Target(read, instruction, kind="text", warnings=tuple(warnings))
