"""Notes and names as every report writes them."""

from promptbench_sg.report.table import Table

PARTIAL = "Partial: not scored on the complete official split."
OPTIMISTIC = (
    "The best of a model's several settings is optimistic: it is chosen on the items that score it."
)
HUMAN = "The human baseline is on the hidden test sets."
CAVEATS = {"unread": "unread replies account for it", "reverses": "the order reverses"}


def shortened(text: str, length: int) -> str:
    """Loses the middle, since names tend to differ at their ends."""
    if len(text) <= length:
        return text
    return f"{text[: length // 3]}…{text[length // 3 + 1 - length :]}"


def caption_of(table: Table, close: str) -> str:
    """A table's caption.

    `close` is how the format shows a score that is not clearly behind the best.
    """
    is_marked = any(field.mark for row in table.rows for field in row.fields)
    marks = (
        f"The highest score of a column is bold, and those that a paired test does not put clearly "
        f"behind it are {close}."
    )
    return " ".join(
        filter(None, [table.title and f"{table.title}.", table.note, marks * is_marked])
    )
