"""Exact scoring and generation against a vLLM server."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from promptbench_sg.backends.base import Capabilities, Fault, ModelFacts
from promptbench_sg.backends.hosted import count
from promptbench_sg.backends.http import HttpBackend
from promptbench_sg.backends.tokens import (
    Encoded,
    Tokens,
    shots_to_try,
    split_choices,
    texts_to_encode,
    too_long,
)
from promptbench_sg.backends.vllm.scoring import Scorer
from promptbench_sg.backends.vllm.server import Server
from promptbench_sg.backends.weights import folder_digest, short_name
from promptbench_sg.core.hashing import digest
from promptbench_sg.core.messages import Request, Response
from promptbench_sg.core.model_spec import ModelSpec

_SHARED_PASSAGE_CHARACTERS = 500
_INSPECT_TIMEOUT_SECONDS = 5


class VllmBackend(HttpBackend):
    capabilities = Capabilities("http", "free", name_may_be_a_folder=True, can_serve=True)
    default_scoring = "logit"
    sdk_name = "openai"
    client_class = "AsyncOpenAI"
    default_url = "http://localhost:8000/v1"
    default_concurrency = 256
    needs_key = False

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.base_url = self.base_url.removesuffix("/v1") + "/v1"
        self.server: Server | None = None
        self._scorer = Scorer(self._complete)

    def identity(self) -> Mapping[str, Any]:
        return {"provider": "vllm", "model": short_name(self.spec.name)}

    def parameters(self, request: Request) -> Mapping[str, Any]:
        return {**super().parameters(request), **self._chat_options(request.prefix.form == "chat")}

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

    def serve_with(self, arguments: Sequence[str]) -> None:
        if not self.spec.base_url:
            self.server = Server(self.spec.name, arguments)

    @property
    def takes_turns(self) -> bool:
        return self.server is not None

    def start(self) -> None:
        if self.server:
            self.base_url = self.server.start()

    def release(self) -> None:
        if self.server:
            self.server.stop()

    def inspect(self, *, connect: bool, fetch: bool) -> ModelFacts | None:
        if self.server:
            weights = _weights(self.spec.name, self.server.deciding_arguments)
            if not fetch:
                return ModelFacts(weights)
            self.start()
            return ModelFacts(weights, self._has_chat_template())
        if not connect:
            return None
        with suppress(OSError, ValueError, LookupError, TypeError):
            cards = {card["id"]: card for card in self._ask("/v1/models")["data"]}
            if card := cards.get(self.spec.name):
                weights = _weights(card.get("root") or self.spec.name, [])
                return ModelFacts(weights, self._has_chat_template())
        return (
            ModelFacts(_weights(self.spec.name, []), self._has_chat_template()) if fetch else None
        )

    def _has_chat_template(self) -> bool | None:
        from urllib.error import HTTPError

        question = {"model": self.spec.name, "messages": [{"role": "user", "content": "?"}]}
        try:
            self._ask("/tokenize", question)
        except HTTPError as error:
            return False if b"template" in error.read() else None
        except (OSError, ValueError):
            return None
        return True

    def _ask(self, path: str, body: object = None) -> Any:
        """Without the SDK, which a fully cached run must not import."""
        import http.client
        import urllib.request

        headers = {"Content-Type": "application/json", "Authorization": f"Bearer {self.key or 0}"}
        data = json.dumps(body).encode() if body else None
        request = urllib.request.Request(self._root + path, data, headers)
        try:
            with urllib.request.urlopen(request, timeout=_INSPECT_TIMEOUT_SECONDS) as reply:
                return json.load(reply)
        except http.client.HTTPException as error:
            raise OSError from error

    @property
    def _root(self) -> str:
        return self.base_url.removesuffix("/v1")

    async def send(self, request: Request, shared: bool) -> Response:
        with self.faults():
            if request.scoring == "generate":
                return await self._generate(request)
            # The server wants room for one new token, even where none is asked for.
            encoded, _ = await self._fit(request, room=1)
            response = await self._scorer.score(encoded)
            return replace(response, shots_used=encoded.shots_used)

    async def _generate(self, request: Request) -> Response:
        body = dict(self.parameters(request))
        body.pop("chat_template_kwargs", None)
        encoded, limit = await self._fit(request, room=body["max_tokens"])
        body["max_tokens"] = min(body["max_tokens"], limit - encoded.longest)
        if request.choices:
            body["structured_outputs"] = {"choice": request.continuations()}
        if "seed" in body:
            body["seed"] += request.repeat
        answer = await self._complete({**body, "prompt": encoded.sequences[0]})
        text, cut = answer["choices"][0]["text"], answer["choices"][0]["finish_reason"] == "length"
        if request.choices and not any(each.startswith(text) for each in request.continuations()):
            raise Fault("setup", "The server ignores structured_outputs, which --constrain needs")
        usage = answer.get("usage")
        return Response(
            "" + text,
            "length" if cut else "stop",
            input_tokens=count(usage, "prompt_tokens"),
            output_tokens=count(usage, "completion_tokens"),
            cache_read_tokens=count(usage, "prompt_tokens_details", "cached_tokens"),
            shots_used=encoded.shots_used,
            version=short_name(answer["model"]),
        )

    async def _fit(self, request: Request, room: int) -> tuple[Encoded, int]:
        """Drops shots until `room` tokens are left. The question alone needs just one."""
        while True:
            encoded, limit = await self._encode(request)
            excess = encoded.longest + (room if request.prefix.shots else 1) - limit
            if excess <= 0:
                return encoded, limit
            if not request.prefix.shots:
                raise too_long(encoded.longest + 1, limit)
            request = request.with_shots(shots_to_try(request, excess))

    async def _encode(self, request: Request) -> tuple[Encoded, int]:
        shots, chat = len(request.prefix.shots), request.prefix.form == "chat"
        prompt = request.text()
        source = {"messages": request.messages()} if chat else {"prompt": prompt}
        first = await self._call("/tokenize", {**source, **self._chat_options(chat)})
        tokens, limit = first["tokens"], first["max_model_len"]
        if request.scoring == "generate":
            return Encoded([tokens], len(tokens), shots), limit
        if chat:
            prompt = (await self._call("/detokenize", {"tokens": tokens}))["prompt"]
            if await self._tokenize(prompt, special=False) != tokens:
                # This tokenizer does not give its text back, so the choices are encoded apart.
                wholes = [tokens + await self._tokenize(c, special=False) for c in request.choices]
                return Encoded(wholes, len(tokens), shots), limit
        encodings = [
            tokens if text == prompt else await self._tokenize(text, special=not chat)
            for text in texts_to_encode(prompt, request.continuations())
        ]
        opener = None if encodings[0] else (await self._tokenize("\n", special=False))[-1]
        return split_choices(encodings, shots, opener), limit

    def _chat_options(self, chat: bool) -> dict[str, Any]:
        options = self.spec.params.get("chat_template_kwargs")
        return {"chat_template_kwargs": options} if chat and options else {}

    async def _tokenize(self, text: str, special: bool) -> Tokens:
        answer = await self._call("/tokenize", {"prompt": text, "add_special_tokens": special})
        return list(answer["tokens"])

    async def _complete(self, body: Mapping[str, Any]) -> Any:
        return await self._call("/v1/completions", body)

    async def _call(self, path: str, body: Mapping[str, Any]) -> Any:
        try:
            return await self.post(
                self._root + path, {"model": self.spec.name, **body}, self.timeout()
            )
        except Fault as fault:
            if fault.kind == "item" and "chat template" in str(fault):
                raise Fault("setup", "The model has no chat template. Use --form text") from None
            raise


def _weights(root: str, arguments: list[str]) -> str:
    """The server tells only where it loaded from. A folder on this machine can be hashed."""
    source = folder_digest(Path(root)) if Path(root, "config.json").is_file() else root
    return digest(source, arguments, length=32)
