"""Made-up records."""

from promptbench_sg.core.record import Record


def records(gold, predicted, groups=None):
    return [
        Record(
            str(n), g, p, "unparsed" if p is None else "ok", group=str(group), cluster=str(group)
        )
        for n, (g, p, group) in enumerate(
            zip(gold, predicted, groups or range(len(gold)), strict=True)
        )
    ]
