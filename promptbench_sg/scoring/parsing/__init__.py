"""Read a model's reply as a careful person would, and abstain rather than guess.

Most replies are a bare label, which needs no patterns. The modules that read everything else are
imported on first need, so that start-up does not pay for compiling them.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, wraps
from typing import Concatenate, ParamSpec, TypeVar

from .bare import bare_labels, bare_number
from .echo import without_echo

__all__ = ["PARSER_VERSION", "is_refusal", "parse_choice", "parse_number", "without_echo"]

PARSER_VERSION = 3
"""Runs record it. Raise it with any change that reads some reply differently."""

_SHORT = 500  # characters
P = ParamSpec("P")
T = TypeVar("T")


def _remembered(parse: Callable[Concatenate[str, P], T]) -> Callable[Concatenate[str, P], T]:
    """A grid repeats the same few short replies thousands of times. Long ones never recur."""
    cached: Callable[..., T] = lru_cache(maxsize=8192)(parse)

    @wraps(parse)
    def choose(reply: str, /, *args: P.args, **options: P.kwargs) -> T:
        return (cached if len(reply) <= _SHORT else parse)(reply, *args, **options)

    return choose


def parse_choice(
    reply: str, choices: Mapping[str, Sequence[str]], *, cut: bool = False, key: str = ""
) -> str | None:
    """Return the label the reply chooses, or None if it does not clearly choose one.

    `choices` maps each label to the texts that stand for it: first the one the prompt asked for,
    then aliases. `cut` says that the reply hit the token limit. `key` is the first under which
    a JSON reply's answer is looked for.
    """
    hashable = [(label, tuple(texts)) for label, texts in choices.items()]
    return _choice(reply, tuple(hashable), cut, key)


@_remembered
def _choice(
    reply: str, choices: tuple[tuple[str, tuple[str, ...]], ...], cut: bool, key: str
) -> str | None:
    if labels := bare_labels(reply, dict(choices)):
        return labels[0] if len(labels) == 1 else None

    from .labels import finder_for
    from .reader import read

    answer = read(reply, finder_for(choices), cut=cut, key=key)
    return answer if isinstance(answer, str) else None


@_remembered
def parse_number(
    reply: str, low: float, high: float, *, cut: bool = False, key: str = ""
) -> float | None:
    """Return the score the reply gives, or None if it gives no single score from low to high."""
    if (value := bare_number(reply)) is not None:
        return value if low <= value <= high else None

    from .reader import read
    from .scores import ScoreFinder

    answer = read(reply, ScoreFinder(low, high), cut=cut, key=key)
    return answer if isinstance(answer, float) else None


@_remembered
def is_refusal(reply: str) -> bool:
    """Tell whether the model declined the request, as opposed to being unsure."""
    if " " not in reply.strip():
        return False

    from .refusal import declines

    return declines(reply)
