import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("PBSG_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not (folder / "superglue").is_dir():
        pytest.skip("needs the real benchmark data: set PBSG_TEST_DATA (see CONTRIBUTING.md)")
    return folder
