"""How sure a side is of an answer."""

from promptbench_sg.core.record import Record


def confidence_of(record: Record) -> float | None:
    """For a vote, that is its share. Older folders keep only the tally to work that out from."""
    if record.confidence is None and record.votes and not isinstance(record.prediction, float):
        return max(record.votes.values()) / sum(record.votes.values())
    return record.confidence
