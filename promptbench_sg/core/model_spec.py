"""A model and its own settings, as users write them."""

import json
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any
from urllib.parse import urlsplit

from promptbench_sg.core.errors import InputError, unknown

_COUNTS = ("max_tokens", "max_length", "batch_tokens", "concurrency")
_NUMBERS = ("temperature", "price_in", "price_out", "timeout")
_TRANSPORT = ("api_key_env", "price_in", "price_out", "timeout", "concurrency", "device")
_APIS = ("chat", "responses", "decisions")
_PARAM = "param."
# Libraries disagree on the host of `[::1].example`, which could so pass for loopback.
_ONE_HOST = re.compile(r"(.*@)?(\[[^\[\]]+\](:\d*)?|[^\[\]@]+)")
_FUNCTION_NAME = re.compile(r"[^,\s]+(,(any_version|concurrency)=\w+)*")


@dataclass(frozen=True)
class ModelSpec:
    provider: str
    name: str
    label: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    like: str | None = None
    effort: str | None = None
    max_tokens: int | None = None
    temperature: float | None = None
    price_in: float | None = None
    price_out: float | None = None
    timeout: float | None = None
    concurrency: int | None = None
    adapter: str | None = None
    revision: str | None = None
    device: str | None = None
    dtype: str | None = None
    max_length: int | None = None
    batch_tokens: int | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    """Passed on as they are."""
    bos: str | None = None
    api: str | None = None
    any_version: bool = False
    """All the versions that its replies report are names for one model."""
    function: Callable[[Any], Any] | None = field(default=None, compare=False)
    """What a `function:` model calls."""

    @property
    def title(self) -> str:
        return self.label or f"{self.provider}:{self.name}{f',api={self.api}' if self.api else ''}"

    def settings(self) -> dict[str, Any]:
        """The settings that were given."""
        values = {name: getattr(self, name) for name in SETTINGS}
        given = ((name, value) for name, value in values.items() if value is not False)
        return {name: value for name, value in given if value not in (None, {})}

    def deciding_settings(self) -> dict[str, Any]:
        """The settings that can change a number, wherever the model is served."""
        ignored = (*_TRANSPORT, "batch_tokens", "label", "base_url", "any_version")
        return {name: value for name, value in self.settings().items() if name not in ignored}

    def identity(self) -> tuple[str, str, dict[str, Any]]:
        """What tells it from a model that may answer otherwise. Cell ids hold its digest."""
        return self.provider, self.name, self.deciding_settings()

    def to_table(self) -> dict[str, Any]:
        """The model as an experiment file has it, without any secret in the address."""
        table = {"model": f"{self.provider}:{self.name}", **self.settings()}
        if self.base_url:
            table["base_url"] = public_url(self.base_url)
        return table


SETTINGS = tuple(
    f.name for f in fields(ModelSpec) if f.name not in ("provider", "name", "function")
)


