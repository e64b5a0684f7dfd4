import json
import os
import socket
from dataclasses import dataclass
from pathlib import Path

import pytest
from helpers import ROOT, stand_ins

from promptbench_sg.backends.hosted.providers import BY_NAME
from promptbench_sg.cli import run_command
from promptbench_sg.cli.demo import SAMPLE

pytest_plugins = ["helpers.browser_fixtures", "helpers.hosted_fixtures"]

REAL_DATA = Path(os.environ.get("PBSG_TEST_DATA", ROOT.parent / "shared" / "data")).absolute()

# Test processes run side by side, and spinning threads would only slow each other down.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# With no key, the clouds' libraries would ask a metadata address. Google's reads this on import.
os.environ |= {"AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true"}
_CLOUD_VARIABLES = (
    *("AWS_", "GOOGLE_", "GCLOUD_", "CLOUDSDK_", "CLOUD_ML_", "AZURE_"),
    *(f"ANTHROPIC_{name}_" for name in ("AWS", "BEDROCK", "VERTEX", "FOUNDRY", "WORKSPACE")),
)


@pytest.fixture(scope="session")
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


@pytest.fixture(autouse=True)
def isolated(request, tmp_path_factory, monkeypatch, closed_port):
    """No test sees the user's cache or keys, and no client leaves this machine by default."""
    monkeypatch.chdir(tmp_path_factory.mktemp("work"))
    monkeypatch.setenv("PBSG_HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.setenv("PBSG_DATA_MIRROR", closed_port)
    if request.path.name != "test_live.py":
        for name in [name for name in os.environ if name.startswith(_CLOUD_VARIABLES)]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "CLOUDSDK_CONFIG"):
            monkeypatch.setenv(name, os.path.join(os.environ["PBSG_HOME"], "none"))
        keys = {row.name: row.key_variable for row in BY_NAME.values()} | {"vllm": "VLLM_API_KEY"}
        for name, key_variable in keys.items():
            monkeypatch.setenv(f"{name.upper()}_BASE_URL", closed_port)
            monkeypatch.delenv(key_variable, raising=False)


@pytest.fixture(scope="session")
def sample():
    return SAMPLE


@pytest.fixture(scope="session")
def real_data():
    if not (REAL_DATA / "superglue").is_dir():
        pytest.skip("needs the real benchmark data: set PBSG_TEST_DATA (see CONTRIBUTING.md)")
    return REAL_DATA


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def pbsg(capsys):
    """Runs a command in this process. A text is split at spaces; other arguments stay whole."""

    def run(command, *more):
        capsys.readouterr()
        status = run_command([*command.split(), *map(str, more)])
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture
def answers(tmp_path, monkeypatch):
    """Installs the provider `fake:` and the task `parity` through real entry points."""
    package = tmp_path / "plugins" / "stand_ins-1.dist-info"
    package.mkdir(parents=True)
    (package / "METADATA").write_text("Name: stand_ins\nVersion: 1\n")
    (package / "entry_points.txt").write_text(
        "[promptbench_sg.backends]\nfake = helpers.stand_ins:Scripted\n"
        "[promptbench_sg.tasks]\nparity = helpers.stand_ins:PARITY\n"
    )
    monkeypatch.syspath_prepend(package.parent)
    stand_ins.ANSWERS.clear()
    stand_ins.ASKED.clear()
    return stand_ins.ANSWERS
