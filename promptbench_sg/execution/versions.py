"""Keeping each score to one version of its model.

A name can come to stand for another model, so a cache can hold replies of several versions under
one name. A run scores the version whose replies came first, and stops at a reply of any other.
"""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field

from promptbench_sg.backends.base import Backend
from promptbench_sg.backends.function import FunctionBackend
from promptbench_sg.core.messages import Response
from promptbench_sg.core.text import listed
from promptbench_sg.store.cache import Cache
from promptbench_sg.store.keys import without_path

_TAG_OF_A_VERSION = "version="


@dataclass
class Versions:
    """The versions that one model's replies have reported in a run."""

    scored: str | None = None
    others: dict[str, int] = field(default_factory=dict)
    """Each of the others -> when its last reply was bought."""

    def choose(self, replies: Iterable[tuple[int, str | None]]) -> None:
        """Take the version of the earliest cached reply.

        Each is (when it was bought, its version).
        """
        if self.scored is None:
            self.scored = min((each for each in replies if each[1]), default=(0, None))[1]

    def admit(self, version: str | None, bought_at: int) -> bool:
        """Whether a reply may be scored."""
        self.scored = self.scored or version
        if not (version and self.scored) or is_same(version, self.scored):
            return True
        self.others[version] = max(bought_at, self.others.get(version, 0))
        return False

    def way_on(self, last_scored_at: int, tag: str | None, among_others: bool) -> str:
        """What happened, and how to get a whole score. `tag` is the run's own cache tag."""
        newest = max(self.others, key=lambda version: (self.others[version], version))
        if self.scored and last_scored_at > self.others[newest]:
            newest = self.scored
        new_tag = shlex.quote(",".join(filter(None, [tag, _TAG_OF_A_VERSION + newest])))
        alone = " The tag asks the other models again too, unless you run this one alone."
        return (
            f"It has answered as {self.scored} and as {listed(sorted(self.others))}, and a score "
            f"never mixes versions. To score {newest}, run online with --cache-tag {new_tag} and "
            f"another --out, if you gave one. That reuses its replies.{alone * among_others} If "
            "these are names for one model, as on some gateways, put ,any_version=true after it."
        )


def keep_to_one_code(backend: Backend, cache: Cache, cached: Iterable[Response]) -> None:
    """Gives a function's replies one version for as long as its code stays, or else refuses it."""
    if isinstance(backend, FunctionBackend) and backend.code:
        known = cache.note("code", backend.spec.name) or {}
        backend.settle_version({each.version for each in cached if each.version}, known)
        cache.remember("code", backend.spec.name, known | {backend.code: backend.version})


def is_same(version: str, other: str) -> bool:
    """A server may report the path of its weights, which a bundle shortens."""
    return version == other or version == without_path(other) or other == without_path(version)


def version_in(tag: str | None) -> tuple[str | None, str] | None:
    """The stopped run's tag and the version, from a tag that `way_on` gave."""
    before, mark, version = (tag or "").rpartition(_TAG_OF_A_VERSION)
    return (before.removesuffix(",") or None, version) if mark and version else None
