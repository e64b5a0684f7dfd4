"""Exact scoring and generation against a vLLM server."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from promptbench_sg.backends.base import Capabilities, Fault, ModelFacts
from promptbench_sg.backends.hosted.http import CONNECTION_SETTINGS, HttpBackend
from promptbench_sg.backends.hosted.providers import Provider
from promptbench_sg.backends.local import LocalBackend
from promptbench_sg.backends.tokens import Encoded
from promptbench_sg.backends.vllm.encoding import Encoder
from promptbench_sg.backends.vllm.generation import Generator
from promptbench_sg.backends.vllm.inspection import (
    CUT_OFFS,
    NO_ANSWER,
    PENALTIES,
    Card,
    Inspector,
    weights_of,
)
from promptbench_sg.backends.vllm.scoring import Scorer
from promptbench_sg.backends.vllm.server import Server
from promptbench_sg.backends.weights import short_name
from promptbench_sg.core.messages import Request, Response
from promptbench_sg.core.model_spec import ModelSpec

_SHARED_PASSAGE_CHARACTERS = 500


class VllmBackend(LocalBackend, HttpBackend):
    accepts = LocalBackend.accepts | CONNECTION_SETTINGS
    capabilities = Capabilities(
        "http", "free", knows_context=True, name_may_be_a_folder=True, can_serve=True
    )
    named = Provider("vllm", "http://localhost:8000/v1", "VLLM_API_KEY", None, concurrency=256)

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.credentials.url = f"{self._root}/v1"
        self.server: Server | None = None
        self._card: Card | None = None
        self._encoder = Encoder(self._call, self)
        self._scorer = Scorer(self._complete)
        self._generator = Generator(self._complete, self._encoder, self)

    def identity(self) -> Mapping[str, Any]:
        return {"provider": "vllm", "model": short_name(self.spec.name)}

    def parameters(self, request: Request) -> Mapping[str, Any]:
        parameters = dict(super().parameters(request))
        options = self.spec.params.get("chat_template_kwargs")
        if options and request.prefix.form == "chat":
            parameters["chat_template_kwargs"] = options
        if request.scoring == "generate":
            # All are always sent. They enter the key where leaving them out gave other replies.
            neutral = PENALTIES | (CUT_OFFS if parameters["temperature"] else {})
            for name in neutral.keys() & set(self.facts.own_sampling):
                parameters.setdefault(name, neutral[name])
        return parameters

    def timeout(self, request: Request | None = None) -> float:
        return self.spec.timeout or 3600  # the server's own queue is inside it

    def shared_starts(self, request: Request) -> list[object]:
        opening = request.question[:_SHARED_PASSAGE_CHARACTERS]
        passage = [(request.prefix, opening)] if len(opening) == _SHARED_PASSAGE_CHARACTERS else []
        return [*super().shared_starts(request), *passage]

    def check_ready(self) -> None:
        super().check_ready()
        if self.server:
            self.server.check_installed()
        elif not self.facts.examined and (found := self.examine(self.facts, connect=True)).examined:
            self.check_examined(found)

    def serve_with(self, arguments: Sequence[str]) -> None:
        if not self.spec.base_url:
            self.server = Server(self.spec.name, arguments)

    @property
    def takes_turns(self) -> bool:
        return self.server is not None

    def start(self) -> None:
        if self.server:
            self.credentials.url = self.server.start()

    def release(self) -> None:
        if self.server:
            self.server.stop()

    def inspect(self, *, connect: bool, fetch: bool) -> ModelFacts | None:
        if self.server:
            server = self.server
            weights = weights_of(server.base, server.deciding_arguments, server.adapter)
            if not fetch:
                return ModelFacts(weights)
            self.start()
            return ModelFacts(weights, self._inspector.has_chat_template())
        if not connect:
            return None
        with suppress(*NO_ANSWER):
            self._card = self._inspector.card()
        if not (card := self._card or (Card(self.spec.name, None, None) if fetch else None)):
            return None
        if card.adapter and not Path(card.adapter).is_dir():
            self.notes.append(
                f"{self.spec.title} is an adapter whose files are not on this machine, so it is "
                "known by its path alone. After training it further, use a new --cache-tag."
            )
        weights = weights_of(card.root, [], card.adapter)
        return ModelFacts(weights, self._inspector.has_chat_template())

    def examine(self, facts: ModelFacts, *, connect: bool) -> ModelFacts:
        """A user's own server may have been restarted in any way, so it is always examined."""
        if not connect or (self.server and (facts.examined or not self.server.installed)):
            return facts
        self.start()
        with suppress(*NO_ANSWER):
            root = self.server.base if self.server else (self._card or self._inspector.card()).root
            return self._inspector.examine(facts, root)
        return facts

    @property
    def _inspector(self) -> Inspector:
        credentials = self.credentials
        return Inspector(self._root, credentials.key, self.spec.name, credentials.on_loopback)

    @property
    def _root(self) -> str:
        return self.credentials.url.removesuffix("/v1")

    @property
    def context_setting(self) -> str | None:
        """What sets the server's context length. None while no server can be asked."""
        if self.server:
            return self.server.context_setting if self.server.installed else None
        return str(self._card.context) if self._card else None

    def may_fit_more(self, request: Request, response: Response) -> bool:
        if not self._was_cramped(request, response):
            return False
        return self.context_setting not in (None, response.context_setting)

    def _was_cramped(self, request: Request, response: Response) -> bool:
        cut = response.finish == "length" and response.output_tokens < self.token_limit(request)
        return cut or response.has_fewer_shots_than(len(request.prefix.shots))

    async def send(self, request: Request, shared: bool, limit: int | None) -> Response:
        with self.transport.faults():
            encoded, response = await self._encoder.fit(request), request.earlier
            if response is None or self._improves_on(response, encoded):
                response = await self._answer(request, encoded)
        if self._was_cramped(request, response):
            return replace(response, context_setting=self.context_setting)
        return response

    async def _answer(self, request: Request, encoded: Encoded) -> Response:
        started = time.monotonic()
        if request.scoring == "logit":
            response = await self._scorer.score(encoded)
        else:
            response = await self._generator.reply(request, encoded.sequences[0])
            response = self.with_its_room(request, response)
        response = replace(response, seconds=round(time.monotonic() - started, 4))
        return replace(response, shots_used=encoded.shots_used, unknown_share=encoded.unknown_share)

    def _improves_on(self, earlier: Response, encoded: Encoded) -> bool:
        if earlier.finish == "too_long" or earlier.shots_used != encoded.shots_used:
            return earlier.has_fewer_shots_than(encoded.shots_used)
        room = self._encoder.limit - encoded.longest
        return earlier.finish == "length" and room > earlier.output_tokens

    async def _complete(self, body: Mapping[str, Any]) -> Any:
        return await self._call("/v1/completions", body)

    async def _call(self, path: str, body: Mapping[str, Any]) -> Any:
        body = {"model": self.spec.name, **body}
        try:
            return (await self.transport.post(self._root + path, body, self.timeout())).json
        except Fault as fault:
            if fault.kind == "item" and "chat template" in str(fault):
                raise Fault("setup", "The model has no chat template. Use --form text") from None
            raise
