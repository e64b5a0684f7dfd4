"""`pbsg tasks`."""

from argparse import Namespace
from typing import Any

from promptbench_sg.cli.common import print_json
from promptbench_sg.report.render.terminal import print_table
from promptbench_sg.report.table import Table
from promptbench_sg.tasks.registry import BENCHMARKS, find_task, task_names


def tasks(args: Namespace) -> None:
    rows: list[dict[str, Any]] = []
    for task in map(find_task, task_names()):
        sizes = BENCHMARKS[task.name].sizes if task.name in BENCHMARKS else {}
        shown = ("name", "suite", "diagnostic", "labels", "metrics", "description")
        rows.append({**{name: getattr(task, name) for name in shown}, "sizes": sizes})
    if args.json:
        print_json(rows)
        return
    print_table(
        Table.of_texts(
            ["task", "suite", ">items", "metrics", "what it asks"],
            [
                [
                    row["name"],
                    f"{row['suite']} diagnostic" if row["diagnostic"] else row["suite"] or "",
                    f"{row['sizes'].get('val') or row['sizes']['test']:,}" if row["sizes"] else "",
                    ", ".join(row["metrics"]),
                    row["description"],
                ]
                for row in rows
            ],
        )
    )
