"""The axes of a grid, each declared once, and the cell that has one level of each."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import MISSING, dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Literal

from promptbench_sg.core.experiment import Experiment
from promptbench_sg.core.hashing import digest
from promptbench_sg.core.messages import Form, Scoring

SHOTS_NOT_STATED = "shots not stated"
"""The `details` of a log whose prompts may hold examples that it does not count."""
_TEXT_SHOWN = 32


@dataclass(frozen=True)
class Axis:
    role: Literal["setting", "noise", "input"]
    """A setting is chosen between. Noise is an arbitrary choice, and is averaged over. Changed
    input stays out of the standings."""
    option: str
    """The field of `Experiment` that says which levels to run."""
    levels: Callable[[Any], Iterable[Any]] = tuple
    """That field's value -> the levels."""
    wording: str = "{}"
    unset: str = ""
    """What to call the level None, if not "no NAME"."""
    is_draw: bool = False
    """Its levels are only numbers for random draws, and mean nothing by themselves."""
    needs_shots: bool = False
    """It changes nothing in a prompt that has no shots."""
    logit_only: bool = False
    follows_model: bool = False
    """Unless it is asked for, each model takes the level that suits it."""
    always_listed: bool = False
    """In JSON and CSV even at its default. A new axis is not, so that columns keep their places."""
    always_in_id: bool = False
    """In a cell's id even at its default. A new axis is not, so that stored ids stay."""
    shorten: Callable[[Any], Any] = lambda level: level
    """A level -> what `wording` shows of it."""
    name: str = ""
    default: Any = None

    def levels_in(self, experiment: Experiment) -> list[Any]:
        return list(self.levels(getattr(experiment, self.option))) or [self.default]

    def describe(self, level: Any) -> str:
        if level is None:
            return self.unset or f"no {self.name}"
        return self.wording.format(self.shorten(level))


def _axis(default: Any, *declaration: Any, **more: Any) -> Any:
    """A field of `Cell`. The arguments after `default` are `Axis`'s."""
    return field(default=default, metadata={"axis": Axis(*declaration, **more)})


def _unless_none(names: Iterable[str]) -> list[str | None]:
    return [None if name == "none" else name for name in names]


def _unless_empty(texts: Iterable[str]) -> list[str | None]:
    return [text or None for text in texts]


def _none_planned(axes: Iterable[str]) -> list[None]:
    """Cells that vote, and those of changed items, are made from the planned ones."""
    return []


def _opening(text: str) -> str:
    """Long texts often start alike, so a hash keeps them apart."""
    if len(text) <= _TEXT_SHOWN and text.isprintable():
        return f'"{text}"'
    return f'"{" ".join(text.split())[: _TEXT_SHOWN - 8]}..." {digest(text, length=4)}'


def _variants(vary: Iterable[str]) -> list[str | None]:
    """The original, and for each `kind:N` that many others."""
    pairs = (setting.split(":") for setting in vary)
    return [None, *(f"{kind}:{n + 1}" for kind, count in pairs for n in range(int(count)))]


# fmt: off
@dataclass(frozen=True)
class Cell:
    """One setting of everything but the task."""

    model: str = _axis(
        MISSING, "setting", "models", always_listed=True)
    template: str = _axis(
        MISSING, "noise", "template", follows_model=True, always_listed=True)
    shots: int = _axis(
        0, "setting", "shots", wording="{}-shot", always_listed=True)
    seed: int = _axis(
        0, "noise", "seeds", wording="seed {}", is_draw=True, needs_shots=True, always_listed=True)
    sampler: str = _axis(
        "random", "setting", "sampler", needs_shots=True, always_listed=True, always_in_id=True)
    form: Form | None = _axis(
        None, "setting", "form", follows_model=True, always_listed=True)
    scoring: Scoring | None = _axis(
        None, "setting", "scoring", unset="imported", follows_model=True, always_listed=True)
    """None, like `form`, for predictions made elsewhere."""
    calibration: str | None = _axis(
        None, "setting", "calibrate", _unless_none, "{} calibration", logit_only=True,
        always_listed=True)
    normalization: str | None = _axis(
        None, "setting", "normalize", _unless_none, "{} normalization", logit_only=True,
        always_listed=True)
    variant: str | None = _axis(
        None, "noise", "vary", _variants, unset="original", always_listed=True)
    repeat: int = _axis(
        0, "noise", "repeats", range, "repeat {}", is_draw=True, always_listed=True)
    system: str | None = _axis(
        None, "setting", "system", _unless_empty, "system {}", unset="no system text",
        shorten=_opening)
    vote: str | None = _axis(
        None, "setting", "vote", _none_planned, "vote over {}")
    """The axis that the cell takes the majority over."""
    input: str | None = _axis(
        None, "input", "perturb", _none_planned, unset="original items")
    """How the items were changed."""
    details: str = ""
    """A hash of the remaining settings: the model's own, named shots and the like."""
    # fmt: on

    @property
    def shots_in_words(self) -> str | None:
        """Such as "3-shot". None for an import that does not say what its prompts held."""
        is_known = self.shots or (self.scoring and self.details != SHOTS_NOT_STATED)
        return f"{self.shots}-shot" if is_known else None

    @cached_property
    def id(self) -> str:
        levels = self._levels(lambda axis: axis.always_in_id)
        return digest(levels | ({"details": self.details} if self.details else {}), length=8)

    def axes(self) -> dict[str, Any]:
        """Its levels, as results list them."""
        return self._levels(lambda axis: axis.always_listed)

    def level(self, axis: Axis) -> Any:
        return getattr(self, axis.name)

    def without(self, axes: Iterable[Axis]) -> "Cell":
        """The cell with these axes at their defaults, to compare cells on all the others."""
        return replace(self, **{axis.name: axis.default for axis in axes})

    def effective(self) -> "Cell":
        """Equal for cells that send the same prompts because they have no shots to draw."""
        return self if self.shots else self.without(a for a in AXES.values() if a.needs_shots)

    def _levels(self, even_at_default: Callable[[Axis], bool]) -> dict[str, Any]:
        return {
            name: self.level(axis)
            for name, axis in AXES.items()
            if even_at_default(axis) or self.level(axis) != axis.default
        }


AXES: dict[str, Axis] = {
    each.name: replace(
        each.metadata["axis"],
        name=each.name,
        default=None if each.default is MISSING else each.default,
    )
    for each in fields(Cell)
    if "axis" in each.metadata
}
SETTINGS = [axis for axis in AXES.values() if axis.role == "setting"]
NOISE = [axis for axis in AXES.values() if axis.role == "noise"]


def differing_axes(cells: Sequence[Cell]) -> list[Axis]:
    return [axis for axis in AXES.values() if len({cell.level(axis) for cell in cells}) > 1]


def cell_names(cells: Sequence[Cell]) -> list[str]:
    """A name for each cell, from what sets it apart from the others."""
    models = {cell.model for cell in cells}

    def goes_without_saying(axis: Axis) -> bool:
        one_level_a_model = len({(cell.model, cell.level(axis)) for cell in cells}) == len(models)
        is_moot = axis.needs_shots and len({x.level(axis) for x in cells if x.shots}) < 2
        return (axis.follows_model or is_moot) and one_level_a_model

    shown = [axis for axis in differing_axes(cells) if not goes_without_saying(axis)]

    def name(cell: Cell) -> str:
        """A vote has no level of the axis that it is over, and the others need not say so."""
        own = [axis for axis in shown if axis.name != (cell.vote or "vote")]
        return ", ".join(x.describe(cell.level(x)) for x in own or shown or [AXES["model"]])

    return list(map(name, cells))
