"""Read a model's reply as a careful person would, and abstain rather than guess.

Most replies are a bare label, which needs no patterns. The modules that read everything else are
imported on first need, so that start-up does not pay for compiling them.
"""

from collections.abc import Mapping, Sequence

from .bare import bare_labels, bare_number

__all__ = ["is_refusal", "parse_choice", "parse_number"]


def parse_choice(
    reply: str, choices: Mapping[str, Sequence[str]], *, cut: bool = False
) -> str | None:
    """Return the label the reply chooses, or None if it does not clearly choose one.

    `choices` maps each label to the texts that stand for it: first the one the prompt asked for,
    then aliases. `cut` says that the reply hit the token limit.
    """
    if labels := bare_labels(reply, choices):
        return labels[0] if len(labels) == 1 else None

    from .labels import LabelFinder
    from .reader import read

    answer = read(reply, LabelFinder(choices), cut=cut)
    return answer if isinstance(answer, str) else None


def parse_number(reply: str, low: float, high: float, *, cut: bool = False) -> float | None:
    """Return the score the reply gives, or None if it gives no single score from low to high."""
    if (value := bare_number(reply)) is not None:
        return value if low <= value <= high else None

    from .reader import read
    from .scores import ScoreFinder

    answer = read(reply, ScoreFinder(low, high), cut=cut)
    return answer if isinstance(answer, float) else None


def is_refusal(reply: str) -> bool:
    """Tell whether the model declined the request, as opposed to being unsure."""
    if " " not in reply.strip():
        return False

    from .refusal import declines

    return declines(reply)
