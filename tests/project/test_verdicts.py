"""Every figure and sentence of some studies. A change to one must be meant.

After such a change, look at what the test lists, and then write the fixture again:

    PYTHONPATH=.:tests python tests/project/test_verdicts.py
"""

import gzip
import json
import tempfile
from pathlib import Path

from helpers import FIXTURES
from helpers.released.differences import differences
from helpers.released.inputs import write_inputs
from helpers.released.recorder import recording
from helpers.released.studies import verdicts

FIXTURE = FIXTURES / "verdicts.json.gz"
PORT = 18472


def record(work):
    write_inputs(work)
    with recording(work, "verdicts", PORT) as pbsg:
        verdicts(pbsg)
    return {name: [step["status"], step.get("json")] for name, step in pbsg.steps.items()}


def test_the_figures_and_sentences_are_as_pinned(tmp_path):
    pinned, now = json.loads(gzip.decompress(FIXTURE.read_bytes())), record(tmp_path.resolve())
    changes = [
        f"{' > '.join(map(str, path))}: was {old!r:.300}, is {new!r:.300}"
        for path, old, new in differences(pinned, now, additions=True)
        if not any(str(part).startswith("seconds") for part in path)
    ]
    assert not changes, "\n".join([f"{len(changes)} changes, such as:", *changes[:40]])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        text = json.dumps(record(Path(folder).resolve()))
    FIXTURE.write_bytes(gzip.compress(text.encode(), mtime=0))
