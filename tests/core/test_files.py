"""Reading and writing files."""

import resource
import subprocess
import sys
from pathlib import Path

import pytest

from promptbench_sg import InputError, evaluate
from promptbench_sg.core.files import MEGABYTE, read_bytes


@pytest.mark.parametrize("command", ["show", "compare", "report"])
def test_a_small_run_opens_in_little_memory(command, answers):
    answers.update(a=lambda request: "odd", b=lambda request: "even")
    evaluate(["fake:a", "fake:b"], "parity", limit=5, out="run")
    done = subprocess.run(
        [sys.executable, "-m", "promptbench_sg", command, "run"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (3_000_000 * 1024,) * 2),
    )
    assert done.returncode == 0, done.stderr


def test_a_stream_without_end_is_refused_at_the_limit():
    with pytest.raises(InputError, match="larger than the limit of 3 MB"):
        read_bytes(Path("/dev/zero"), 3 * MEGABYTE)
