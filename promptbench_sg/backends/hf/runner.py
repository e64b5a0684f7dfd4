"""A loaded model answering requests."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch

from promptbench_sg.backends.base import Fault
from promptbench_sg.backends.hf.cpu import speed_up
from promptbench_sg.backends.hf.encoding import Encoder
from promptbench_sg.backends.hf.forest import can_share
from promptbench_sg.backends.hf.loading import context_length, load
from promptbench_sg.backends.hf.plain import PlainEngine
from promptbench_sg.backends.hf.shared import SharedEngine
from promptbench_sg.backends.hf.work import BatchSize, Generation, Scoring
from promptbench_sg.backends.weights import ModelFiles
from promptbench_sg.core.hashing import digest
from promptbench_sg.core.messages import Request, Response
from promptbench_sg.core.model_spec import ModelSpec

_BATCH_TOKENS_ON_A_CPU = 512
_BATCH_TOKENS_ON_A_GPU = 4096
_OVERFLOW = "The model's output is not finite. Try dtype=bfloat16 or float32"

Parameters = Callable[[Request], Mapping[str, Any]]


class Runner:
    def __init__(self, spec: ModelSpec, files: ModelFiles, dtype: str) -> None:
        model, tokenizer = load(files, dtype, spec.device)
        speed_up(model)
        limit = min(context_length(model, tokenizer), spec.max_length or math.inf)
        self._seq2seq = model.config.is_encoder_decoder
        chat_options = spec.params.get("chat_template_kwargs", {})
        self._encoder = Encoder(tokenizer, int(limit), self._seq2seq, chat_options)
        ends = model.generation_config.eos_token_id
        ends = [*(ends if isinstance(ends, list) else [ends]), tokenizer.eos_token_id]
        self._stops = frozenset(end for end in ends if end is not None)
        self._version = files.revision
        usual = _BATCH_TOKENS_ON_A_CPU if model.device.type == "cpu" else _BATCH_TOKENS_ON_A_GPU
        kind = SharedEngine if can_share(model.config) else PlainEngine
        self.engine = kind(model, BatchSize(spec.batch_tokens or usual))

    @torch.inference_mode()
    def respond(
        self, requests: Sequence[Request], parameters: Parameters
    ) -> Iterator[tuple[int, Response | Fault]]:
        faults: list[tuple[int, Fault]] = []
        order = _sorted_by_text(requests)

        def jobs(scoring: str) -> Iterator[Any]:
            for index in order:
                if requests[index].scoring == scoring:
                    try:
                        yield self._job(index, requests[index], parameters(requests[index]))
                    except Fault as fault:
                        if fault.stops_model:
                            raise
                        faults.append((index, fault))

        for scored in self.engine.score(jobs("logit")):
            yield scored.index, self._scores(scored)
        for generated in self.engine.generate(jobs("generate")):
            yield generated.index, self._reply(generated, requests[generated.index])
        yield from faults

    def _job(self, index: int, request: Request, given: Mapping[str, Any]) -> Scoring | Generation:
        if request.scoring == "logit":
            return Scoring(index, self._encoder.fit(request, room=0))
        encoded = self._encoder.fit(request, room=given["max_tokens"])
        room = self._encoder.limit - (0 if self._seq2seq else encoded.start - 1)
        seed = digest(given.get("seed"), request.repeat, request.prefix.digest(request.question))
        return Generation(
            index,
            encoded,
            min(given["max_tokens"], room),
            self._stops,
            given["temperature"],
            given.get("top_p", 1.0),
            int(seed[:14], 16),
            self._encoder.choice_tokens(request) if request.choices else [],
        )

    def _scores(self, job: Scoring) -> Response | Fault:
        if not all(map(math.isfinite, job.totals)):
            return Fault("item", _OVERFLOW)
        return Response(
            logprobs=tuple(job.totals),
            token_counts=job.encoded.token_counts,
            input_tokens=job.encoded.start + sum(job.encoded.token_counts),
            shots_used=job.encoded.shots_used,
            version=self._version,
        )

    def _reply(self, job: Generation, request: Request) -> Response | Fault:
        if job.finish == "overflow":
            return Fault("item", _OVERFLOW)
        if job.tokens in job.allowed:  # decoding may not give the choice's own spelling back
            text = request.choices[job.allowed.index(job.tokens)]
        else:
            text = self._encoder.tokenizer.decode(job.tokens, skip_special_tokens=True)
        return Response(
            text,
            "length" if job.finish == "length" else "stop",
            input_tokens=job.encoded.start,
            output_tokens=len(job.tokens),
            shots_used=job.encoded.shots_used,
            version=self._version,
        )


def _sorted_by_text(requests: Sequence[Request]) -> list[int]:
    """Prompts that start alike become neighbours, without any being spelt out in full."""
    prefixes = sorted({r.prefix for r in requests}, key=lambda p: (p.form, p.instruction, p.shots))
    rank = {prefix: place for place, prefix in enumerate(prefixes)}
    keys = [(rank[r.prefix], r.question, r.choices) for r in requests]
    return sorted(range(len(requests)), key=keys.__getitem__)
