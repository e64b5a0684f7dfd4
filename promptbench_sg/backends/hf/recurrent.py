"""Sharing for models with recurrent layers, whose state cannot be taken back to an earlier token.

A long start that several rows have in common is computed once. Its state is then copied for each
batch of the rows that go on from it.
"""

import copy
import inspect
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, islice
from typing import Any, Generic, TypeVar

import torch

from promptbench_sg.backends.hf.work import (
    BatchSize,
    Generation,
    Scoring,
    input_device,
    read_logprobs,
)
from promptbench_sg.backends.tokens import Tokens, common_length

_JOBS_AT_A_TIME = 64
_TOKENS_WORTH_A_PASS = 32
_MOST_PADDING = 1.25

Job = TypeVar("Job", Scoring, Generation)


@dataclass(frozen=True)
class _State:
    """What the model holds after the first `length` tokens of a row."""

    length: int = 0
    cache: Any = None


@dataclass
class _Row(Generic[Job]):
    tokens: Tokens
    read_from: int
    """The first position whose logits are needed. A state holds none, so it must end here."""
    job: Job
    choices: list[int] = field(default_factory=list)


class RecurrentEngine:
    def __init__(self, model: Any, size: BatchSize) -> None:
        self._model = model
        self.size = size
        renamed = "cache" in inspect.signature(model.forward).parameters
        self._cache_name = "cache" if renamed else "past_key_values"
        self.tokens_computed = 0

    def score(self, jobs: Iterable[Scoring]) -> Iterator[Scoring]:
        for shots, some in self._after_shots(jobs):
            rows = [row for job in some for row in _rows_to_score(job)]
            for state, queue in self._branches(shots, rows):
                while queue:
                    scores = self.size.attempt(lambda: self._score_some(state, queue))  # noqa: B023
                    for row, by_choice in zip(queue, scores, strict=False):
                        for choice, values in zip(row.choices, by_choice, strict=True):
                            if row.job.add(choice, values):
                                yield row.job
                    del queue[: len(scores)]

    def generate(self, jobs: Iterable[Generation]) -> Iterator[Generation]:
        for shots, some in self._after_shots(jobs):
            rows = [_Row(job.prompt, len(job.prompt) - 1, job) for job in some]
            for state, queue in self._branches(shots, rows):
                while queue:
                    done = self.size.attempt(lambda: self._generate_some(state, queue))  # noqa: B023
                    yield from (row.job for row in queue[:done])
                    del queue[:done]

    def _after_shots(self, jobs: Iterable[Job]) -> Iterator[tuple[_State, list[Job]]]:
        """Jobs with the same shots are neighbours, so one state serves them all."""
        for shots, same in groupby(
            jobs, lambda job: job.encoded.sequences[0][: job.encoded.shared]
        ):
            state = self._advance(_State(), shots)
            while some := list(islice(same, _JOBS_AT_A_TIME)):
                yield state, some

    def _branches(
        self, state: _State, rows: list[_Row[Job]]
    ) -> Iterator[tuple[_State, list[_Row[Job]]]]:
        """Each row with the last state that is worth computing on its way, shortest row first."""
        rest: list[_Row[Job]] = []
        pending = [sorted(rows, key=lambda row: row.tokens)]
        while pending:
            group = pending.pop()
            common = common_length(group[0].tokens, group[-1].tokens)
            shared = min(common, *(row.read_from for row in group))
            if (shared - state.length) * (len(group) - 1) >= _TOKENS_WORTH_A_PASS:
                yield from self._branches(self._advance(state, group[0].tokens[:shared]), group)
            elif len(parts := _split_at(common, group)) > 1:
                pending += parts
            else:
                rest += group
        yield state, sorted(rest, key=lambda row: len(row.tokens))

    def _advance(self, state: _State, tokens: Tokens) -> _State:
        def some_more() -> _State:
            part = tokens[state.length : state.length + self.size.tokens]
            return _State(state.length + len(part), self._run([part], _copies(state, 1), 1)[1])

        while state.length < len(tokens):
            state = self.size.attempt(some_more)
        return state

    def _score_some(self, state: _State, queue: Sequence[_Row[Scoring]]) -> list[list[list[float]]]:
        lengths = [len(row.tokens) - state.length for row in queue]
        alike = [length for length in lengths if length <= lengths[0] * _MOST_PADDING + 4]
        batch = queue[: self.size.fitting(alike)]
        width = len(batch[-1].tokens)
        # Padding comes after all that is read, so it changes nothing.
        inputs = [row.tokens[state.length :] + [0] * (width - len(row.tokens)) for row in batch]
        first = min(row.read_from for row in batch)
        logits, _ = self._run(inputs, _copies(state, len(batch)), width - first)
        return [
            [
                read_logprobs(own[row.read_from - first :], row.job.encoded.choice(choice))
                for choice in row.choices
            ]
            for row, own in zip(batch, logits, strict=True)
        ]

    def _generate_some(self, state: _State, queue: Sequence[_Row[Generation]]) -> int:
        """Rows go in step, so a longer prompt is still being read while a shorter one replies."""
        position = len(queue[0].tokens)
        near = [row.job for row in queue if len(row.tokens) <= position + row.job.limit]
        batch = near[: self.size.fitting([len(j.prompt) - state.length + j.limit for j in near])]
        for job in batch:
            job.restart()
        inputs = [job.prompt[state.length : position] for job in batch]
        cache = _copies(state, len(batch))
        while not all(job.finish for job in batch):
            logits, cache = self._run(inputs, cache, 1)
            for job, own in zip(batch, logits, strict=True):
                if position >= len(job.prompt) and not job.finish:
                    job.advance(own[-1])
            inputs = [
                [job.prompt[position]] if position < len(job.prompt) else job.tokens[-1:] or [0]
                for job in batch
            ]
            position += 1
        return len(batch)

    def _run(self, inputs: list[Tokens], cache: Any, last: int) -> tuple[torch.Tensor, Any]:
        """The logits of the `last` positions, and the cache, which this changes."""
        ids = torch.tensor(inputs, device=input_device(self._model))
        output = self._model(ids, use_cache=True, logits_to_keep=last, **{self._cache_name: cache})
        self.tokens_computed += ids.numel()
        return output.logits, getattr(output, self._cache_name)


def _rows_to_score(job: Scoring) -> Iterable[_Row[Scoring]]:
    """Choices that differ only in their last token are read from one row."""
    rows: dict[tuple[int, ...], _Row[Scoring]] = {}
    for choice, tokens in enumerate(job.encoded.sequences):
        row = _Row(tokens[:-1], job.encoded.start - 1, job)
        rows.setdefault(tuple(row.tokens), row).choices.append(choice)
    return rows.values()


def _split_at(position: int, rows: list[_Row[Job]]) -> list[list[_Row[Job]]]:
    return [list(same) for _, same in groupby(rows, lambda r: r.tokens[position : position + 1])]


def _copies(state: _State, count: int) -> Any:
    cache = copy.deepcopy(state.cache)
    if cache is not None and count > 1:
        cache.reorder_cache(torch.zeros(count, dtype=torch.long))
    return cache
