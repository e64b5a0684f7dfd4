"""What the endpoints share that write no text, but give a probability for each whole choice."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, ClassVar

from promptbench_sg.backends.base import Fault, Listing
from promptbench_sg.backends.hosted.backend import HostedBackend
from promptbench_sg.backends.hosted.usage import count
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.messages import Request, Response, Scoring

_LEAST_PROBABILITY = 1e-9
"""Stands for zero, whose logarithm calibration could not subtract."""


class ProbabilityFormat(HostedBackend):
    """A format that rates each choice. A subclass has `body` and `probabilities_in`."""

    capabilities = replace(HostedBackend.capabilities, exact_scores=True, scores_tokens=False)
    default_scoring = "logit"
    endpoint: ClassVar[str]
    """Its name, in a sentence."""
    api: ClassVar[str]
    question: ClassVar[str]
    """Part of the cache key, as it is part of what the model reads."""
    most_choices: ClassVar[float] = math.inf

    def check_method(self, scoring: Scoring, constrain: bool) -> None:
        if scoring == "generate":
            raise InputError(
                f"{self.spec.title}: the {self.endpoint} endpoint writes no text, and serves "
                "classes and ratings alone. For those, use --scoring logit (or auto)."
            )

    def listing(self) -> Listing | None:
        listing = super().listing()
        return listing and replace(listing, free_output=True, otherwise=None)

    def warnings_about(self, responses: Iterable[Response]) -> Iterable[str]:
        source = (
            f"{self.spec.title} is scored by the {self.endpoint} endpoint's probabilities, which "
            "are not those of the model's tokens."
        )
        return [source, *super().warnings_about(responses)]

    def parameters(self, request: Request) -> Mapping[str, Any]:
        return {"api": self.api, "question": self.question, **self.spec.params}

    async def send(self, request: Request, shared: bool, limit: int | None) -> Response:
        distinct = len(set(request.choices))
        if distinct == 1:  # an endpoint wants two, and there is nothing to decide
            return Response(logprobs=(0.0,) * len(request.choices), cost_usd=0.0)
        if distinct > self.most_choices:
            most = f"at most {self.most_choices} choices"
            raise Fault("item", f"The {self.endpoint} endpoint takes {most}")
        return await super().send(request, shared, limit)

    def probabilities_in(self, answer: Any) -> Mapping[str, float] | None:
        """Choice -> its probability. None for a refusal."""
        raise NotImplementedError

    def parse(self, answer: Any, request: Request | None) -> Response:
        assert request  # only a batch row has none
        given, usage = self.probabilities_in(answer), answer.get("usage")
        response = Response(
            finish="refusal",
            input_tokens=count(usage, "input_tokens"),
            output_tokens=count(usage, "output_tokens"),
            cache_read_tokens=count(usage, "input_tokens_details", "cached_tokens"),
            cache_write_tokens=count(usage, "input_tokens_details", "cache_write_tokens"),
            version=str(answer.get("model") or "") or None,
            stop_reason="refusal",
        )
        if given is None:
            return response
        shares = [given.get(choice) for choice in request.choices]
        known = [each for each in shares if isinstance(each, int | float) and 0 <= each <= 1]
        if len(known) < len(shares):
            problem = "The reply does not give a probability for each choice"
            raise Fault("item", problem, usage=response, status=200)
        logprobs = (math.log(max(share, _LEAST_PROBABILITY)) for share in known)
        return replace(response, finish="stop", stop_reason="choice", logprobs=tuple(logprobs))
