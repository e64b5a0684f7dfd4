"""Numbers and names as every report writes them."""

from collections.abc import Sequence

NOTHING = "–"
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


def figure(value: float | None) -> str:
    return NOTHING if value is None else f"{value:z.1f}"


def bounds(interval: Sequence[float] | None) -> str:
    return f"[{figure(interval[0])}, {figure(interval[1])}]" if interval else ""


def percent(count: int, total: int) -> str:
    return share(count / total) if total else NOTHING


def share(fraction: float) -> str:
    """Never rounds a few down to none, or most up to all."""
    text = f"{fraction:.1%}"
    return {"0.0%": "<0.1%", "100.0%": ">99.9%"}.get(text, text) if 0 < fraction < 1 else text
