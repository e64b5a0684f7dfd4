"""A list that is kept on disk, so that memory does not grow with the rows."""

import pickle
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile, gettempdir
from typing import Generic, TypeVar

from promptbench_sg.core.errors import InputError

T = TypeVar("T")


class Spool(Generic[T]):
    """Rows on disk, in a file with no name: nobody else can write to it, and none is left over."""

    def __init__(self, folder: Path | None) -> None:
        self._folder, self._starts, self._end = folder, list[int](), 0
        self.count = 0
        with self._reporting():
            self._file = TemporaryFile(dir=folder)  # noqa: SIM115

    def close(self) -> None:
        with suppress(OSError):  # a full disk has been reported already
            self._file.close()

    def extend(self, members: Sequence[T]) -> None:
        with self._reporting():
            self._file.seek(self._end)
            pickle.dump(members, self._file, pickle.HIGHEST_PROTOCOL)
            self._file.flush()
        self._starts.append(self._end)
        self._end, self.count = self._file.tell(), self.count + len(members)

    def __iter__(self) -> Iterator[T]:
        for start in self._starts:
            self._file.seek(start)
            yield from pickle.load(self._file)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            folder = self._folder or gettempdir()
            raise InputError(f"Cannot write in {folder}: {error.strerror}.") from None
