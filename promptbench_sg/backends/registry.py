"""From a model's provider to its backend. Each is imported only when a model names it."""

from importlib import import_module
from typing import Any

from promptbench_sg.backends.base import Backend
from promptbench_sg.backends.hosted.models import makers_name, rules_of
from promptbench_sg.backends.hosted.providers import BY_NAME, FOR_CLAUDE, Provider
from promptbench_sg.core.errors import InputError, unknown
from promptbench_sg.core.model_spec import ModelSpec
from promptbench_sg.core.plugins import load_plugin, plugins

_NOT_HOSTED = {
    "vllm": "vllm.backend:VllmBackend",
    "hf": "hf.backend:HfBackend",
    "function": "function:FunctionBackend",
}
_FORMATS = {
    "chat": "hosted.formats.chat_completions:ChatCompletions",
    "responses": "hosted.formats.responses:Responses",
    "messages": "hosted.formats.messages:Messages",
    "decisions": "hosted.formats.decisions:Decisions",
    "systemone": "hosted.formats.system_one:SystemOne",
}
_NEVER_A_PLUGINS = ("openai", "anthropic")
_OTHER_NAMES = {"claude": "anthropic", "google": "gemini", "aws": "bedrock", "grok": "xai"}


def backend_class(provider: str, spec: ModelSpec | None = None) -> type[Backend]:
    """A provider's backend. Without a model, it is that of the provider's usual wire format."""
    if provider in _NOT_HOSTED:
        kind = _imported(_NOT_HOSTED[provider])
    elif provider not in _NEVER_A_PLUGINS and (point := plugins("backends").get(provider)):
        kind = load_plugin(point)  # it may be older than a row of its name
    elif row := BY_NAME.get(provider):
        if spec and makers_name(spec.like or spec.name).startswith("claude"):
            row = FOR_CLAUDE.get(provider, row)
        kind = _imported(_FORMATS[_api_for(spec, row) if spec else row.apis[0]]).at(row)
    elif provider in _OTHER_NAMES:
        raise InputError(f"unknown provider {provider!r}. Did you mean {_OTHER_NAMES[provider]!r}?")
    else:
        raise unknown("provider", provider, [*BY_NAME, *_NOT_HOSTED, *plugins("backends")])
    if not (isinstance(kind, type) and issubclass(kind, Backend)):
        raise InputError(f"The plugin {provider} must be a subclass of Backend.")
    return kind


def create_backend(spec: ModelSpec) -> Backend:
    return backend_class(spec.provider, spec)(spec)


def _api_for(spec: ModelSpec, row: Provider) -> str:
    if not row.apis[1:]:
        return row.apis[0]
    if spec.api:
        if spec.api not in row.apis:
            raise InputError(f"{spec.title}: {row.name}: takes api={' or '.join(row.apis)}.")
        return spec.api
    model = spec.like or spec.name
    rules, is_routed = rules_of(model), "/" in model and not row.cloud  # a router translates
    return "responses" if rules and rules.responses_only and not is_routed else row.apis[0]


def _imported(place: str) -> Any:
    module, _, name = place.partition(":")
    return getattr(import_module(f"promptbench_sg.backends.{module}"), name)
