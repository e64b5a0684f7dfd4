"""Cache keys. Changing how one is made makes users pay again, so tests pin them."""

import hashlib
import re
from collections.abc import Callable, Mapping
from typing import Any

from promptbench_sg.backends.base import Backend
from promptbench_sg.core.hashing import canonical, digest
from promptbench_sg.core.messages import Request

SHORTENED = ".../"
_PATH = re.compile(r"(?:[/\\~.]|[A-Za-z]:[/\\]).*?([^/\\]+)[/\\]*")


def cache_key(profile: str, request: Request) -> str:
    choices = request.continuations() if request.scoring == "logit" else request.choices
    text = (
        profile + request.prefix.digest(request.question) + (canonical(choices) if choices else "")
    )
    return hashlib.sha256(text.encode()).hexdigest()


class Profiles:
    """A profile is all of a key but the prompt and choices: the model and its parameters."""

    is_a_record = False
    """Its replies are those of a finished run, and stand as that run took them."""

    def __init__(self, backend: Backend, tag: str | None) -> None:
        self._backend = backend
        self.tag = tag
        self._ids: dict[object, str] = {}
        self.settings: dict[str, Mapping[str, Any]] = {}

    def of(self, request: Request) -> str:
        kind = request.scoring, request.max_tokens, request.repeat, request.prefix.form
        if kind not in self._ids:
            optional = {
                "weights": self._backend.facts.weights,
                "cache_tag": self.tag,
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


class PackedProfiles(Profiles):
    """The profiles that a pack was made under, since the weights or address may not be here."""

    is_a_record = True

    def __init__(
        self,
        backend: Backend,
        packed: Mapping[str, Mapping[str, Any]],
        is_cached: Callable[[str], object],
    ) -> None:
        super().__init__(backend, None)
        self._packed, self._is_cached = packed, is_cached

    def of(self, request: Request) -> str:
        kind = request.scoring, request.max_tokens, request.repeat, request.prefix.form
        if kind in self._ids:
            return self._ids[kind]
        # Of several that have this prompt, the one whose token limit and the like fit it best.
        ours = list(self._backend.parameters(request).values())
        fitting = {
            profile: sum(value in ours for value in settings.get("parameters", {}).values())
            for profile, settings in self._packed.items()
            if (settings.get("scoring"), settings.get("repeat", 0))
            == (request.scoring, request.repeat)
        }
        for profile in sorted(fitting, key=fitting.__getitem__, reverse=True):
            if self._is_cached(cache_key(profile, request)):
                self._ids[kind] = profile
                self.settings[profile] = {
                    **self._backend.identity(),
                    "parameters": {},
                    **self._packed[profile],
                }
                return profile
        missing = super().of(request)
        del self._ids[kind]  # the pack may lack just this item
        return missing


def profile_id(settings: Mapping[str, Any]) -> str:
    return digest(settings, length=32)


def without_path(name: str) -> str:
    """A model's name as a bundle has it. A compatible server may name it by its weights' path."""
    found = _PATH.fullmatch(name)
    return SHORTENED + found[1] if found else name
