"""Learning a served model's facts, without the SDK, which a fully cached run must not import."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from promptbench_sg.backends.base import ModelFacts
from promptbench_sg.backends.chat_templates import examined
from promptbench_sg.backends.weights import folder_digest, local_folder, settings_in
from promptbench_sg.core.hashing import digest

PENALTIES = {"repetition_penalty": 1.0, "presence_penalty": 0.0, "frequency_penalty": 0.0}
CUT_OFFS = {"top_k": 0, "top_p": 1.0, "min_p": 0.0}
"""Each with the value that turns it off. Left unset, they come from the model's own files."""

NO_ANSWER = (OSError, ValueError, LookupError, TypeError)
_TIMEOUT_SECONDS = 5
_TIMEOUT_FOR_A_REPLY_SECONDS = 300
_QUESTION = [{"role": "user", "content": "?"}]
_FEW_TOKENS = range(200, 212)


def weights_of(root: str, arguments: list[str], adapter: str | None = None) -> str:
    """The server tells only where it loaded from. A folder on this machine can be hashed."""
    base = digest(_content(root, "config.json"), arguments, length=32)
    return digest(base, _content(adapter, "adapter_config.json"), length=32) if adapter else base


def _content(source: str, marker: str) -> str:
    return folder_digest(Path(source)) if Path(source, marker).is_file() else source


@dataclass(frozen=True)
class Card:
    """What the server lists for a model."""

    root: str
    adapter: str | None
    context: int | None


@dataclass(frozen=True)
class Inspector:
    """Asks a vLLM server about its model.

    Its methods raise one of `NO_ANSWER` if the server is away, or is not what it should be.
    """

    address: str
    key: str
    model: str
    bypass_proxies: bool

    def card(self) -> Card:
        cards = {card["id"]: card for card in self._ask("/v1/models")["data"]}
        own = cards[self.model]
        root = own.get("root") or self.model
        if not own.get("parent"):
            return Card(root, None, own.get("max_model_len"))
        base = cards.get(own["parent"], {})
        return Card(base.get("root") or own["parent"], root, base.get("max_model_len"))

    def has_chat_template(self) -> bool | None:
        from urllib.error import HTTPError

        try:
            self._ask("/tokenize", {"messages": _QUESTION})
        except HTTPError as error:
            return False if b"template" in error.read() else None
        except NO_ANSWER:
            return None
        return True

    def examine(self, facts: ModelFacts, root: str) -> ModelFacts:
        bare, marked = (self._tokens(prompt="a", add_special_tokens=add) for add in (False, True))
        if not facts.examined:  # this can take two short replies, so it is done once
            facts = replace(facts, examined=True, own_sampling=self._own_sampling(root, bare))
        if self.has_chat_template() is False:
            return facts
        return examined(facts, self._render, adds_a_start=marked[0] != bare[0])

    def _render(self, options: Mapping[str, Any]) -> str:
        tokens = self._tokens(messages=_QUESTION, chat_template_kwargs=options)
        return str(self._ask("/detokenize", {"tokens": tokens})["prompt"])

    def _own_sampling(self, root: str, prompt: list[int]) -> tuple[str, ...]:
        """The settings that the server would fill in. No endpoint lists them."""
        if folder := local_folder(root, None):
            own = settings_in(folder / "generation_config.json")
            neutral = PENALTIES | CUT_OFFS
            return tuple(name for name, off in neutral.items() if own.get(name) not in (None, off))
        return (*CUT_OFFS, *(PENALTIES if self._penalises(prompt) else ()))

    def _penalises(self, prompt: list[int]) -> bool:
        """Held to a few tokens, a model must repeat one, and a penalty changes when it does."""
        body = {
            "prompt": prompt,
            "temperature": 0,
            "max_tokens": len(_FEW_TOKENS) + 1,
            "logit_bias": dict.fromkeys(map(str, _FEW_TOKENS), 100),
            "return_token_ids": True,
        }
        usual, neutral = (
            self._ask("/v1/completions", each, _TIMEOUT_FOR_A_REPLY_SECONDS)["choices"][0]
            for each in (body, body | PENALTIES)
        )
        return bool(usual.get("token_ids") != neutral.get("token_ids"))

    def _tokens(self, **body: Any) -> list[int]:
        return list(self._ask("/tokenize", body)["tokens"])

    def _ask(
        self, path: str, body: Mapping[str, Any] | None = None, timeout: float = _TIMEOUT_SECONDS
    ) -> Any:
        import http.client
        import urllib.request

        headers = {"Content-Type": "application/json", "Authorization": f"Bearer {self.key or 0}"}
        data = json.dumps({"model": self.model, **body}).encode() if body else None
        request = urllib.request.Request(self.address + path, data, headers)
        proxies = urllib.request.ProxyHandler({} if self.bypass_proxies else None)
        try:
            with urllib.request.build_opener(proxies).open(request, timeout=timeout) as reply:
                return json.load(reply)
        except http.client.HTTPException as error:
            raise OSError from error
