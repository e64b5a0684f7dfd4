"""What a request costs: as billed, as expected, and at worst."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from promptbench_sg.backends.base import Backend, Listing
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.messages import Request, Response

Tiers = Sequence[tuple[int, float]]
"""(input tokens above which it applies, USD per million tokens), ascending."""

_CACHE_WRITE_FACTOR = 1.25
_BATCH_FACTOR = 0.5
# Upper bounds on what a provider wraps round our text.
_TOKENS_ROUND_A_MESSAGE = 16
_TOKENS_ROUND_A_PROMPT = 128
_TOKENS_ROUND_A_SCHEMA = 1024
_CHANGE_THE_PRICE = {
    "cache_control",
    "inference_geo",
    "prediction",
    "service_tier",
    "speed",
    "tools",
    "web_search_options",
}


@dataclass(frozen=True)
class Rates:
    input: Tiers
    output: Tiers
    cache_read: Tiers
    cache_write: Tiers


@dataclass(frozen=True)
class Tariff:
    direct: Rates
    batch: Rates

    def cost(self, usage: Response, batch: bool) -> float:
        if usage.cost_usd is not None:
            return usage.cost_usd
        rates, size = self.batch if batch else self.direct, usage.input_tokens
        read, written = usage.cache_read_tokens, usage.cache_write_tokens
        return (
            max(size - read - written, 0) * _rate(rates.input, size)
            + read * _rate(rates.cache_read, size)
            + written * _rate(rates.cache_write, size)
            + usage.output_tokens * _rate(rates.output, size)
        ) / 1e6

    def worst_case(
        self, backend: Backend, request: Request, batch: bool, limit: int | None = None
    ) -> float:
        """No token is shorter than a byte, and no reply is longer than its limit."""
        if self is FREE:
            return 0.0
        size = prompt_bytes(request) + _TOKENS_ROUND_A_PROMPT
        size += _TOKENS_ROUND_A_MESSAGE * (2 * len(request.prefix.shots) + 2)
        if request.choices:
            size += _TOKENS_ROUND_A_SCHEMA + len(ascii(request.choices))
        rates = self.batch if batch else self.direct
        dearest = max(_rate(rates.input, size), _rate(rates.cache_write, size))
        output = limit or backend.token_limit(request)
        return (size * dearest + output * _rate(rates.output, size)) / 1e6


def prompt_bytes(request: Request) -> int:
    return request.prefix.size + len(request.question.encode(errors="replace"))


def _rate(tiers: Tiers, input_tokens: int) -> float:
    return next(price for start, price in reversed(tiers) if input_tokens > start)


def _flat(*prices: float) -> Rates:
    return Rates(*([(-1, price)] for price in prices))


FREE = Tariff(_flat(0, 0, 0, 0), _flat(0, 0, 0, 0))


def tariff_for(backend: Backend) -> Tariff | None:
    """None where the price is unknown."""
    spec, listing = backend.spec, backend.listing()
    if listing is None and spec.price_in is None:
        return FREE
    direct = listing and _listed(listing, {})
    if spec.price_in is None or spec.price_out is None:
        batch = listing and _listed(listing, {"processing": "batch"})
        return Tariff(direct, batch) if direct and batch else None
    # A given price replaces the listed one, and the provider's prompt cache keeps its ratios.
    read = backend.cache_read_factor
    write = _CACHE_WRITE_FACTOR
    if direct and (listed := direct.input[0][1]):
        read, write = direct.cache_read[0][1] / listed, direct.cache_write[0][1] / listed
    prices = spec.price_in, spec.price_out, spec.price_in * read, spec.price_in * write
    discount = _BATCH_FACTOR if backend.capabilities.batch else 1.0
    return Tariff(_flat(*prices), _flat(*(price * discount for price in prices)))


def check_priced(backend: Backend, tariff: Tariff | None) -> None:
    """Raise InputError if a budget could not be kept."""
    title = backend.spec.title
    if tariff is None:
        raise InputError(
            f"The price of {title} is unknown, so --budget cannot be kept. Give it with "
            "--price IN,OUT (USD per million tokens), or ,price_in=X,price_out=Y after the model."
        )
    if changing := sorted(_CHANGE_THE_PRICE & backend.spec.params.keys()):
        raise InputError(f"{title}: {changing[0]} changes the price, so --budget cannot be kept.")


def _listed(listing: Listing, context: Any) -> Rates | None:
    """The table's rates, read once: its own calculation takes longer than a request to it."""
    import genai_prices

    usage = genai_prices.Usage(input_tokens=1)
    providers: Sequence[Any] = listing.providers
    for provider in providers:
        with suppress(LookupError):
            found = genai_prices.calc_price(usage, listing.model, price_context=context, **provider)
            prices = vars(found.model_price)
            plain, output = prices.get("input_mtok"), prices.get("output_mtok")
            if plain is None or output is None:
                return None
            cache = (prices.get(f"cache_{kind}_mtok") or plain for kind in ("read", "write"))
            return Rates(*map(_tiers, (plain, output, *cache)))
    return None


def _tiers(price: Any) -> Tiers:
    if not hasattr(price, "tiers"):
        return [(-1, float(price))]
    return [(-1, float(price.base)), *sorted((t.start, float(t.price)) for t in price.tiers)]
