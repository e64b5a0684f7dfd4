"""Telling whether a server cuts long prompts without saying so, as Ollama does.

A cut shows as a count of tokens that is too low for the prompt. So does a server that leaves its
cached tokens out of the count. A low count therefore only makes a reply a suspect, and `probe.py`
settles the matter with a prompt that no server can have cached.
"""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from promptbench_sg.backends.base import Fault
from promptbench_sg.backends.hosted.caveats import LOW_COUNT, fewest_tokens
from promptbench_sg.core.messages import Request, Response

_SMALLEST_CONTEXT = 64
_MOST_TOKENS_A_BYTE = 0.4
_CUT_AT = "cut at {} tokens"


@dataclass
class PromptCuts:
    """What a model's replies have shown of its server in this run."""

    suspects: list[str] = field(default_factory=list)
    """The keys of the replies with a low count that are yet to be judged."""
    most_counted: int = 0
    read_whole: float = 0
    """The tokens of the longest prompt that a probe showed to be read whole."""
    limit: int | None = None
    """The tokens to which the server is known to cut a prompt."""
    shortest_cut: float = math.inf
    """The `fewest_tokens` of the shortest prompt that it cut."""

    @property
    def setting(self) -> str | None:
        """The limit, in the words that a response which it cramped records."""
        return _CUT_AT.format(self.limit) if self.limit else None

    def was_cut(self, request: Request, response: Response) -> bool:
        """A count right at the limit also gives a slight cut away."""
        if self.limit is None:
            return False
        fewest = fewest_tokens(request.as_sent_for(response))
        too_low = LOW_COUNT in response.caveats and fewest > self.limit
        if too_low or response.input_tokens == self.limit:
            self.shortest_cut = min(self.shortest_cut, fewest)
            return True
        return False

    def screened(self, request: Request, response: Response) -> Response:
        """A new reply that `was_cut` has passed, as the cache is to hold it."""
        self.most_counted = max(self.most_counted, response.input_tokens)
        if LOW_COUNT in response.caveats and (
            self.limit
            or not self._fills_a_context(response)
            or fewest_tokens(request.as_sent_for(response)) <= self.read_whole
        ):
            caveats = tuple(name for name in response.caveats if name != LOW_COUNT)
            response = replace(response, caveats=caveats)
        if self.limit and response.has_fewer_shots_than(len(request.prefix.shots)):
            return replace(response, context_setting=self.setting)
        return response

    def evident_limit(self, replies: Iterable[tuple[Request, Response]]) -> int | None:
        """The limit without a probe: the highest low count that cached tokens do not explain."""
        counts = (
            response.input_tokens
            for request, response in replies
            if self._fills_a_context(response) and not _counts_the_question(request, response)
        )
        return max(counts, default=None)

    def _fills_a_context(self, response: Response) -> bool:
        """What is left of a cut prompt is at least half of what the server can read."""
        return response.input_tokens >= max(_SMALLEST_CONTEXT, self.most_counted / 2)

    def fitted(self, request: Request, tokens_per_byte: float) -> Request:
        """The request with as many shots as should fit. Raises a fault if it is sure to be cut."""
        if self.limit is None:
            return request
        while request.expected_tokens(tokens_per_byte) > self.limit and request.prefix.shots:
            if not request.can_lose_a_shot():
                raise self.too_long()
            request = request.with_shots(len(request.prefix.shots) - 1)
        if not request.prefix.shots and fewest_tokens(request) >= max(
            self.limit, self.shortest_cut
        ):
            raise self.too_long()
        return request

    def too_long(self) -> Fault:
        return Fault("too_long", f"The server cuts a prompt to {self.limit:,} tokens")


def limit_behind(response: Response) -> int | None:
    """The tokens to which a server cut, where its cuts cost a reply its shots."""
    found = re.fullmatch(_CUT_AT.format(r"(\d{1,9})"), response.context_setting or "")
    return int(found[1]) if found else None


def _counts_the_question(request: Request, response: Response) -> bool:
    """Whether the count is the question's alone, as from a server that has the rest cached."""
    alone = replace(request, prefix=replace(request.prefix, instruction="", shots=()))
    most = alone.expected_tokens(_MOST_TOKENS_A_BYTE)
    return fewest_tokens(alone) <= response.input_tokens <= most
