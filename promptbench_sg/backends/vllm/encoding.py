"""From a request to token ids that fit the model, by the server's own tokenizer."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from promptbench_sg.backends.base import Fault
from promptbench_sg.backends.chat_templates import without_system_role
from promptbench_sg.backends.hosted.faults import SYSTEM_ROLE
from promptbench_sg.backends.local import LocalBackend
from promptbench_sg.backends.tokens import (
    Encoded,
    Tokens,
    check_told_apart,
    not_one_token,
    shots_to_try,
    split_choices,
    texts_to_encode,
    too_long,
    with_unknown_share,
)
from promptbench_sg.core.messages import Request

Call = Callable[[str, Mapping[str, Any]], Awaitable[Any]]
_UNKNOWN = "<unk>"


class Encoder:
    def __init__(self, call: Call, backend: LocalBackend) -> None:
        self._call, self._backend = call, backend
        self._marks: dict[str, Tokens] = {}
        self._takes_system_role = True
        self.limit = 0
        """The context, as the server last gave it."""

    async def fit(self, request: Request) -> Encoded:
        """Drops shots until the reply has room. The question alone needs just one token."""
        while True:
            encoded = await self._encode(request)
            # The server wants room for one new token, even where none is asked for.
            needs_room = request.scoring == "generate" and request.prefix.shots
            room = self._backend.room_to_keep(request, self.limit) if needs_room else 1
            excess = encoded.longest + room - self.limit
            if excess <= 0:
                break
            if not request.prefix.shots:
                raise too_long(encoded.longest + 1, self.limit)
            request = request.with_shots(shots_to_try(request, excess))
        unknown = await self._unknown()
        if request.scoring == "logit":
            check_told_apart(request.choices, encoded.choices(), unknown)
        return with_unknown_share(encoded, unknown, request.text().count(_UNKNOWN))

    async def choice_tokens(self, request: Request) -> list[Tokens]:
        choices = [await self.tokens_of(each) for each in request.continuations()]
        check_told_apart(request.choices, choices, await self._unknown())
        return choices

    async def tokens_of(self, text: str) -> Tokens:
        return await self._tokenize({"prompt": text, "add_special_tokens": False}) if text else []

    async def _encode(self, request: Request) -> Encoded:
        shots, chat = len(request.prefix.shots), request.prefix.form == "chat"
        prompt = request.text()
        tokens = await (self._chat(request) if chat else self._text(prompt))
        if request.scoring == "generate":
            return Encoded([tokens], len(tokens), shots)
        if chat:
            prompt = (await self._call("/detokenize", {"tokens": tokens}))["prompt"]
            if await self.tokens_of(prompt) != tokens:
                # This tokenizer does not give its text back, so the choices are encoded apart.
                wholes = [tokens + choice for choice in await self.choice_tokens(request)]
                return Encoded(wholes, len(tokens), shots)
        encode = self.tokens_of if chat else self._text
        encodings = [
            tokens if text == prompt else await encode(text)
            for text in texts_to_encode(prompt, request.continuations())
        ]
        opener = None if encodings[0] else (await self.tokens_of("\n"))[-1]
        return split_choices(encodings, shots, opener)

    async def _chat(self, request: Request) -> Tokens:
        tokens = await self._messages(request.messages())
        if not (ending := self._backend.prompt_ending):
            return tokens
        # The ending may merge with the last token, as two line breaks do.
        last = (await self._call("/detokenize", {"tokens": tokens[-1:]}))["prompt"]
        if last.isspace():
            return tokens[:-1] + await self._mark(last + ending)
        return tokens + await self._mark(ending)

    async def _messages(self, messages: list[dict[str, str]]) -> Tokens:
        options = self._backend.chat_options
        body = {"messages": messages if self._takes_system_role else without_system_role(messages)}
        try:
            return await self._tokenize(
                {**body, "chat_template_kwargs": options} if options else body
            )
        except Fault as fault:
            if fault.param != SYSTEM_ROLE or body["messages"][0]["role"] != "system":
                raise
            self._takes_system_role = False
            return await self._messages(messages)

    async def _text(self, text: str) -> Tokens:
        start = self._backend.start_token
        if start is None:
            return await self._tokenize({"prompt": text})
        if start and len(await self._mark(start)) != 1:
            raise not_one_token(start)
        rest = await self._tokenize({"prompt": text, "add_special_tokens": False})
        return await self._mark(start) + rest

    async def _unknown(self) -> int | None:
        tokens = await self._mark(_UNKNOWN)
        return tokens[0] if len(tokens) == 1 else None

    async def _mark(self, text: str) -> Tokens:
        """The tokens of a text that every request needs."""
        if text not in self._marks:
            self._marks[text] = await self.tokens_of(text)
        return self._marks[text]

    async def _tokenize(self, body: Mapping[str, Any]) -> Tokens:
        answer = await self._call("/tokenize", body)
        self.limit = answer["max_model_len"]
        return list(answer["tokens"])
