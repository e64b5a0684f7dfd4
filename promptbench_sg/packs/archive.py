"""A pack: one zip from which a run is repeated on another machine. docs/formats.md describes it.

It is someone else's file. Only the members named here are read, each up to a limit, and none is
ever written under a name that the pack gives.
"""

import json
import shutil
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.files import MEGABYTE, atomic_write, parse_json

FORMAT = 1
KIND = "promptbench-sg pack"
DESCRIPTION, RESPONSES, TASKS, RATIONALES = (
    "pack.json",
    "responses.jsonl.gz",
    "tasks.json",
    "rationales",
)
_LIMITS = {DESCRIPTION: 64, RESPONSES: 4096, TASKS: 1024, RATIONALES: 256}
_MAX_COMPRESSION = 500


def is_our_pack(path: Path) -> bool:
    """Rather than any other zip."""
    try:
        with opened(path):
            return True
    except InputError:
        return False


def write(path: Path, description: Mapping[str, Any], members: Mapping[str, Path | bytes]) -> None:
    described = json.dumps({"format": FORMAT, "kind": KIND, **description}, indent=1).encode()
    with atomic_write(path) as raw, zipfile.ZipFile(raw, "w") as archive:
        for name, content in {DESCRIPTION: described, **members}.items():
            # A member's default date is fixed, so the same run always gives the same file.
            info = zipfile.ZipInfo(name)
            info.compress_type = zipfile.ZIP_STORED if name == RESPONSES else zipfile.ZIP_DEFLATED
            with archive.open(info, "w", force_zip64=True) as member:
                if isinstance(content, bytes):
                    member.write(content)
                else:
                    with content.open("rb") as source:
                        shutil.copyfileobj(source, member)


class Pack:
    def __init__(self, path: Path, archive: zipfile.ZipFile) -> None:
        self.path, self._archive = path, archive
        description = self.json(DESCRIPTION) if self.has(DESCRIPTION) else None
        if not isinstance(description, dict) or description.get("kind") != KIND:
            raise InputError(f"{path} is a zip, but not a pack that pbsg pack wrote.")
        if description.get("format") != FORMAT:
            raise InputError(
                f"{path} has format {description.get('format')!r:.20}, and this "
                f"promptbench-sg reads {FORMAT}. Upgrade."
            )
        self.description = description

    def has(self, name: str) -> bool:
        return name in self._archive.namelist()

    def json(self, name: str) -> Any:
        with self._reading(name) as member:
            return parse_json(member.read(), f"{self.path}: {name}")

    def copy(self, name: str, target: Path) -> Path:
        with self._reading(name) as member, target.open("wb") as file:
            shutil.copyfileobj(member, file)
        return target

    @contextmanager
    def _reading(self, name: str) -> Iterator[Any]:
        if not self.has(name):
            raise InputError(f"{self.path} is damaged: it lacks {name}.")
        info = self._archive.getinfo(name)
        plausible = max(info.compress_size * _MAX_COMPRESSION, 16 * MEGABYTE)
        # Reading stops at the size that the zip states, so that size can be trusted.
        if info.file_size > min(_LIMITS[name] * MEGABYTE, plausible):
            raise InputError(f"{self.path}: {name} unpacks to more than the size limit.")
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"{self.path}: {name} is compressed in a way that packs are not.")
        with _reporting(self.path), self._archive.open(info) as member:
            yield member


@contextmanager
def opened(path: Path) -> Iterator[Pack]:
    with _reporting(path):
        archive = zipfile.ZipFile(path)
    with archive:
        yield Pack(path, archive)


@contextmanager
def _reporting(path: Path) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, NotImplementedError) as error:
        raise InputError(f"{path} is damaged or cut short: {error}.") from None
