"""What an item's answer can be: the right one, and a model's."""

Gold = str | float | tuple[str, ...] | None
"""A label's name, a number, several accepted answers or a set of labels, or nothing."""
Prediction = str | float | tuple[str, ...] | None
"""A label's name, a free answer, a number, a set of labels, or nothing if none was read."""


def parts_of(answer: Gold | Prediction) -> tuple[str | float | None, ...]:
    """The labels of a set, the accepted answers, or else the one answer."""
    return answer if isinstance(answer, tuple) else (answer,)
