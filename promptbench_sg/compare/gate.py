"""`--fail-on`: whether each later side holds up against the first."""

from collections.abc import Iterator, Sequence

from promptbench_sg.compare.comparison import Comparison
from promptbench_sg.compare.pairing import records_behind
from promptbench_sg.compare.pairs import Pair
from promptbench_sg.compare.sentences import in_points
from promptbench_sg.compare.sides import Side, run_names
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.frozen import Frozen
from promptbench_sg.core.text import listed
from promptbench_sg.runs.run import Run
from promptbench_sg.runs.verdict import level_title


class Gate(Frozen, frozen=True):
    fail_on: str
    margin: float
    passed: bool
    reasons: tuple[str, ...]
    incomplete: bool
    """Nothing is shown to be worse, but a run lacks replies or mixes versions, and cannot pass."""
    bought: dict[str, tuple[str, str]] = {}
    """A later side -> when the first and the last of its replies were bought."""


def gate_of(found: Comparison, runs: Sequence[Run]) -> Gate:
    """Whether the headline score passes `--fail-on`."""
    how, margin = found.how, found.how.margin or 0.0
    assert how.fail_on
    later = {pair.b for pair in found.headlines}
    pairs = [pair for pair in found.headlines if pair.a not in later]
    reasons = []
    for pair in pairs:
        a, b = (level_title(found.by, side.name) for side in (pair.a, pair.b))
        if _is_unchanged(pair) and not how.allow_unchanged:
            raise InputError(
                f"{b} has the very replies of {a}, from the cache, so the gate would test nothing. "
                "To ask the model again, run it with a new --cache-tag. If that is as it should "
                "be, add --allow-unchanged."
            )
        low, high = pair.lead_of(pair.b)
        if high < -margin:
            beyond = f" by more than {in_points(margin)}" if margin else ""
            reasons.append(f"{b} is clearly worse than {a}{beyond}.")
        elif how.fail_on == "unproven" and low < -margin:
            by = f" by up to {-low:.1f} points" if pair.is_tested else ""
            reasons.append(f"{b} could be worse than {a}{by}.")
    obstacles = [] if reasons else list(_obstacles(runs))
    bought = {pair.b.name: times for pair in pairs if (times := _when_bought(pair.b))}
    passed = not (reasons or obstacles)
    return Gate(how.fail_on, margin, passed, (*reasons, *obstacles), bool(obstacles), bought)


def _is_unchanged(pair: Pair) -> bool:
    """A rerun that the cache answered cannot show whether the provider changed its model."""
    first, later = pair.a.runs, pair.b.runs
    if first == later or {x.manifest.reading for x in first} != {x.manifest.reading for x in later}:
        return False  # settings or parsers are being compared, and share replies on purpose
    old, new = (
        {
            (r.keys, r.reply, r.prediction)
            for task in pair.shared
            for r in records_behind(basis, task)
        }
        for basis in map(pair.basis, (0, 1))
    )
    return new <= old and all(keys for keys, *_ in new) and not _were_bought_apart(pair)


def _were_bought_apart(pair: Pair) -> bool:
    """Equal keys do not show that replies are the same ones, as each run may have its own cache."""
    ours, theirs = _when_bought(pair.b), _when_bought(pair.a)
    if ours and theirs and (ours[0] > theirs[1] or theirs[0] > ours[1]):
        return True
    models = {cell.model for cell in pair.b.cells}
    used = [
        [x for x in run.figures.usage.models if x.model in models]
        for run in (*pair.a.runs, *pair.b.runs)
    ]
    return all(own and not any(each.cache_hits for each in own) for own in used)


def _when_bought(side: Side) -> tuple[str, str] | None:
    used = (run.manifest.models.get(result.cell.model) for result, run in side.run_of.items())
    times = [time for each in used if each and each.bought for time in each.bought]
    return (min(times), max(times)) if times else None


def _obstacles(runs: Sequence[Run]) -> Iterator[str]:
    named = dict(zip(run_names(runs), runs, strict=True))
    if incomplete := [name for name, run in named.items() if not run.complete]:
        yield f"Some requests of {listed(incomplete)} were not answered."
    for name, run in named.items():
        for model, versions in run.mixed_versions().items():
            yield f"{name} mixes versions of {model}: {listed(versions)}."
