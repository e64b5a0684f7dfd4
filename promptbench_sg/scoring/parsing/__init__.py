"""Read a model's reply as a careful person would, and abstain rather than guess."""

from collections.abc import Mapping, Sequence


def parse_choice(
    reply: str, choices: Mapping[str, Sequence[str]], *, cut: bool = False
) -> str | None:
    """Return the label the reply chooses, or None if it does not clearly choose one."""
    for form in (str, str.strip, lambda text: text.strip().rstrip(".").lower()):
        labels = [key for key, texts in choices.items() if form(reply) in map(form, texts)]
        if len(labels) == 1:
            return labels[0]
    return None


def parse_number(reply: str, low: float, high: float, *, cut: bool = False) -> float | None:
    """Return the score the reply gives, or None if it gives no single score on the scale."""
    try:
        value = float(reply)
    except ValueError:
        return None
    return value if low <= value <= high else None


def is_refusal(reply: str) -> bool:
    """Tell whether the model declined the request, as opposed to being unsure."""
    return "can't help" in reply
