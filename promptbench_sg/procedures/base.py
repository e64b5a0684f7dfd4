"""What a procedure is: it decides what to ask next from what has come back."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from promptbench_sg.backends.base import Backend
from promptbench_sg.core.experiment import Execution, Experiment, Tuning
from promptbench_sg.core.messages import Request, Response
from promptbench_sg.core.model_spec import ModelSpec
from promptbench_sg.packs.description import Description
from promptbench_sg.planning.material import Material
from promptbench_sg.planning.units import Unit
from promptbench_sg.runs.manifest import Manifest
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.run import Run
from promptbench_sg.runs.usage import Usage

if TYPE_CHECKING:
    from promptbench_sg.importing.adding import ImportedPart


@dataclass(frozen=True)
class Settings:
    experiment: Experiment
    execution: Execution
    repeated: Manifest = field(default_factory=Manifest)
    """Of the run that is being repeated, if any."""
    tuning: Tuning | None = None
    packed: Description | None = None
    """Of the pack that is being repeated, if any."""
    cached_only: frozenset[str] = frozenset()
    """The models for which nothing is to be bought, by title."""
    notes: tuple[str, ...] = ()
    """What the user should know about the settings themselves."""
    file: Path | None = None
    """The experiment file or run that gave some of them."""
    imported: "ImportedPart | None" = None
    """Results from elsewhere, on whose items alone the models are asked."""


@dataclass(frozen=True)
class Setup:
    """What a procedure plans with."""

    materials: Sequence[Material]
    backends: Sequence[Backend]
    """The models that are being evaluated."""
    backend_for: Callable[[ModelSpec], Backend]
    """Any model, for use in a `Call`. It shares the run's cache and budget."""
    from_cache: Callable[["Round"], "Outcome"]
    """For `worst_case` alone: what the cache already holds of a round that it will list."""


@dataclass(frozen=True)
class Call:
    """A request whose reply the procedure reads itself, rather than having it scored."""

    backend: Backend
    request: Request
    task: str
    """The row of a dry run under which it is priced."""


@dataclass(frozen=True)
class Round:
    """Work that is sent together, so that it can be batched and share prefixes."""

    units: Sequence[Unit] = ()
    calls: Sequence[Call] = ()
    last: bool = False
    """No round follows, so a local model need not stay loaded."""


@dataclass(frozen=True)
class Reply:
    key: str
    """In the cache."""
    response: Response | None
    """None if the request failed or was not sent."""


@dataclass(frozen=True)
class Outcome:
    """What came of a round, in the order of its units and calls."""

    results: Sequence[Result]
    replies: Sequence[Reply]
    stopped: bool
    """A model takes no more requests, as when the budget is reached."""


@dataclass(frozen=True)
class Account:
    """What all the rounds used, and what went wrong in them."""

    manifest: Manifest
    usage: Usage
    notes: Sequence[str]
    errors: Sequence[str]
    keys: Sequence[str]
    """Every cache entry that was used."""
    budget_reached: bool = False


Rounds = Generator[Round, Outcome, None]


class Procedure(Protocol):
    def rounds(self) -> Rounds:
        """Yields each round, and is sent its outcome."""

    def worst_case(self) -> Sequence[Round]:
        """The dearest rounds that it could ask for. A dry run prices these."""

    def conclude(self, account: Account) -> Run:
        """Called once, after the last round."""
