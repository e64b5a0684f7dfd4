"""A text file in blocks of whole lines, so that a large one is never held whole."""

import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from pathlib import Path

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.files import MEGABYTE, decode_text
from promptbench_sg.tasks.own.limits import MAX_FILE_BYTES


@dataclass(frozen=True)
class Text:
    """A file's text, which can be gone through more than once. Every line end is a newline."""

    blocks: Callable[[], Iterable[str]]

    @classmethod
    def of(cls, text: str) -> "Text":
        return cls(lambda: [text])

    @cached_property
    def start(self) -> str:
        """Enough to tell its layout by."""
        return next(iter(self.blocks()), "")[:MEGABYTE]

    def lines(self) -> Iterator[str]:
        """Each line with its newline."""
        return chain.from_iterable(map(io.StringIO, self.blocks()))

    def numbered(self) -> Iterator[tuple[int, str]]:
        """Each line without its newline, after its number."""
        return enumerate((line.removesuffix("\n") for line in self.lines()), 1)

    def after(self, characters: int) -> "Text":
        """The text without that much of its start."""
        return Text(lambda: (x if n else x[characters:] for n, x in enumerate(self.blocks())))


def open_text(path: Path, named_encoding: str) -> tuple[Text, tuple[str, ...]]:
    """A file's text, and the warnings about its encoding."""
    sample = _first_block_beyond_utf8(path) or b"text"  # for no bytes, any encoding would pass
    decoded = decode_text(sample, path, named_encoding)
    return Text(partial(_blocks, path, decoded.encoding)), decoded.warnings


def _first_block_beyond_utf8(path: Path) -> bytes:
    """The first block that is not UTF-8. It is empty if all of the file is."""
    with path.open("rb") as file:
        while block := file.read(MEGABYTE):
            if b"\0" in block:  # UTF-16, perhaps, whose last character must not be cut in two
                is_cut = len(block) == MEGABYTE and any(0xD8 <= x <= 0xDB for x in block[-2:])
                return block + file.read(2 * is_cut)
            block += file.readline(MAX_FILE_BYTES)
            try:
                block.decode()
            except UnicodeDecodeError:
                return block
    return b""


def _blocks(path: Path, encoding: str) -> Iterator[str]:
    lines = 0
    with path.open(encoding=encoding) as file:
        try:
            while block := file.read(MEGABYTE) + file.readline(MAX_FILE_BYTES):
                if len(block) > MAX_FILE_BYTES:
                    raise InputError(f"{path} has a line of over {MAX_FILE_BYTES // MEGABYTE} MB.")
                if (position := block.find("\0")) >= 0:
                    line = lines + block.count("\n", 0, position) + 1
                    raise InputError(f"{path}, line {line} holds a NUL character. Remove it.")
                yield block if lines else block.removeprefix("\ufeff")
                lines += block.count("\n")
        except UnicodeError:
            raise InputError(
                f"{path}, after line {lines}: not valid {encoding} text. Save the file as UTF-8."
            ) from None
