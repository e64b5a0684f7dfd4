"""All that it takes to repeat a run. `run.json` is its view."""

from pathlib import Path
from typing import Any, Literal

from promptbench_sg.core.frozen import Frozen, checked
from promptbench_sg.core.template_source import TemplateSource
from promptbench_sg.store import folder


class DataFile(Frozen, frozen=True):
    sha256: str
    n: int
    partial: bool


class ModelRequests(Frozen, frozen=True):
    versions: tuple[str, ...]
    requests: tuple[dict[str, Any], ...]
    """The cache profiles that it was asked under."""
    bought: tuple[str, str] | None = None
    """When the first and the last of its replies were bought, in ISO 8601."""


class Tuned(Frozen, frozen=True):
    holdout: int
    keys: tuple[str, ...]
    """The cache entries that the races used."""
    has_start: bool = False
    """The starting prompts were evaluated too, as release 0.1.0 did not."""
    propose: dict[str, Any] | None = None
    """The proposing model, as an experiment file has a model."""
    proposals: int | None = None
    proposed: dict[str, tuple[TemplateSource, ...]] = {}
    """Task -> the templates that were made from its proposals."""

    def options(self) -> dict[str, Any]:
        return {"holdout": self.holdout, "propose": self.propose, "proposals": self.proposals}


class Rescoring(Frozen, frozen=True):
    parser: str | None = None
    """A Python function's name."""
    regex: str | None = None
    normalize: Literal["none", "token", "char"] | None = None
    extract: dict[str, Any] | None = None
    """The model that read the unread replies, as an experiment file has a model."""
    vote: tuple[Literal["repeat", "template", "seed"], ...] = ()

    @property
    def has_own_parser(self) -> bool:
        return bool(self.parser or self.regex)


class Manifest(Frozen, frozen=True):
    created: str | None = None
    experiment: dict[str, Any] | None = None
    """As an experiment file has it."""
    budget: float | None = None
    """The cap that it ran under, which holds again when it is resumed or repeated."""
    templates: dict[str, dict[str, TemplateSource]] = {}
    """Task -> template as it was asked for -> its source."""
    predictions: dict[str, str] | None = None
    """For predictions made elsewhere: task -> a hash of their file."""
    data: dict[str, dict[str, DataFile]] = {}
    """Task -> a split's name, or `shots` -> its file."""
    models: dict[str, ModelRequests] = {}
    versions: dict[str, str] = {}
    tuned: Tuned | None = None
    rescored: tuple[Rescoring, ...] = ()
    rationale_keys: tuple[str, ...] = ()
    """The cache entries in which a model wrote reasoning for the shots."""
    note: str | None = None

    def template(self, task: str, name: str) -> TemplateSource | None:
        """By the name that a cell has for it."""
        proposed = self.tuned.proposed.get(task, ()) if self.tuned else ()
        sources = (*self.templates.get(task, {}).values(), *proposed)
        return next((source for source in sources if source.name == name), None)

    def stating_probabilities(self) -> set[str]:
        """The models whose scores are an endpoint's own probabilities, rather than of tokens."""
        return {
            title
            for title, model in self.models.items()
            if any(each.get("parameters", {}).get("api") == "decisions" for each in model.requests)
        }

    def option(self, name: str) -> Any:
        return (self.experiment or {}).get(name)


def read_manifest(path: Path) -> Manifest:
    return checked(folder.read_manifest(path), Manifest, path)
