"""Chat Completions: OpenAI's own, and those of every provider that copies them."""

from typing import Any

from promptbench_sg.backends.hosted.formats.chat_replies import read_completion
from promptbench_sg.backends.hosted.formats.openai_format import OpenAIFormat
from promptbench_sg.backends.hosted.schema import answer_schema
from promptbench_sg.core.messages import Request, Response


class ChatCompletions(OpenAIFormat):
    path = "/chat/completions"

    def in_its_words(self, body: dict[str, Any], request: Request) -> dict[str, Any]:
        provider = self.provider
        limit = "max_tokens" if "max_tokens" in body else "max_completion_tokens"
        body[limit] = self.token_limit(request)
        if "max_tokens" in self._refused:
            body["max_completion_tokens"] = body.pop(limit)
        if request.choices:
            schema = {"name": "answer", "strict": True, "schema": answer_schema(request.choices)}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        if provider.thinking_off and body.get("reasoning_effort") == "none":
            del body["reasoning_effort"]
            body |= provider.thinking_off
        if body.get("temperature") == 0:
            body = {**provider.at_zero_temperature, **body}
        takes_stops = "stop" not in self._refused and not (self._own and self._own.efforts)
        body = self.with_stops(body, "stop" if takes_stops else None)
        return {provider.renamed.get(name, name): value for name, value in body.items()}

    def read_reply(self, answer: Any) -> Response:
        return read_completion(answer)
