"""What the engine asks of a backend."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.messages import Request, Response, Scoring
from promptbench_sg.core.model_spec import ModelSpec

LOCAL_MAX_TOKENS = 32

FaultKind = Literal["passing", "limited", "unreachable", "too_long", "item", "setup", "halt"]


class Fault(Exception):
    """A request that got no answer.

    `passing`, `limited` and `unreachable` are worth retrying; `too_long` and `item` fail that
    request alone; `setup` (a bad key) and `halt` (no credit) stop the model.
    """

    def __init__(
        self,
        kind: FaultKind,
        message: str,
        *,
        retry_after: float | None = None,
        maybe_billed: bool = False,
        param: str | None = None,
        guessed: bool = False,
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_after = retry_after
        self.maybe_billed = maybe_billed
        self.param = param
        self.guessed = guessed
        """The parameter was only mentioned, so the fault may be this item's alone."""

    @property
    def retryable(self) -> bool:
        return self.kind in ("passing", "limited", "unreachable")

    @property
    def stops_model(self) -> bool:
        return self.kind in ("setup", "halt")


@dataclass(frozen=True)
class ModelFacts:
    """What a plan must know about a local model. The cache remembers it for offline runs."""

    weights: str = ""
    chat_template: bool | None = None
    revision: str | None = None


class Backend:
    """Subclass this to add a provider. Importing and constructing one must be cheap.

    A fully cached run calls neither `check_ready` nor `respond`.
    """

    accepts: ClassVar[frozenset[str]] = frozenset({"label", "max_tokens", "temperature", "params"})
    default_scoring: ClassVar[Scoring] = "generate"
    hosted: ClassVar[bool] = False
    """Paid for, in chat form by default, and without exact scores."""

    def __init__(self, spec: ModelSpec) -> None:
        if refused := sorted(spec.settings().keys() - self.accepts):
            raise InputError(
                f"{spec.title}: {refused[0]} does not apply to {spec.provider}: models. "
                f"They take {', '.join(sorted(self.accepts))}."
            )
        self.spec = spec
        self.facts = ModelFacts()
        self.notes: list[str] = []

    def check_method(self, scoring: Scoring, constrain: bool) -> None:
        """Raise InputError if the model cannot be asked in this way."""

    def check_ready(self) -> None:
        """Raise InputError if no request could succeed. Called before any model is asked."""

    def inspect(self, *, connect: bool, fetch: bool) -> ModelFacts | None:
        """The model's facts if it is at hand. `fetch` allows a download or a server start."""
        return ModelFacts()

    def identity(self) -> Mapping[str, Any]:
        """The part of the cache key that names the model."""
        return {"provider": self.spec.provider, "model": self.spec.name}

    def parameters(self, request: Request) -> Mapping[str, Any]:
        """The part of the cache key beside the model, prompt and choices.

        It may depend only on the request's scoring, form and token limit.
        """
        if request.scoring == "logit":
            return {}
        limit = self.spec.max_tokens or request.max_tokens or LOCAL_MAX_TOKENS
        return {
            "max_tokens": limit,
            "temperature": self.spec.temperature or 0.0,
            **self.spec.params,
        }

    def respond(self, requests: Sequence[Request]) -> Iterator[tuple[int, Response | Fault]]:
        """Yield (position in `requests`, outcome) as each is ready, in any order."""
        raise NotImplementedError

    def start(self) -> None:
        """Called when it is this model's turn on the local hardware."""

    def release(self) -> None:
        """Called when its turn is over, to free that hardware. It may get another turn."""

    def serve_with(self, arguments: Sequence[str]) -> None:
        """`--serve` was given: start a server when one is needed, if this provider has one."""
