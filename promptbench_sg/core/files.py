"""Reading users' text files as they really save them, and writing ours whole or not at all."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from promptbench_sg.core.errors import InputError

MEGABYTE = 1 << 20
MAX_SETTINGS_BYTES = MEGABYTE
_MAX_NAME_BYTES = 255
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252"]
"""Those that we document. Left to choose among all, the library misreads short files."""
_ENCODING_ADVICE = (
    'Save it as UTF-8. For your own data, a task file can name the code page: encoding = "cp1251".'
)


def user_path(written: str | os.PathLike[str]) -> Path:
    """The path that a user wrote.

    With `~` expanded. What no file system takes is refused here, rather than deep in a run.
    """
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


@dataclass(frozen=True, slots=True)
class Decoded:
    text: str
    encoding: str
    warnings: tuple[str, ...] = ()


def decode_text(content: bytes, where: object, encoding: str | None = None) -> Decoded:
    """A file's text, in the encoding that the user named, or else UTF-8, UTF-16 or Windows-1252."""
    decoded = _decode_as(encoding, content, where) if encoding else _decode_unnamed(content, where)
    if (position := decoded.text.find("\0")) >= 0:
        line = decoded.text.count("\n", 0, position) + 1
        raise InputError(f"{where} is not a text file: line {line} holds a NUL character.")
    return decoded


def _decode_as(encoding: str, content: bytes, where: object) -> Decoded:
    try:
        return Decoded(content.decode(encoding).removeprefix("\ufeff"), encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{where}, line {line}: not valid {encoding} text. Save the file as UTF-8."
        ) from None
    except (LookupError, ValueError):
        raise InputError(f"{where}: unknown encoding {encoding!r}.") from None


def _decode_unnamed(content: bytes, where: object) -> Decoded:
    # UTF-8 text is not put to a guess: the library takes some real files of it for Windows-1252.
    if b"\0" not in content:
        with suppress(UnicodeDecodeError):
            return Decoded(content.decode("utf-8-sig"), "utf_8")
    from charset_normalizer import from_bytes

    # At the default threshold, a short file with many accents or symbols counts as no text.
    match = from_bytes(content, cp_isolation=_ENCODINGS, threshold=1.0).best()
    if match is None:
        raise InputError(
            f"{where} is not text, or its `encoding` is none of UTF-8, UTF-16 and Windows-1252: "
            f"it reads {_sample(content.decode('cp1252', 'replace'))!r}. {_ENCODING_ADVICE}"
        )
    text = str(match).removeprefix("\ufeff")
    if match.encoding.startswith("utf"):
        return Decoded(text, match.encoding)
    warning = (
        f"{where} is not Unicode text, and was read as Windows-1252: {_sample(text)!r}. "
        f"If that is garbled, it has another `encoding`. {_ENCODING_ADVICE}"
    )
    return Decoded(text, match.encoding, (warning,))


def _sample(text: str) -> str:
    """The first passage that another code page would read differently."""
    found = re.search(r"[^\x00-\x7f].{0,40}", text)
    start, end = found.span() if found else (0, 60)
    return text[max(start - 20, text.rfind("\n", 0, start) + 1) : end].strip()


def decode(content: bytes, where: object) -> str:
    """The text of a file that has no place in a run's warnings, so that they are logged at once."""
    decoded = decode_text(content, where)
    for warning in decoded.warnings:
        import logging

        logging.getLogger("promptbench_sg").warning(warning)
    return decoded.text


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
    temporary = path.parent / f".{path.name}.{os.urandom(8).hex()}.part"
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
        return user_path(home) / name
    import platformdirs

    return platformdirs.user_cache_path("promptbench-sg") / name


def is_zip(path: Path) -> bool:
    """Whether the file begins as a zip does, so that one which is cut short is still known."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"PK\x03\x04"
