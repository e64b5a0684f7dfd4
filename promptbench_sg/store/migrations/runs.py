"""Older runs' records, brought to today's form as they are read."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from promptbench_sg.core.record import Record


def with_looks(
    manifest: dict[str, Any], read_summary: Callable[[], Mapping[str, Any]]
) -> dict[str, Any]:
    """Release 0.2.0 kept how `--until-clear` ended in the summary alone, and in a pack not at all.

    For a pack, the summary has its scores as `results`.
    """
    experiment = manifest.get("experiment")
    if not (isinstance(experiment, dict) and experiment.get("until_clear")) or "looks" in manifest:
        return manifest
    summary = read_summary()
    try:
        rows: Sequence[Mapping[str, Any]] = summary["results"]
        split, limit = experiment.get("split", "val"), experiment.get("limit")
        files = {task: x.get(split) or x["test"] for task, x in manifest["data"].items()}
        looks = {
            "sizes": {task: min(file["n"], limit or file["n"]) for task, file in files.items()},
            "reached": [row.get("n") or row["n_scored"] for row in rows],
            "stopped": summary.get("stopped"),
        }
    except (LookupError, TypeError, AttributeError):  # damage, which the checks then name
        return manifest
    return {**manifest, "looks": looks}


def with_confidence(record: Record) -> Record:
    """The record with its vote's share as its confidence. Release 0.2.0 kept only the tally."""
    if record.confidence is None and record.votes and not isinstance(record.prediction, float):
        return record.changed(confidence=max(record.votes.values()) / sum(record.votes.values()))
    return record
