"""Reading and writing files."""

import resource
import subprocess
import sys
from pathlib import Path

import pytest

from promptbench_sg import InputError, evaluate
from promptbench_sg.core.files import (
    MEGABYTE,
    atomic_write,
    decode_text,
    read_bytes,
    read_text,
    user_folder,
)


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


@pytest.mark.parametrize("text", ["café", "t,l\nÄÖÜ,ß\n", "text,label\n€5 ½ ©®™,a\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_short_files_in_the_documented_encodings(text, encoding):
    decoded = decode_text(text.encode(encoding), "a.csv")
    assert decoded.text == text
    assert len(decoded.warnings) == (encoding == "cp1252")


def test_another_code_page_is_shown_as_it_was_read():
    content = "text,label\nОчень хороший товар,pos\n".encode("cp1251")
    (warning,) = decode_text(content, "a.csv").warnings
    assert "'Î÷åíü õîðîøèé òîâàð,pos'" in warning and "`encoding`" in warning
    assert decode_text(content, "a.csv", "cp1251").warnings == ()


def test_a_template_in_another_code_page_is_not_read_in_silence(caplog):
    Path("a.jinja").write_bytes("Review: {{ text }}\nОтвет:".encode("cp1251"))
    read_text(Path("a.jinja"))
    assert "Îòâåò" in caplog.text


def test_two_writers_of_one_file_do_not_collide():
    with atomic_write(Path("a")) as last, atomic_write(Path("a")) as first:
        last.write(b"last")
        first.write(b"the first")
    assert Path("a").read_bytes() == b"last"


def test_the_home_folder_may_begin_with_a_tilde(monkeypatch):
    monkeypatch.setenv("PBSG_HOME", "~/mine")
    assert user_folder("data") == Path.home() / "mine" / "data"
