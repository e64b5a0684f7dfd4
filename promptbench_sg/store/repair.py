"""`pbsg cache repair`: a new cache from all that can be read of a damaged one."""

import shutil
import tempfile
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from promptbench_sg.core.errors import InputError
from promptbench_sg.store.cache import DATABASE, Cache, CacheError
from promptbench_sg.store.sqlite_pages import readable_rows

_COLUMNS_OF_AN_ENTRY = 12


@dataclass(frozen=True)
class Repair:
    responses: int
    lost: int | None
    """Entries of any kind. None if the count of them is lost too."""
    original: Path
    """The folder that now holds the damaged file."""


def repair(folder: Path) -> Repair:
    if not (folder / DATABASE).is_file():
        raise InputError(f"There is no cache in {folder}.")
    try:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            with Cache(Path(scratch)) as fresh:
                lost = _copy_entries(folder / DATABASE, fresh)
                responses = sum(1 for _ in fresh.entries())
            stamp = f"before-repair-{datetime.now():%Y-%m-%d}-"
            original = Path(tempfile.mkdtemp(prefix=stamp, dir=folder))
            for path in folder.glob(f"{DATABASE}*"):
                path.rename(original / path.name)
            shutil.copymode(original / DATABASE, Path(scratch, DATABASE))
            Path(scratch, DATABASE).rename(folder / DATABASE)
    except OSError as error:
        raise CacheError(f"The cache in {folder} cannot be repaired: {error.strerror}.") from None
    return Repair(responses, lost, original)


def _copy_entries(database: Path, fresh: Cache) -> int | None:
    """Gives how many were lost, by the count that diskcache keeps among its settings."""
    saved, count = set(), None
    with fresh.transaction():
        for row in readable_rows(database):
            match row:
                case [b"count", int(number)]:
                    count = number
                case [_, bytes(key), *_, bytes(text)] if len(row) == _COLUMNS_OF_AN_ENTRY:
                    if fresh.restore(key.decode(errors="replace"), text):
                        saved.add(key)
    return None if count is None else max(count - len(saved), 0)
