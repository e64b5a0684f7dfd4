"""The engines reach into transformers, so its oldest allowed version is tested too."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from helpers import ROOT

MOST_DELICATE = "gemma4 or llama4 or (qwen3_5 and not moe)"


def test_the_newer_architectures_are_exact_on_the_lowest_version_that_we_allow(tmp_path):
    if not (python := os.environ.get("PBSG_VLLM_PYTHON")):
        pytest.skip("borrows the vLLM environment's transformers (see CONTRIBUTING.md)")
    [record] = Path(python).parent.parent.glob("lib/*/site-packages/transformers-*.dist-info")
    lowest = record.stem.removeprefix("transformers-").removesuffix(".0")
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    assert f"transformers>={lowest},<6" in extras["local"]
    for folder in (record, record.with_name("transformers")):
        (tmp_path / folder.name).symlink_to(folder)
    tests = [Path(__file__).with_name("test_architectures.py"), "-k", MOST_DELICATE]
    outcome = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *tests],
        env={**os.environ, "PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert outcome.returncode == 0, outcome.stdout[-3000:]
