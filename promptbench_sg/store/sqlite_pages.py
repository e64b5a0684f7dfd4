"""Reading the rows of a damaged SQLite file, page by page.

SQLite reaches a row through the pages above it, so one bad page can hide them all. Each page of
rows can be read by itself, though. The layout is at https://www.sqlite.org/fileformat.html.
"""

import struct
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO

Row = list[int | bytes | None]

_PAGE_BYTES = 4096  # SQLite's default, which the cache keeps
_PAGE_OF_ROWS = 0x0D
_LOG_HEADER_BYTES, _FRAME_HEADER_BYTES = 32, 24
_MOST_IN_A_CELL = _PAGE_BYTES - 35
_LEAST_IN_A_CELL = (_PAGE_BYTES - 12) * 32 // 255 - 23
_BYTES_OF_TYPE = (0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0)


def readable_rows(database: Path) -> Iterator[Row]:
    """The rows of all its tables, in no order. Text comes as bytes, and a float as None."""
    with ExitStack() as files:
        file: BinaryIO = files.enter_context(database.open("rb"))
        count = -(-database.stat().st_size // _PAGE_BYTES)
        places = {n + 1: (file, n * _PAGE_BYTES) for n in range(count)}
        if (log := database.with_name(f"{database.name}-wal")).exists():
            places |= _newer_pages(files.enter_context(log.open("rb")))
        pages = _Pages(places)
        for number in places:
            yield from pages.rows_on(number)


def _newer_pages(log: BinaryIO) -> dict[int, tuple[BinaryIO, int]]:
    """The write-ahead log holds the latest replies, if a process was killed."""
    places = {}
    salt = log.read(_LOG_HEADER_BYTES)[16:24]
    while len(header := log.read(_FRAME_HEADER_BYTES)) == _FRAME_HEADER_BYTES:
        if header[8:16] == salt:  # other frames are left over from an earlier log
            places[int.from_bytes(header[:4])] = log, log.tell()
        log.seek(_PAGE_BYTES, 1)
    return places


class _Pages:
    def __init__(self, places: dict[int, tuple[BinaryIO, int]]) -> None:
        self._places = places

    def rows_on(self, number: int) -> Iterator[Row]:
        page = self._read(number)
        if page[0] != _PAGE_OF_ROWS:
            return
        for cell in range(min(int.from_bytes(page[3:5]), _PAGE_BYTES // 4)):
            with suppress(LookupError):
                yield _columns(self._record(page, struct.unpack_from(">H", page, 8 + 2 * cell)[0]))

    def _read(self, number: int) -> bytes:
        file, offset = self._places[number]
        file.seek(offset)
        return file.read(_PAGE_BYTES).ljust(_PAGE_BYTES, b"\0")

    def _record(self, page: bytes, at: int) -> bytes:
        size, at = _varint(page, at)
        _, at = _varint(page, at)  # the row's id
        if size <= _MOST_IN_A_CELL:
            return page[at : at + size]
        here = _LEAST_IN_A_CELL + (size - _LEAST_IN_A_CELL) % (_PAGE_BYTES - 4)
        here = here if here <= _MOST_IN_A_CELL else _LEAST_IN_A_CELL
        record = bytearray(page[at : at + here])
        following, seen = int.from_bytes(page[at + here : at + here + 4]), set()
        while len(record) < size and following not in seen:
            seen.add(following)
            page = self._read(following)
            record += page[4:]
            following = int.from_bytes(page[:4])
        return bytes(record[:size])


def _columns(record: bytes) -> Row:
    header_end, at = _varint(record, 0)
    start = header_end
    row: Row = []
    while at < header_end:
        kind, at = _varint(record, at)
        size = _BYTES_OF_TYPE[kind] if kind < len(_BYTES_OF_TYPE) else (kind - 12) // 2
        content, start = record[start : start + size], start + size
        if kind >= len(_BYTES_OF_TYPE):
            row.append(content)
        elif 1 <= kind <= 6:
            row.append(int.from_bytes(content, signed=True))
        else:
            row.append({8: 0, 9: 1}.get(kind))
    return row


def _varint(content: bytes, at: int) -> tuple[int, int]:
    """Its value, and where it ends."""
    value = 0
    for end in range(at, at + 8):
        value = value << 7 | content[end] & 0x7F
        if content[end] < 0x80:
            return value, end + 1
    return value << 8 | content[at + 8], at + 9
