"""Padded batches, for encoder-decoder models and for architectures that cannot share prefixes."""

import inspect
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import torch
from transformers import GenerationConfig
from transformers.modeling_outputs import BaseModelOutput

from promptbench_sg.backends.hf.architectures import depends_on_length
from promptbench_sg.backends.hf.work import (
    BatchSize,
    Generation,
    Scoring,
    input_device,
    read_logprobs,
)
from promptbench_sg.backends.tokens import Tokens

_WINDOW = 64
"""Jobs sorted by length at a time, to keep padding small."""


class PlainEngine:
    def __init__(self, model: Any, size: BatchSize) -> None:
        self._model = model
        self.size = size
        self._seq2seq = model.config.is_encoder_decoder
        self._keeps_logits = "logits_to_keep" in inspect.signature(model.forward).parameters
        self.tokens_computed = 0
        if depends_on_length(model.config):
            size.tokens = 1
        # The model's own defaults, such as a repetition penalty, would act before our choice.
        own = model.generation_config
        self._decoder_start = own.decoder_start_token_id
        model.generation_config = GenerationConfig(decoder_start_token_id=self._decoder_start)

    def score(self, jobs: Iterable[Scoring]) -> Iterator[Scoring]:
        remaining = iter(jobs)
        while window := list(islice(remaining, _WINDOW)):
            # One input row serves every choice that needs just that row.
            rows: dict[tuple[int, ...], list[tuple[Scoring, int]]] = {}
            for job in window:
                end = job.encoded.start if self._seq2seq else -1
                for choice, tokens in enumerate(job.encoded.sequences):
                    rows.setdefault(tuple(tokens[:end]), []).append((job, choice))
            queue = sorted(rows.items(), key=lambda row: len(row[0]))
            while queue:
                done, results = self.size.attempt(lambda: self._score_some(queue))  # noqa: B023
                yield from (job for job, choice, values in results if job.add(choice, values))
                del queue[:done]

    def _score_some(self, queue: Sequence[Any]) -> tuple[int, list[Any]]:
        batch = queue[: self.size.fitting([len(tokens) for tokens, _ in queue])]
        inputs, mask = self._pad([tokens for tokens, _ in batch])
        reads = [
            (row, job, choice) for row, (_, users) in enumerate(batch) for job, choice in users
        ]
        targets = [job.encoded.choice(choice) for _, job, choice in reads]
        if self._seq2seq:
            states = self._model.get_encoder()(input_ids=inputs, attention_mask=mask)[0]
            rows = [row for row, _, _ in reads]
            step = max(self.size.tokens // max(map(len, targets)) // 8, 1)
            scores = [
                values
                for first in range(0, len(rows), step)
                for part in [slice(first, first + step)]
                for values in self._decode(states[rows[part]], mask[rows[part]], targets[part])
            ]
        else:
            first = min(job.encoded.start for _, job, _ in reads) - 1 if self._keeps_logits else 0
            keep = {"logits_to_keep": inputs.shape[1] - first} if self._keeps_logits else {}
            logits = self._model(
                input_ids=inputs, attention_mask=mask, use_cache=False, **keep
            ).logits
            scores = [
                read_logprobs(logits[row, job.encoded.start - 1 - first :], target)
                for (row, job, _), target in zip(reads, targets, strict=True)
            ]
        self.tokens_computed += int(mask.sum())
        return len(batch), [(*read[1:], values) for read, values in zip(reads, scores, strict=True)]

    def _decode(self, states: Any, mask: Any, targets: Sequence[Tokens]) -> list[list[float]]:
        logits = self._model(
            encoder_outputs=BaseModelOutput(last_hidden_state=states),
            attention_mask=mask,
            decoder_input_ids=self._pad([[self._decoder_start, *t[:-1]] for t in targets])[0],
            use_cache=False,
        ).logits
        return [read_logprobs(row, target) for row, target in zip(logits, targets, strict=True)]

    def generate(self, jobs: Iterable[Generation]) -> Iterator[Generation]:
        remaining = iter(jobs)
        while queue := sorted(islice(remaining, _WINDOW), key=lambda job: len(job.prompt)):
            while queue:
                done = self.size.attempt(lambda: self._generate_some(queue))
                yield from queue[:done]
                del queue[:done]

    def _generate_some(self, queue: Sequence[Generation]) -> int:
        if not self._seq2seq:  # left padding is not exact in every architecture
            queue = [job for job in queue if len(job.prompt) == len(queue[0].prompt)]
        batch = queue[: self.size.fitting([len(job.prompt) for job in queue])]
        for job in batch:
            job.restart()

        def choose(_: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
            forced = torch.full_like(logits, -torch.inf)
            for row, job in enumerate(batch):
                if not job.finish:
                    job.advance(logits[row])
                forced[row, job.tokens[-1] if job.tokens else 0] = 0
            return forced

        def finished(ids: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
            return torch.full((len(batch),), all(job.finish for job in batch), device=ids.device)

        inputs, mask = self._pad([job.prompt for job in batch])
        self._model.generate(
            input_ids=inputs,
            attention_mask=mask,
            max_new_tokens=max(job.limit for job in batch),
            logits_processor=[choose],
            stopping_criteria=[finished],
        )
        self.tokens_computed += int(mask.sum())
        return len(batch)

    def _pad(self, rows: Sequence[Sequence[int]]) -> tuple[torch.Tensor, torch.Tensor]:
        width, device = max(map(len, rows)), input_device(self._model)
        inputs = torch.tensor([[*row, *[0] * (width - len(row))] for row in rows], device=device)
        lengths = torch.tensor([len(row) for row in rows], device=device)
        return inputs, (torch.arange(width, device=device) < lengths[:, None]).long()
