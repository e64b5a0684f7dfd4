"""OpenAI's Responses API, which some models need and several other providers copy."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from promptbench_sg.backends.base import Fault
from promptbench_sg.backends.hosted.faults import Blocked, classify
from promptbench_sg.backends.hosted.formats.chat_replies import step_in, with_usage
from promptbench_sg.backends.hosted.formats.openai_format import OpenAIFormat
from promptbench_sg.backends.hosted.formats.prompt_cache import as_input
from promptbench_sg.backends.hosted.schema import answer_schema
from promptbench_sg.backends.hosted.usage import count, tier_named
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.messages import Finish, Request, Response
from promptbench_sg.core.model_spec import ModelSpec

_SET_BY_US = {"input", "store", "background", "previous_response_id", "conversation"}
_MERGED = {"reasoning": Mapping, "text": Mapping, "include": list}
_FINISHES: dict[str, Finish] = {"max_output_tokens": "length", "content_filter": "refusal"}
_UNFINISHED = ("incomplete", "failed", "cancelled", "queued", "in_progress")


class Responses(OpenAIFormat):
    path = "/responses"

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        params = spec.params
        if ours := sorted(params.keys() & _SET_BY_US):
            raise InputError(f"{spec.title}: the parameter {ours[0]} cannot be passed on.")
        for name, kind in _MERGED.items():
            if name in params and not isinstance(params[name], kind):
                shape = "list" if kind is list else "object"
                raise InputError(f"{spec.title}: the parameter {name} must be a JSON {shape}.")
        if "effort" in params.get("reasoning", ()):
            raise InputError(f"{spec.title}: give effort=..., which also leaves room to think.")

    def parameters(self, request: Request) -> Mapping[str, Any]:
        parameters = super().parameters(request)
        # A gateway that translates Chat for such a model has given the same replies.
        is_the_only_way = self.rules and self.rules.responses_only
        return parameters if is_the_only_way else {**parameters, "api": "responses"}

    def in_its_words(self, body: dict[str, Any], request: Request) -> dict[str, Any]:
        for name in ("api", "max_tokens", "max_completion_tokens"):
            body.pop(name, None)
        body["input"] = as_input(body.pop("messages"))
        body |= {"max_output_tokens": self.token_limit(request), "store": False}
        if effort := body.pop("reasoning_effort", None):
            body["reasoning"] = {**body.get("reasoning", {}), "effort": effort}
        if body.pop("logprobs", None):
            body["include"] = [*body.get("include", ()), "message.output_text.logprobs"]
        if request.choices:
            schema = {"name": "answer", "strict": True, "schema": answer_schema(request.choices)}
            body["text"] = {**body.get("text", {}), "format": {"type": "json_schema", **schema}}
        return self.with_stops(body, None)

    def read_reply(self, answer: Any) -> Response:
        output, status = answer["output"] or (), str(answer.get("status") or "")
        reason = str((answer.get("incomplete_details") or {}).get("reason") or status)
        said = list(_parts(output, "message", "content"))
        texts = [part for part in said if part["type"] == "output_text"]
        refusal = "".join(part["refusal"] for part in said if part["type"] == "refusal")
        thoughts = list(_parts(output, "reasoning", "content")) or _parts(
            output, "reasoning", "summary"
        )
        response = Response(
            "".join(part["text"] for part in texts) or refusal,
            "refusal" if refusal else _FINISHES.get(reason, "stop"),
            steps=tuple(step_in(each) for part in texts for each in part.get("logprobs") or ())
            or None,
            reasoning="\n\n".join(part["text"] for part in thoughts) or None,
            version=str(answer.get("model") or "") or None,
            tier=tier_named(answer.get("service_tier")),
            stop_reason=reason,
        )
        response = with_usage(response, _in_chats_words(answer.get("usage")))
        if answer.get("error"):
            return _after_failure(response, classify(200, answer))
        if status in _UNFINISHED and reason not in _FINISHES:
            raise Fault("passing", f"The provider broke off its reply ({reason})", usage=response)
        return response


def _parts(output: Any, kind: str, field: str) -> Iterator[Any]:
    """The parts of one kind of output, without the commentary on the way to the answer."""
    for item in output:
        if item["type"] == kind and item.get("phase") != "commentary":
            yield from item.get(field) or ()


def _in_chats_words(usage: Any) -> Any:
    if not isinstance(usage, Mapping):
        return None
    return {
        **usage,
        "prompt_tokens": count(usage, "input_tokens"),
        "completion_tokens": count(usage, "output_tokens"),
        "prompt_tokens_details": usage.get("input_tokens_details"),
        "completion_tokens_details": usage.get("output_tokens_details"),
    }


def _after_failure(response: Response, fault: Fault) -> Response:
    """A refusal, if a filter stopped the reply. Otherwise it raises the fault, with its usage."""
    if not response.input_tokens:
        raise fault
    if isinstance(fault, Blocked):
        return replace(response, text="", finish="refusal")
    fault.usage = response
    raise fault
