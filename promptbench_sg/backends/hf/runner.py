"""A loaded model answering requests."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import torch

from promptbench_sg.backends.base import Fault
from promptbench_sg.backends.hf.architectures import ATTENTION_ONLY, RECURRENT, is_among
from promptbench_sg.backends.hf.cpu import speed_up
from promptbench_sg.backends.hf.encoding import Encoder
from promptbench_sg.backends.hf.loading import context_length
from promptbench_sg.backends.hf.plain import PlainEngine
from promptbench_sg.backends.hf.recurrent import RecurrentEngine
from promptbench_sg.backends.hf.shared import SharedEngine
from promptbench_sg.backends.hf.work import BatchSize, Generation, Scoring
from promptbench_sg.backends.local import LocalBackend
from promptbench_sg.backends.thinking import finished_thought, thought_in, with_choice, with_thought
from promptbench_sg.backends.tokens import Encoded
from promptbench_sg.core.hashing import digest
from promptbench_sg.core.messages import Request, Response

_BATCH_TOKENS_ON_A_CPU = 1024
_BATCH_TOKENS_ON_A_GPU = 4096
_THOUGHTS_AT_A_TIME = 64
_OVERFLOW = "The model's output is not finite. Try dtype=bfloat16 or float32"

Engine = SharedEngine | RecurrentEngine | PlainEngine
Outcomes = Iterator[tuple[int, Response | Fault]]


def engine_for(model: Any, batch_tokens: int | None) -> Engine:
    """The engine that suits a model. It changes the model, which then serves it alone."""
    usual = _BATCH_TOKENS_ON_A_CPU if model.device.type == "cpu" else _BATCH_TOKENS_ON_A_GPU
    size, in_a_forest = BatchSize(batch_tokens or usual), is_among(ATTENTION_ONLY, model.config)
    speed_up(model, repack=in_a_forest)
    if in_a_forest:
        return SharedEngine(model, size)
    return (RecurrentEngine if is_among(RECURRENT, model.config) else PlainEngine)(model, size)


class Runner:
    def __init__(self, backend: LocalBackend, model: Any, tokenizer: Any) -> None:
        self._backend, self._version = backend, backend.facts.revision
        limit = min(context_length(model, tokenizer), backend.spec.max_length or math.inf)
        self._seq2seq = model.config.is_encoder_decoder
        self._encoder = Encoder(tokenizer, int(limit), self._seq2seq, backend)
        ends = model.generation_config.eos_token_id
        ends = [*(ends if isinstance(ends, list) else [ends]), tokenizer.eos_token_id]
        self._stops = frozenset(end for end in ends if end is not None)
        self.engine = engine_for(model, backend.spec.batch_tokens)
        if isinstance(self.engine, PlainEngine) and not self._seq2seq:
            backend.notes.append(
                f"{backend.spec.title} shares nothing between prompts: its architecture "
                f"({model.config.model_type}) is computed in plain batches. The results are the "
                "same, but shots take longer."
            )

    @torch.inference_mode()
    def respond(self, requests: Sequence[Request]) -> Outcomes:
        faults: list[tuple[int, Fault]] = []
        order = _sorted_by_text(requests)

        def jobs(scoring: str) -> Iterator[Any]:
            for index in order:
                if requests[index].scoring == scoring:
                    try:
                        yield self._job(index, requests[index])
                    except Fault as fault:
                        if fault.stops_model:
                            raise
                        faults.append((index, fault))

        for scored in self.engine.score(jobs("logit")):
            yield scored.index, self._scores(scored)
        replies = self._thoughtful_replies if self._backend.thinks else self._replies
        yield from replies(jobs("generate"), requests)
        yield from faults

    def _replies(self, jobs: Iterable[Generation], requests: Sequence[Request]) -> Outcomes:
        for job in self.engine.generate(jobs):
            yield job.index, self._reply(job, requests[job.index])

    def _thoughtful_replies(
        self, jobs: Iterable[Generation], requests: Sequence[Request]
    ) -> Outcomes:
        """The model thinks freely. Under `--constrain`, a second pass then gives its choice."""
        opening, remaining = self._backend.facts.thought_opening, iter(jobs)
        while some := list(islice(remaining, _THOUGHTS_AT_A_TIME)):
            thoughts: dict[int, Response] = {}
            choosing = []
            for job in self.engine.generate(some):
                request = requests[job.index]
                reply = self._reply(job, request)
                if isinstance(reply, Fault):
                    yield job.index, reply
                elif request.choices and (thought := finished_thought(reply, opening)) is not None:
                    thoughts[job.index] = replace(reply, text=thought)
                    choosing.append(self._choice_after(thought, job, request))
                else:
                    thinking = self._encoder.tokens_of(thought_in(reply.text or "") or "")
                    yield job.index, with_thought(reply, opening, len(thinking))
            for index, choice in self._replies(choosing, requests):
                if isinstance(choice, Response):
                    choice = with_choice(thoughts[index], opening, choice)
                yield index, choice

    def _choice_after(self, thought: str, job: Generation, request: Request) -> Generation:
        prompt = job.prompt + self._encoder.tokens_of(thought)
        encoded = replace(job.encoded, sequences=[prompt], start=len(prompt))
        choices = self._encoder.choice_tokens(request)
        limit = min(max(map(len, choices)) + 1, self._encoder.limit - len(prompt) + 1)
        return replace(job, encoded=encoded, limit=limit, allowed=choices, tokens=[])

    def _job(self, index: int, request: Request) -> Scoring | Generation:
        if request.scoring == "logit":
            return Scoring(index, self._fit(request, room=0))
        encoded = self._fit(request, self._backend.room_to_keep(request, self._encoder.limit))
        given = self._backend.parameters(request)
        room = self._encoder.limit - (0 if self._seq2seq else encoded.start - 1)
        seed = digest(given.get("seed"), request.repeat, request.prefix.digest(request.question))
        choices = self._encoder.choice_tokens(request) if request.choices else []
        return Generation(
            index,
            encoded,
            min(self._backend.token_limit(request), room),
            self._stops,
            given["temperature"],
            given.get("top_p", 1.0),
            int(seed[:14], 16),
            [] if self._backend.thinks else choices,
        )

    def _fit(self, request: Request, room: int) -> Encoded:
        encoded = self._encoder.fit(request, room)
        if isinstance(self.engine, RecurrentEngine) and request.prefix.shots:
            return self._encoder.with_shots_measured(encoded, request)
        return encoded

    def _scores(self, job: Scoring) -> Response | Fault:
        if not all(map(math.isfinite, job.totals)):
            return Fault("item", _OVERFLOW)
        return Response(
            logprobs=tuple(job.totals),
            token_counts=job.encoded.token_counts,
            input_tokens=job.encoded.start + sum(job.encoded.token_counts),
            shots_used=job.encoded.shots_used,
            version=self._version,
            unknown_share=job.encoded.unknown_share,
        )

    def _reply(self, job: Generation, request: Request) -> Response | Fault:
        if job.finish == "overflow":
            return Fault("item", _OVERFLOW)
        if job.tokens in job.allowed:  # decoding may not give the choice's own spelling back
            text = request.choices[job.allowed.index(job.tokens)]
        else:  # the marks around a thought can be special tokens
            thinks = self._backend.thinks
            text = self._encoder.tokenizer.decode(job.tokens, skip_special_tokens=not thinks)
        return Response(
            text,
            "length" if job.finish == "length" else "stop",
            input_tokens=job.encoded.start,
            output_tokens=len(job.tokens),
            shots_used=job.encoded.shots_used,
            version=self._version,
            unknown_share=job.encoded.unknown_share,
        )


def _sorted_by_text(requests: Sequence[Request]) -> list[int]:
    """Prompts that start alike become neighbours, without any being spelt out in full."""
    prefixes = sorted({r.prefix for r in requests}, key=lambda p: (p.form, p.instruction, p.shots))
    rank = {prefix: place for place, prefix in enumerate(prefixes)}
    keys = [(rank[r.prefix], r.question, r.choices) for r in requests]
    return sorted(range(len(requests)), key=keys.__getitem__)
