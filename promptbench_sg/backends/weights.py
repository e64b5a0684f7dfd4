"""Identifying a local model's files, without importing torch or transformers."""

import hashlib
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.files import atomic_write, parse_json, read_text, user_folder
from promptbench_sg.core.hashing import digest

_DECIDING = re.compile(r".*\.(safetensors|bin|pt|gguf|json|model|txt|jinja|tiktoken)")
_TRAINING_STATE = re.compile(r"(optimizer|scheduler|scaler|train|rng_state|all_results|eval_).*")
_WORTH_REMEMBERING_BYTES = 50_000_000


@dataclass(frozen=True)
class ModelFiles:
    """Where a model is loaded from. `base` is a folder or a Hub name."""

    base: str
    adapter: str | None
    revision: str | None

    @property
    def folder(self) -> Path | None:
        return local_folder(self.base, self.revision)

    @property
    def adapters_tokenizer(self) -> Path | None:
        """The adapter's folder, if it brings a tokenizer of its own."""
        own = self.adapter and Path(self.adapter, "tokenizer_config.json").is_file()
        return Path(str(self.adapter)) if own else None


def local_folder(name: str, revision: str | None) -> Path | None:
    return Path(name) if os.path.isdir(name) else hub_snapshot(name, revision)


def short_name(name: str) -> str:
    """Cache keys name a local model by this and its weights, so a folder can move."""
    return PurePath(name.rstrip("/")).name


def hub_snapshot(name: str, revision: str | None) -> Path | None:
    """The downloaded copy of a Hub model. The folder's name is its commit."""
    try:
        from huggingface_hub.constants import HF_HUB_CACHE
    except ImportError:  # the base install replays from the facts that the cache remembers
        return None
    # Its `try_to_load_from_cache` would import an HTTP client, and slow every cached run.
    repository = Path(HF_HUB_CACHE, f"models--{name.replace('/', '--')}")
    commit = revision or "main"
    with suppress(OSError):
        commit = (repository / "refs" / commit).read_text().strip()
    snapshot = repository / "snapshots" / commit
    return snapshot if os.path.isdir(snapshot) else None


def has_chat_template(folder: Path) -> bool:
    config = folder / "tokenizer_config.json"
    return any(folder.glob("chat_template.*")) or (
        config.is_file() and bool(re.search(rb'"chat_template"\s*:\s*["[]', config.read_bytes()))
    )


def chat_template_source(folder: Path) -> str:
    """The text of a model's chat templates, which is empty if there is none."""
    if files := sorted(folder.glob("chat_template.*")):
        return "".join(map(read_text, files))
    return str(settings_in(folder / "tokenizer_config.json").get("chat_template") or "")


def settings_in(path: Path) -> dict[str, Any]:
    """The settings in a model's JSON file, which need not exist."""
    settings = parse_json(read_text(path), path) if path.is_file() else {}
    return settings if isinstance(settings, dict) else {}


def folder_digest(folder: Path) -> str:
    files = [
        path
        for path in sorted(folder.iterdir())
        if _DECIDING.fullmatch(path.name) and not _TRAINING_STATE.match(path.name)
    ]
    try:
        return digest([(path.name, _file_digest(path)) for path in files], length=32)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None


def _file_digest(path: Path) -> str:
    """Large files are hashed once. No write leaves a file's change time as it was."""
    stat = path.stat()
    stamp = digest(str(path.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    memo = user_folder("file-hashes") / stamp
    if memo.is_file():
        return memo.read_text()
    with path.open("rb") as file:
        checksum = hashlib.file_digest(file, "sha256").hexdigest()
    if stat.st_size >= _WORTH_REMEMBERING_BYTES:
        with suppress(InputError), atomic_write(memo) as file:
            file.write(checksum.encode())
    return checksum
