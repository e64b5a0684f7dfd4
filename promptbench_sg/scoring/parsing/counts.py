"""Tell the number that answers "how many?" from the others in a reply."""

import re

NUMBER_WORDS = (
    "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven",
    "twelve",
)  # fmt: skip

# What follows a colon or a bracket only breaks the total down: "3 fruits (2 pears and a plum)".
_ANOTHER_COUNT = re.compile(rf"[^:(]*?(?:\d|\b(?:{'|'.join(NUMBER_WORDS[1:])}|and an?)\b)", re.I)
_IS_PART = re.compile(r"(?:\band|\n) ?\Z")
_LIST_ITEM = re.compile(r"^(\d)[.)] \S", re.MULTILINE)


def is_total(text: str, start: int, end: int) -> bool:
    """Tell whether the count at text[start:end] is the last one, and not an entry of a list."""
    before = text[max(0, start - 20) : start]
    if before.lower().endswith(("answer is ", "answer: ")):
        return True
    return not _IS_PART.search(before) and not _ANOTHER_COUNT.match(text, end)


def list_numbers(text: str) -> set[int]:
    """Return the positions of the numbers of a numbered list, which has to count from 1."""
    items = list(_LIST_ITEM.finditer(text))
    numbers = [item[1] for item in items]
    if "1" not in numbers:
        return set()
    return {item.start() for item in items[numbers.index("1") :]}
