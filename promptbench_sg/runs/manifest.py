"""All that it takes to repeat a run. `run.json` is its view."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from promptbench_sg.core.experiment import Experiment
from promptbench_sg.core.frozen import Frozen, checked
from promptbench_sg.core.model_spec import ModelSpec
from promptbench_sg.core.template_source import TemplateSource
from promptbench_sg.runs.verdict import Stopped

if TYPE_CHECKING:
    _Experiment = Experiment
else:  # msgspec cannot check one, so `manifest_from` reads it
    _Experiment = Any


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
    """The starting prompts were evaluated too, which early runs did not."""
    keeps_ties: bool = False
    """Candidates that tied at a cut all went on. An early run is repeated as it ran."""
    propose: dict[str, Any] | None = None
    """The proposing model, as an experiment file has a model."""
    proposals: int | None = None
    proposed: dict[str, tuple[TemplateSource, ...]] = {}
    """Task -> the templates that were made from its proposals."""

    def options(self) -> dict[str, Any]:
        return {"holdout": self.holdout, "propose": self.propose, "proposals": self.proposals}


class Rescoring(Frozen, frozen=True):
    """One `pbsg rescore`."""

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

    @property
    def reads_anew(self) -> bool:
        """Normalising, extracting and voting by themselves leave the replies read as they were."""
        return self.has_own_parser or not (self.normalize or self.extract or self.vote)


class Looks(Frozen, frozen=True):
    """How `--until-clear` went. Every later test of the run has to allow for its looks."""

    sizes: dict[str, int]
    """Task -> the items that it could have used."""
    reached: tuple[int, ...]
    """The items of each result, in their order."""
    stopped: Stopped | None
    """None where an early pack does not say."""

    @property
    def was_single(self) -> bool:
        """Whether the run took all the items in its first round, and so is like any other."""
        return bool(self.stopped and self.stopped.rounds == 1 and self.stopped.share == 1)


class Logged(Frozen, frozen=True):
    """A task that came from another tool's log."""

    tool: str
    name: str
    """The tool's own for the task."""
    metric: str | None = None
    """The tool's score that the items keep. None if they are ours, and scored by our metrics."""


class Manifest(Frozen, frozen=True):
    created: str | None = None
    experiment: _Experiment | None = None
    """None for predictions made elsewhere."""
    budget: float | None = None
    """The cap that it ran under, which holds again when it is resumed or repeated."""
    templates: dict[str, dict[str, TemplateSource]] = {}
    """Task -> template as it was asked for -> its source."""
    predictions: dict[str, str] | None = None
    """For predictions made elsewhere: task -> a hash of their file."""
    logs: dict[str, Logged] = {}
    data_options: dict[str, Any] = {}
    """The options under which the items of those predictions were read."""
    data: dict[str, dict[str, DataFile]] = {}
    """Task -> a split's name, `shots`, or a kind of changed items -> its file."""
    models: dict[str, ModelRequests] = {}
    versions: dict[str, str] = {}
    tuned: Tuned | None = None
    rescored: tuple[Rescoring, ...] = ()
    rationale_keys: tuple[str, ...] = ()
    """The cache entries in which a model wrote reasoning for the shots."""
    rewording_keys: tuple[str, ...] = ()
    """Those in which a model reworded the items."""
    note: str | None = None
    looks: Looks | None = None
    read_from: str | None = None
    """The file that gave its settings just now, which may be a stranger's. It is not stored."""

    def view(self) -> dict[str, Any]:
        table = self.experiment and self.experiment.to_table()
        return Frozen.view(self.changed(experiment=table, read_from=None))

    @property
    def options(self) -> Experiment:
        """The options that it ran with. Predictions made elsewhere have the defaults."""
        return self.experiment or _DEFAULTS

    @property
    def reading(self) -> Rescoring:
        """The user's own parser or pattern that reads the replies. Empty for the built-in one."""
        last = next((x for x in reversed(self.rescored) if x.reads_anew), Rescoring())
        return Rescoring(last.parser, last.regex)

    def after(self, step: Rescoring) -> "Manifest":
        return self.changed(rescored=(*self.rescored, step))

    def model(self, title: str) -> ModelSpec | None:
        """The model that a cell calls by this title."""
        return next((spec for spec in self.options.models if spec.title == title), None)

    def template(self, task: str, name: str) -> TemplateSource | None:
        """The template that a cell calls by this name."""
        proposed = self.tuned.proposed.get(task, ()) if self.tuned else ()
        sources = (*self.templates.get(task, {}).values(), *proposed)
        return next((source for source in sources if source.name == name), None)

    def stating_probabilities(self) -> set[str]:
        """The models whose scores are an endpoint's own probabilities, rather than of tokens."""
        return {
            title
            for title, model in self.models.items()
            if any(each.get("parameters", {}).get("api") in _STATING for each in model.requests)
        }


_STATING = ("decisions", "systemone")
_DEFAULTS = Experiment()


def manifest_from(stored: Mapping[str, Any], where: object) -> Manifest:
    manifest = checked({**stored, "experiment": None, "read_from": str(where)}, Manifest, where)
    if stored.get("experiment") is None:
        return manifest
    table = checked(stored["experiment"], dict[str, Any], where)
    return manifest.changed(experiment=Experiment.from_table(table, where))
