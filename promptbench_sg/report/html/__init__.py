"""One self-contained page for one or more runs."""

from promptbench_sg.report.html.page import render_html

__all__ = ["render_html"]
