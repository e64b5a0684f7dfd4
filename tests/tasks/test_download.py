"""The downloader, against a local server."""

import os
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest

from promptbench_sg import InputError
from promptbench_sg.tasks import download
from promptbench_sg.tasks.registry import find_task

REVISION = "datasets/aps/super_glue/resolve/3de24cf8022e94f4ee4b9d55a6f539891524d646"


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        for name in ("PBSG_DATA_MIRROR", "HF_ENDPOINT"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{server.server_port}")
        yield tmp_path
        server.shutdown()


def downloaded():
    return [path.name for path in Path(os.environ["PBSG_HOME"]).rglob("*") if path.is_file()]


def test_an_archive_is_fetched_once(mirror, real_data):
    shutil.copy(real_data / "archives/WiC.zip", mirror)
    wic = find_task("wic")
    assert wic.load("val", None) == wic.load("val", real_data)
    (mirror / "WiC.zip").unlink()
    assert len(wic.load("train", None).examples) == 5428


@pytest.mark.parametrize("damage", [lambda b: b[:-1] + b"x", lambda b: b[:9000], lambda b: b * 3])
def test_a_wrong_archive_leaves_nothing_behind(mirror, real_data, damage):
    (mirror / "WiC.zip").write_bytes(damage((real_data / "archives/WiC.zip").read_bytes()))
    with pytest.raises(InputError, match="sha256"):
        find_task("wic").load("val", None)
    assert downloaded() == []


def test_following_the_failures_advice_works(mirror, real_data):
    with pytest.raises(
        InputError, match=r"fetch https://dl\.fbaipublicfiles\.com/\S+/WiC\.zip"
    ) as caught:
        find_task("wic").load("val", None)
    shutil.copy(
        real_data / "archives/WiC.zip", str(caught.value).split("save it as ")[1].split(". Or")[0]
    )
    assert not find_task("wic").load("val", None).partial


def test_mrpc_is_split_by_its_list_of_ids(mirror, real_data):
    source = real_data / "glue/MRPC"
    shutil.copy(source / "dev_ids.tsv", mirror / "mrpc_dev_ids.tsv")
    for name in ("msr_paraphrase_train.txt", "msr_paraphrase_test.txt"):
        shutil.copy(source / name, mirror)
    mrpc = find_task("mrpc")
    for split in ("train", "val", "test"):
        assert list(mrpc.load(split, None).examples) == list(mrpc.load(split, real_data).examples)


def test_the_hub_is_the_second_source(mirror):
    row = {"premise": "It rained.", "hypothesis": "It was dry", "idx": 0, "label": 1}
    path = mirror / REVISION / "cb/validation-00000-of-00001.parquet"
    path.parent.mkdir(parents=True)
    path.write_text("<html>a login page</html>")
    with pytest.raises(InputError, match="copy failed too"):
        find_task("cb").load("val", None)
    assert downloaded() == []
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([row]), path)
    assert find_task("cb").load("val", None).examples[0].gold == "contradiction"


def test_a_download_stops_at_the_limit(mirror):
    (mirror / "big").write_bytes(bytes(300_000))
    url, target = f"{os.environ['PBSG_DATA_MIRROR']}/big", mirror / "out" / "big"
    with pytest.raises(download._FetchError, match="its size"):
        download._fetch(download.Pin(url, 299_999), [url], target)
    assert list(target.parent.iterdir()) == []
    assert download._fetch(download.Pin(url, 300_000), [url], target).stat().st_size == 300_000


def test_a_failure_names_its_cause_and_no_password(mirror, monkeypatch, closed_port, capfd):
    monkeypatch.setenv("HF_ENDPOINT", closed_port.replace("//", "//me:secret@"))
    with pytest.raises(InputError, match=r"HTTP 404.*Connection refused") as caught:
        find_task("cb").load("val", None)
    assert "secret" not in str(caught.value) + capfd.readouterr().err
