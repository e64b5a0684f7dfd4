"""Published counterparts of a benchmark's items, with labels of their own.

They are Balanced COPA (Kavumba et al., 2019) and BoolQ's contrast set (Gardner et al., 2020).
Neither states a licence, so they are fetched and never shipped.
"""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.files import MEGABYTE, parse_json, read_bytes, user_folder
from promptbench_sg.core.task import Example, Task

FOLDER = "twins"
FEW_HAVE_TWINS = " Only 69 of BoolQ's validation items have twins, so raise --limit or drop it."
_MAX_BYTES = 16 * MEGABYTE
_GITHUB = "https://raw.githubusercontent.com"
_ID_OF_A_MIRROR = 1000

_Twin = tuple[dict[str, str], dict[str, str], str]
"""The fields by which its original is known, the fields in which it differs, and its gold."""


def _copa(content: bytes, path: Path) -> Iterator[_Twin]:
    items = {int(item.attrib["id"]): item for item in ElementTree.fromstring(content)}

    def fields(item: Any) -> dict[str, str]:
        tags = {"premise": "p", "choice1": "a1", "choice2": "a2"}
        return {name: item.find(tag).text.strip() for name, tag in tags.items()}

    for number, item in items.items():
        if (twin := items.get(number + _ID_OF_A_MIRROR)) is not None:
            gold = "choice" + twin.attrib["most-plausible-alternative"]
            yield fields(item), fields(twin) | {"question": twin.attrib["asks-for"]}, gold


def _boolq(content: bytes, path: Path) -> Iterator[_Twin]:
    for row in parse_json(content, path)["data"]:
        for twin in row["perturbed_questions"]:
            question, gold = twin["perturbed_q"].strip(), twin["answer"].strip().lower()
            yield {"question": row["question"]}, {"question": question}, gold


@dataclass(frozen=True)
class _Published:
    url: str
    sha256: str
    read: Callable[[bytes, Path], Iterator[_Twin]]

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


_PUBLISHED = {
    "copa": _Published(
        f"{_GITHUB}/Balanced-COPA/Balanced-COPA/92c2ec6d792b3e43a741d4e94ceb731b25f9a719"
        "/balanced-copa-dev-all.xml",
        "2091dce8a2923b8530804644780ebe01fd1ae30342eb2562a3821786274b5b25",
        _copa,
    ),
    "boolq": _Published(
        f"{_GITHUB}/allenai/contrast-sets/e2b87316ba7b30093bc9ffbc340e6550cab79f67"
        "/BoolQ/boolq_perturbed.json",
        "0b4505e885d99fba40ff3d5a1f70d26839eb444cfe21d07cbf571c52f967c536",
        _boolq,
    ),
}


def has_twins(task: Task) -> bool:
    return bool(task.suite) and task.name in _PUBLISHED


def twins_of(
    task: Task, examples: Sequence[Example], data: Path | None
) -> tuple[dict[str, list[Example]], str]:
    """An original's id -> its twins, and the hash of their file. They are matched by their text."""
    path = _located(_PUBLISHED[task.name], data)
    content = read_bytes(path, _MAX_BYTES)
    by_text = defaultdict(list)
    try:
        twins = list(_PUBLISHED[task.name].read(content, path))
    except (ElementTree.ParseError, LookupError, TypeError, ValueError, AttributeError):
        raise InputError(f"{path} does not have the layout of the published file.") from None
    for original, changes, gold in twins:
        if gold in task.labels and all(changes.values()):  # BoolQ's has a header, and empty rows
            by_text[_letters(original.values())].append((changes, gold))
    names = list(twins[0][0]) if twins else []
    found = {
        example.id: [
            replace(example, fields={**example.fields, **changes}, gold=gold)
            for changes, gold in by_text[_letters(example.fields[name] for name in names)]
        ]
        for example in examples
    }
    return found, hashlib.sha256(content).hexdigest()


def _letters(texts: Iterable[str]) -> str:
    """A key from the texts' letters, in any order, as the files differ in which choice is first."""
    return "|".join(sorted("".join(filter(str.isalnum, text.casefold())) for text in texts))


def _located(published: _Published, data: Path | None) -> Path:
    home = user_folder("data") / FOLDER
    places = [data / FOLDER, data, data.parent / FOLDER] if data else []
    if found := next((x for place in places if (x := place / published.name).is_file()), None):
        return found
    from promptbench_sg.tasks.download import Pin, download_file

    return download_file(Pin(published.url, _MAX_BYTES, published.sha256), home)
