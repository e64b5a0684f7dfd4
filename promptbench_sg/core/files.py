"""Reading users' text files as they really save them, and writing ours whole or not at all."""

import codecs
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from promptbench_sg.core.errors import InputError

MEGABYTE = 1 << 20
MAX_SETTINGS_BYTES = MEGABYTE
_MAX_NAME_BYTES = 255

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)


def user_path(written: str | os.PathLike[str]) -> Path:
    """With `~` expanded. What no file system takes is refused here, rather than deep in a run."""
    path = Path(os.path.expanduser(written))
    if "\0" in str(path) or any(len(os.fsencode(part)) > _MAX_NAME_BYTES for part in path.parts):
        raise InputError(f"{str(written)!r:.80} cannot be the name of a file.")
    return path


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            # Python sets aside all that is asked for. Only a pipe or a device outgrows its size.
            parts = [file.read(size)] if size <= limit else []
            while size <= limit and (more := file.read(MEGABYTE)):
                parts.append(more)
                size += len(more)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if size > limit:
        raise InputError(f"{path} is larger than the limit of {limit // MEGABYTE:,} MB.")
    return b"".join(parts)


def decode(content: bytes, where: object, encoding: str | None = None) -> str:
    """UTF-8, UTF-16 or Windows-1252, with or without a byte-order mark."""
    encoding = encoding or _detect(content)
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{where}, line {line}: not valid {encoding} text. Save the file as UTF-8."
        ) from None
    except (LookupError, ValueError):
        raise InputError(f"{where}: unknown encoding {encoding!r}.") from None
    if (position := text.find("\0")) >= 0:
        line = text.count("\n", 0, position) + 1
        raise InputError(f"{where} is not a text file: line {line} holds a NUL character.")
    return text.removeprefix("\ufeff")


def _detect(content: bytes) -> str:
    for mark, encoding in _MARKS:
        if content.startswith(mark):
            return encoding
    even, odd = content[0:2000:2].count(0), content[1:2000:2].count(0)
    # UTF-16 has a zero byte for each ASCII character. One or two are strays in other text.
    if abs(even - odd) > min(2, len(content) // 8):
        return "utf-16-le" if odd > even else "utf-16-be"
    try:
        content.decode()
    except UnicodeDecodeError:
        # Some valid multi-byte text means damaged UTF-8, which Windows-1252 would garble.
        valid = len(re.findall(r"[^\x00-\x7f]", content.decode(errors="ignore")))
        invalid = content.decode(errors="replace").count("\ufffd")
        return "utf-8" if valid >= invalid else "cp1252"
    return "utf-8"


def read_text(path: Path, limit: int = MAX_SETTINGS_BYTES) -> str:
    """A template or settings file, with every kind of line end as a newline."""
    return decode(read_bytes(path, limit), path).replace("\r\n", "\n").replace("\r", "\n")


def read_toml(path: Path) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(read_text(path))
    except ValueError as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None
    except RecursionError:
        raise InputError(f"{path}: nested too deeply.") from None


def parse_json(text: str | bytes, where: object) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise InputError(f"{where}: not valid JSON: {error}") from None
    except RecursionError:
        raise InputError(f"{where}: nested too deeply.") from None


@contextmanager
def atomic_write(path: Path) -> Iterator[IO[bytes]]:
    """The file appears under its name only once it is whole."""
    temporary = path.parent / f".{path.name}.{os.getpid()}.part"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with temporary.open("wb") as file:
                yield file
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None


def user_folder(name: str) -> Path:
    """A folder in the user's cache directory, or under `PBSG_HOME` if that is set."""
    if home := os.environ.get("PBSG_HOME"):
        return Path(home) / name
    import platformdirs

    return platformdirs.user_cache_path("promptbench-sg") / name
