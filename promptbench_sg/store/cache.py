"""The response cache: JSON in diskcache, with no expiry, no eviction and no pickle."""

import json
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from itertools import takewhile
from pathlib import Path
from typing import Any

import diskcache
import msgspec

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.files import user_folder
from promptbench_sg.core.messages import Response

FORMAT = 1
# Notes hold what is not a response. The mark sorts before any hash, so they list quickly.
_NOTE = "!"
_KEYS_A_QUERY = 500
_DEFAULTS = {field.name: field.default for field in fields(Response)}


class CacheError(InputError):
    pass


class _TextOnly(diskcache.Disk):  # type: ignore[misc]
    """diskcache unpickles any row marked as a pickle, which would run a planted one."""

    def get(self, key: Any, raw: bool) -> Any:
        return key if raw and isinstance(key, str) else "~"

    def store(self, value: str, read: bool, key: Any = None) -> tuple[int, int, None, str]:
        return 0, diskcache.core.MODE_RAW, None, value

    def fetch(self, mode: int, filename: str, value: Any, read: bool) -> Any:
        return value if mode == diskcache.core.MODE_RAW else None

    def remove(self, file_path: str) -> None:
        """Our values are never files, so a row that names one is not to be obeyed."""


def _parsed(text: Any) -> Any:
    try:
        return json.loads(text)
    except (TypeError, ValueError):
        return None


class _Entry(msgspec.Struct):
    profile: str
    at: int
    response: Response


def _response_in(entry: Any) -> Response | None:
    try:
        return msgspec.convert(entry, _Entry, strict=False).response
    except ValueError:
        return None  # absent, or damaged and so to be fetched again


class Cache:
    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or user_folder("responses")
        with self._reporting():
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._store = diskcache.Cache(str(self.folder), disk=_TextOnly, eviction_policy="none")
        version = self.note("format", "")
        if version is None:
            self.set_note("format", "", FORMAT)
        elif version != FORMAT:
            raise InputError(f"The cache in {self.folder} is from a newer promptbench-sg. Upgrade.")

    def __enter__(self) -> "Cache":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the calling thread's connection."""
        self._store.close()

    def get(self, key: str) -> Response | None:
        return _response_in(self.entry(key))

    def get_many(self, keys: Sequence[str]) -> Iterator[tuple[str, Response]]:
        """Those that it has. diskcache reads one row a query, which takes three times as long."""
        for start in range(0, len(keys), _KEYS_A_QUERY):
            some = keys[start : start + _KEYS_A_QUERY]
            query = (
                f"SELECT key, value FROM Cache WHERE key IN ({','.join('?' * len(some))}) "
                f"AND raw = 1 AND mode = {diskcache.core.MODE_RAW}"
            )
            with self._reporting():
                rows = self._store._sql_retry(query, some).fetchall()
            for key, text in rows:
                if response := _response_in(_parsed(text)):
                    yield key, response

    def put(
        self, key: str, profile: str, response: Response, stale: Response | None = None
    ) -> Response:
        """What the cache now holds. If another process was first, its response stands.

        Only a response that had fewer shots, or that equals `stale`, is replaced.
        """
        shots = response.shots_used
        values = {n: v for n, d in _DEFAULTS.items() if (v := getattr(response, n)) != d}
        entry = json.dumps({"profile": profile, "at": int(time.time()), "response": values})
        with self._reporting():
            if not self._store.add(key, entry, retry=True):
                earlier = self.get(key)
                if earlier and not (earlier == stale or earlier.has_fewer_shots_than(shots)):
                    return earlier
                self._store.set(key, entry, retry=True)
        return response

    def entry(self, key: str) -> Any:
        try:
            return _parsed(self._store.get(key, retry=True))
        except sqlite3.Error as error:
            raise self._error(error) from None

    def set_entry(self, key: str, entry: Any) -> None:
        with self._reporting():
            self._store.set(key, json.dumps(entry), retry=True)

    def delete(self, key: str) -> None:
        with self._reporting():
            self._store.delete(key, retry=True)

    def entries(self) -> Iterator[tuple[str, Any]]:
        """Every readable response's entry, by key."""
        with self._reporting():
            for key in self._store.iterkeys():
                if not key.startswith(_NOTE) and _response_in(entry := self.entry(key)):
                    yield key, entry

    def note(self, kind: str, name: str) -> Any:
        return self.entry(f"{_NOTE}{kind}:{name}")

    def set_note(self, kind: str, name: str, value: Any) -> None:
        """None removes it."""
        if value is None:
            self.delete(f"{_NOTE}{kind}:{name}")
        elif self.note(kind, name) != value:
            self.set_entry(f"{_NOTE}{kind}:{name}", value)

    def notes(self, kind: str) -> dict[str, Any]:
        start = f"{_NOTE}{kind}:"
        with self._reporting():
            keys = list(takewhile(lambda key: key.startswith(_NOTE), self._store.iterkeys()))
        found = {key.removeprefix(start): self.entry(key) for key in keys if key.startswith(start)}
        return {name: value for name, value in found.items() if value is not None}

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._reporting(), self._store.transact(retry=True):
            yield

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise self._error(error) from None

    def _error(self, error: Exception) -> CacheError:
        reason = getattr(error, "strerror", None) or error
        hint = " Is the disk full?" if "I/O" in str(error) or "rollback" in str(error) else ""
        return CacheError(f"The cache in {self.folder} cannot be used: {reason}.{hint}")
