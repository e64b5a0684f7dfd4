"""`pbsg init`."""

from argparse import Namespace
from pathlib import Path

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.files import atomic_write

_STARTER = Path(__file__).parent.parent / "starter"


def init(args: Namespace) -> None:
    files = {args.folder / source.name: source for source in sorted(_STARTER.iterdir())}
    if taken := [str(target) for target in files if target.exists()]:
        raise InputError(f"{taken[0]} exists already, so nothing was written. Name another folder.")
    for target, source in files.items():
        with atomic_write(target) as file:
            file.write(source.read_bytes())
        print(f"Wrote {target}")
    print(f"Next: pbsg run {args.folder / 'experiment.toml'}")
