"""Saying where a file sends a key. It can name any host, and any environment variable."""

import sys
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, cast

from promptbench_sg.backends.base import Backend
from promptbench_sg.backends.registry import create_backend
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.files import user_folder
from promptbench_sg.core.hashing import digest
from promptbench_sg.core.origin import Origin
from promptbench_sg.core.text import printable_line

if TYPE_CHECKING:
    from promptbench_sg.backends.http import HttpBackend


def check_destination(model: Backend, origin: Origin | None, will_send: bool = True) -> None:
    """On a terminal it asks the first time, and raises InputError unless the user agrees."""
    if origin is None or model.capabilities.transport != "http":
        return
    backend = cast("HttpBackend", model)
    if not backend.key or backend.on_loopback or _is_the_users_choice(backend, origin):
        return
    variable, address = backend.key_variable, _spelt_out(backend.public_url)
    notice = f"{origin.file} sends the value of {variable} to {address}, for {backend.spec.title}."
    print(f"warning: {printable_line(notice)}", file=sys.stderr)
    # Not in the response cache, which may be someone else's too.
    approval = user_folder("approved-hosts") / f"{digest(variable, address, length=32)}.txt"
    if not (will_send and _on_a_terminal()) or approval.exists():
        return
    print("Allow that, now and in future? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise InputError(f"{variable} was not sent to {address}.")
    with suppress(OSError):  # it is then asked again next time
        approval.parent.mkdir(parents=True, exist_ok=True)
        approval.write_text(f"{variable} may go to {address}\n")


def _is_the_users_choice(backend: "HttpBackend", origin: Origin) -> bool:
    spec = backend.spec
    if backend.key_variable not in (backend.usual_key_variable, *origin.typed):
        return False
    if spec.base_url in (None, *origin.typed) or backend.on_own_host:
        return True
    with suppress(InputError):  # the address that the user's environment gives, if there is one
        usual = cast("HttpBackend", create_backend(replace(spec, base_url=None)))
        return (usual.public_url, usual.key_variable) == (backend.public_url, backend.key_variable)
    return False


def _spelt_out(address: str) -> str:
    """So that a look-alike letter cannot pass for a provider's name."""
    return address.encode("unicode_escape").decode()


def _on_a_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())
