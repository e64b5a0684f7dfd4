"""What the engine asks of a backend."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.messages import Request, Response, Scoring
from promptbench_sg.core.model_spec import ModelSpec

LOCAL_MAX_TOKENS = 32
_TOKENS_OF_A_SHORT_ANSWER = 6
_QUEUE_IS_FULL = ("token_limit_exceeded", "enqueued token")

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
        usage: Response | None = None,
        status: int | None = None,
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_after = retry_after
        self.maybe_billed = maybe_billed or usage is not None
        self.usage = usage
        """What was certainly billed, where the failure came in the shape of a reply."""
        self.status = status
        """The HTTP status, if a reply came."""
        self.param = param
        self.guessed = guessed
        """The parameter was only mentioned, so the fault may be this item's alone."""

    @property
    def retryable(self) -> bool:
        return self.kind in ("passing", "limited", "unreachable")

    @property
    def queue_full(self) -> bool:
        """The provider's batch queue has no room for a job of this size."""
        return any(words in str(self).lower() for words in _QUEUE_IS_FULL)

    @property
    def stops_model(self) -> bool:
        return self.kind in ("setup", "halt")


@dataclass(frozen=True)
class ModelFacts:
    """What a plan must know about a local model. The cache remembers it for offline runs."""

    weights: str = ""
    chat_template: bool | None = None
    revision: str | None = None
    examined: bool = False
    """Whether the facts below have been looked for."""
    missing_start: str = ""
    """The token that its chat template puts first, if its tokenizer puts none before plain text."""
    thinks_by_default: bool = False
    """Its chat template has a switch for thinking, which is on unless it is turned off."""
    thought_opening: str = ""
    """With thinking on, the mark with which the template opens a thought for the model."""
    thought_closing: str = ""
    """With thinking off, what must still follow the template for an answer to come next."""
    own_sampling: Sequence[str] = ()
    """The sampling settings that a server would take from the model's files."""


@dataclass(frozen=True)
class Capabilities:
    """All that planning and execution may assume about a backend. The defaults are a plugin's."""

    transport: Literal["in_process", "http"] = "in_process"
    """With `http`, the backend is an `HttpBackend`, and execution does the retrying and pacing."""
    billing: Literal["free", "paid", "reported"] = "reported"
    """`paid`: by the token, so unknown without a price. `reported`: free, unless a price is
    given or its responses say what they cost."""
    batch: bool = False
    """It is a `HostedBackend` that has `batches`."""
    limit_holds: bool = True
    """No more output is billed than the token limit allows, so a request has a worst case."""
    exact_scores: bool = True
    """It scores the choices that it is given, rather than showing its reply's top tokens."""
    scores_tokens: bool = True
    """Its log-probabilities are those of tokens, rather than of whole choices."""
    takes_messages: bool = False
    """Even the text form goes as a chat message, so the chat form is its usual one."""
    knows_context: bool = False
    """It knows its context, so `may_fit_more` needs no request to confirm it."""
    name_may_move: bool = False
    """Its name can be an alias that comes to stand for another model."""
    name_may_be_a_folder: bool = False
    can_serve: bool = False
    """`--serve` starts its server."""


@dataclass(frozen=True)
class Listing:
    """Where to find a model in the table of prices."""

    model: str
    providers: Sequence[Mapping[str, str]]
    """The table's keywords for a provider, to be tried in turn."""
    tier_factors: Mapping[str, float] = field(default_factory=dict)
    """What a tier costs beside the standard one, where the table does not say."""
    surcharge: float = 1.0
    free_output: bool = False
    in_a_region: float = 1.0
    """What a reply costs beside the listed price if it says that it was kept in one region."""
    at_most: float = 1.0
    """What the true price may be beside the listed one, where no reply shows it."""
    otherwise: "Listing | None" = None
    """Where to look if the table lacks it."""


