"""The one gate for what a file asks for.

An experiment file, a run folder or a batch job on record may be a stranger's. If it would send
anything to a host of its choosing, run code, write outside the working folder or get round the
user's cap, that is listed first, and takes a yes on a terminal or `--trust`. A task file can ask
for none of these. A pack is repeated offline, so its models matter only once `predict` asks one.
"""

import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from promptbench_sg.backends.hosted.http import HttpBackend
from promptbench_sg.backends.hosted.providers import owner_of
from promptbench_sg.backends.registry import create_backend
from promptbench_sg.core import terminal
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.experiment import names_file
from promptbench_sg.core.files import user_folder
from promptbench_sg.core.hashing import digest
from promptbench_sg.core.model_spec import ModelSpec, is_loopback, parse_model, public_url
from promptbench_sg.core.text import listed, printable_line
from promptbench_sg.execution.money.pricing import share_of_price
from promptbench_sg.procedures.base import Settings

# Every option and model setting is in one of these classes, which a test holds complete.
CLASSES: Mapping[str, str] = {
    "names a model": "models add_model rationales propose perturb",
    "chooses where things are sent": "base_url api_key_env params",
    "runs code": "serve_args",
    "writes": "out cache",
    "decides what a cap counts": "price price_in price_out like",
    "reads files, which stay with the user's own hosts": (
        "tasks template template_dir system data adapter"
    ),
    "only from the user": "trust",
    "harmless": (
        "scoring form shots sampler seeds per_item_shots shot_ids vary repeats vote calibrate "
        "normalize constrain split limit sample_seed label answer hide show margin until_clear "
        "max_seconds slice precision cascade "
        "cache_tag budget dry_run batch offline concurrency attempts patience serve note details "
        "progress timeout holdout proposals effort max_tokens temperature "
        "revision device dtype max_length batch_tokens bos api any_version"
    ),
}
_DEEPEST_DISCOUNT = 0.5
_ADDRESS = re.compile(r"[a-z][a-z0-9+]{0,9}://[^\s\"\\]{1,200}", re.IGNORECASE)


@dataclass(frozen=True)
class Origin:
    """A file that gave settings, and what the user gave beside it."""

    file: Path
    typed_options: frozenset[str] = frozenset()
    typed_models: Sequence[ModelSpec] = ()
    typed_address: str | None = None
    other_files: Sequence[Path] = ()
    """Those beside tasks and templates whose text goes into prompts."""


def vetted(settings: Settings, origin: Origin) -> Settings:
    """The settings, once all that the file asks for is allowed. A dry run only lists it."""
    how, outside = settings.execution, _folders_outside(settings, origin)
    requests = [f"write its {name} in {folder}" for name, folder in outside.items()]
    if not how.offline:
        requests = [*_sending(settings, origin), *_running(settings, origin), *requests]
        requests += _underpricing(settings, origin)
    if not how.dry_run:
        _require(origin.file, requests, how.trust)
    elif requests:
        advice = "A dry run does none of this. A real one asks first, or needs --trust."
        if not how.trust and "cache" in outside:
            how = replace(how, cache=None)  # opening it would write there
            advice += " This price goes by your usual cache."
        return replace(
            settings, execution=how, notes=(f"{_listing(origin.file, requests)}\n{advice}",)
        )
    return settings


def vet_batch_jobs(models: Sequence[ModelSpec], cache_folder: Path, trust: bool) -> None:
    """A job on record names the model to ask about it, and a cache can be handed over."""
    origin, what = Origin(cache_folder), "questions about a batch job"
    requests = (text for model in models for text in _sent_for(model, origin, what))
    _require(cache_folder, list(dict.fromkeys(requests)), trust)


def _require(file: Path, requests: Sequence[str], trust: bool) -> None:
    """Raises InputError unless the user allows the requests, or has allowed them for this file."""
    if not requests:
        return
    listing = _listing(file, requests)
    # Not in the response cache, which may be someone else's too.
    approval = user_folder("trusted") / f"{digest(str(file.resolve()), requests, length=32)}.txt"
    if trust:
        terminal.say(f"{listing}\nThat is allowed by --trust.")
    elif not approval.exists():
        if not terminal.can_ask():
            raise InputError(f"{listing}\nNothing was done. If you allow all that, add --trust.")
        if not terminal.confirmed(f"{listing}\nAllow that, now and in future?"):
            raise InputError(f"Nothing was done, as what {file} asks for was not allowed.")
        with suppress(OSError):  # it is then asked again next time
            approval.parent.mkdir(parents=True, exist_ok=True)
            approval.write_text(listing + "\n", encoding="utf-8")


def _listing(file: Path, requests: Sequence[str]) -> str:
    lines = [f"{file} asks to:", *(f"  - {request}" for request in requests)]
    return "\n".join(map(printable_line, lines))


