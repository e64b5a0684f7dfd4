"""Work in progress on one request, and the batch size that adapts to memory."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

import torch

from promptbench_sg.backends.base import Fault
from promptbench_sg.backends.tokens import Encoded, Tokens

T = TypeVar("T")
_ROWS_OF_LOGITS_AT_A_TIME = 16


@dataclass(eq=False)
class Scoring:
    index: int
    encoded: Encoded
    totals: list[float] = field(init=False)
    missing: int = field(init=False)

    def __post_init__(self) -> None:
        self.totals = [0.0] * len(self.encoded.sequences)
        self.missing = sum(self.encoded.token_counts)

    def add(self, choice: int, logprobs: Sequence[float]) -> bool:
        """Whether that completed it."""
        self.totals[choice] += math.fsum(logprobs)
        self.missing -= len(logprobs)
        return self.missing == 0


@dataclass(eq=False)
class Generation:
    index: int
    encoded: Encoded
    limit: int
    stops: frozenset[int]
    temperature: float = 0.0
    top_p: float = 1.0
    seed: int = 0
    allowed: list[Tokens] = field(default_factory=list)
    tokens: Tokens = field(default_factory=list)
    finish: Literal["stop", "length", "overflow"] | None = None

    @property
    def prompt(self) -> Tokens:
        return self.encoded.sequences[0]

    def restart(self) -> None:
        self.tokens, self.finish = [], None

    def advance(self, logits: torch.Tensor) -> None:
        if logits.isnan().any():
            self.finish = "overflow"
            return
        depth = len(self.tokens)
        if self.allowed:
            options = {c[depth] for c in self.allowed if c[:depth] == self.tokens and c[depth:]}
            ids = sorted(options | (self.stops if self.tokens in self.allowed else frozenset()))
            token = ids[self._pick(logits[ids])]
        else:
            token = self._pick(logits)
        if token in self.stops:
            self.finish = "stop"
            return
        self.tokens.append(token)
        longer = (c for c in self.allowed if c[: depth + 1] == self.tokens and c != self.tokens)
        if self.allowed and not any(longer):
            self.finish = "stop"
        elif len(self.tokens) >= self.limit:
            self.finish = "length"

    def _pick(self, logits: torch.Tensor) -> int:
        if not self.temperature:
            return int(logits.argmax())
        weights, ids = (logits.float().cpu() / self.temperature).softmax(-1).sort(descending=True)
        weights[1:] *= weights.cumsum(-1)[:-1] < self.top_p
        # Seeded by request and step, so that a sample does not depend on its batch.
        generator = torch.Generator().manual_seed(self.seed + len(self.tokens))
        return int(ids[torch.multinomial(weights, 1, generator=generator)])


def input_device(model: Any) -> torch.device:
    """Weights that `device=auto` had no room for are fetched for each pass, with their input."""
    return torch.device("cpu" if model.device.type == "meta" else model.device)


def pick_logprobs(logits: torch.Tensor, rows: Any, tokens: Any) -> list[float]:
    """A few rows at a time, since a second copy of all the logits would be large."""
    rows, tokens = torch.tensor([rows, tokens], dtype=torch.long, device=logits.device)
    picked = logits.new_empty(len(rows), dtype=torch.float32)
    for number, part in enumerate(torch.split(logits, _ROWS_OF_LOGITS_AT_A_TIME)):
        here = rows // _ROWS_OF_LOGITS_AT_A_TIME == number
        # logsumexp rounds differently, and over a long choice drifts 0.001 from lm-eval.
        logprobs = part.float().log_softmax(-1)
        picked[here] = logprobs[rows[here] % _ROWS_OF_LOGITS_AT_A_TIME, tokens[here]]
    return picked.tolist()


def read_logprobs(logits: torch.Tensor, target: Tokens) -> list[float]:
    """The log-probabilities of `target`, whose first token follows the first of these positions."""
    return pick_logprobs(logits[: len(target)], list(range(len(target))), target)


class BatchSize:
    """Tokens per forward pass. Halves whenever the device runs out of memory."""

    def __init__(self, tokens: int) -> None:
        self.tokens = tokens

    def attempt(self, work: Callable[[], T]) -> T:
        """Do the work, and again with fewer tokens at once if memory runs out.

        `work` must read `tokens` anew each time, and change nothing when it fails.
        """
        while True:
            try:
                return work()
            except RuntimeError as error:
                if not isinstance(error, torch.OutOfMemoryError) and "memory" not in str(error):
                    raise
            if self.tokens == 1:
                raise Fault("setup", "The device ran out of memory. Try dtype=auto or device=auto")
            self.tokens //= 2
            torch.cuda.empty_cache()

    def fitting(self, lengths: Sequence[int]) -> int:
        """How many of these fit in one padded batch: at least one."""
        longest = 0
        for count, length in enumerate(lengths):
            longest = max(longest, length)
            if count and longest * (count + 1) > self.tokens:
                return count
        return len(lengths)
