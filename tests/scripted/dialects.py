"""How each provider departs from OpenAI's Chat Completions. It is served under `/NAME/v1`."""

import json

from scripted.calls import Call, Mishap, Reply, invalid

_TICKS_IN_A_DOLLAR = 10**10
_COMMON = {"model", "messages", "max_tokens", "temperature", "top_p", "stop", "reasoning_effort"}
_CACHE_WRITES = "usage.prompt_tokens_details.cache_write_tokens"
_LOGPROBS = {"logprobs", "top_logprobs"}


class Dialect:
    """OpenAI's own."""

    key_variable = "OPENAI_API_KEY"
    path = "/v1"
    """What follows its name in the base URL that users give."""
    more_fields = frozenset()
    leaves_out = ()
    """The fields of the maker's replies that its own lack."""
    translates = False
    """It takes Chat Completions for the models that need the Responses API."""
    fields = None
    """Those that it takes. None: as OpenAI's SDK lists them."""
    thinkers = ()
    """The starts of the names of models that think unless told not to."""
    always_think = ()
    limit_covers_thinking = True
    reasoning_field = None

    async def lets_in(self, request, provider) -> bool:
        given = request.headers.get("authorization", "").removeprefix("Bearer ")
        return not self.key_variable or given == provider.key or provider.tokens.is_valid(given)

    def opened(self, body: dict, request) -> dict:
        """The body as the model's maker would have been sent it."""
        return body

    def makers_name(self, model: str) -> str:
        return model

    def premium(self, call: Call) -> float:
        return 1

    def check(self, call: Call) -> None:
        """Refuse what it would refuse, and settle whether the model thinks."""
        off = call.body.get("reasoning_effort") == "none"
        if off and call.name.startswith(self.always_think):
            raise invalid("Reasoning cannot be disabled for this model", "reasoning_effort")
        if call.name.startswith(self.thinkers + self.always_think):
            call.thinks = not off

    def reshape(self, answer: dict, call: Call, reply: Reply) -> None:
        if self.reasoning_field and call.thinks:
            answer["choices"][0]["message"][self.reasoning_field] = reply.reasoning

    def headers(self, call: Call) -> dict:
        return {}

    def error(self, body: dict, mishap: Mishap) -> dict | list:
        return body


class Azure(Dialect):
    key_variable = "AZURE_OPENAI_API_KEY"


class Gemini(Dialect):
    key_variable = "GEMINI_API_KEY"
    leaves_out = ("service_tier",)
    fields = _COMMON | {"response_format", "max_completion_tokens", "service_tier"}
    thinkers, always_think = ("gemini-2.5-flash",), ("gemini-3", "gemini-4", "gemini-helium")

    async def lets_in(self, request, provider):
        if "/v1beta/files" not in request.path:
            return await super().lets_in(request, provider)
        has_key = request.headers.get("x-goog-api-key") == provider.key
        return has_key and "authorization" not in request.headers

    def reshape(self, answer, call, reply):
        usage, choice = answer["usage"], answer["choices"][0]
        usage["completion_tokens"] -= call.usage.thinking
        del usage["completion_tokens_details"], usage["prompt_tokens_details"]
        if reply.refusal:
            choice["finish_reason"] = "content_filter: PROHIBITED_CONTENT"
            del choice["message"]

    def error(self, body, mishap):
        return [{"error": {"code": mishap.status, "message": mishap.message, **mishap.more}}]


class DeepSeek(Dialect):
    key_variable = "DEEPSEEK_API_KEY"
    leaves_out = ("service_tier", _CACHE_WRITES)
    fields = _COMMON | _LOGPROBS | {"thinking", "response_format"}
    reasoning_field = "reasoning_content"

    def check(self, call):
        if call.choices:
            raise invalid("This response_format type is unavailable now")
        call.thinks = call.body.get("thinking") != {"type": "disabled"}


class XAI(Dialect):
    key_variable = "XAI_API_KEY"
    thinkers, always_think = ("grok-4.3",), ("grok-4.5", "grok-4.7")
    limit_covers_thinking = False

    def check(self, call):
        if "non-reasoning" in call.model and "reasoning_effort" in call.body:
            raise invalid(f"Model {call.model} does not support parameter reasoningEffort.")
        super().check(call)
        if call.thinks and "stop" in call.body:
            raise invalid("Argument not supported on this model: stop")

    def reshape(self, answer, call, reply):
        answer["choices"][0]["logprobs"] = None  # the request for them is ignored
        answer["usage"]["completion_tokens"] -= call.usage.thinking
        answer["usage"]["cost_in_usd_ticks"] = round(call.cost * _TICKS_IN_A_DOLLAR)

    def error(self, body, mishap):
        return {"code": "Client specified an invalid argument", "error": mishap.message}


