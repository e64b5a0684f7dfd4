"""What `tune` found, in the terminal."""

import textwrap

from promptbench_sg.core.suites import SUITE_TITLES
from promptbench_sg.report.render.terminal import print_table, print_wrapped
from promptbench_sg.report.table import Table, figure, span
from promptbench_sg.report.tuning import race_items, race_outcome, verdicts
from promptbench_sg.runs.summary import Race, Summary


def print_races(summary: Summary) -> None:
    """Goes before the winners' scores."""
    for race in summary.tuning or ():
        _print_race(race)


def print_tuning_outcome(summary: Summary) -> None:
    """Goes after them."""
    for suite in () if summary.suites else summary.tuned_suites or ():
        score = (
            f"{figure(suite.score, 2)} ({span(suite.ci95)}){', partial' if suite.partial else ''}"
        )
        print(f"{SUITE_TITLES[suite.suite]}, with each task's winner: {score}\n")
    if sentences := verdicts(summary):
        print_wrapped("\n".join(sentences))
        print_wrapped("pbsg prompt RUN shows the chosen prompt, and -o writes it to a file.\n")


def _print_race(race: Race) -> None:
    rounds = race.rounds
    if not rounds:
        if race.cell:
            print_wrapped(f"{race.task}: {race_outcome(race)}\n")
        return
    lines = [
        [name, *(figure(each.scores[name], 2) if name in each.scores else "" for each in rounds)]
        for name in rounds[0].scores
    ]
    note = "\n".join(filter(None, [race_items(race), race_outcome(race)]))
    header = ["candidate", *(f">{each.items} items" for each in rounds)]
    print_table(
        Table.of_texts(header, lines, f"{race.task}: the race on held-out training items", note)
    )
    for proposal in race.proposals:
        if race.settings and proposal.name == race.settings["template"]:
            text = textwrap.indent(proposal.instruction, "  | ", lambda line: True)
            print_wrapped(f"The instruction of {proposal.name}:\n{text}\n")
