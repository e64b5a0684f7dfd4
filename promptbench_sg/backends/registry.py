"""From a model's provider to its backend."""

from importlib import import_module

from promptbench_sg.backends.base import Backend
from promptbench_sg.backends.providers import BY_NAME
from promptbench_sg.core.errors import InputError, unknown
from promptbench_sg.core.model_spec import ModelSpec
from promptbench_sg.core.plugins import load_plugin, plugins

_BUILT_IN = {
    "openai": ("openai", "OpenAIBackend"),
    "anthropic": ("anthropic", "AnthropicBackend"),
    "vllm": ("vllm.backend", "VllmBackend"),
    "hf": ("hf.backend", "HfBackend"),
    "function": ("function", "FunctionBackend"),
}


def backend_class(provider: str) -> type[Backend]:
    if provider in _BUILT_IN:
        module, name = _BUILT_IN[provider]
        kind = getattr(import_module(f"promptbench_sg.backends.{module}"), name)
    elif point := plugins("backends").get(provider):  # it may be older than a row of its name
        kind = load_plugin(point)
    elif provider in BY_NAME:
        from promptbench_sg.backends.openai import backend_for

        kind = backend_for(BY_NAME[provider])
    else:
        raise unknown("provider", provider, [*(_BUILT_IN | BY_NAME), *plugins("backends")])
    if not (isinstance(kind, type) and issubclass(kind, Backend)):
        raise InputError(f"The plugin {provider} must be a subclass of Backend.")
    return kind


def create_backend(spec: ModelSpec) -> Backend:
    if spec.provider == "openai" and spec.api == "decisions":
        from promptbench_sg.backends.decisions import DecisionsBackend

        return DecisionsBackend(spec)
    return backend_class(spec.provider)(spec)
