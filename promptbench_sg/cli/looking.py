"""`tasks` and `init`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from promptbench_sg.cli.common import print_json
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.files import atomic_write
from promptbench_sg.report.terminal.layout import print_table
from promptbench_sg.tasks.registry import BENCHMARKS, find_task, task_names

_STARTER = Path(__file__).parent.parent / "starter"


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


def init(args: Namespace) -> None:
    files = {args.folder / source.name: source for source in sorted(_STARTER.iterdir())}
    if taken := [str(target) for target in files if target.exists()]:
        raise InputError(f"{taken[0]} exists already, so nothing was written. Name another folder.")
    for target, source in files.items():
        with atomic_write(target) as file:
            file.write(source.read_bytes())
        print(f"Wrote {target}")
    print(f"Next: pbsg run {args.folder / 'experiment.toml'}")
