"""Telling a refusal of the set-up from one of an item, by how many items meet it.

Providers word both kinds as they like. But if different items get the same refusal while none
gets a reply, it concerns every request. Where the cache has replies, those items may just be the
ones that were refused before, and `probe.py` settles the matter.
"""

import re
from collections import defaultdict

from promptbench_sg.backends.base import Fault

_ITEMS_IF_IT_NAMES_A_PARAMETER, _ITEMS_OTHERWISE = 3, 5
_ID_OR_COUNT = re.compile(r"\w*\d\w*")


def is_ambiguous(fault: Fault) -> bool:
    """Whether it could be about one item, or about all of them."""
    if fault.kind == "item":
        return fault.status is not None and not fault.param
    return fault.kind == "setup" and fault.guessed


class Refusals:
    def __init__(self) -> None:
        self._met_by: dict[tuple[str, str], set[str]] = defaultdict(set)
        """(a profile, a cause) -> the keys of the requests that were refused for it."""
        self.cleared: set[str] = set()
        """The profiles whose refusals are the items' own, as a reply in this run has shown."""
        self.suspected: dict[str, Fault] = {}
        """A profile with cached replies -> the fault that stops the model, if a probe meets it."""

    def note(self, profile: str, key: str, fault: Fault) -> None:
        self._met_by[profile, _cause(fault)].add(key)

    def of_the_setup(self, profile: str, fault: Fault, requests: int) -> Fault | None:
        """The fault that stops the model, once enough of its `requests` have met this one."""
        items = len(self._met_by[profile, _cause(fault)])
        enough = _ITEMS_OTHERWISE if fault.kind == "item" else _ITEMS_IF_IT_NAMES_A_PARAMETER
        if items < max(min(enough, requests), _ITEMS_IF_IT_NAMES_A_PARAMETER):
            return None
        if fault.kind == "setup":
            return fault
        return Fault(
            "setup", f"{items} different items were refused alike, and none taken: {fault}"
        )


def _cause(fault: Fault) -> str:
    return fault.param or _ID_OR_COUNT.sub("", str(fault))
