"""Sums and means of figures that may be unknown. An unknown one never counts as zero."""

from collections.abc import Collection


def total(values: Collection[float | None]) -> float | None:
    return None if None in values else float(sum(value or 0.0 for value in values))


def mean(values: Collection[float | None]) -> float | None:
    whole = total(values)
    return None if whole is None else whole / len(values)