class Mistral(Dialect):
    key_variable = "MISTRAL_API_KEY"
    leaves_out = ("service_tier", _CACHE_WRITES, "usage.completion_tokens_details")
    fields = _COMMON | {"random_seed", "response_format"}
    always_think = ("magistral",)

    def check(self, call):
        super().check(call)
        if call.body.get("temperature") == 0 and call.body.get("top_p") != 1:
            raise invalid("top_p must be 1 when using greedy sampling.")

    def reshape(self, answer, call, reply):
        message = answer["choices"][0]["message"]
        if call.thinks:
            thought = {"type": "thinking", "thinking": [{"type": "text", "text": reply.reasoning}]}
            message["content"] = [thought, {"type": "text", "text": message["content"]}]


class Groq(Dialect):
    key_variable = "GROQ_API_KEY"
    leaves_out = ("usage.prompt_tokens_details",)
    fields = _COMMON | {"seed", "response_format", "max_completion_tokens"}
    thinkers, always_think = ("qwen/qwen3",), ("openai/gpt-oss",)
    reasoning_field = "reasoning"
    tokens_a_minute = 250_000

    def check(self, call):
        super().check(call)
        if (wanted := len(call.prompt) // 4 + call.limit) > self.tokens_a_minute:
            message = (
                f"Request too large for model `{call.model}` on tokens per minute (TPM): Limit "
                f"{self.tokens_a_minute}, Requested {wanted}, please reduce your message size."
            )
            raise Mishap(413, message, "tokens", "rate_limit_exceeded")


class Together(Dialect):
    key_variable = "TOGETHER_API_KEY"
    always_think = ("openai/gpt-oss",)
    more_fields = frozenset({"reasoning"})
    reasoning_field = "reasoning"

    def check(self, call):
        super().check(call)
        if call.model.startswith("zai-org/"):
            call.thinks = call.body.get("reasoning") != {"enabled": False}


class OpenRouter(Dialect):
    key_variable = "OPENROUTER_API_KEY"
    thinkers = ("openai/gpt-6-luna",)
    always_think = ("openai/gpt-6.3-astra", "anthropic/claude-sonnet-5.6")
    more_fields = frozenset({"provider"})
    reasoning_field = "reasoning"
    hosts = ("Some Host",)
    lacking = frozenset()
    """The parameters that no host of the model takes."""

    def check(self, call):
        super().check(call)
        required = call.body.get("provider", {}).get("require_parameters")
        if required and self.lacking & call.body.keys():
            message = "No endpoints found that can handle the requested parameters."
            raise Mishap(404, message, more={"metadata": {}})

    def reshape(self, answer, call, reply):
        super().reshape(answer, call, reply)
        answer["provider"] = self.hosts[len(call.question) % len(self.hosts)]
        answer["usage"] |= {"cost": call.cost, "is_byok": False}

    def error(self, body, mishap):
        if mishap.more:
            return {"error": {"code": mishap.status, "message": mishap.message, **mishap.more}}
        metadata = {"raw": json.dumps(body), "provider_name": "Some Host"}
        outer = {"code": mishap.status, "message": "Provider returned error"}
        return {"error": outer | {"metadata": metadata}}


class Ollama(Dialect):
    key_variable = None
    leaves_out = ("service_tier",)
    thinkers = ("qwen3",)
    reasoning_field = "reasoning"

    def check(self, call):
        super().check(call)
        call.limit = call.body.get("max_tokens", 128_000)

    def reshape(self, answer, call, reply):
        super().reshape(answer, call, reply)
        usage = call.usage
        counts = {"prompt_tokens": usage.input, "completion_tokens": usage.output}
        answer["usage"] = counts | {"total_tokens": usage.input + usage.output}


class LiteLLM(Dialect):
    translates = True

    def headers(self, call):
        return {"x-litellm-response-cost": str(call.cost)}


class TypeSafe(Dialect):
    key_variable, path = "TYPESAFE_API_KEY", ""


def all_dialects(kind=Dialect) -> dict[str, Dialect]:
    found = {"openai" if kind is Dialect else kind.__name__.lower(): kind()}
    for each in kind.__subclasses__():
        found |= all_dialects(each)
    return found
