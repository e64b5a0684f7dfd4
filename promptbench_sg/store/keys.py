"""Cache keys. Changing how one is made makes users pay again, so tests pin them."""

import hashlib
from collections.abc import Mapping
from typing import Any

from promptbench_sg.backends.base import Backend
from promptbench_sg.core.hashing import canonical, digest
from promptbench_sg.core.messages import Request


def cache_key(profile: str, request: Request) -> str:
    choices = request.continuations() if request.scoring == "logit" else request.choices
    text = (
        profile + request.prefix.digest(request.question) + (canonical(choices) if choices else "")
    )
    return hashlib.sha256(text.encode()).hexdigest()


class Profiles:
    """A profile is all of a key but the prompt and choices: the model and its parameters."""

    def __init__(self, backend: Backend, tag: str | None) -> None:
        self._backend = backend
        self._tag = tag
        self._ids: dict[object, str] = {}
        self.settings: dict[str, Mapping[str, Any]] = {}

    def of(self, request: Request) -> str:
        kind = request.scoring, request.max_tokens, request.repeat, request.prefix.form
        if kind not in self._ids:
            optional = {
                "weights": self._backend.facts.weights,
                "cache_tag": self._tag,
                "repeat": request.repeat,
            }
            settings = {
                **self._backend.identity(),
                "scoring": request.scoring,
                "parameters": self._backend.parameters(request),
                **{name: value for name, value in optional.items() if value},
            }
            self._ids[kind] = profile_id(settings)
            self.settings[self._ids[kind]] = settings
        return self._ids[kind]


def profile_id(settings: Mapping[str, Any]) -> str:
    return digest(settings, length=32)
