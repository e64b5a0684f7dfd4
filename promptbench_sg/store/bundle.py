"""Handing a cache over: one gzipped JSONL file, checked in full before any of it is merged."""

import gzip
import json
import math
import zlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, get_args

import msgspec

from promptbench_sg.backends.base import ModelFacts
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.files import MEGABYTE, atomic_write
from promptbench_sg.core.messages import TOKEN_FIELDS, Finish, Response
from promptbench_sg.store.cache import Cache
from promptbench_sg.store.facts import remember_facts
from promptbench_sg.store.keys import SHORTENED, profile_id, without_path

FORMAT = 1
KIND = "promptbench-sg cache"
MAX_BYTES = 4096 * MEGABYTE
MAX_LINE_BYTES = 8 * MEGABYTE
_MAX_COMPRESSION = 500


class _Settings(msgspec.Struct):
    provider: str
    model: str
    parameters: dict[str, Any]


class _ProfileLine(msgspec.Struct):
    profile: str
    settings: _Settings


class _FactsLine(msgspec.Struct):
    model: str
    facts: ModelFacts


class _ResponseLine(msgspec.Struct):
    key: Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{64}\Z")]
    profile: str
    at: int
    response: Response


@dataclass
class MergeCounts:
    added: int = 0
    present: int = 0
    conflicts: list[str] = field(default_factory=list)
    """Keys under which the cache has another answer, which it keeps."""


def export_bundle(cache: Cache, path: Path, keys: Collection[str] | None = None) -> int:
    """Everything, or just `keys`. Gives the number of responses."""
    entries = cache.entries() if keys is None else ((key, cache.entry(key)) for key in sorted(keys))
    profiles: dict[str, Any] = {}
    count = 0
    with atomic_write(path) as raw, gzip.GzipFile("", "wb", 6, raw, mtime=0) as file:

        def write(line: Mapping[str, Any]) -> None:
            file.write(json.dumps(line).encode() + b"\n")

        write({"format": FORMAT, "kind": KIND})
        for key, entry in entries:
            if not entry:
                raise InputError(f"The cache in {cache.folder} lacks responses that the run used.")
            if (profile := entry["profile"]) not in profiles:
                profiles[profile] = _settings_of(cache, profile)
                write({"profile": profile, "settings": _without_path(profiles[profile], "model")})
            write({"key": key, **entry, "response": _without_path(entry["response"], "version")})
            count += 1
        weights = {settings.get("weights") for settings in profiles.values()}
        # Of the weights that one name has stood for, the latest that the bundle has answers from.
        for name, history in cache.notes("model").items():
            if used := [facts for facts in history if facts["weights"] in weights]:
                write({"model": name, "facts": used[-1]})
        write({"entries": count})
    return count


def _settings_of(cache: Cache, profile: str) -> Any:
    if settings := cache.note("profile", profile):
        return settings
    raise InputError(
        f"The cache in {cache.folder} has lost the settings of some responses. To restore them, "
        "repeat their run with --offline. To drop them, run pbsg cache prune -m unknown."
    )


def _without_path(fields: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    return {**fields, name: without_path(fields[name])} if fields.get(name) else fields


def import_bundle(cache: Cache, path: Path) -> MergeCounts:
    for _ in _read(path):  # so that other processes never wait on a file that is then refused
        pass
    report = MergeCounts()
    with cache.transaction():
        for line in _read(path):
            if "settings" in line:
                if cache.note("profile", line["profile"]) is None:
                    cache.set_note("profile", line["profile"], line["settings"])
            elif "facts" in line:
                remember_facts(cache, line["model"], msgspec.convert(line, _FactsLine).facts)
            elif (ours := cache.get(key := line.pop("key"))) is None:
                cache.set_entry(key, line)
                report.added += 1
            elif _answer(ours) == _answer(msgspec.convert(line["response"], Response)):
                report.present += 1
            else:
                report.conflicts.append(key)
    return report


def _answer(response: Response) -> object:
    rounded = [round(value, 3) for value in response.logprobs or ()]
    return response.text, response.finish, rounded, response.steps


def _read(path: Path) -> Iterator[dict[str, Any]]:
    number = 1
    profiles: set[str] = set()
    keys: set[str] = set()
    try:
        lines = _lines(path)
        header = next(lines)
        if header.get("kind") != KIND:
            raise ValueError("this is not a cache bundle")
        if header["format"] != FORMAT:
            raise ValueError(f"its format is {header['format']!r}, and this version reads {FORMAT}")
        while True:
            number += 1
            line = next(lines)
            if "entries" in line:
                if line["entries"] != len(keys) or next(lines, None) is not None:
                    raise ValueError("entries are missing or added")
                return
            _check(line, profiles, keys)
            yield line
    except (StopIteration, EOFError):
        problem = "the file is cut short"
    except (OSError, zlib.error) as error:
        problem = getattr(error, "strerror", None) or "it is damaged, or not a gzipped bundle"
    except ValueError as error:
        problem = f"line {number}: {error}"
    except (TypeError, LookupError, AttributeError, RecursionError, OverflowError):
        problem = f"line {number} is malformed"
    raise InputError(f"Cannot import {path}: {problem}. The cache is unchanged.")


def _lines(path: Path) -> Iterator[Any]:
    limit = min(MAX_BYTES, max(path.stat().st_size * _MAX_COMPRESSION, 2 * MAX_LINE_BYTES))
    if path.stat().st_size > MAX_BYTES:
        raise ValueError("it is larger than the limit")
    with gzip.open(path) as file:
        while line := file.readline(MAX_LINE_BYTES + 1):
            if len(line) > MAX_LINE_BYTES or file.tell() > limit:
                raise ValueError("it unpacks to more than the size limit")
            yield json.loads(line)


def _check(line: dict[str, Any], profiles: set[str], keys: set[str]) -> None:
    if "settings" in line:
        found = msgspec.convert(line, _ProfileLine)
        shortened = found.settings.model.startswith(SHORTENED)
        valid = shortened or profile_id(line["settings"]) == found.profile
        profiles.add(found.profile)
    elif "facts" in line:
        valid = bool(msgspec.convert(line, _FactsLine))
    else:
        entry = msgspec.convert(line, _ResponseLine)
        valid = entry.key not in keys and entry.profile in profiles and _plausible(entry.response)
        keys.add(entry.key)
    if not valid:
        raise ValueError("its content is not valid")


def _plausible(response: Response) -> bool:
    top = [value for _, pairs in response.steps or () for _, value in pairs]
    counts = [getattr(response, name) for name in TOKEN_FIELDS]
    amounts = [x or 0 for x in (response.cost_usd, response.direct_cost_usd, response.seconds)]
    return (
        (response.text is not None or bool(response.logprobs) or response.finish == "too_long")
        and response.finish in get_args(Finish)
        and all(map(math.isfinite, [*(response.logprobs or ()), *top, *amounts]))
        and min(*counts, *amounts, response.shots_used or 0) >= 0
        and min(response.token_counts or [1]) > 0
    )
