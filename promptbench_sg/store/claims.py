"""Claims on cache keys, so that processes that share a cache buy each reply once.

A claim is a lock on one byte of an empty file, at an offset that the key gives. It costs no write,
and the operating system drops it when its process dies.
"""

import errno
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import ClassVar

_HELD_ELSEWHERE = (errno.EACCES, errno.EAGAIN)
_HEX_DIGITS_OF_AN_OFFSET = 12


class Claims:
    """One for each cache in a process, since locks do not keep a process's own threads apart."""

    _open: ClassVar[dict[Path, "Claims"]] = {}
    _mutex = threading.Lock()

    def __init__(self, path: Path) -> None:
        self._held: set[str] = set()
        self._users = 0
        self._file: int | None = None
        with suppress(OSError):  # without claims, the worst is that a reply is bought twice
            self._file = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)

    @classmethod
    @contextmanager
    def on(cls, folder: Path) -> Iterator["Claims"]:
        path = folder.resolve() / "claims.lock"
        with cls._mutex:
            claims = cls._open[path] = cls._open.get(path) or cls(path)
            claims._users += 1
        try:
            yield claims
        finally:
            with cls._mutex:
                claims._users -= 1
                if not claims._users:
                    del cls._open[path]
                    if claims._file is not None:
                        os.close(claims._file)

    def take(self, key: str) -> bool:
        """Claim a key. It gives False if someone else has it."""
        with self._mutex:
            if key in self._held or not self._set(key, locked=True):
                return False
            self._held.add(key)
            return True

    def release(self, key: str) -> None:
        with self._mutex:
            self._set(key, locked=False)
            self._held.discard(key)

    def _set(self, key: str, locked: bool) -> bool:
        try:
            if self._file is not None:
                _lock(self._file, int(key[:_HEX_DIGITS_OF_AN_OFFSET], 16), locked)
        except OSError as error:
            return error.errno not in _HELD_ELSEWHERE  # some file systems have no locks
        return True


if sys.platform == "win32":
    import msvcrt

    def _lock(file: int, offset: int, locked: bool) -> None:
        os.lseek(file, offset, os.SEEK_SET)
        msvcrt.locking(file, msvcrt.LK_NBLCK if locked else msvcrt.LK_UNLCK, 1)

else:
    import fcntl

    def _lock(file: int, offset: int, locked: bool) -> None:
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB if locked else fcntl.LOCK_UN, 1, offset)
