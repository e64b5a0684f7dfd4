"""What `-o` may replace: our earlier output, another file under `--force`, and never a store."""

import re
from collections.abc import Callable
from pathlib import Path

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.files import MEGABYTE
from promptbench_sg.store.cache import DATABASE
from promptbench_sg.store.folder import FILES, MANIFEST

IsOurs = Callable[[Path], bool]
"""Whether a file is what the same command writes."""

_MOST_READ = 16 * MEGABYTE


def check_output(path: Path, is_ours: IsOurs, force: bool) -> None:
    """Raises InputError if writing there would lose something."""
    for place in (path.absolute(), path.resolve()):
        name, folder = place.name.lower(), place.parent
        if name.startswith(DATABASE) and (folder / DATABASE).exists():
            raise InputError(f"{path} is the cache itself. Name another file.")
        if name in FILES and (folder / MANIFEST).exists():
            raise InputError(f"{path} is part of a run. Name another file.")
    if not path.exists():
        return
    if not path.is_file():
        raise InputError(f"{path} exists, and is not a file. Name another.")
    if not force and path.stat().st_size and not is_ours(path):
        raise InputError(
            f"{path} exists, and is not an earlier output of this command. Name another file, or "
            "add --force to replace it."
        )


def looks_like(opening: bytes, ending: bytes = b"") -> IsOurs:
    """A test for files that begin, and perhaps end, with what these regular expressions match."""

    def is_ours(path: Path) -> bool:
        with path.open("rb") as file:
            start = file.read(_MOST_READ).replace(b"\r\n", b"\n")
            file.seek(max(path.stat().st_size - 2000, 0))
            end = file.read().replace(b"\r\n", b"\n")
        return bool(re.match(opening, start) and re.search(rb"(?:%s)\Z" % ending, end))

    return is_ours
