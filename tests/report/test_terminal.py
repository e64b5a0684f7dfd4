"""Tables and warnings at the width of a terminal."""

import re
import sys

import pytest

from promptbench_sg.cli.common import tell
from promptbench_sg.core.text import dollars
from promptbench_sg.report.render.terminal import print_table
from promptbench_sg.report.table import Table

MODELS = ["openai:gpt-6-sol", "anthropic:claude-haiku-5-5", "old", "openai:gpt-6-luna, logit"]


@pytest.fixture
def on_a_terminal(capsys, monkeypatch):
    def lines_of(width, show):
        monkeypatch.setenv("COLUMNS", str(width))
        monkeypatch.setenv("TERM", "xterm")
        for stream in (sys.stdout, sys.stderr):
            monkeypatch.setattr(stream, "isatty", lambda: True)
        show()
        return re.sub(r"\x1b\[[0-9;]*m", "", "".join(capsys.readouterr())).splitlines()

    return lines_of


@pytest.mark.parametrize("width", [40, 60, 80, 100, 140, 200])
def test_no_figure_or_name_of_a_wide_table_is_cut(on_a_terminal, width):
    header = ["channel", ">items", *(f">{x}" for x in MODELS), ">95% interval", "verdict"]
    figures = ["174", "87.9", "87.4", "82.8", "79.9", "-100.0 to 100.0"]
    table = Table.of_texts(header, [["email", *figures, f"no clear gap to {MODELS[1]}"]])
    lines = on_a_terminal(width, lambda: print_table(table))
    rows = [line for line in lines if line.startswith("email")]
    assert [x for x in figures if x not in " ".join(rows)] == []
    assert max(map(len, lines)) <= width
    assert (len(rows) == 1) == (width >= 140)
    assert width < 80 or "".join(lines).count(MODELS[1]) == 2


def test_a_warning_breaks_between_words(on_a_terminal):
    lines = on_a_terminal(30, lambda: tell("warning", ["The sides differ in --max-seconds too."]))
    assert lines == ["warning: The sides differ in", "--max-seconds too."]


def test_a_bill_that_rounds_up_has_no_more_decimals_than_its_neighbours():
    assert [dollars(x) for x in (0.000964, 0.0009997, 0.001)] == ["$0.000964", "$0.0010", "$0.0010"]
