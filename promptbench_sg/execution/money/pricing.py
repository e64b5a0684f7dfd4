"""What a request costs: as billed, as expected, and at worst."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from promptbench_sg.backends.base import Backend, Listing
from promptbench_sg.backends.hosted.room import MOST_THAT_MODELS_ALLOW
from promptbench_sg.backends.hosted.usage import asks_for_long_cache, tier_named
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.experiment import Execution
from promptbench_sg.core.messages import Request, Response

Steps = Sequence[tuple[int, float]]
"""(input tokens above which it applies, USD per million tokens), ascending."""

_CACHE_WRITE_FACTOR, _LONG_WRITE_FACTOR = 1.25, 2.0
_BATCH = "batch"
_BATCH_FACTOR = 0.5
# Upper bounds on what a provider wraps round our text.
_TOKENS_ROUND_A_MESSAGE = 16
_TOKENS_ROUND_A_PROMPT = 128
_TOKENS_ROUND_A_SCHEMA = 1024
_TOKENS_ROUND_A_CHOICE = 16
_CHANGE_THE_PRICE = {"cache_control", "prediction", "tools", "web_search_options"}
_CHOOSE_A_TIER = ("service_tier", "speed")
# Some prices depend on the time of day, and change on the hour or the half hour.
_PERIOD_SECONDS = 1800
_PERIODS_IN_A_DAY = 48


@dataclass(frozen=True)
class Rates:
    input: Steps
    output: Steps
    cache_read: Steps
    cache_write: Steps

    def cost(self, usage: Response) -> float:
        size, read, written = usage.input_tokens, usage.cache_read_tokens, usage.cache_write_tokens
        kept_long = min(usage.long_write_tokens, written)
        plain = max(size - read - written, 0) + kept_long * _LONG_WRITE_FACTOR
        return (
            plain * _rate(self.input, size)
            + read * _rate(self.cache_read, size)
            + (written - kept_long) * _rate(self.cache_write, size)
            + usage.output_tokens * _rate(self.output, size)
        ) / 1e6

    def times(self, factor: float) -> "Rates":
        kinds = self.input, self.output, self.cache_read, self.cache_write
        return Rates(*([(start, price * factor) for start, price in steps] for steps in kinds))


class Tariff:
    """One model's prices: those given, or else those of its entry in the table."""

    def __init__(self, listing: Listing, entry: Any, given: Rates | None, has_batch: bool) -> None:
        self._listing, self._entry, self._given = listing, entry, given
        self._has_batch = has_batch
        self.at_most = 1.0 if given else listing.at_most
        """What the true price may be beside ours. The cap counts that."""
        self._in_a_region = 1.0 if given else listing.in_a_region
        # The table's own calculation takes longer than a request, so its rates are kept.
        self._known: dict[tuple[str | None, int], Rates | None] = {}
        self._dearest: dict[tuple[str | None, int], Rates] = {}

    def cost(self, usage: Response, batch: bool) -> float:
        """The provider's own figure, or else by the tokens at the tier that the reply names."""
        if usage.cost_usd is not None:
            return usage.cost_usd
        cost = self.rates_now(batch, usage.tier).cost(usage)
        return cost * self._in_a_region if usage.region else cost

    def rates_now(self, batch: bool, tier: str | None = None) -> Rates:
        return self._rates_or_standard(self._tier(tier, batch), _period_now())

    def worst_case(
        self, backend: Backend, request: Request, batch: bool, limit: int | None = None
    ) -> float:
        """The most that it can cost: a token for every byte, and a reply at its limit."""
        if self is FREE:
            return 0.0
        size = request.size + _TOKENS_ROUND_A_PROMPT
        size += _TOKENS_ROUND_A_MESSAGE * (2 * len(request.prefix.shots) + 2)
        if request.choices:
            size += _TOKENS_ROUND_A_SCHEMA + len(ascii(request.choices))
            size += _TOKENS_ROUND_A_CHOICE * len(request.choices)
        rates = self._dearest_rates(self._tier(tier_asked_for(backend), batch))
        factor = _LONG_WRITE_FACTOR if asks_for_long_cache(backend.spec.params) else 1
        dearest = max(factor * _rate(rates.input, size), _rate(rates.cache_write, size))
        output = limit or backend.token_limit(request)
        # An account's own settings can keep its requests in a region.
        premium = self.at_most * self._in_a_region
        return premium * (size * dearest + output * _rate(rates.output, size)) / 1e6

    def knows(self, tier: str | None) -> bool:
        return self._rates(tier, _period_now()) is not None

    def _tier(self, named: str | None, batch: bool) -> str | None:
        return _BATCH if batch and self._has_batch else named

    def _dearest_rates(self, tier: str | None) -> Rates:
        """The highest of the coming day. A cheap tier's request may be served at the standard."""
        now = _period_now()
        if (tier, now) not in self._dearest:
            periods = range(now, now + _PERIODS_IN_A_DAY)
            tiers = {tier} if tier == _BATCH else {tier, None}
            rates = (self._rates_or_standard(each, period) for each in tiers for period in periods)
            self._dearest[tier, now] = max(rates, key=lambda r: (r.output[0][1], r.input[0][1]))
        return self._dearest[tier, now]

    def _rates_or_standard(self, tier: str | None, period: int) -> Rates:
        rates = self._rates(tier, period) or self._rates(None, period)
        assert rates
        return rates

    def _rates(self, tier: str | None, period: int) -> Rates | None:
        if (tier, period) not in self._known:
            self._known[tier, period] = self._work_out(tier, period)
        return self._known[tier, period]

    def _work_out(self, tier: str | None, period: int) -> Rates | None:
        listed = _listed(self._listing, self._entry, None, period)
        standard = self._given or listed
        if tier is None or standard is None:
            return standard
        factor = {_BATCH: _BATCH_FACTOR, **self._listing.tier_factors}.get(tier)
        at_tier = listed and _listed(self._listing, self._entry, tier, period)
        # The table answers for a tier that it lacks, too, with the standard prices.
        if listed and at_tier and at_tier != listed:
            if not self._given:
                return at_tier
            factor = at_tier.input[0][1] / listed.input[0][1]
        return None if factor is None else standard.times(factor)


