"""Scoring and generation that compute each distinct prefix once.

Requests arrive sorted, so their tokens form a depth-first walk of the prefix tree, and only the
current branch has to stay in memory.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import torch

from promptbench_sg.backends.hf.forest import Forest, Node
from promptbench_sg.backends.hf.work import BatchSize, Generation, Scoring, pick_logprobs
from promptbench_sg.backends.tokens import Tokens, common_length

# Generation holds a whole batch's keys and values: this many forward passes' worth.
_PASSES_PER_GENERATION = 8
_MAX_SEQUENCES = 64


class _Walk:
    """The branch that the last sequence took, and the nodes that wait to be computed."""

    def __init__(self) -> None:
        self.tokens: Tokens = []
        self.path: list[Node] = []
        self.waiting: deque[Node] = deque()

    def add(self, tokens: Tokens, read_from: int) -> list[Node]:
        """The nodes from `read_from` on, whose logits will be read."""
        shared = common_length(self.tokens, tokens)
        if shared > read_from and self.path[read_from].slot is not None:
            shared = read_from  # computed already, and logits are not kept
        if shared < len(tokens):
            del self.path[shared:]
            for position in range(shared, len(tokens)):
                node = Node(tokens[position], position, self.path[-1] if position else None)
                self.path.append(node)
                self.waiting.append(node)
            self.tokens = tokens
        return self.path[read_from : len(tokens)]


class SharedEngine:
    def __init__(self, model: Any, size: BatchSize) -> None:
        self._forest = Forest(model)
        self.size = size

    @property
    def tokens_computed(self) -> int:
        return self._forest.tokens_computed

    def score(self, jobs: Iterable[Scoring]) -> Iterator[Scoring]:
        walk = _Walk()
        readers: dict[Node, list[tuple[Scoring, int, int]]] = {}
        for job in jobs:
            start = job.encoded.start
            for choice, tokens in sorted(
                enumerate(job.encoded.sequences), key=lambda pair: pair[1]
            ):
                nodes = walk.add(tokens[:-1], read_from=start - 1)
                for node, token in zip(nodes, tokens[start:], strict=True):
                    readers.setdefault(node, []).append((job, choice, token))
            # This job's own nodes wait, in case the next job reads them too.
            while len(walk.waiting) >= self.size.tokens + sum(job.encoded.token_counts):
                yield from self._score_some(walk, readers)
        while walk.waiting:
            yield from self._score_some(walk, readers)

    def _score_some(
        self, walk: _Walk, readers: dict[Node, list[tuple[Scoring, int, int]]]
    ) -> Iterator[Scoring]:
        def compute() -> tuple[list[Node], list[float]]:
            self._forest.keep_only(walk.waiting[0].parent)
            nodes = list(islice(walk.waiting, self.size.tokens))
            wanted = [row for row, node in enumerate(nodes) if node in readers]
            reads = [(n, read[2]) for n, row in enumerate(wanted) for read in readers[nodes[row]]]
            logits = self._forest.run(nodes, wanted)
            return nodes, pick_logprobs(
                logits, *map(list, zip(*reads, strict=True))
            ) if reads else []

        nodes, logprobs = self.size.attempt(compute)
        values = iter(logprobs)
        for node in nodes:
            walk.waiting.popleft()
            for job, choice, _ in readers.pop(node, ()):
                if job.add(choice, [next(values)]):
                    yield job

    def generate(self, jobs: Iterable[Generation]) -> Iterator[Generation]:
        remaining = iter(jobs)
        queue: list[Generation] = []
        walk = _Walk()

        def batch() -> int:
            nonlocal walk
            try:
                return self._generate_some(queue, walk)
            except RuntimeError:
                walk = _Walk()
                raise

        while queue := queue + list(islice(remaining, _MAX_SEQUENCES - len(queue))):
            done = self.size.attempt(batch)
            yield from queue[:done]
            del queue[:done]

    def _generate_some(self, queue: Sequence[Generation], walk: _Walk) -> int:
        """Finishes as many of the first jobs as fit in memory, and says how many."""
        room = self.size.tokens * _PASSES_PER_GENERATION
        readers: dict[Node, list[Generation]] = {}
        taken = 0
        while taken < len(queue) and (not taken or len(walk.waiting) < room):
            job = queue[taken]
            job.restart()
            [last] = walk.add(job.prompt, read_from=len(job.prompt) - 1)
            readers.setdefault(last, []).append(job)
            room -= job.limit
            taken += 1
        self._forest.keep_only(walk.waiting[0].parent)
        while walk.waiting:
            count = min(self.size.tokens, len(walk.waiting))
            nodes = [walk.waiting.popleft() for _ in range(count)]
            wanted = [row for row, node in enumerate(nodes) if node in readers]
            logits: Iterable[torch.Tensor] = self._forest.run(nodes, wanted)
            for row, following in zip(wanted, logits, strict=True):
                for job in readers.pop(nodes[row]):
                    job.advance(following)
                    if not job.finish:
                        node = Node(job.tokens[-1], nodes[row].position + 1, nodes[row])
                        readers[node] = [job]
                        walk.waiting.append(node)
        return taken
