"""Fetching a benchmark: the official archive by its pinned hash, else the Hub's pinned revision."""

import os
import shutil
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit

import pooch
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.files import MEGABYTE, atomic_write
from promptbench_sg.core.model_spec import check_url, public_url
from promptbench_sg.tasks.official import pins
from promptbench_sg.tasks.source import Source

_HUB_REPOSITORIES = {
    "superglue": "aps/super_glue/resolve/3de24cf8022e94f4ee4b9d55a6f539891524d646",
    "glue": "nyu-mll/glue/resolve/bcdcba79d07bc864c1c254ccfcedcce55bcc9a8c",
}
_MAX_UNPINNED_BYTES = 512 * MEGABYTE
_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class Pin:
    url: str
    bytes: int = _MAX_UNPINNED_BYTES
    sha256: str | None = None

    @property
    def name(self) -> str:
        return urlsplit(self.url).path.rpartition("/")[2]


class _FetchError(Exception):
    pass


def download(source: Source, split: str, root: Path) -> Path:
    official = [Pin(**pin) for pin in pins()["official"][f"{source.suite}/{source.folder}"]]
    suite = root / source.suite
    try:
        files = [_fetch(pin, _mirrored(pin, source.suite), suite / pin.name) for pin in official]
        _unpack(files, source, suite / source.folder)
        return suite / source.folder / source.files[split]
    except _FetchError as official_failure:
        try:
            return _from_hub(source, split, suite)
        except (_FetchError, InputError) as hub_failure:
            wanted = "; ".join(f"fetch {p.url} and save it as {suite / p.name}" for p in official)
            raise InputError(
                f"Could not download {source.folder}: {official_failure}. The Hugging Face Hub's "
                f"copy failed too: {str(hub_failure).rstrip('.')}.\nTo go on, {wanted}. "
                "Or set PBSG_DATA_MIRROR, or point --data at a folder that has the data."
            ) from None


def download_file(pin: Pin, folder: Path) -> Path:
    """Download a file that is in no archive. A mirror has it in a folder of the same name."""
    try:
        return _fetch(pin, _mirrored(pin, folder.name), folder / pin.name)
    except _FetchError as failure:
        raise InputError(
            f"Could not download {pin.name}: {failure}.\nTo go on, fetch {pin.url} and save it in "
            f"{folder}, or in {folder.name}/ under --data."
        ) from None


def _mirrored(pin: Pin, folder: str) -> list[str]:
    mirror = os.environ.get("PBSG_DATA_MIRROR")
    if not mirror:
        return [pin.url]
    base = check_url(mirror, "PBSG_DATA_MIRROR").rstrip("/")
    # Both suites have an RTE.zip, so a mirror of both needs a folder for each.
    return [f"{base}/{folder}/{pin.name}", f"{base}/{pin.name}"]


def _from_hub(source: Source, split: str, suite: Path) -> Path:
    from promptbench_sg.tasks.own.formats.columnar import read_table

    name = source.hub_file(split)
    endpoint = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
    url = f"{endpoint}/datasets/{_HUB_REPOSITORIES[source.suite]}/{name}"
    known = pins()["hub"].get(f"{source.suite}/{name}")
    pin = Pin(url, int(known["bytes"]), known["sha256"]) if known else Pin(url)
    path = _fetch(pin, [url], suite / name)
    try:
        read_table(path)
    except InputError:
        path.unlink()  # kept, it would hide the official archive from every later run
        raise
    return path


def _fetch(pin: Pin, urls: list[str], target: Path) -> Path:
    """pooch keeps a file that is already there, and never one with the wrong hash."""
    log = pooch.get_logger()
    level, failures = log.level, []
    log.setLevel("WARNING")  # it would print a mirror's address with its password
    try:
        for url in urls:
            try:
                stream = partial(_stream, pin)
                pooch.retrieve(url, pin.sha256, target.name, target.parent, downloader=stream)
                return target
            except (OSError, ValueError) as error:
                failures.append(f"{public_url(url)}: {_reason(error)}")
    finally:
        log.setLevel(level)
    raise _FetchError("; ".join(failures))


def _reason(error: Exception) -> str:
    """Why a download failed, in our own words, since those of `requests` repeat the address."""
    if (response := getattr(error, "response", None)) is not None:
        return f"HTTP {response.status_code} {response.reason}"
    if not isinstance(error, OSError):
        return "its size or sha256 is not the official file's"
    cause: BaseException | None = error
    while cause and not getattr(cause, "strerror", None):
        cause = cause.__context__
    return getattr(cause, "strerror", type(error).__name__)


@dataclass
class _LimitedFile:
    """pooch has no limit on size, but writes to any file that it is given."""

    file: IO[bytes]
    limit: int
    advance: Callable[[int], None]

    def write(self, block: bytes) -> None:
        if self.file.tell() + len(block) > self.limit:
            raise ValueError("too large")
        self.advance(self.file.write(block))

    def flush(self) -> None:
        self.file.flush()


def _stream(pin: Pin, url: str, temporary: str, _registry: object) -> None:
    console = Console(stderr=True)
    columns = TextColumn(pin.name), BarColumn(), DownloadColumn(), TimeRemainingColumn()
    with Progress(*columns, console=console, transient=True) as bar, open(temporary, "wb") as file:
        task = bar.add_task("", total=pin.bytes if pin.sha256 else None)
        get = pooch.HTTPDownloader(chunk_size=1 << 16, timeout=_TIMEOUT_SECONDS)
        get(url, _LimitedFile(file, pin.bytes, partial(bar.advance, task)), None)


def _unpack(files: list[Path], source: Source, folder: Path) -> None:
    if source.folder == "MRPC":
        _split_mrpc(files, folder)
    elif files[0].suffix == ".zip":
        # Only the members that we name are written, and the archive's hash is already checked.
        with zipfile.ZipFile(files[0]) as archive:
            members = {Path(name).name: name for name in archive.namelist()}
            for name in source.files.values():
                with archive.open(members[name]) as member, atomic_write(folder / name) as file:
                    shutil.copyfileobj(member, file)
    else:
        with atomic_write(folder / files[0].name) as file:
            file.write(files[0].read_bytes())


def _split_mrpc(files: list[Path], folder: Path) -> None:
    """MRPC has no archive: its validation split is the training rows with the listed ids."""
    dev_ids, (header, *train), test = (path.read_bytes().splitlines() for path in files)
    held_out = {tuple(line.split()) for line in dev_ids}
    splits = {"train.tsv": [header], "dev.tsv": [header], "test.tsv": test}
    for line in train:
        splits["dev.tsv" if tuple(line.split(b"\t")[1:3]) in held_out else "train.tsv"].append(line)
    for name, lines in splits.items():
        with atomic_write(folder / name) as file:
            file.write(b"\n".join(lines) + b"\n")
