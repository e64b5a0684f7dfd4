"""Installed outside the checkout, the package finds its own files."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT
from scripted import Provider


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def from_a_wheel(source):
    call(sys.executable, "-m", "build", "--no-isolation", "--outdir", "dist", source)
    return next(Path("dist").glob("*.whl"))


def from_git(source):
    if not shutil.which("git"):
        pytest.skip("needs git")
    who = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    for step in (["init"], ["add", "."], [*who, "commit", "-m", "all"]):
        call("git", *step, cwd=source)
    return f"git+{source.absolute().as_uri()}"


@pytest.mark.parametrize("origin", [from_a_wheel, from_git])
def test_an_installed_copy_runs(origin):
    source, site = Path("source"), Path("site").absolute()
    for name in ("promptbench_sg", "prompts"):
        shutil.copytree(ROOT / name, source / name)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    options = ["--no-deps", "--no-index", "--no-build-isolation", "--target", site]
    call(sys.executable, "-m", "pip", "install", *options, origin(source))
    shutil.rmtree(source)
    with Provider() as server:
        environment = {**os.environ, **server.environ(), "PYTHONPATH": str(site)}

        def pbsg(command, *more):
            return call(sys.executable, site / "bin/pbsg", *command.split(), *more, env=environment)

        where = "from promptbench_sg.prompting.library import SHIPPED; print(SHIPPED)"
        assert call(sys.executable, "-c", where, env=environment).startswith(str(site))
        sample = site / "promptbench_sg/sample"
        summary = pbsg(
            "run -m openai:gpt-6-luna -t superglue --shots 1 --out r --json --data", sample
        )
        assert json.loads(summary)["suites"][0]["score"] > 0
        assert "report.html" in pbsg("report r")
        assert "BERT" in pbsg("leaderboard r")
        assert "task.toml" in pbsg("init")
    assert (site / "promptbench_sg/tasks/pins.json").is_file()
    assert (site / "promptbench_sg/py.typed").is_file()
