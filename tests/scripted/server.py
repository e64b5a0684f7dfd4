"""The server itself: its thread, the key check, the script, and the bill."""

import asyncio
import json
import math
import threading
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial

from aiohttp import web

from scripted import anthropic_api, clouds, decisions_api, openai_api, responses_api, system_one_api
from scripted.batches import Batches
from scripted.billing import PRICES, price
from scripted.calls import Mishap, Reply, Usage, invalid
from scripted.dialects import all_dialects

APIS = {
    "openai": openai_api,
    "anthropic": anthropic_api,
    "decisions": decisions_api,
    "responses": responses_api,
    "systemone": system_one_api,
}
_PATHS = {
    "/v1/chat/completions": "openai",
    "/v1/messages": "anthropic",
    "/v1/decisions": "decisions",
    "/v1/responses": "responses",
    "/v1/systemone": "systemone",
}
_SHORTEST_CACHED_PREFIX = 1024
_TOKENS_A_MESSAGE = 4
_GARBLED = {
    "html": "<html><body>Bad gateway</body></html>",
    "broken json": '{"id": "x", "choi',
    "empty": "{}",
}


class Provider:
    """`reply(call)` gives a text, a Reply or a Mishap. Attributes may be changed at any time."""

    key = "sk-scripted-7f3a9c1e5b2d"

    def __init__(self, reply=lambda call: "yes", port=0):
        self.reply = reply
        self._port = port
        self.calls = []
        """Every request for a completion that the model's rules allow, batch rows included."""
        self.refused = []
        """What was wrong with the others."""
        self.headers = []
        """Those of every request, with their names in lower case."""
        self.delay = lambda call: 0
        self.on_answer = lambda call: None
        """Is called as a direct call's reply leaves."""
        self.held = lambda: False
        """While it is true, replies are kept back."""
        self.held_after = 0
        """How many of the first calls are answered all the same."""
        self.on_request = lambda name: None
        """May give a Mishap. Names: complete, upload, submit, list, poll, results, cancel."""
        self.bytes_per_token = 4
        self.context_tokens = 1_000_000
        self.cuts_to = None
        """The tokens to which a longer prompt is cut without a word, as by Ollama."""
        self.drops_turns = False
        """It first drops the earliest turns, whole, as Ollama does in a chat."""
        self.hides_cached_tokens = False
        """Its count leaves out the start that a prompt shares with an earlier one."""
        self.deployments = {}
        """A name of the user's own -> the model behind it."""
        self.version = "2026-11-02"
        self.dialects = all_dialects()
        self.default_tier = "default"
        """The project's setting, for requests that name none."""
        self.region = None
        """Where the workspace keeps Claude's requests, if it does."""
        self.tokens = clouds.Tokens()
        self.batches = Batches(self)
        self.in_flight = self.most_in_flight = 0
        self._prompt_cache = set()
        self._crashes = []

    @property
    def billed(self):
        return [call for call in self.calls if call.usage]

    @property
    def bill(self):
        return sum(call.cost for call in self.calls)

    def environ(self):
        return {
            **{
                f"{name.upper()}_BASE_URL": f"{self.url}/{name}{each.path}"
                for name, each in self.dialects.items()
            },
            "GOOGLE_CLOUD_PROJECT": clouds.Vertex.project,
            **{each.key_variable: self.key for each in self.dialects.values() if each.key_variable},
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": self.key,
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": self.key,
        }

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        if self._crashes:  # the client would have taken it for a passing fault
            raise self._crashes[0]

    async def _start(self):
        @web.middleware
        async def note_headers(request, handler):
            self.headers.append({name.lower(): value for name, value in request.headers.items()})
            return await handler(request)

        app = web.Application(client_max_size=2**28, middlewares=[note_headers])
        completions = [("POST", path, "complete", self._complete) for path in _PATHS]
        for path, api in clouds.ROUTES.items():
            app.router.add_post(path, partial(self._handle, "complete", self._complete, api))
        app.router.add_post("/token", partial(self._handle, "token", self.tokens.grant, "openai"))
        for method, path, name, handler in completions + self.batches.routes():
            api = _PATHS.get(path, "anthropic" if path.startswith("/v1/messages") else "openai")
            for prefix in ("", "/{dialect}"):
                app.router.add_route(
                    method, prefix + path, partial(self._handle, name, handler, api)
                )
        self._runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self._port, backlog=1024).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _handle(self, name, handler, api, request):
        try:
            if name != "token" and not await self._dialect_of(request).lets_in(request, self):
                given = request.headers.get("authorization", "").removeprefix("Bearer ")
                raise Mishap(401, f"Incorrect API key provided: {given}", code="invalid_api_key")
            if mishap := self.on_request(name):
                if mishap.billed:
                    await handler(request, api)
                raise mishap
            answer = await handler(request, api)
        except Mishap as mishap:
            return await self._go_wrong(request, api, mishap)
        except ConnectionError:
            return web.Response(status=499)
        except Exception as crash:
            self._crashes.append(crash)
            raise
        return web.json_response(answer) if isinstance(answer, dict) else answer

    def _dialect_of(self, request):
        return self.dialects[self.dialect_name(request)]

    def dialect_name(self, request):
        first = request.path.split("/")[1]
        return first if first in self.dialects else "openai"

    async def _go_wrong(self, request, api, mishap):
        if mishap.instead == "stall":
            await asyncio.Event().wait()  # until the client hangs up
        if mishap.instead == "drop":
            with suppress(AttributeError):
                request.transport.abort()
        if text := _GARBLED.get(mishap.instead):
            kind = "text/html" if mishap.instead == "html" else "application/json"
            return web.Response(text=text, content_type=kind)
        body = mishap.body or self._dialect_of(request).error(APIS[api].error(mishap), mishap)
        return web.json_response(body, status=mishap.status, headers=mishap.headers)

    async def _complete(self, request, api):
        body = self._dialect_of(request).opened(await request.json(), request)
        call = self._accept(api, body, self.dialect_name(request))
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            answer = self._answer(call)
            may_be_held = len(self.calls) > self.held_after
            await asyncio.sleep(self.delay(call))
            while may_be_held and self.held():
                await asyncio.sleep(0.01)
        finally:
            self.in_flight -= 1
        self._prompt_cache.add((call.model, call.cacheable))  # readable once a reply has begun
        self.on_answer(call)
        return web.json_response(answer, headers=self.dialects[call.dialect].headers(call))

    def answer_row(self, api, body, dialect):
        try:
            call = self._accept(api, body, dialect)
            call.batch = True
            answer = self._answer(call)
        except Mishap as mishap:
            return mishap
        self._prompt_cache.add((call.model, call.cacheable))
        return answer

    def _accept(self, api, body, dialect="openai"):
        model = body["model"]
        name = self.deployments.get(model) or self.dialects[dialect].makers_name(model)
        try:
            if "missing" in model:
                raise Mishap(404, f"The model {model} does not exist", code="model_not_found")
            call = APIS[api].read(body, name, self.dialects[dialect])
            if (size := self._input_tokens(call)) > self.context_tokens:
                raise _too_long(api, dialect, size, self.context_tokens)
        except Mishap as mishap:
            self.refused.append(mishap.message)
            raise
        call.dialect, call.tier = dialect, body.get("service_tier", self.default_tier)
        call.name = name if name in PRICES or model not in PRICES else model
        if api == "anthropic":
            call.region = body.get("inference_geo", self.region)
        self._cut(call)
        call.arrived = time.monotonic()
        self.calls.append(call)
        return call

    def _cut(self, call):
        while self.cuts_to and self._input_tokens(call) > self.cuts_to:
            call.was_cut = True
            turns = [each for each in call.messages[:-1] if each["role"] != "system"]
            if not (self.drops_turns and turns):
                break
            call.messages.remove(turns[0])

    def _answer(self, call):
        reply = self.reply(call)
        if isinstance(reply, Mishap):
            if reply.billed:
                self._charge(call, output=call.limit)
            raise replace(reply)
        reply = Reply(reply) if isinstance(reply, str) else reply
        if call.choices and not (reply.refusal or reply.ends_with):
            chosen = reply.text if reply.text in call.choices else call.choices[0]
            reply = replace(reply, text=json.dumps({"answer": chosen}))
        dialect = self.dialects[call.dialect]
        thinking = reply.thinking_tokens * call.thinks
        limit = call.limit + (0 if dialect.limit_covers_thinking else thinking)
        thinking = min(thinking, limit)
        wanted = reply.output_tokens or thinking + self._tokens(reply.text)
        if cut := wanted > limit:
            reply = replace(reply, text=reply.text[: (limit - thinking) * 4])
        self._charge(call, min(wanted, limit), min(thinking, wanted))
        answer = APIS[call.api].answer(call, reply, cut, f"{call.model}-{self.version}")
        if call.api == "openai":
            dialect.reshape(answer, call, reply)
        for path in dialect.leaves_out:
            *outer, name = path.split(".")
            holder = answer
            for step in outer:
                holder = holder.get(step, {})
            holder.pop(name, None)
        call.answer = answer | {"usage": reply.usage} if reply.usage else answer
        return call.answer

    def _charge(self, call, output, thinking=0):
        counted = min(self._input_tokens(call), self.cuts_to or math.inf)
        if self.hides_cached_tokens and not call.was_cut:
            shared = (_shared_start(call.prompt, each.prompt) for each in self.billed)
            counted -= max(map(self._tokens, shared), default=0)
        call.usage = Usage(counted, output, thinking=thinking)
        if (size := self._tokens(call.cacheable)) >= _SHORTEST_CACHED_PREFIX:
            cached = (call.model, call.cacheable) in self._prompt_cache
            call.usage.read, call.usage.written = (size, 0) if cached else (0, size)
            if call.body.get("cache_control", {}).get("ttl") == "1h":
                call.usage.written_for_long = call.usage.written
        call.cost = price(call, call.usage) * self.dialects[call.dialect].premium(call)

    def _input_tokens(self, call):
        return self._tokens(call.prompt) + _TOKENS_A_MESSAGE * len(call.messages)

    def _tokens(self, text):
        return math.ceil(len(text.encode()) / self.bytes_per_token)


def _shared_start(one, other):
    parting = (n for n, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1])
    return one[: next(parting, len(other))]


def _too_long(api, dialect, size, most):
    if api == "openai" and dialect in ("gemini", "vertex"):
        return invalid(f"The input token count ({size}) exceeds the maximum number of tokens.")
    if api == "anthropic" and dialect == "bedrock":
        return invalid("Input is too long for requested model.")
    if api == "anthropic":
        return invalid(f"prompt is too long: {size} tokens > {most} maximum")
    message = f"Input tokens exceed the configured limit of {most} tokens."
    return invalid(message, "messages", "context_length_exceeded")
