"""What a log says, in the same terms for every tool."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from promptbench_sg.core.files import MEGABYTE
from promptbench_sg.core.messages import Form, Prefix, Scoring, Step

MAX_FILE_BYTES = 1024 * MEGABYTE
"""Also for what an archive unpacks to."""
MAX_ITEMS = 500_000
MAX_CHOICES = 1_000


@dataclass(frozen=True, slots=True)
class LoggedItem:
    id: str
    fields: Mapping[str, Any]
    targets: tuple[str, ...]
    """The right answers, as the log writes them."""
    prefix: Prefix
    prompt: str
    credit: float | None
    """The tool's own score, from 0 to 1."""
    hidden: Mapping[str, Any] | None = None
    """Columns that do not make it another item."""
    options: tuple[str, ...] = ()
    are_lettered: bool = False
    """The model was to give an option's letter, rather than its words."""
    right: tuple[int, ...] = ()
    """Places among the options, like `chosen`."""
    chosen: int | None = None
    logprobs: tuple[float, ...] = ()
    answer: str | None = None
    """What the tool read out of a generated reply."""
    steps: Sequence[Step] = ()
    failed: bool = False
    repeat: int = 0
    stored: Mapping[str, Any] = field(default_factory=dict)
    """Fields of its record that are taken over as they are, such as the reply and its time."""


@dataclass(frozen=True)
class Log:
    """One model on one task."""

    path: Path
    sha256: str
    tool: str
    tool_version: str
    task: str
    dataset: str
    """What else the log calls its data."""
    model: str
    items: Sequence[LoggedItem]
    size: int | None
    """Of the whole split."""
    split: str
    scoring: Scoring
    form: Form
    metrics: Mapping[str, float | None]
    """The tool's names for its scores -> its figures. The first is that of the items' credits."""
    is_accuracy: bool
    """The credits say whether an answer is the target, rather than how good it is."""
    shots: int = 0
    states_shots: bool = True
    sampler: str = "random"
    normalization: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Those that can change a reply. Never a key or an address."""
    versions: tuple[str, ...] = ()
    dates: tuple[str, str] | None = None
    finished: bool = True
    notes: Sequence[str] = ()


def prompt_of(turns: Sequence[tuple[str, str]]) -> tuple[Prefix, str]:
    """The prefix and the question in a chat's roles and texts.

    Turns that are no questions and answers stay in the prompt.
    """
    instruction = "\n\n".join(text for role, text in turns if role == "system")
    rest = [(role, text) for role, text in turns if role != "system"]
    roles, texts = [role for role, _ in rest], [text for _, text in rest]
    if roles != [*["user", "assistant"] * (len(rest) // 2), "user"]:
        return Prefix("chat", instruction), "\n\n".join(f"{role}: {text}" for role, text in rest)
    shots = tuple(zip(texts[:-1:2], texts[1::2], strict=True))
    return Prefix("chat", instruction, shots), texts[-1]


def as_credit(value: object) -> float | None:
    return float(value) if isinstance(value, int | float) and 0 <= value <= 1 else None
