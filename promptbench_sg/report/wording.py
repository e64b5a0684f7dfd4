"""Notes and names as every report writes them."""

PARTIAL = "Partial: not scored on the complete official split."
OPTIMISTIC = (
    "The best of a model's several settings is optimistic: it is chosen on the items that score it."
)
HUMAN = "The human baseline is on the hidden test sets."


def shortened(text: str, length: int) -> str:
    """Loses the middle, since names tend to differ at their ends."""
    if len(text) <= length:
        return text
    return f"{text[: length // 3]}…{text[length // 3 + 1 - length :]}"
