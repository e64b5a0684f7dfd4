"""The response cache: JSON in diskcache, with no expiry, no eviction and no pickle."""

import json
import os
import shlex
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from functools import lru_cache
from pathlib import Path
from typing import Any

import diskcache
import msgspec

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.files import user_folder
from promptbench_sg.core.messages import Response

FORMAT = 1
DATABASE = "cache.db"
# Notes hold what is not a response. The mark sorts before any hash, so they list quickly.
_NOTE = "!"
_KEYS_A_QUERY = 500
_SHORT_RESPONSE = 500  # bytes
_TEXT_MODE = 1  # in a row, it marks a value that is plain text rather than a pickle or a file
_IS_TEXT = f"raw = 1 AND mode = {_TEXT_MODE}"
_SECONDS_TO_WAIT_FOR_A_LOCK = 60
_DEFAULTS = {field.name: field.default for field in fields(Response)}


class CacheError(InputError):
    pass


class _TextOnly(diskcache.Disk):  # type: ignore[misc]
    """Stores text alone. diskcache's own `Disk` would run a pickle that was planted in a row."""

    def get(self, key: Any, raw: bool) -> Any:
        return key if raw and isinstance(key, str) else "~"

    def store(self, value: str, read: bool, key: Any = None) -> tuple[int, int, None, str]:
        return 0, _TEXT_MODE, None, value

    def fetch(self, mode: int, filename: str, value: Any, read: bool) -> Any:
        return value if mode == _TEXT_MODE else None

    def remove(self, file_path: str) -> None:
        """Removes nothing. Our values are never files, so a row that names one is not ours."""


def _parsed(text: Any) -> Any:
    try:
        return json.loads(text)
    except (TypeError, ValueError):
        return None


class _Entry(msgspec.Struct):
    profile: str
    at: int
    response: Response


def _checked_entry(entry: Any) -> _Entry | None:
    try:
        return msgspec.convert(entry, _Entry, strict=False)
    except ValueError:
        return None  # absent, or damaged and so to be fetched again


class _UnreadEntry(msgspec.Struct):
    profile: str
    at: int
    response: msgspec.Raw


_decode_entry = msgspec.json.Decoder(_UnreadEntry).decode
_decode_whole_entry = msgspec.json.Decoder(_Entry, strict=False).decode
_decode_response = msgspec.json.Decoder(Response, strict=False).decode
# A grid repeats the same short responses, which can then be one object.
_decode_short_response = lru_cache(maxsize=4096)(_decode_response)


def _read_entry(text: bytes) -> tuple[Response, int] | None:
    """Its response, and when that was bought. None if it is damaged."""
    try:
        if b'"seconds"' in text:  # which makes it unlike any other
            timed = _decode_whole_entry(text)
            return timed.response, timed.at
        entry = _decode_entry(text)
        stored = bytes(entry.response)
        decode = _decode_short_response if len(stored) <= _SHORT_RESPONSE else _decode_response
        return decode(stored), entry.at
    except (msgspec.DecodeError, TypeError, ValueError):
        whole = _checked_entry(_parsed(text))  # only Python reads -Infinity and lone surrogates
        return (whole.response, whole.at) if whole else None


def default_folder() -> Path:
    return user_folder("responses")