class Backend:
    """Subclass this to add a provider. Importing and constructing one must be cheap.

    A fully cached run calls neither `check_ready` nor `respond`.
    """

    accepts: ClassVar[frozenset[str]] = frozenset({"label", "max_tokens", "temperature", "params"})
    default_scoring: ClassVar[Scoring] = "generate"
    capabilities: Capabilities = Capabilities()
    hosted: ClassVar[bool] = False
    """A plugin's short way to say that it wraps a chat API, which gives no exact scores."""
    tokens_per_byte = 0.25
    cache_read_factor = 1.0
    """What a token from its prompt cache costs beside a new one, where only a price is given."""

    def __init_subclass__(cls) -> None:
        if cls.hosted:
            cls.capabilities = replace(
                cls.capabilities,
                billing="paid",
                exact_scores=False,
                takes_messages=True,
                name_may_move=True,
            )

    @classmethod
    def settings_taken(cls) -> frozenset[str]:
        prices = () if cls.capabilities.billing == "free" else ("price_in", "price_out")
        return cls.accepts | {"any_version", *prices}

    def __init__(self, spec: ModelSpec) -> None:
        if refused := sorted(spec.settings().keys() - self.settings_taken()):
            raise InputError(
                f"{spec.title}: {refused[0]} does not apply to {spec.provider}: models. "
                f"They take {', '.join(sorted(self.settings_taken()))}."
            )
        self.spec = spec
        self.facts = ModelFacts()
        self.notes: list[str] = []

    def check_method(self, scoring: Scoring, constrain: bool) -> None:
        """Raise InputError if the model cannot be asked in this way."""

    def check_settings(self) -> None:
        """The part of `check_ready` that a dry run shares: it needs no key and no connection."""

    def check_ready(self) -> None:
        """Raise InputError if no request could succeed. Called before any model is asked."""

    def inspect(self, *, connect: bool, fetch: bool) -> ModelFacts | None:
        """The model's facts if it is at hand. `fetch` allows a download or a server start."""
        return ModelFacts()

    def examine(self, facts: ModelFacts, *, connect: bool) -> ModelFacts:
        """Adds the facts that take longer to find. `facts` has what is remembered of them."""
        return facts

    def identity(self) -> Mapping[str, Any]:
        """The part of the cache key that names the model."""
        return {"provider": self.spec.provider, "model": self.spec.name}

    def parameters(self, request: Request) -> Mapping[str, Any]:
        """The part of the cache key beside the model, prompt and choices.

        It may depend only on the request's scoring, form and token limit.
        """
        if request.scoring == "logit":
            return {}
        return {
            "max_tokens": self.token_limit(request),
            "temperature": self.spec.temperature or 0.0,
            **self.spec.params,
        }

    def shown_parameters(self, request: Request) -> Mapping[str, Any]:
        """What `pbsg prompt` shows beside the prompt."""
        return self.parameters(request)

    def token_limit(self, request: Request) -> int:
        """The most tokens that a reply can have."""
        return self.spec.max_tokens or request.max_tokens or LOCAL_MAX_TOKENS

    def least_token_limit(self, request: Request) -> int:
        """The lowest token limit that the model's settings allow."""
        return 1

    def expected_output(self, request: Request) -> int:
        """The tokens that a dry run expects in the reply."""
        if request.scoring == "logit" and self.capabilities.exact_scores:
            return 0
        return max((request.max_tokens or 0) // 3, _TOKENS_OF_A_SHORT_ANSWER)

    def output_range(self, request: Request) -> tuple[int, int] | None:
        """The tokens of a reply with no thinking and with much, if we do not know which it has."""
        return None

    def unknown_name(self) -> str | None:
        """What a dry run says of a model whose name tells us nothing about it."""
        return None

    def suggestion(self) -> str:
        """Asks, after a space, whether a known name was meant. Empty if none is close."""
        return ""

    def may_lack_room(self, request: Request) -> bool:
        """Whether it may think for so long that it has to be asked again, with `more_room`."""
        return False

    def lacked_room(self, request: Request, response: Response) -> bool:
        """Whether this reply is no answer, since the limit that we chose cut its thinking."""
        return False

    def caches_prefix(self, request: Request) -> bool:
        """Whether the provider's prompt cache will hold this prefix, if other requests share it."""
        return False

    @property
    def context_setting(self) -> str | None:
        """What limits the context of its server, where that is known without asking the model."""
        return None

    def may_fit_more(self, request: Request, response: Response) -> bool:
        """Whether a cached response was cramped by a context that may since have grown."""
        return False

    def warnings_about(self, responses: Iterable[Response]) -> Iterable[str]:
        """What the user should know about a run's responses, cached or new."""
        return ()

    def listing(self) -> Listing | None:
        return None

    def respond(self, requests: Sequence[Request]) -> Iterator[tuple[int, Response | Fault]]:
        """Yield (position in `requests`, outcome) as each is ready, in any order."""
        raise NotImplementedError

    def allow_at_once(self, calls: int | None) -> int:
        """Is told of `--concurrency` before `respond`. Gives how many calls it can wait for."""
        return 1

    def wind_down(self) -> bool:
        """Asks `respond` to start nothing more. True if it ends once it has yielded the rest."""
        return False

    @property
    def takes_turns(self) -> bool:
        """Whether it runs on this machine's hardware at our command, and so one at a time."""
        return True

    def start(self) -> None:
        """Called when it is this model's turn on the local hardware."""

    def release(self) -> None:
        """Called when its turn is over, to free that hardware. It may get another turn."""

    def serve_with(self, arguments: Sequence[str]) -> None:
        """Start a server when one is needed, as `--serve` asks, if this provider has one."""
