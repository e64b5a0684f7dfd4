"""Files in which an option's place would give the gold away. Their options get a seeded order."""

from dataclasses import replace

from promptbench_sg.core.option_order import seeded_order
from promptbench_sg.tasks.own.gold.choices import by_letter, lettered_target, neutral_order
from promptbench_sg.tasks.own.gold.label_column import LabelColumn
from promptbench_sg.tasks.own.gold.lists import entries
from promptbench_sg.tasks.own.gold.target import RowAnswer, Target
from promptbench_sg.tasks.own.settings import Settings
from promptbench_sg.tasks.own.table import Row, field_name

_TOO_MANY_FOR_CHANCE = 10


def right_among_wrong(column: LabelColumn, settings: Settings) -> Target:
    """One column has the right option, and the others have a distractor or a list of them.

    The labels are letters, and the columns are hidden, since their names would tell.
    """
    fields = [field_name(name) for name in settings.choice_columns]

    def texts_in(row: Row, field: str) -> list[str]:
        cell = row.cells.get(field, "")
        # With one column of distractors, a CSV file has to hold their list as text.
        may_be_list = field != column.field and len(fields) == 2 and str(cell)[:1] == "["
        is_list = isinstance(cell, list) or settings.separator or may_be_list
        found = entries(row, field, settings.separator) if is_list else [row.text(field)]
        return list(filter(None, found or ()))

    def read(row: Row) -> RowAnswer:
        right = texts_in(row, column.field)
        every = dict.fromkeys(text for field in fields for text in texts_in(row, field))
        texts = sorted(every, key=neutral_order)
        options = by_letter([texts[at] for at in seeded_order(texts)], row)
        letters = tuple(letter for letter, text in options.items() if text in right)
        if settings.answer == "labels":
            return RowAnswer(letters or None, options)
        return RowAnswer(letters[0] if len(letters) == 1 else letters or None, options)

    return lettered_target(read, column, settings, hidden=tuple(fields))


def with_gold_moved(target: Target, column: LabelColumn, settings: Settings) -> Target:
    """The options in a seeded order, for a file that always has the right one at one place."""
    places, count = set(), 0
    for answer in map(target.read, column.rows):
        if answer.gold is not None:
            golds = answer.gold if isinstance(answer.gold, tuple) else [answer.gold]
            places.add(tuple(at for at, label in enumerate(answer.options or ()) if label in golds))
            count += 1
        if len(places) > 1:
            break
    if len(places) != 1 or count < _TOO_MANY_FOR_CHANCE:
        return target
    return shuffled(target, settings)


def shuffled(target: Target, settings: Settings) -> Target:
    def read(row: Row) -> RowAnswer:
        answer = target.read(row)
        pairs = list((answer.options or {}).items())
        order = seeded_order([text for _, text in pairs])
        return RowAnswer(answer.gold, dict(pairs[at] for at in order))

    return replace(target, read=read, in_gold_order=settings.choice_fields)
