"""Getting exact log-probabilities from vLLM while using its prefix cache.

`echo` requests score a whole choice at once, but never read that cache. Next-token requests do,
but need one prompt for each branching point of the choices' token tree.
"""

import math
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

from promptbench_sg.backends.base import Fault
from promptbench_sg.backends.hosted.usage import count
from promptbench_sg.backends.tokens import Encoded, Tokens
from promptbench_sg.backends.weights import short_name
from promptbench_sg.core.messages import Response

_MAX_IDS = 128
# In computed tokens: the part of a cache block that is computed again, and the scheduling.
_COST_OF_A_NODE = 96
_NOT_A_VALUE = -9999.0

Tree = dict[tuple[int, ...], set[int]]
"""The start of a choice -> the tokens that follow it in some choice."""


class Scorer:
    def __init__(self, complete: Callable[[Mapping[str, Any]], Awaitable[Any]]) -> None:
        self._complete = complete
        self._turns = _Turns()

    async def score(self, encoded: Encoded) -> Response:
        tree: Tree = {}
        for sequence in encoded.sequences:
            for position in range(encoded.start, len(sequence)):
                node = tuple(sequence[encoded.start : position])
                tree.setdefault(node, set()).add(sequence[position])
        walk_cost = encoded.start + (len(tree) - 1) * _COST_OF_A_NODE
        answers: list[Any] = []
        if walk_cost <= sum(map(len, encoded.sequences)):
            async with self._turns.take("walk"):
                logprobs = await self._walk(encoded, tree, answers)
        else:
            async with self._turns.take("echo"):
                logprobs = await self._echo(encoded, answers)
        usages = [answer.get("usage") for answer in answers]
        return Response(
            logprobs=tuple(logprobs),
            token_counts=encoded.token_counts,
            input_tokens=sum(count(usage, "prompt_tokens") for usage in usages),
            cache_read_tokens=sum(
                count(u, "prompt_tokens_details", "cached_tokens") for u in usages
            ),
            version=short_name(answers[0]["model"]),
        )

    async def _walk(self, encoded: Encoded, tree: Tree, answers: list[Any]) -> list[float]:
        context = encoded.sequences[0][: encoded.start]
        values: dict[tuple[int, ...], float] = {}
        for nodes, ids in _calls(tree):
            body = {
                "max_tokens": 1,
                "logprobs": 1,
                "logprob_token_ids": ids,
                "return_tokens_as_token_ids": True,
            }
            choices = await self._ask([context + list(node) for node in nodes], body, answers)
            for node, choice in zip(nodes, choices, strict=True):
                top = ((choice.get("logprobs") or {}).get("top_logprobs") or [None])[0] or {}
                if any(f"token_id:{token}" not in top for token in ids):
                    raise _ignored("logprob_token_ids")
                for token in tree[node].intersection(ids):
                    values[*node, token] = _checked(top[f"token_id:{token}"])
        endings = [tuple(sequence[encoded.start :]) for sequence in encoded.sequences]
        return [sum(values[each[: n + 1]] for n in range(len(each))) for each in endings]

    async def _echo(self, encoded: Encoded, answers: list[Any]) -> list[float]:
        body = {"max_tokens": 0, "logprobs": 0, "echo": True}
        choices = await self._ask(encoded.sequences, body, answers)
        totals = []
        for sequence, choice in zip(encoded.sequences, choices, strict=True):
            values = (choice.get("logprobs") or {}).get("token_logprobs") or []
            if len(values) != len(sequence):
                raise _ignored("echo")
            totals.append(sum(map(_checked, values[encoded.start :])))
        return totals

    async def _ask(
        self, prompts: list[Tokens], body: Mapping[str, Any], answers: list[Any]
    ) -> list[Any]:
        answers.append(await self._complete({"prompt": prompts, "temperature": 0, **body}))
        return sorted(answers[-1]["choices"], key=lambda choice: choice["index"])


def _calls(tree: Tree) -> Iterator[tuple[list[tuple[int, ...]], list[int]]]:
    """The root goes alone, so that the prompt is cached before its children are asked for."""
    nodes: list[tuple[int, ...]] = []
    ids: set[int] = set()
    for node in sorted(tree):
        following = sorted(tree[node])
        for start in range(0, len(following), _MAX_IDS):
            part = following[start : start + _MAX_IDS]
            if nodes == [()] or len(ids.union(part)) > _MAX_IDS:
                yield nodes, sorted(ids)
                nodes, ids = [], set()
            nodes.append(node)
            ids.update(part)
    yield nodes, sorted(ids)


def _checked(value: float) -> float:
    if not (math.isfinite(value) and value > _NOT_A_VALUE):
        raise Fault("setup", "The server's log-probabilities are not raw: check --logprobs-mode")
    return value


def _ignored(field: str) -> Fault:
    return Fault(
        "setup",
        f"The server ignores `{field}`, so it cannot score exactly. Use vLLM 0.32 or newer, or "
        "reach this server as an openai: model",
    )


class _Turns:
    """Keeps the two kinds of request apart in time: mixed, vLLM has returned wrong values."""

    def __init__(self) -> None:
        self._active: Counter[str] = Counter()
        self._changed: Any = None

    @asynccontextmanager
    async def take(self, kind: str) -> AsyncIterator[None]:
        import asyncio

        while self._active.total() > self._active[kind]:
            await self._changed.wait()
        if not self._active.total():
            self._changed = asyncio.Event()
        self._active[kind] += 1
        try:
            yield
        finally:
            self._active[kind] -= 1
            if not self._active.total():
                self._changed.set()
