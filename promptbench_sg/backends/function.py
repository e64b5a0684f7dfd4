"""`function:NAME`: a Python function of the user's, as a model."""

from collections.abc import Iterator, Mapping, Sequence, Set
from functools import cached_property
from itertools import takewhile
from typing import Any

from promptbench_sg.backends.base import Backend, Fault
from promptbench_sg.backends.source_code import code_version, text_version
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.messages import Request, Response, Scoring


class FunctionBackend(Backend):
    """The cache knows it by its name alone, since no hash can cover all that a function calls."""

    accepts = frozenset({"label", "concurrency"})
    version: str | None = None
    """A hash of its lines, as they were written when the cache first met its code."""
    _at_once, _winding_down = 1, False

    def check_method(self, scoring: Scoring, constrain: bool) -> None:
        if scoring == "logit" or constrain:
            raise InputError(
                f"{self.spec.title} can only generate free replies. For logit scoring or "
                "--constrain, write a plugin."
            )

    def check_ready(self) -> None:
        if self.spec.function is None:
            raise InputError(
                f"{self.spec.title} is a Python function, which a run's record does not hold, and "
                f"the cache lacks some of its replies. Pass it as {{{self.spec.name!r}: function}}."
            )

    def parameters(self, request: Request) -> Mapping[str, Any]:
        return {}

    @cached_property
    def code(self) -> str | None:
        """A hash of its source without comments and layout."""
        return code_version(self.spec.function) if self.spec.function else None

    def settle_version(self, cached: Set[str], known: Mapping[str, str]) -> None:
        """Chooses the version for its replies. Raises InputError if others are `cached`.

        `known` has the version of each code that had this name, which outlasts a new comment.
        """
        assert self.spec.function and self.code
        own = text_version(self.spec.function) or self.code
        if any(version == own and code != self.code for code, version in known.items()):
            own = self.code  # two lambdas on one line have the same text
        self.version = own if cached == {own} else known.get(self.code, own)
        if cached - {self.version} and not self.spec.any_version:
            raise InputError(
                f"{self.spec.title}: its cached replies came from other source code, so their "
                "score would not be this function's. Give it a new name. If the change cannot "
                f"alter a reply, name it '{self.spec.name},any_version=true'."
            )

    def allow_at_once(self, calls: int | None) -> int:
        """One, unless more are asked for, since a function need not be safe in threads."""
        self._at_once = min(filter(None, [calls, self.spec.concurrency]), default=1)
        return self._at_once

    def wind_down(self) -> bool:
        self._winding_down = True
        return True

    def respond(self, requests: Sequence[Request]) -> Iterator[tuple[int, Response | Fault]]:
        from promptbench_sg.backends.calling import outcomes_of  # slow, through asyncio

        assert self.spec.function
        self._winding_down = False
        wanted = takewhile(lambda _: not self._winding_down, requests)
        prompts = (x.messages() if x.prefix.form == "chat" else x.text() for x in wanted)
        for position, reply in outcomes_of(self.spec.function, prompts, self._at_once):
            yield position, self._as_response(reply)

    def _as_response(self, reply: Any) -> Response | Fault:
        if isinstance(reply, Exception):
            return _failure(f"It raised {reply!r}")
        if hasattr(reply, "tolist"):  # a numpy scalar
            reply = reply.tolist()
        if not isinstance(reply, str | int | float):
            return _failure(f"It must return the reply's text, and returned {reply!r:.80}")
        return Response(str(reply), version=self.version)


def _failure(reason: str) -> Fault:
    """A function that fails on its first few items is stopped. Later, only the item fails."""
    return Fault("setup", reason, guessed=True)