def tier_asked_for(backend: Backend) -> str | None:
    asked = (tier_named(backend.spec.params.get(name)) for name in _CHOOSE_A_TIER)
    return next(filter(None, asked), None)


def _period_now() -> int:
    return int(time.time() // _PERIOD_SECONDS)


def _rate(steps: Steps, input_tokens: int) -> float:
    if len(steps) == 1:
        return steps[0][1]
    return next(price for start, price in reversed(steps) if input_tokens > start)


def _flat(*prices: float) -> Rates:
    return Rates(*([(-1, price)] for price in prices))


_UNLISTED = Listing("", ())
FREE = Tariff(_UNLISTED, None, _flat(0, 0, 0, 0), has_batch=False)


def tariff_for(backend: Backend) -> Tariff | None:
    """The model's prices. None where they are unknown."""
    spec, listing = backend.spec, backend.listing()
    if listing is None and spec.price_in is None:
        return FREE
    entry = listing and _entry_for(listing)
    while listing and listing.otherwise and not entry:
        entry = _entry_for(listing := listing.otherwise)
    listing = listing or _UNLISTED
    listed = _listed(listing, entry, None, _period_now())
    given = None
    if spec.price_in is not None and spec.price_out is not None:
        # A given price replaces the listed one, and the provider's prompt cache keeps its ratios.
        read, write = backend.cache_read_factor, _CACHE_WRITE_FACTOR
        if listed and (plain := listed.input[0][1]):
            read, write = listed.cache_read[0][1] / plain, listed.cache_write[0][1] / plain
        given = _flat(spec.price_in, spec.price_out, spec.price_in * read, spec.price_in * write)
    return Tariff(listing, entry, given, backend.capabilities.batch) if given or listed else None


def share_of_price(backend: Backend, other: Backend) -> float:
    """Its price over the other's, for input or output, whichever is less. 1 where it is unknown."""
    own, theirs = tariff_for(backend), tariff_for(other)
    if not (own and theirs):
        return 1.0
    a, b = own.rates_now(batch=False), theirs.rates_now(batch=False)
    pairs = (_rate(a.input, 0), _rate(b.input, 0)), (_rate(a.output, 0), _rate(b.output, 0))
    return min((price / listed for price, listed in pairs if listed), default=1.0)


def check_priced(backend: Backend, tariff: Tariff | None) -> None:
    """Raise InputError if a budget could not be kept."""
    title = backend.spec.title
    if tariff is None:
        raise InputError(
            f"The price of {title} is unknown, so --budget cannot be kept. Give it with "
            "--price IN,OUT (USD per million tokens), or ,price_in=X,price_out=Y after the model."
            + backend.suggestion()
        )
    if changing := sorted(_CHANGE_THE_PRICE & backend.spec.params.keys()):
        raise InputError(f"{title}: {changing[0]} changes the price, so --budget cannot be kept.")
    reasoning = backend.spec.params.get("reasoning")
    if isinstance(reasoning, dict) and reasoning.get("mode") == "pro":
        raise InputError(f"{title}: the price of pro mode is unknown, so --budget cannot be kept.")
    if tariff is not FREE and not tariff.knows(tier := tier_asked_for(backend)):
        raise InputError(
            f"{title}: the price of the tier {tier} is unknown, so --budget cannot be kept."
        )


def spending_warnings(backends: Iterable[Backend], how: Execution) -> Iterator[str]:
    """The ways in which a run may cost more than expected.

    They are said before anything is bought.
    """
    for backend in backends:
        title, listing = backend.spec.title, backend.listing()
        if how.budget is not None and not backend.capabilities.limit_holds:
            yield (
                f"{title} is billed for thinking beyond its token limit, so a request has no "
                "worst case. Only as many go at once as could each think for "
                f"{MOST_THAT_MODELS_ALLOW:,} tokens, and else one at a time. So the budget of "
                f"${how.budget:g} can be passed by the last of those."
            )
        if how.batch and not backend.capabilities.batch:
            yield f"{title} has no batch API that we support for this run, and runs directly."
        if listing and listing.at_most > 1 and backend.spec.price_in is None:
            yield (
                f"{title} may be billed at up to {listing.at_most:g} times the listed price, which "
                "no reply shows. A budget counts the higher price. --price IN,OUT gives your own."
            )


def _entry_for(listing: Listing) -> Any:
    import genai_prices

    usage = genai_prices.Usage(input_tokens=1)
    providers: Sequence[Any] = listing.providers
    for provider in providers:
        with suppress(LookupError):
            return genai_prices.calc_price(usage, listing.model, **provider).model
    return None


def _listed(listing: Listing, entry: Any, tier: str | None, period: int) -> Rates | None:
    if entry is None:
        return None
    context = {"processing": tier} if tier == _BATCH else dict.fromkeys(_CHOOSE_A_TIER, tier)
    midway = datetime.fromtimestamp((period + 0.5) * _PERIOD_SECONDS, UTC)
    prices = vars(entry.get_prices(midway, context if tier else None))
    plain = prices.get("input_mtok")
    output = 0 if listing.free_output else prices.get("output_mtok")
    if plain is None or output is None:
        return None
    cache = (prices.get(f"cache_{kind}_mtok") or plain for kind in ("read", "write"))
    return Rates(*map(_steps, (plain, output, *cache))).times(listing.surcharge)


def _steps(price: Any) -> Steps:
    if not hasattr(price, "tiers"):
        return [(-1, float(price))]
    return [(-1, float(price.base)), *sorted((t.start, float(t.price)) for t in price.tiers)]
