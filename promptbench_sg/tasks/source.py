"""The names under which a benchmark's files are published."""

from collections.abc import Mapping
from dataclasses import dataclass, field

_HUB_SPLITS = {"train": "train", "val": "validation", "test": "test"}


@dataclass(frozen=True)
class Source:
    suite: str
    folder: str
    files: Mapping[str, str]
    """Split -> the official file's name."""
    hub_config: str
    hub_splits: Mapping[str, str] = field(default_factory=_HUB_SPLITS.copy)

    def hub_file(self, split: str) -> str:
        return f"{self.hub_config}/{self.hub_splits[split]}-00000-of-00001.parquet"