def public_url(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def is_loopback(url: str) -> bool:
    import ipaddress

    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def check_url(url: str, where: str) -> str:
    try:
        parts = urlsplit(url.strip())
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        valid = valid and bool(_ONE_HOST.fullmatch(parts.netloc))
    except ValueError:
        valid = False
    if not valid:
        raise InputError(f"{where}: a base URL looks like http://localhost:8000/v1.")
    return url.strip()


def parse_model(value: str | Mapping[str, Any]) -> ModelSpec:
    """The model in `provider:name,key=value,...`, or in a table with that text under `model`."""
    table = dict(value) if isinstance(value, Mapping) else {"model": value}
    text = table.pop("model", None)
    if not isinstance(text, str):
        raise InputError('Each model needs a name, such as model = "openai:gpt-6-luna".')
    # Only a comma before `key=` starts a setting, so JSON values may hold commas.
    head, *pairs = re.split(r",\s*(?=[\w.-]+\s*=)", text.strip())
    provider, _, name = (part.strip() for part in head.partition(":"))
    if not name or "," in name:
        raise InputError(
            f"Write a model as PROVIDER:NAME[,key=value], such as openai:gpt-6-luna or "
            f"hf:distilbert/distilgpt2, with one -m for each (got {head!r})."
        )
    for pair in pairs:
        key, _, setting = pair.partition("=")
        table[key.strip()] = setting.strip()
    params: Any = table.pop("params", {})
    if not isinstance(params, Mapping):
        raise InputError(f"{head}: params must be a table. On the command line: param.NAME=VALUE.")
    params = dict(params)
    for key in [key for key in table if key.startswith(_PARAM)]:
        params[key.removeprefix(_PARAM)] = _json_or_text(table.pop(key))
    for key in {"top_p", "seed", "service_tier"} & table.keys():
        params[key] = _json_or_text(table.pop(key))
    try:
        json.dumps(params, allow_nan=False)
    except (TypeError, ValueError):
        raise InputError(f"{head}: params may hold only JSON values.") from None
    settings = {key: _convert(key, setting, head) for key, setting in table.items()}
    spec = ModelSpec(provider.lower(), name, params=params, **settings)
    if (spec.price_in is None) != (spec.price_out is None):
        raise InputError(f"{head}: give both price_in and price_out.")
    return spec


def parse_models(value: Any) -> list[ModelSpec]:
    """One model as `parse_model` takes it, or a dict from names to Python functions."""
    functions = dict(value) if isinstance(value, Mapping) else {"model": value}
    if callable(unnamed := functions.get("model")):
        name = getattr(unnamed, "__name__", "")
        name = name if name.isidentifier() else "my_function"
        raise InputError(
            "A function needs a name, under which its replies are cached. Change it when the "
            f"function changes: {{'{name}-v1': {name}}}."
        )
    if not any(map(callable, functions.values())):
        return [parse_model(value)]
    for name, function in functions.items():
        if not (callable(function) and isinstance(name, str) and _FUNCTION_NAME.fullmatch(name)):
            raise InputError(
                f"A dict of functions maps names, without commas or spaces, to functions. "
                f"Its entry {name!r} does not."
            )
    return [
        replace(parse_model(f"function:{name}"), function=each) for name, each in functions.items()
    ]


def with_distinct_titles(models: list[ModelSpec]) -> list[ModelSpec]:
    """One model under two settings is told apart by them."""
    titles = [model.title for model in models]
    named: list[ModelSpec] = []
    for model in models:
        if titles.count(model.title) > 1 and not model.label:
            shown = replace(model, api=None).deciding_settings()  # the title has that
            if model.base_url:
                shown["base_url"] = public_url(model.base_url)
            suffix = "".join(f",{key}={value}" for key, value in shown.items())
            model = replace(model, label=model.title + suffix)
        if any(model.title == other.title for other in named):
            raise InputError(f"{model.title} is listed twice. Give each a label=... of its own.")
        named.append(model)
    return named


def _json_or_text(value: Any) -> Any:
    try:
        return json.loads(value)
    except (TypeError, ValueError):
        return value


def _convert(key: str, value: Any, where: str) -> Any:
    if key not in SETTINGS:
        error = unknown("model setting", key, SETTINGS, where)
        raise InputError(f"{error} Other API parameters go as param.NAME=VALUE.")
    if key == "any_version":
        if str(value).lower() not in ("true", "false"):
            raise InputError(f"{where}: {key} must be true or false, not {value!r}.")
        return str(value).lower() == "true"
    if key in _COUNTS:
        if not re.fullmatch(r"0*[1-9][0-9]{0,8}", str(value)):
            raise InputError(f"{where}: {key} must be a whole number above 0, not {value!r}.")
        return int(value)
    if key in _NUMBERS:
        try:
            number = float(str(value))
        except ValueError:
            number = math.nan
        if not 0 <= number < math.inf or (key == "timeout" and not number):
            raise InputError(f"{where}: {key} must be a positive number, not {value!r}.")
        return number
    if not isinstance(value, str) or not value:
        raise InputError(f"{where}: {key} must be text.")
    if key == "api_key_env" and not re.fullmatch(r"[A-Za-z_]\w*", value):
        raise InputError(f"{where}: api_key_env takes the name of a variable, not the key itself.")
    if key == "api" and value not in _APIS:
        raise unknown("api", value, _APIS, where)
    return check_url(value, where) if key == "base_url" else value
