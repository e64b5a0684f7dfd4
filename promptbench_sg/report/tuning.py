"""What `tune` found, in sentences."""

from promptbench_sg.core.suites import SUITE_TITLES
from promptbench_sg.core.text import counted
from promptbench_sg.runs.summary import Gain, Race, Summary

_TIED_NAMED = 5
_TIE_BREAK = "The first is evaluated: the starting prompt if it ties, and else one drawn by lot."


def race_outcome(race: Race) -> str:
    if race.cell is None:
        return "Stopped before a winner was found."
    if race.winner is None:
        return "No winner: no candidate scored above 0. One is evaluated all the same."
    if race.tied:
        names = "; ".join(race.tied[:_TIED_NAMED]) + ("; ..." if race.tied[_TIED_NAMED:] else "")
        return f"No winner: {len(race.tied)} candidates tie ({names}). {_TIE_BREAK}"
    return f"Winner: {race.winner}." if race.rounds else f"{race.winner} was the only candidate."


def race_items(race: Race) -> str | None:
    """Which items did what, where that is more than a training and a validation split."""
    items = race.items
    if items is None or not (items.one_file or items.practice):
        return None
    opening = "The file was split in two. " if items.one_file else ""
    practice = f"{items.practice:,} items were for proposing, " if items.practice else ""
    racing = f"{items.race:,} others" if items.practice else f"{items.race:,} items were"
    return f"{opening}{practice}{racing} for the race, and {items.final:,} others for the score."


def verdicts(summary: Summary) -> list[str]:
    """A sentence for the suite and each task on whether the chosen prompt beats the first one."""
    return [" ".join(filter(None, [_test(each), _cost(each)])) for each in summary.gains or ()]


def _test(gain: Gain) -> str:
    title = SUITE_TITLES.get(gain.task, gain.task) if gain.chosen is None else gain.task
    chosen = gain.chosen or "tuning"
    start = f"the starting prompt ({gain.start})" if gain.start else "the starting prompts"
    if gain.outcome == "unchanged":
        return f"{title}: no gain. No candidate beat {start}."
    if gain.difference is None or gain.ci95 is None:
        return f"{title}: no gain is shown, since a score is undefined."
    opening = {"better": "a clear gain", "worse": "a clear loss", "unclear": "no clear gain"}
    low, high = gain.ci95
    return (
        f"{title}: {opening[gain.outcome]}. On {counted(gain.n, 'item')} that took no part in the "
        f"choice{' (partial)' if gain.partial else ''}, {chosen} scores {gain.score:.1f} and "
        f"{start} {gain.start_score:.1f}, a difference of {gain.difference:+.1f} points "
        f"({low:+.1f} to {high:+.1f})."
    )


def _cost(gain: Gain) -> str | None:
    before, after = gain.start_cost_per_item_usd, gain.cost_per_item_usd
    if gain.outcome == "unchanged":
        return None
    if before and after is not None:
        return (
            f"1,000 items cost ${1000 * after:,.4f} in place of ${1000 * before:,.4f} "
            f"({after / before - 1:+.0%})."
        )
    before, after = gain.start_tokens_per_item, gain.tokens_per_item
    if before and after is not None:
        return f"An item takes {after:,.0f} tokens in place of {before:,.0f}."
    return None
