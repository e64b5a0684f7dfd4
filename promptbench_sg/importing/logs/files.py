"""Finding the logs that a path stands for."""

import re
from collections.abc import Iterator
from pathlib import Path

from promptbench_sg.core.errors import InputError
from promptbench_sg.importing.logs import lm_eval
from promptbench_sg.importing.logs.log import Log

_DEPTH = 4
_SAMPLE = re.compile(rb'\s*\{\s*"doc_id":.*"doc":', re.DOTALL)
_RESULTS = re.compile(rb'\s*\{\s*"results":\s*\{')
_INSPECT = re.compile(rb'\s*\{\s*"version":\s*\d.*"eval":\s*\{', re.DOTALL)


def log_files(path: Path) -> list[Path]:
    """The logs at a path. It is empty if that is no log, and no folder that has one."""
    patterns = ("/".join("*" * depth) for depth in range(1, _DEPTH + 1))
    files = sorted(x for each in patterns for x in path.glob(each)) if path.is_dir() else [path]
    files = [file for file in files if not file.name.startswith("._")]  # from a Mac's archive
    found = [x for x in files if _is_named_as_one(x) or _begins(x, _SAMPLE, _INSPECT)]
    if results := [file for file in files if not found and _begins(file, _RESULTS)]:
        date = results[0].stem.rpartition("_")[2]
        found = [x for x in sorted(path.parent.glob("samples_*.jsonl")) if x.stem.endswith(date)]
        if path.is_dir() or not found:
            raise InputError(
                f"{results[0]} has only lm-eval's totals. Run it with --log_samples, which writes "
                "each item's result too."
            )
    return found


def _is_named_as_one(file: Path) -> bool:
    return file.suffix.lower() == ".eval" or bool(lm_eval.SAMPLES.fullmatch(file.name))


def _begins(file: Path, *patterns: re.Pattern[bytes]) -> bool:
    if file.suffix.lower() not in (".json", ".jsonl") or not file.is_file():
        return False
    try:
        with file.open("rb") as opened:
            start = opened.read(400).removeprefix(b"\xef\xbb\xbf")
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None
    return any(pattern.match(start) for pattern in patterns)


def read_logs(files: list[Path], metric: str | None) -> Iterator[Log]:
    """Read each file by its tool's format.

    `metric` names the tool's score to take, in the logs that have several.
    """
    for file in files:
        if file.suffix.lower() == ".jsonl":
            yield lm_eval.read_samples(file, metric)
        else:
            from promptbench_sg.importing.logs import inspect_ai

            yield inspect_ai.read_log(file, metric)
