"""What `tune` found, in the terminal."""

from promptbench_sg.core.suites import SUITE_TITLES
from promptbench_sg.report.terminal.layout import points, print_table, span
from promptbench_sg.runs.summary import Race, Summary


def print_races(summary: Summary) -> None:
    """Goes before the winners' scores."""
    for race in summary.tuning or ():
        _print_race(race)


def print_tuning_outcome(summary: Summary) -> None:
    """Goes after them."""
    for suite in () if summary.suites else summary.tuned_suites or ():
        score = f"{points(suite.score)} ({span(suite.ci95)}){', partial' if suite.partial else ''}"
        print(f"{SUITE_TITLES[suite.suite]}, with each task's winner: {score}\n")


def _print_race(race: Race) -> None:
    rounds = race.rounds
    if not rounds:
        return
    lines = [
        [name, *(points(each.scores[name]) if name in each.scores else "" for each in rounds)]
        for name in rounds[0].scores
    ]
    outcome = f"Winner: {race.winner}." if race.winner else "Stopped before a winner was found."
    header = ["candidate", *(f">{each.items} items" for each in rounds)]
    print_table(header, lines, f"{race.task}: the race on held-out training items", outcome)
