"""`--serve`: starting a vLLM server, waiting for it, and always stopping it."""

import os
import re
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, ClassVar

from promptbench_sg.core.errors import InputError, missing_extra

if TYPE_CHECKING:
    from subprocess import Popen

_START_TIMEOUT_SECONDS = 3600
_DECIDING = re.compile(
    r"-q|--(dtype|quantization|kv-cache-dtype|(tokenizer-)?revision|tokenizer(-mode)?|chat-template"
    r"|hf-overrides|(override-)?generation-config|logprobs-mode|default-chat-template-kwargs)"
)


class Server:
    """A vLLM server that we start. Only one runs at a time, since each takes the whole GPU."""

    _running: ClassVar["Server | None"] = None

    def __init__(self, model: str, arguments: Sequence[str]) -> None:
        self._model = model
        self._arguments = list(arguments)
        self._python = os.environ.get("PBSG_VLLM_PYTHON")
        self._process: Popen[bytes] | None = None
        self._url = ""

    @property
    def deciding_arguments(self) -> list[str]:
        """The arguments that change the model's answers, and so must separate cache entries."""
        options = self._options().items()
        return sorted(f"{name}={value}" for name, value in options if _DECIDING.fullmatch(name))

    @property
    def base(self) -> str:
        """What the server loads. With `--model`, the run's name for it is a LoRA's or an alias."""
        return self._options().get("--model", self._model)

    @property
    def adapter(self) -> str | None:
        """The folder of the LoRA that `--lora-modules` gives the model's name."""
        named = f"{self._model}="
        modules = (word.removeprefix("--lora-modules=") for word in self._arguments)
        return next((each.removeprefix(named) for each in modules if each.startswith(named)), None)

    @property
    def context_setting(self) -> str:
        return self._options().get("--max-model-len", "the model's own")

    @property
    def installed(self) -> bool:
        import shutil
        from importlib.util import find_spec

        return bool(shutil.which(self._python) if self._python else find_spec("vllm"))

    def check_installed(self) -> None:
        if self.installed:
            return
        if self._python:
            raise InputError(f"PBSG_VLLM_PYTHON names {self._python}, which is not a program.")
        error = missing_extra("--serve", "vllm")
        raise InputError(f"{error} Or set PBSG_VLLM_PYTHON to a Python that has vLLM.")

    def start(self) -> str:
        """The base URL, once the server answers."""
        if Server._running is self:
            return self._url
        import socket
        import subprocess
        import tempfile

        self.check_installed()
        Server.stop_any()
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", int(self._options().get("--port", 0))))
            except (OSError, ValueError) as error:
                raise InputError(f"--serve cannot use that port: {error}.") from None
            port = probe.getsockname()[1]
        command = [*self._command(), "--host", "127.0.0.1", "--port", str(port)]
        guard = [sys.executable, "-P", str(Path(__file__).with_name("guard.py"))]
        print(f"Starting vLLM for {self._model}. This can take minutes.", file=sys.stderr)
        with tempfile.TemporaryFile() as log:
            Server._running = self
            self._process = subprocess.Popen(
                [*guard, *command, *self._arguments_but_the_model()],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
                env=_environment(),
            )
            self._url = f"http://127.0.0.1:{port}/v1"
            self._wait(self._process, log)
        return self._url

    @classmethod
    def stop_any(cls) -> None:
        if cls._running:
            cls._running.stop()

    def stop(self) -> None:
        if Server._running is self:
            Server._running = None
            if self._process:
                self._process.communicate()  # closes the pipe that the guard is watching

    def _command(self) -> list[str]:
        """The command that starts it.

        `vllm serve` asks for its package's version, so fails in builds of another name.
        """
        import subprocess

        python = self._python or sys.executable
        asking = [python, "-c", "from importlib.metadata import version; version('vllm')"]
        if subprocess.run(asking, capture_output=True, env=_environment()).returncode == 0:
            return [python, "-m", "vllm.entrypoints.cli.main", "serve", self.base]
        return [python, "-m", "vllm.entrypoints.openai.api_server", "--model", self.base]

    def _arguments_but_the_model(self) -> list[str]:
        pairs = zip(["", *self._arguments], self._arguments, strict=False)
        return [word for before, word in pairs if "--model" not in (before, word.partition("=")[0])]

    def _wait(self, process: "Popen[bytes]", log: IO[bytes]) -> None:
        import urllib.request

        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        deadline = time.monotonic() + _START_TIMEOUT_SECONDS
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError), direct.open(self._url.replace("/v1", "/health"), timeout=5):
                return
            time.sleep(0.25)
        self.stop()
        log.seek(0)
        ending = "\n".join(log.read().decode(errors="replace").splitlines()[-12:])
        raise InputError(f"vLLM did not start for {self._model}. Its last words:\n{ending}")

    def _options(self) -> dict[str, str]:
        options = {}
        for word, following in zip(self._arguments, [*self._arguments[1:], ""], strict=False):
            if word.startswith("-"):
                name, equals, value = word.partition("=")
                options[name.replace("_", "-")] = value if equals else following
        return options


def _environment() -> dict[str, str]:
    """The server's environment.

    `python -m` would import from the working folder, which may be a stranger's.
    """
    return {**os.environ, "PYTHONSAFEPATH": "1"}
