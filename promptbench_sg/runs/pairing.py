"""The items that two sets of records have in common."""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from operator import attrgetter

from promptbench_sg.core.record import Record

_IDENTITY = attrgetter("id", "content", "group", "cluster")


def paired(a: Sequence[Record], b: Sequence[Record]) -> tuple[Sequence[Record], Sequence[Record]]:
    """Items with the same content, whatever their ids, in whole groups. None is used twice."""
    if a is b or list(map(_IDENTITY, a)) == list(map(_IDENTITY, b)):
        return a, b
    copies = Counter(record.content for record in b)
    in_b = {(record.id, record.content): record for record in b}
    # Copies of an item go by their ids if those all agree, and otherwise in their order.
    by_id = all((r.id, r.content) in in_b for r in a if copies[r.content] > 1)
    matched = {r.id: in_b[key] for r in a if by_id and (key := (r.id, r.content)) in in_b}
    spare: dict[str, deque[Record]] = defaultdict(deque)
    for record in b:
        if matched.get(record.id) is not record:
            spare[record.content].append(record)
    pairs = []
    for record in a:
        if record.id in matched:
            pairs.append((record, matched[record.id]))
        elif spare[record.content]:
            pairs.append((record, spare[record.content].popleft()))
    lacking = Counter(r.group for r in a) - Counter(x.group for x, _ in pairs)
    pairs = [pair for pair in pairs if pair[0].group not in lacking]
    return [x for x, _ in pairs], [_grouped_like(x, y) for x, y in pairs]


def _grouped_like(model: Record, record: Record) -> Record:
    if (record.group, record.cluster) == (model.group, model.cluster):
        return record
    return record.changed(group=model.group, cluster=model.cluster)
