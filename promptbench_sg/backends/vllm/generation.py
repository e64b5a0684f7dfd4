"""Replies from a vLLM server: free, after a thought, or held to the choices."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import Any

from promptbench_sg.backends.base import Fault
from promptbench_sg.backends.hosted.usage import count
from promptbench_sg.backends.local import LocalBackend
from promptbench_sg.backends.thinking import (
    finished_thought,
    thought_in,
    with_choice,
    with_thought,
)
from promptbench_sg.backends.tokens import Tokens
from promptbench_sg.backends.vllm.encoding import Encoder
from promptbench_sg.backends.vllm.inspection import CUT_OFFS, PENALTIES
from promptbench_sg.backends.weights import short_name
from promptbench_sg.core.messages import Request, Response

Complete = Callable[[Mapping[str, Any]], Awaitable[Any]]
_APPLIED_TO_THE_PROMPT = ("bos", "chat_template_kwargs", "effort")
_IGNORED = "The server ignores structured_outputs and allowed_token_ids, and --constrain needs one"
_KEEPING_MARKS = {"skip_special_tokens": False, "spaces_between_special_tokens": False}


class Generator:
    def __init__(self, complete: Complete, encoder: Encoder, backend: LocalBackend) -> None:
        self._complete, self._encoder, self._backend = complete, encoder, backend

    async def reply(self, request: Request, prompt: Tokens) -> Response:
        given = self._backend.parameters(request).items()
        body: dict[str, Any] = PENALTIES | CUT_OFFS
        body |= {name: value for name, value in given if name not in _APPLIED_TO_THE_PROMPT}
        body["max_tokens"] = self._backend.token_limit(request)
        if "seed" in body:
            body["seed"] += request.repeat
        if self._backend.thinks:
            return await self._after_thinking(request, prompt, body)
        if request.choices:
            return await self._choice(request, prompt, body)
        return await self._ask(prompt, body)

    async def _after_thinking(
        self, request: Request, prompt: Tokens, body: dict[str, Any]
    ) -> Response:
        if request.prefix.form == "text":  # the server had not said whether it has a template
            raise Fault("setup", "effort works through a chat template. Use --form chat")
        opening = self._backend.facts.thought_opening
        reply = await self._ask(prompt, body | _KEEPING_MARKS)
        if request.choices and (thought := finished_thought(reply, opening)) is not None:
            longer = prompt + await self._encoder.tokens_of(thought)
            choice = await self._choice(request, longer, body)
            return with_choice(replace(reply, text=thought), opening, choice)
        thinking = await self._encoder.tokens_of(thought_in(reply.text or "") or "")
        return with_thought(reply, opening, len(thinking))

    async def _choice(self, request: Request, prompt: Tokens, body: dict[str, Any]) -> Response:
        """A server with a reasoning parser holds its constraint back until a thought has ended.

        Where it has seen none end, as in the text form, we apply the constraint ourselves.
        """
        texts, choices = request.continuations(), await self._encoder.choice_tokens(request)
        room = min(body["max_tokens"], max(len(each.encode()) for each in texts) + 1)
        constrained = {**body, "max_tokens": room, "structured_outputs": {"choice": texts}}
        reply = await self._ask(prompt, constrained)
        text, cut_short = reply.text or "", reply.finish == "length" and room == body["max_tokens"]
        if text in texts or (text and cut_short and any(each.startswith(text) for each in texts)):
            return reply
        chosen = await self._pick(prompt, choices, body)
        return replace(reply, text=texts[chosen], finish="stop", output_tokens=len(choices[chosen]))

    async def _pick(self, prompt: Tokens, choices: list[Tokens], body: dict[str, Any]) -> int:
        """Token by token, with a request wherever the choices part."""
        left = list(range(len(choices)))
        said: Tokens = []
        while len({tuple(choices[number]) for number in left}) > 1:
            following = {token for number in left for token in choices[number][len(said) :][:1]}
            may_end = any(choices[number] == said for number in left)
            if may_end:  # only a free token can show that the model would stop here
                token = await self._next(prompt + said, body)
                if token not in following:
                    break
            elif len(following) == 1:
                [token] = following
            else:
                allowed = {"allowed_token_ids": sorted(following)}
                token = await self._next(prompt + said, body | allowed)
                if token not in following:
                    raise Fault("setup", _IGNORED)
            said = [*said, token]
            left = [number for number in left if choices[number][: len(said)] == said]
        return min(left, key=lambda number: len(choices[number]))

    async def _next(self, prompt: Tokens, body: dict[str, Any]) -> int:
        one = {"prompt": prompt, "max_tokens": 1, "return_token_ids": True}
        tokens = (await self._complete(body | one))["choices"][0].get("token_ids")
        if not tokens:
            raise Fault("setup", _IGNORED)
        return int(tokens[0])

    async def _ask(self, prompt: Tokens, body: dict[str, Any]) -> Response:
        room = max(min(body["max_tokens"], self._encoder.limit - len(prompt)), 1)
        answer = await self._complete({**body, "prompt": prompt, "max_tokens": room})
        choice, usage = answer["choices"][0], answer.get("usage")
        return Response(
            "" + choice["text"],
            "length" if choice["finish_reason"] == "length" else "stop",
            input_tokens=count(usage, "prompt_tokens"),
            output_tokens=count(usage, "completion_tokens"),
            cache_read_tokens=count(usage, "prompt_tokens_details", "cached_tokens"),
            version=short_name(answer["model"]),
        )
