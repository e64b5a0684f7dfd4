"""Inspect's log files: the parts that we read, from a `.json` file or a `.eval` archive."""

import hashlib
import io
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.files import MEGABYTE, parse_json, read_bytes
from promptbench_sg.core.frozen import checked
from promptbench_sg.importing.logs.log import MAX_FILE_BYTES, MAX_ITEMS

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

_MAX_SAMPLE_BYTES = 256 * MEGABYTE
_MAX_UNPACKED_BYTES = 8 * MAX_FILE_BYTES
"""The samples are unpacked one by one, and most of each is a transcript that we drop."""


class Part(msgspec.Struct):
    type: str
    text: str = ""
    reasoning: str = ""
    redacted: bool = False


class Message(msgspec.Struct):
    role: str
    content: str | list[Part]
    source: str | None = None


class Token(msgspec.Struct):
    token: str
    logprob: float
    top_logprobs: list["Token"] | None = None


class Tokens(msgspec.Struct):
    content: list[Token]


class Choice(msgspec.Struct):
    message: Message
    stop_reason: str | None = None
    logprobs: Tokens | None = None


class Usage(msgspec.Struct):
    input_tokens: int = 0
    output_tokens: int = 0
    input_tokens_cache_read: int | None = None
    input_tokens_cache_write: int | None = None
    reasoning_tokens: int | None = None
    total_cost: float | None = None


class Output(msgspec.Struct):
    model: str = ""
    choices: list[Choice] = []
    usage: Usage | None = None
    time: float | None = None


class Score(msgspec.Struct):
    value: Any
    answer: str | None = None


class Failure(msgspec.Struct):
    message: str = ""


class Sample(msgspec.Struct):
    id: int | str
    input: str | list[Message]
    target: str | list[str] = ""
    epoch: int = 1
    choices: list[str] | None = None
    messages: list[Message] = []
    output: Output = msgspec.field(default_factory=Output)
    scores: dict[str, Score] | None = None
    metadata: dict[str, Any] | None = None
    model_usage: dict[str, Usage] = {}
    working_time: float | None = None
    error: Failure | None = None
    attachments: dict[str, str] = {}


class Dataset(msgspec.Struct):
    name: str | None = None
    location: str | None = None
    samples: int | None = None


class Spec(msgspec.Struct):
    task: str
    model: str
    created: str = ""
    task_args: dict[str, Any] = {}
    dataset: Dataset = msgspec.field(default_factory=Dataset)
    model_generate_config: dict[str, Any] = {}
    packages: dict[str, str] = {}


class Figure(msgspec.Struct):
    value: float | None = None


class Scorer(msgspec.Struct):
    name: str
    scorer: str = ""
    metrics: dict[str, Figure] = {}


class Results(msgspec.Struct):
    scores: list[Scorer] = []


class Plan(msgspec.Struct):
    config: dict[str, Any] = {}


class Stats(msgspec.Struct):
    completed_at: str = ""


class File(msgspec.Struct):
    eval: Spec
    status: str = "started"
    plan: Plan = msgspec.field(default_factory=Plan)
    results: Results | None = None
    stats: Stats = msgspec.field(default_factory=Stats)
    samples: list[Sample] | None = None


def read_file(path: Path) -> tuple[File, str]:
    """What a log's file holds, and its hash."""
    content = read_bytes(path, MAX_FILE_BYTES)
    sha256 = hashlib.sha256(content).hexdigest()
    if not content.startswith(b"PK"):
        return checked(parse_json(content, path), File, path), sha256
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return _unpacked(archive, path), sha256
    except (zipfile.BadZipFile, zlib.error, ZstdError, EOFError, RuntimeError, ValueError) as error:
        raise InputError(f"Cannot read {path} as a log of Inspect's: {error}.") from None


def _unpacked(archive: zipfile.ZipFile, path: Path) -> File:
    members = {each.filename: each for each in archive.infolist()}  # a retry comes later
    # Only a run that has ended has a header.
    header = next((name for name in ("header.json", "_journal/start.json") if name in members), "")
    if not header:
        raise InputError(f"{path} is not a log of Inspect's: it has no header.json.")
    names = [x for x in members if x.startswith("samples/") and x.endswith(".json")]
    sizes = [members[name].file_size for name in (header, *names)]
    if len(names) > MAX_ITEMS or max(sizes) > _MAX_SAMPLE_BYTES or sum(sizes) > _MAX_UNPACKED_BYTES:
        raise InputError(
            f"{path} is over the limit of {MAX_ITEMS:,} samples, of "
            f"{_MAX_SAMPLE_BYTES // MEGABYTE} MB for one, or of "
            f"{_MAX_UNPACKED_BYTES // MEGABYTE:,} MB for all."
        )

    def parsed(name: str) -> Any:
        with archive.open(members[name]) as file:
            return parse_json(file.read(members[name].file_size), f"{path}: {name}")

    def samples() -> Iterator[Sample]:
        for name in names:
            yield _with_attachments_used(checked(parsed(name), Sample, f"{path}: {name}"))

    log = checked(parsed(header), File, path)
    log.samples = list(samples())
    return log


def _with_attachments_used(sample: Sample) -> Sample:
    """The sample with only the attachments that we read. Most would only fill the memory."""
    used = repr((sample.input, sample.messages, sample.output))
    sample.attachments = {key: text for key, text in sample.attachments.items() if key in used}
    return sample
