"""Models run in this process, with transformers."""

import gc
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from promptbench_sg.backends.base import Capabilities, Fault, ModelFacts
from promptbench_sg.backends.chat_templates import may_have_needs
from promptbench_sg.backends.local import LocalBackend
from promptbench_sg.backends.vllm.server import Server
from promptbench_sg.backends.weights import (
    ModelFiles,
    chat_template_source,
    folder_digest,
    has_chat_template,
    hub_snapshot,
    short_name,
)
from promptbench_sg.core.collector import collector_paused
from promptbench_sg.core.errors import InputError, missing_extra, unknown
from promptbench_sg.core.files import parse_json, read_text
from promptbench_sg.core.hashing import digest
from promptbench_sg.core.messages import Request, Response
from promptbench_sg.core.model_spec import ModelSpec

_DTYPES = ("float32", "bfloat16", "float16", "auto")
_PARAMS = ("seed", "top_p", "chat_template_kwargs")
_ADAPTER_CONFIG = "adapter_config.json"


class HfBackend(LocalBackend):
    accepts = LocalBackend.accepts | {
        *("adapter", "revision", "device", "dtype", "max_length", "batch_tokens")
    }
    capabilities = Capabilities(billing="free", name_may_be_a_folder=True)

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.dtype = spec.dtype or "float32"
        if self.dtype not in _DTYPES:
            raise unknown("dtype", self.dtype, _DTYPES, spec.title)
        for name in spec.params.keys() - _PARAMS:
            raise unknown("parameter", name, _PARAMS, spec.title)
        self._base = os.path.expanduser(spec.name)
        self._adapter = spec.adapter and os.path.expanduser(spec.adapter)
        config = Path(self._base, _ADAPTER_CONFIG)
        if os.path.isfile(config) and not self._adapter:
            self._adapter = self._base
            self._base = str(parse_json(read_text(config), config).get("base_model_name_or_path"))
        self.runner: Any = None

    def identity(self) -> Mapping[str, Any]:
        return {"provider": "hf", "model": short_name(self.spec.name)}

    def parameters(self, request: Request) -> Mapping[str, Any]:
        given = {
            "dtype": self.dtype,
            "max_length": self.spec.max_length,
            "chat_template_kwargs": self.spec.params.get("chat_template_kwargs"),
        }
        return {**super().parameters(request), **{k: v for k, v in given.items() if v}}

    def check_ready(self) -> None:
        if not all(map(find_spec, ["torch", "transformers", *(["peft"] if self._adapter else [])])):
            raise missing_extra(self.spec.title, "local")
        if self._adapter and not Path(self._adapter, _ADAPTER_CONFIG).is_file():
            raise InputError(f"{self._adapter} is not a PEFT adapter: it has no {_ADAPTER_CONFIG}.")
        if self._base.startswith((".", "/")) and not Path(self._base, "config.json").is_file():
            raise InputError(f"{self._base} is not a model folder: it has no config.json.")

    def inspect(self, *, connect: bool, fetch: bool) -> ModelFacts | None:
        if fetch:
            self.check_ready()
        if self._adapter and not os.path.isdir(self._adapter):
            return None
        if os.path.isdir(self._base):
            folder, revision = Path(self._base), None
        else:
            snapshot = self._fetch() if fetch else hub_snapshot(self._base, self.spec.revision)
            if not snapshot or not (fetch or any(snapshot.glob("tokenizer*"))):
                return None
            folder, revision = snapshot, snapshot.name
        weights = revision or folder_digest(folder)
        if self._adapter:
            weights = digest(weights, folder_digest(Path(self._adapter)), length=32)
        tokenizers_folder = self._files(revision).adapters_tokenizer or folder
        return ModelFacts(weights, has_chat_template(tokenizers_folder), revision)

    def examine(self, facts: ModelFacts, *, connect: bool) -> ModelFacts:
        """Add what the chat template shows to the model's facts.

        This needs the tokenizer, which is slow to import, so the cache remembers the result.
        """
        if facts.examined or not (facts.chat_template and find_spec("torch")):
            return facts
        files = self._files(facts.revision)
        folder = files.adapters_tokenizer or files.folder
        if folder and may_have_needs(chat_template_source(folder)):
            with collector_paused(), suppress(InputError, ImportError):  # loading will say why
                from promptbench_sg.backends.hf.encoding import examine
                from promptbench_sg.backends.hf.loading import load_tokenizer

                return examine(facts, load_tokenizer(files, download=connect))
        return facts

    def _files(self, revision: str | None) -> ModelFiles:
        return ModelFiles(self._base, self._adapter, revision)

    def _fetch(self) -> Path:
        """Download the small files. The weights follow when a request misses the cache."""
        from huggingface_hub import hf_hub_download
        from huggingface_hub.errors import EntryNotFoundError

        try:
            config = hf_hub_download(self._base, "config.json", revision=self.spec.revision)
            for name in ("tokenizer_config.json", "chat_template.jinja", "chat_template.json"):
                try:
                    hf_hub_download(self._base, name, revision=Path(config).parent.name)
                except (EntryNotFoundError, OSError):
                    continue
        except Exception as error:
            reason = str(error).strip().partition("\n")[0]
            raise InputError(
                f"{self._base} is neither a folder nor a model that the Hub serves: {reason}"
            ) from None
        return Path(config).parent

    def respond(self, requests: Sequence[Request]) -> Iterator[tuple[int, Response | Fault]]:
        for index, outcome in self.runner.respond(requests):
            if isinstance(outcome, Response):
                outcome = self.with_its_room(requests[index], outcome)
            yield index, outcome

    def start(self) -> None:
        if self.runner is not None:
            return
        Server.stop_any()  # one that was started to be examined would still hold the GPU
        with collector_paused():
            from promptbench_sg.backends.hf.encoding import examine
            from promptbench_sg.backends.hf.loading import load_model, load_tokenizer
            from promptbench_sg.backends.hf.runner import Runner

            # The commit that the cache keys name, even if the Hub has moved on since.
            files = self._files(self.facts.revision)
            tokenizer = load_tokenizer(files)
            if self.facts.chat_template and not self.facts.examined:
                self.check_examined(examine(self.facts, tokenizer))
            self.runner = Runner(self, load_model(files, self.dtype, self.spec.device), tokenizer)

    def release(self) -> None:
        if self.runner:
            self.runner = None
            gc.collect()  # the next model needs the device's memory
