"""Runs the same scenarios under an earlier commit and under this checkout, and lists what differs.

Each side's exit statuses, output, files, cache entries and requests are compared. Both then open
the earlier side's run folders, and replay them offline from its cache and from its bundle.
The exit status is 1 if anything differs.
"""

import argparse
import difflib
import hashlib
import json
import math
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT), str(ROOT / "tests")]

from helpers.released import scenarios  # noqa: E402
from helpers.released.differences import differences  # noqa: E402
from helpers.released.inputs import write_inputs  # noqa: E402

RELEASE = "b428822"
SIDE = ROOT / "benchmarks" / "unchanged_side.py"
INCIDENTAL = re.compile(
    r"run\.json > templates > [^>]+ > <order of keys>$"  # the release takes it from a set
    r"|run\.json > versions > (openai|anthropic|torch|transformers|peft)$"  # if imported so far
)
BEHAVIOUR, TEXT, CORRECTED = "Behaviour", "Text for people", "Known faults (these may differ)"


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("old", nargs="?", default=RELEASE, help=f"a commit or a checkout ({RELEASE})")
    add("--new", type=Path, default=ROOT, metavar="DIR", help="another checkout than this one")
    add("--keep", type=Path, metavar="DIR", help="keep both sides here, and reuse the old one")
    add("--data", type=Path, metavar="DIR", help="also run on the real benchmark data")
    add("--local", action="store_true", help="also run a small hf: model")
    add("--only", metavar="LIST", help=", ".join(each.__name__ for each in scenarios.ALL))
    add("--ignore", metavar="REGEX", help="leave out differences whose step and place match")
    add("--most", type=int, default=25, metavar="N", help="kinds of difference to show (25)")
    return parser.parse_args()


def prepare(keep: Path, old: str, data: Path | None) -> tuple[Path, int]:
    """The old code, and the port. What was kept is dropped if the scenarios have changed."""
    sources = [SIDE, *sorted(ROOT.glob("tests/helpers/released/*.py"))]
    sources += sorted(ROOT.glob("tests/scripted/*.py"))
    version = hashlib.sha256(b"".join(map(Path.read_bytes, sources)) + old.encode()).hexdigest()
    state = keep / "unchanged.json"
    if not state.exists() and any(path.suffix != ".lock" for path in keep.iterdir()):
        sys.exit(f"{keep} holds other files. Choose an empty folder for --keep.")
    if not state.exists() or json.loads(state.read_text())["version"] != version:
        for name in ("work", "old", "new", "code"):
            shutil.rmtree(keep / name, ignore_errors=True)
            (keep / name).mkdir()
        write_inputs(keep / "work")
        if not Path(old).is_dir():
            archive = subprocess.check_output(["git", "-C", ROOT, "archive", old])
            subprocess.run(["tar", "-x", "-C", keep / "code"], input=archive, check=True)
        with socket.create_server(("127.0.0.1", 0)) as free:
            state.write_text(json.dumps({"version": version, "port": free.getsockname()[1]}))
    if data:
        (keep / "work" / "real").unlink(missing_ok=True)
        (keep / "work" / "real").symlink_to(data.resolve())
    code = Path(old).resolve() if Path(old).is_dir() else keep / "code"
    return code, json.loads(state.read_text())["port"]


def record(side: str, code: Path, keep: Path, port: int, names: list[str]) -> None:
    path = os.pathsep.join([str(code), str(ROOT / "tests")])
    command = [sys.executable, SIDE, side, code, keep, str(port), *names]
    environment = os.environ | {"PYTHONPATH": path, "PYTHONHASHSEED": "0"}
    subprocess.run(command, env=environment, cwd=keep, check=True)


def section_of(scenario: str, path: tuple[Any, ...]) -> str:
    if scenario == scenarios.corrected.__name__:
        return CORRECTED
    last = str(path[-1])
    return TEXT if last in ("stdout", "stderr") or last.endswith(".html") else BEHAVIOUR


def is_rounding(scenario: str, old: Any, new: Any) -> bool:
    """A local model's float32 scores vary in their last digits, even between runs of one commit."""
    inexact = scenario == scenarios.local_model.__name__ and type(old) is type(new) is float
    return inexact and math.isclose(old, new, abs_tol=1e-3)


def kind_of(path: tuple[Any, ...]) -> str:
    """The place within a step, without what varies from one run or item to the next."""
    parts = ("[]" if isinstance(part, int) else part.rpartition("/")[2] for part in path[1:])
    return re.sub(r"\b[0-9a-f]{8,}\b", "*", " ".join(parts)) or "a whole step"


def shown(old: Any, new: Any) -> Iterator[str]:
    if isinstance(old, str) and isinstance(new, str) and "\n" in old + new:
        changes = list(difflib.unified_diff(old.split("\n"), new.split("\n"), n=0, lineterm=""))
        yield from (line[:200] for line in changes[3:11])
    else:
        yield f"- {json.dumps(old)[:300]}"
        yield f"+ {json.dumps(new)[:300]}"


def report(keep: Path, names: list[str], ignore: str | None, most: int) -> bool:
    """Prints each kind of difference with its first example. True if all is the same."""
    found: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    problems, steps = [], 0
    for name in names:
        old, new = (json.loads((keep / s / f"{name}.json").read_text()) for s in ("old", "new"))
        steps += len(old["steps"])
        if name != scenarios.corrected.__name__:
            problems += [f"{name}: {problem}" for problem in new["problems"]]
        for path, was, now in differences(old["steps"], new["steps"]):
            place = f"{name}: {' > '.join(map(str, path))}"
            ignored = ignore and re.search(ignore, place)
            if not (ignored or INCIDENTAL.search(place) or is_rounding(name, was, now)):
                found[section_of(name, path)][kind_of(path)].append((place, was, now))
    for section in (CORRECTED, TEXT, BEHAVIOUR):
        kinds = found[section]
        print(f"\n== {section}: {sum(map(len, kinds.values()))} differences of {len(kinds)} kinds")
        for kind, cases in list(kinds.items())[:most]:
            place, was, now = cases[0]
            print(f"{kind} ({len(cases)})", place, *shown(was, now), sep="\n    ")
    print(f"\n== Stored runs that do not open or replay: {len(problems)}", *problems, sep="\n")
    print(f"\nCompared {steps} steps in {len(names)} scenarios.")
    return not (found[BEHAVIOUR] or found[TEXT] or problems)


def main() -> int:
    args = arguments()
    chosen = list(scenarios.ALL)
    if args.data:
        chosen.append(scenarios.real_data)
    if args.local:
        chosen.append(scenarios.local_model)
    names = args.only.split(",") if args.only else [each.__name__ for each in chosen]
    with tempfile.TemporaryDirectory() as temporary:
        keep = (args.keep or Path(temporary)).resolve()
        keep.mkdir(parents=True, exist_ok=True)
        with FileLock(keep / "unchanged.lock"):
            code, port = prepare(keep, args.old, args.data)
            if missing := [name for name in names if not (keep / "old" / f"{name}.json").exists()]:
                record("old", code, keep, port, missing)
            record("new", args.new.resolve(), keep, port, names)
            return 0 if report(keep, names, args.ignore, args.most) else 1


if __name__ == "__main__":
    sys.exit(main())