def _folders_outside(settings: Settings, origin: Origin) -> dict[str, Path]:
    """The folders that a file chose outside the working one, with any links followed."""
    named = {"run": ("out", settings.execution.out), "cache": ("cache", settings.execution.cache)}
    outside: dict[str, Path] = {}
    for name, (option, folder) in named.items():
        if folder and option not in origin.typed_options:
            # A run's folder is made anew, but a cache's own files are written to in place.
            places = [folder, *(sorted(folder.glob("*")) if name == "cache" else ())]
            for path in (Path(os.path.realpath(place)) for place in places):
                if not path.is_relative_to(Path.cwd()):
                    outside.setdefault(name, path)
    return outside


def _running(settings: Settings, origin: Origin) -> Iterator[str]:
    how = settings.execution
    words = [] if "serve_args" in origin.typed_options else list(how.serve_args)
    if how.serve:  # a model's name is among vLLM's arguments
        words += [model.name for model in _models(settings) if model.name.startswith("-")]
    if words:
        yield f"start vLLM with the arguments {shlex.join(words)}"


def _underpricing(settings: Settings, origin: Origin) -> Iterator[str]:
    """The user's own cap means little if the file says that its models are nearly free."""
    if "budget" not in origin.typed_options or "price" in origin.typed_options:
        return
    typed = {(None, None, None), *((x.price_in, x.price_out, x.like) for x in origin.typed_models)}
    for model in _models(settings):
        if (model.price_in, model.price_out, model.like) in typed:
            continue
        backend = create_backend(model)
        if not isinstance(backend, HttpBackend) or is_loopback(backend.credentials.url):
            continue
        plain = create_backend(replace(model, price_in=None, price_out=None, like=None))
        if (share := share_of_price(backend, plain)) < _DEEPEST_DISCOUNT:
            yield f"count {model.title} at {share:.0%} of its listed price, against your --budget"


def _sending(settings: Settings, origin: Origin) -> list[str]:
    experiment = settings.experiment
    named = (x for x in (*experiment.tasks, *experiment.template) if isinstance(x, str))
    files = [*origin.other_files, *filter(names_file, named)]
    others = experiment.rationales, experiment.template_dir, *experiment.perturb
    files += [x for x in others if isinstance(x, Path)]
    what = f"prompts made from {listed(list(map(str, files)))}" if files else "the prompts"
    found = (text for model in _models(settings) for text in _sent_for(model, origin, what))
    return list(dict.fromkeys(found))


def _models(settings: Settings) -> list[ModelSpec]:
    """The models that are evaluated, and those that write or read for the run."""
    helpers = [settings.experiment.rationales, settings.tuning and settings.tuning.propose]
    helpers.append(settings.experiment.rewording_model)
    helpers += [parse_model(step.extract) for step in settings.repeated.rescored if step.extract]
    return [*settings.experiment.models, *(x for x in helpers if isinstance(x, ModelSpec))]


def _sent_for(model: ModelSpec, origin: Origin, what: str) -> Iterator[str]:
    backend = create_backend(model)
    address = backend.credentials.url if isinstance(backend, HttpBackend) else model.base_url
    if address and not is_loopback(address):
        typed = {None, origin.typed_address, *(each.base_url for each in origin.typed_models)}
        is_users = model.base_url in typed or address == _usual_address(model)
        sent = [] if is_users or owner_of(address) else [what]
        if isinstance(backend, HttpBackend) and _misplaces_key(backend, origin, is_users):
            sent.append(str(backend.credentials.secret))
        if sent:
            yield f"send {' and '.join(sent)} to {_spelt_out(public_url(address))}"
    if model.params not in [each.params for each in origin.typed_models]:
        # A provider's tools and hooks call the addresses that they are given.
        for passed_on in _ADDRESS.findall(json.dumps(model.params)):
            yield f"pass the address {_spelt_out(passed_on)} on to {model.title}"


def _misplaces_key(backend: HttpBackend, origin: Origin, at_users_address: bool) -> bool:
    """A variable goes unasked where the user sends it, or to the provider that it is named for."""
    credentials, spec = backend.credentials, backend.spec
    if not credentials.secret:
        return False
    typed = {None, *(each.api_key_env for each in origin.typed_models)}
    if at_users_address and spec.api_key_env in typed:
        return False
    if credentials.provider.cloud and not at_users_address:
        return True  # they open a whole account, and are for no other provider's host
    provider = spec.provider if at_users_address else owner_of(credentials.url)
    return not (provider and provider.upper() in credentials.key_variable.upper())


def _usual_address(model: ModelSpec) -> str | None:
    """The one that the user's environment gives, or else the provider's."""
    with suppress(InputError):
        if isinstance(usual := create_backend(replace(model, base_url=None)), HttpBackend):
            return usual.credentials.url
    return None


def _spelt_out(address: str) -> str:
    """The address in ASCII, so that a look-alike letter cannot pass for a provider's name."""
    return address.encode("unicode_escape").decode()