class Cache:
    """diskcache does the writing. Reading is by SQL, as diskcache reads just one row a query."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or default_folder()
        database = self.folder / DATABASE
        self._store: Any = None
        self._readers: dict[int, sqlite3.Connection] = {}
        """One for each thread."""
        with self._reporting():
            self.read_only = database.exists() and not (
                os.access(database, os.W_OK) and os.access(self.folder, os.W_OK)
            )
            if not self.read_only:
                self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._store = diskcache.Cache(
                    str(self.folder), disk=_TextOnly, eviction_policy="none"
                )
        self._database = database.absolute()
        version = self.note("format", "")
        if version is None and not self.read_only:
            self.set_note("format", "", FORMAT)
        elif version not in (None, FORMAT):
            raise InputError(f"The cache in {self.folder} is from a newer promptbench-sg. Upgrade.")

    def __enter__(self) -> "Cache":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the calling thread's connections."""
        if reader := self._readers.pop(threading.get_ident(), None):
            reader.close()
        if not self.read_only:
            self._store.close()

    def get(self, key: str) -> Response | None:
        return next((response for _, response, _ in self.get_many([key])), None)

    def get_many(self, keys: Sequence[str]) -> Iterator[tuple[str, Response, int]]:
        """The entries that it has, as (key, response, the Unix time at which it was bought)."""
        for start in range(0, len(keys), _KEYS_A_QUERY):
            some = keys[start : start + _KEYS_A_QUERY]
            for key, text in self._texts(f"key IN ({','.join('?' * len(some))})", some):
                if entry := _read_entry(text):
                    yield key, entry[0], entry[1]

    def some_of(self, profile: str, most: int) -> list[Response]:
        """Responses of one profile, to any prompts. No index has that, so it may read every row."""
        if self.note("profile", profile) is None:
            return []
        rows = self._texts(f"instr(value, ?) LIMIT {most:d}", [profile])
        return [entry[0] for _, text in rows if (entry := _read_entry(text))]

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
            if not self._writable().add(key, entry, retry=True):
                earlier = self.get(key)
                if earlier and not (earlier == stale or earlier.has_fewer_shots_than(shots)):
                    return earlier
                self._store.set(key, entry, retry=True)
        return response

    def copy(self, key: str, new_key: str, profile: str) -> None:
        """Files a response under another key and profile too, unless that key has one."""
        entry = json.dumps({**self.entry(key), "profile": profile})
        with self._reporting():
            self._writable().add(new_key, entry, retry=True)

    def entry(self, key: str) -> Any:
        rows = self._rows("key = ?", [key])
        return rows[0][1] if rows else None

    def set_entry(self, key: str, entry: Any) -> None:
        with self._reporting():
            self._writable().set(key, json.dumps(entry), retry=True)

    def delete(self, key: str) -> None:
        with self._reporting():
            self._writable().delete(key, retry=True)

    def restore(self, key: str, text: bytes) -> bool:
        """Adds an entry as another cache stored it. False if it is damaged."""
        entry = _parsed(text)
        whole = entry is not None if key.startswith(_NOTE) else bool(_checked_entry(entry))
        if whole:
            self.set_entry(key, entry)
        return whole

    def entries(self) -> Iterator[tuple[str, Any]]:
        """Every readable response's entry, by key."""
        last = ""
        while rows := self._rows(f"key > ? ORDER BY key LIMIT {_KEYS_A_QUERY}", [last]):
            for key, entry in rows:
                if isinstance(key, str) and not key.startswith(_NOTE) and _checked_entry(entry):
                    yield key, entry
            last = rows[-1][0]

    def note(self, kind: str, name: str) -> Any:
        return self.entry(f"{_NOTE}{kind}:{name}")

    def set_note(self, kind: str, name: str, value: Any) -> None:
        """Store a note, or remove it if the value is None."""
        if value is None:
            self.delete(f"{_NOTE}{kind}:{name}")
        elif self.note(kind, name) != value:
            self.set_entry(f"{_NOTE}{kind}:{name}", value)

    def remember(self, kind: str, name: str, value: Any) -> None:
        """A note that a run can do without, and so does not set in a read-only cache."""
        if not self.read_only:
            self.set_note(kind, name, value)

    def notes(self, kind: str) -> dict[str, Any]:
        start = f"{_NOTE}{kind}:"
        rows = self._rows("key >= ? AND key < ? ORDER BY key", [start, f"{_NOTE}{kind};"])
        return {key.removeprefix(start): value for key, value in rows if value is not None}

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Makes the block's writes one. Reads within it see the cache as it was before."""
        with self._reporting(), self._writable().transact(retry=True):
            yield

    def check_writable(self) -> None:
        if self.read_only:
            raise CacheError(
                f"The cache in {self.folder} is read-only, so nothing can be added to it. To add "
                "to a copy, use pbsg cache export, and import that into another --cache."
            )

    def _writable(self) -> Any:
        self.check_writable()
        return self._store

    def _rows(self, condition: str, values: Sequence[str]) -> list[tuple[str, Any]]:
        """(key, parsed entry)."""
        return [(key, _parsed(text)) for key, text in self._texts(condition, values)]

    def _texts(self, condition: str, values: Sequence[str]) -> list[tuple[str, bytes]]:
        """(key, its JSON) for the rows that meet a condition in SQL."""
        query = f"SELECT key, CAST(value AS BLOB) FROM Cache WHERE {_IS_TEXT} AND {condition}"
        try:
            if (thread := threading.get_ident()) not in self._readers:
                self._readers[thread] = _open_to_read(self._database, self.read_only)
            return self._readers[thread].execute(query, values).fetchall()
        except sqlite3.Error as error:
            raise self._error(error) from None

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise self._error(error) from None

    def _error(self, error: Exception) -> CacheError:
        reason = getattr(error, "strerror", None) or error
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            return CacheError(
                f"The cache in {self.folder} is damaged ({reason}). To save every readable entry, "
                f"run: pbsg cache repair --cache {shlex.quote(str(self.folder))}"
            )
        hint = " Is the disk full?" if "I/O" in str(error) or "rollback" in str(error) else ""
        return CacheError(f"The cache in {self.folder} cannot be used: {reason}.{hint}")


def _open_to_read(database: Path, read_only: bool) -> sqlite3.Connection:
    address = database.as_uri()
    if read_only:
        # Even a reader creates a write-ahead log where there is none, unless the file is immutable.
        has_log = database.with_name(f"{database.name}-wal").exists()
        address += "?mode=ro" if has_log else "?immutable=1"
    # With SQLite's small cache, and no memory map. The writer has both, and ours would count twice.
    return sqlite3.connect(address, _SECONDS_TO_WAIT_FOR_A_LOCK, uri=True, check_same_thread=False)
