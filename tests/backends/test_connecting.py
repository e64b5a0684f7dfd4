"""A connection that cannot be made is blamed on its real cause."""

import shutil
import ssl
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from helpers.hosted import GPT, assert_all_answered, command, evaluate, on_both, write_items

from promptbench_sg.core.errors import InputError

WITH_FEW_FILES = (
    "import resource, sys; from promptbench_sg.cli import main; "
    "hard, soft = int(sys.argv.pop()), int(sys.argv.pop()); "
    "resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard)); sys.exit(main())"
)


@on_both
def test_loopback_traffic_bypasses_a_proxy(provider, monkeypatch, closed_port, model):
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, closed_port)
    assert_all_answered(evaluate(model, 1), 1)


def test_an_untrusted_certificate_is_named(provider):
    if not shutil.which("openssl"):
        pytest.skip("needs openssl, to make a certificate")
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -keyout key -out certificate"
    subprocess.run(make.split(), check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("certificate", "key")
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        with pytest.raises(InputError, match=r"not trusted \(self.signed.*SSL_CERT_FILE"):
            evaluate(f"{GPT},base_url=https://127.0.0.1:{server.server_port}/v1", 1)
        server.shutdown()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such limit")
def test_a_low_limit_on_open_files_is_raised_and_then_kept_to(provider):
    soft, hard, room = 40, 124, 60
    write_items(150)
    provider.delay = lambda call: 0 if provider.most_in_flight >= room else 2
    arguments = [*command(GPT).split(), "--concurrency", "150", str(soft), str(hard)]
    done = subprocess.run([sys.executable, "-c", WITH_FEW_FILES, *arguments], capture_output=True)
    assert (done.returncode, provider.most_in_flight) == (0, room), done.stderr
    assert b"ulimit -n" in done.stderr


def test_too_many_open_files_is_named(provider, monkeypatch):
    def no_socket(*_, **__):
        raise OSError(24, "Too many open files")

    monkeypatch.setattr("aiohappyeyeballs.start_connection", no_socket)
    run = evaluate(GPT, 1, attempts=1, patience=0)
    assert "too many open files" in run.summary["errors"][0]
