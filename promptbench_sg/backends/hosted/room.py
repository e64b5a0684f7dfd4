"""How many tokens a hosted model's reply gets, and how many it is expected to take."""

from dataclasses import dataclass

from promptbench_sg.core.messages import Request, Response

ANSWER_TOKENS = 256
FEWEST_TOKENS = 16
MORE_ROOM = "more_room"
"""The caveat of a reply that had more than the usual room, and needed it."""

_UNKNOWN_MODEL_TOKENS = 4096
_THINKING_TOKENS = {"high": 16_384, "xhigh": 32_768, "max": 32_768}
_USUAL_THINKING_TOKENS = 8192
_FEWEST_WITH_MORE_ROOM, MOST_THAT_MODELS_ALLOW = 32_000, 64_000
_EXPECTED_THINKING_TOKENS = {"low": 150, "high": 1500, "xhigh": 3000, "max": 3000}
_USUALLY_EXPECTED_THINKING_TOKENS = 500
_EXPECTED_OF_AN_UNKNOWN_MODEL = 300  # most such models think, and some do not
MUCH_THINKING_TOKENS = max(_EXPECTED_THINKING_TOKENS.values())
_NEARLY_ALL = 0.9  # some providers stop a few tokens short of a limit


@dataclass(frozen=True)
class Room:
    """A reply that ends by itself is the same under any limit, so one key serves them all."""

    given: int | None
    """The user's own limit, which is never raised."""
    effort: str
    thinks: bool | None
    """None where we do not know."""
    keyed: bool
    """Whether the model's rules are part of its cache key."""

    def in_key(self, request: Request) -> int:
        if self.given or request.scoring == "logit":
            return self.given or FEWEST_TOKENS
        return self._by_its_rules(request) if self.keyed else _UNKNOWN_MODEL_TOKENS

    def usual(self, request: Request) -> int:
        if self.given or request.scoring == "logit":
            return self.in_key(request)
        return max(self.in_key(request), self._by_its_rules(request))

    def most(self, request: Request) -> int:
        """What it gets when it is asked again, after the usual limit cut its thinking."""
        usual = self.usual(request)
        return usual if self.given or request.scoring == "logit" else more_room_than(usual)

    def expected_thinking(self) -> int:
        if self.thinks is None and not self.effort:
            return _EXPECTED_OF_AN_UNKNOWN_MODEL
        expected = _EXPECTED_THINKING_TOKENS.get(self.effort, _USUALLY_EXPECTED_THINKING_TOKENS)
        return 0 if self.thinks is False else expected

    def cut_the_thinking(self, request: Request, response: Response) -> bool:
        """Whether our own limit cut a reply that was mostly thought, and more room can be had."""
        if response.finish != "length" or MORE_ROOM in response.caveats:
            return False
        if self.thinks is False and not response.reasoning_tokens:
            return False
        least = self.in_key(request)
        used = response.output_tokens or least
        # With fewer, it was the server's context that cut it.
        was_our_limit = _NEARLY_ALL * least <= used < _NEARLY_ALL * self.most(request)
        # A token is about four bytes, so this is an answer of under a quarter of the reply.
        return was_our_limit and len(_after_thinking(response)) < used

    def _by_its_rules(self, request: Request) -> int:
        answer = max(request.max_tokens or ANSWER_TOKENS, FEWEST_TOKENS)
        thinks = bool(self.effort) if self.thinks is None else self.thinks
        return answer + (_THINKING_TOKENS.get(self.effort, _USUAL_THINKING_TOKENS) if thinks else 0)


def more_room_than(usual: int) -> int:
    return max(usual, min(max(2 * usual, _FEWEST_WITH_MORE_ROOM), MOST_THAT_MODELS_ALLOW))


def _after_thinking(response: Response) -> str:
    text = (response.text or "").lstrip()
    return text.partition("</think>")[2] if text.startswith("<think>") else text
