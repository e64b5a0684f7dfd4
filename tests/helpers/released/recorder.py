"""Runs commands and Python calls, and records all that each one prints, writes and asks."""

import gzip
import hashlib
import io
import json
import os
import re
import shlex
import socket
import sqlite3
import sys
import zipfile
from contextlib import chdir, closing, contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from unittest.mock import patch

import tenacity
from scripted import Provider

import promptbench_sg
from helpers.released.models import Hashed, scripted_reply
from promptbench_sg.cli import run_command

_TIMES = {
    r"\d{4}-\d\d-\d\d-\d{6}[-\w.+]*-[0-9a-f]{3}\+*": "<stamp>",
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d)?(\+00:00)?": "<time>",
    r'"at": ?[\d.]+': '"at": 0',
    r'"bytes": \d+': '"bytes": 0',
    r"[\d.]+ MB, in": "<size>, in",
}


@contextmanager
def recording(work, scenario, port):
    """Works in `work/scenario`, beside the inputs. The port is part of a hosted model's keys."""
    folder = work / scenario
    folder.mkdir(exist_ok=True)
    _wait_for(port)
    with Provider(scripted_reply, port) as server:
        environment = server.environ() | {
            "PBSG_HOME": str(folder / "home"),
            "PBSG_DATA_MIRROR": server.url,
            "VLLM_BASE_URL": f"{server.url}/v1",
            "COLUMNS": "100",
        }
        with (
            chdir(folder),
            patch.dict(os.environ, environment),
            patch.object(sys, "path", [*sys.path, str(work / "plugins")]),
        ):
            yield Recorder(work, server)


@tenacity.retry(stop=tenacity.stop_after_delay(120), wait=tenacity.wait_fixed(0.1), reraise=True)
def _wait_for(port):
    socket.create_server(("127.0.0.1", port)).close()


class Recorder:
    def __init__(self, work, server):
        self.server = server
        self.steps = {}
        """A command -> its `status`, `json`, `stdout`, `stderr`, `files`, `cached` and `asked`."""
        code = Path(promptbench_sg.__file__).parent.parent
        self._places = {str(work): "<work>", str(code): "<code>"}
        self._stamps, self._cached = {}, {}
        self._changes()

    def __call__(self, command):
        with self._step(f"pbsg {command}") as step:
            try:
                step["status"] = run_command(shlex.split(command))
            except SystemExit as stop:  # as --help ends
                step["status"] = stop.code
        if "--json" in command:
            with suppress(ValueError):
                step["json"] = json.loads(step["stdout"])
                del step["stdout"]
        return step

    def python(self, name, function):
        value = None
        with self._step(name) as step:
            try:
                value = function()
                step["json"] = json.loads(self._plain(json.dumps(_described(value))))
            except promptbench_sg.InputError as error:
                step["status"] = "InputError"
                print(error, file=sys.stderr)
        return value

    @contextmanager
    def _step(self, name):
        while name in self.steps:
            name += " (again)"
        step = self.steps[name] = {}
        Hashed.asked.clear()
        self.server.calls.clear()
        with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
            try:
                yield step
            except Exception as crash:
                step["status"] = f"crashed: {crash!r}"
        step["stdout"], step["stderr"] = self._plain(out.getvalue()), self._plain(err.getvalue())
        sent = [{"batch": call.batch, **call.body} for call in self.server.calls]
        step["asked"] = sorted([*sent, *Hashed.asked], key=lambda r: json.dumps(r, sort_keys=True))
        step["files"], step["cached"] = self._changes()

    def _plain(self, text):
        for place, name in self._places.items():
            text = text.replace(place, name)
        for pattern, name in _TIMES.items():
            text = re.sub(pattern, name, text)
        return text

    def _changes(self):
        files, cached = {}, {}
        for folder, _, names in os.walk("."):
            if "cache.db" in names:
                cached |= self._cache_rows(Path(folder))
                continue
            for path in (Path(folder, name) for name in names if not name.endswith(".lock")):
                stamp = path.stat().st_mtime_ns
                if self._stamps.get(path) != stamp:
                    self._stamps[path] = stamp
                    files[self._plain(str(path))] = self._content(path.name, path.read_bytes())
        changed = {
            key: json.loads(self._plain(cached.get(key, "null")))
            for key in sorted(cached.keys() | self._cached.keys())
            if cached.get(key) != self._cached.get(key)
        }
        self._cached = cached
        return dict(sorted(files.items())), changed

    def _cache_rows(self, folder):
        with closing(sqlite3.connect(folder / "cache.db")) as database:
            rows = database.execute("SELECT key, value FROM Cache").fetchall()
        return {f"{folder} {key}": value for key, value in rows}

    def _content(self, name, data):
        if name.endswith(".gz"):
            return self._content(name.removesuffix(".gz"), gzip.decompress(data))
        if name.endswith(".zip"):
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                members = {x: archive.read(x).decode(errors="replace") for x in archive.namelist()}
                return {"comment": archive.comment.decode(), **members}
        if name.endswith(".png"):
            return hashlib.sha256(data).hexdigest()
        text = self._plain(data.decode())
        if name.endswith(".jsonl"):
            return [json.loads(line) for line in text.splitlines()]
        return json.loads(text) if name.endswith(".json") else text


def _described(value):
    if isinstance(value, promptbench_sg.Run):
        return {
            "summary": value.summary,
            "complete": value.complete,
            "path": _described(value.path),
            "rows": value.rows(),
            "items": value.items(),
            # JSON would hide a list that has become a tuple, or a dict that no longer is one.
            "types": sorted(_types([value.summary, value.rows(), value.items()])),
        }
    return f"Path({value})" if isinstance(value, Path) else value


def _types(value, key=""):
    inner = ()
    if isinstance(value, dict):
        inner = value.items()
    elif isinstance(value, list | tuple):
        inner = ((f"{key}[]", each) for each in value)
    return {f"{key}: {type(value).__name__}"}.union(*(_types(each, name) for name, each in inner))
