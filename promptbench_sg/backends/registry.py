"""From a model's provider to its backend. Each is imported only when a model names it."""

from importlib import import_module
from typing import Any

from promptbench_sg.backends.base import Backend
from promptbench_sg.backends.hosted.providers import ANTHROPIC, BY_NAME, OPENAI
from promptbench_sg.core.errors import InputError, unknown
from promptbench_sg.core.model_spec import ModelSpec
from promptbench_sg.core.plugins import load_plugin, plugins

_NOT_HOSTED = {
    "vllm": "vllm.backend:VllmBackend",
    "hf": "hf.backend:HfBackend",
    "function": "function:FunctionBackend",
}
# The wire formats, by the `,api=` that chooses one, or the SDK whose usual one it is.
_FORMATS = {
    "openai": "hosted.formats.chat_completions:ChatCompletions",
    "anthropic": "hosted.formats.messages:Messages",
    "decisions": "hosted.formats.decisions:Decisions",
}
_MAKERS = {row.name: row for row in (OPENAI, ANTHROPIC)}


def backend_class(provider: str, api: str | None = None) -> type[Backend]:
    if provider in _NOT_HOSTED:
        kind = _imported(_NOT_HOSTED[provider])
    elif provider not in _MAKERS and (point := plugins("backends").get(provider)):
        kind = load_plugin(point)  # it may be older than a row of its name
    elif row := _MAKERS.get(provider) or BY_NAME.get(provider):
        kind = _imported(_FORMATS[api if api and api in row.apis else row.sdk]).at(row)
    else:
        known = [*_MAKERS, *_NOT_HOSTED, *BY_NAME, *plugins("backends")]
        raise unknown("provider", provider, known)
    if not (isinstance(kind, type) and issubclass(kind, Backend)):
        raise InputError(f"The plugin {provider} must be a subclass of Backend.")
    return kind


def create_backend(spec: ModelSpec) -> Backend:
    return backend_class(spec.provider, spec.api)(spec)


def _imported(place: str) -> Any:
    module, _, name = place.partition(":")
    return getattr(import_module(f"promptbench_sg.backends.{module}"), name)
