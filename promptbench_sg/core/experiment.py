"""What a run is asked to do: the experiment, which decides the numbers, and how to carry it out."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from promptbench_sg.core.hashing import digest
from promptbench_sg.core.messages import Form, Scoring
from promptbench_sg.core.model_spec import ModelSpec


@dataclass(frozen=True)
class Experiment:
    """All that can change a number. The tuples are the axes of a grid."""

    models: tuple[ModelSpec, ...]
    tasks: tuple[str, ...]
    template: tuple[str, ...] = ()
    shots: tuple[int, ...] = (0,)
    seeds: tuple[int, ...] = (0,)
    sampler: tuple[str, ...] = ("random",)
    scoring: tuple[str, ...] = ("auto",)
    form: tuple[str, ...] = ("auto",)
    normalize: tuple[str, ...] = ("none",)
    calibrate: tuple[str, ...] = ("none",)
    vary: tuple[str, ...] = ()
    repeats: int = 1
    per_item_shots: bool = False
    shot_ids: tuple[str, ...] = ()
    constrain: bool = False
    split: str = "val"
    limit: int | None = None
    sample_seed: int = 0
    label: str | None = None
    data: Path | None = None
    template_dir: Path | None = None
    cache_tag: str | None = None

    def to_table(self) -> dict[str, Any]:
        """As an experiment file has it."""
        table: dict[str, Any] = {}
        for name, value in vars(self).items():
            if name == "models":
                table[name] = [model.to_table() for model in value]
            elif isinstance(value, Path):
                table[name] = str(value.absolute())
            elif value not in (None, ()):
                table[name] = list(value) if isinstance(value, tuple) else value
        return table


@dataclass(frozen=True)
class Execution:
    """How the responses are got. None of it changes a number."""

    cache: Path | None = None
    out: Path | None = None
    offline: bool = False
    dry_run: bool = False
    batch: bool = False
    budget: float | None = None
    concurrency: int | None = None
    attempts: int = 8
    serve: bool = False
    serve_args: tuple[str, ...] = ()
    progress: bool = True


@dataclass(frozen=True)
class Cell:
    """One setting of everything but the task."""

    model: str
    template: str
    shots: int = 0
    seed: int = 0
    sampler: str = "random"
    form: Form | None = None
    scoring: Scoring | None = None
    """None, like `form`, for predictions made elsewhere."""
    calibration: str | None = None
    normalization: str | None = None
    variant: str | None = None
    repeat: int = 0
    details: str = ""
    """A hash of the remaining settings: the model's own, named shots and the like."""

    @cached_property
    def id(self) -> str:
        # Leaving defaults out keeps ids stable when a new axis is added.
        return digest({key: value for key, value in asdict(self).items() if value}, length=8)

    def axes(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if key != "details"}
