"""Where a hosted model's price is in the table of prices, and what the table does not know."""

import re
from collections.abc import Mapping
from dataclasses import replace

from promptbench_sg.backends.base import Listing
from promptbench_sg.backends.hosted.credentials import Credentials
from promptbench_sg.backends.hosted.models import makers_name
from promptbench_sg.backends.hosted.providers import ANTHROPIC, OPENAI
from promptbench_sg.core.model_spec import ModelSpec

_REGIONAL = 1.1
_AZURES_DEAREST_ZONE = 1.2
_OTHER_MAKERS_ON_AZURE = 5.0
_GOVCLOUD = 1.1  # beside another region's price
# The table lacks these, or has them at the price of the model that the name once stood for.
_PRICED_AS = {
    "claude-opus-5-6": "claude-opus-5-5",
    "claude-sonnet-5-6": "claude-sonnet-5-5",
    "claude-mythos-5": "claude-fable-5",
    "claude-mythos-5-1": "claude-fable-5-1",
    "mistral-large-latest": "mistral-large-4",
    "mistral-medium": "mistral-medium-3-5",
}
# These fine-tuned models cost a multiple of their base.
_FINE_TUNE_FACTORS = {"gpt-4.1": 1.5, "gpt-4.1-mini": 2.0, "gpt-4.1-nano": 2.0}


def listing_of(spec: ModelSpec, credentials: Credentials) -> Listing:
    provider, model = credentials.provider, spec.like or spec.name
    if provider.name == "bedrock":
        return _on_bedrock(spec, credentials)
    hosts: list[Mapping[str, str]] = [{"provider_id": provider.price_id or OPENAI.name}]
    if provider in (OPENAI, ANTHROPIC):  # the table knows more hosts than we have rows for
        hosts.insert(0, {"provider_api_url": credentials.url})
    name, factor = _priced_as(makers_name(model) if provider.cloud else model)
    listing = Listing(name, hosts, provider.tier_factors, provider.surcharge * factor)
    if provider.name in ("anthropic", "foundry"):
        listing = replace(listing, in_a_region=_REGIONAL)
    elif provider.name == "azure":
        of_another = re.match(r"deepseek|grok|kimi|gpt-oss", makers_name(model))
        highest = _OTHER_MAKERS_ON_AZURE if of_another else _AZURES_DEAREST_ZONE
        listing = replace(listing, at_most=highest)
    elif provider.name == "vertex" and credentials.region != "global":
        if name.startswith(("claude", "gemini-4")):
            listing = replace(listing, surcharge=_REGIONAL)
        else:  # the sources disagree
            listing = replace(listing, at_most=_REGIONAL)
    return replace(listing, otherwise=_at_its_maker(model, listing)) if spec.like else listing


def _on_bedrock(spec: ModelSpec, credentials: Credentials) -> Listing:
    """A Bedrock model's listing. The table has the regional price under only some spellings."""
    model, hosts = spec.like or spec.name, [{"provider_id": "aws"}]
    listing = Listing(model, hosts, credentials.provider.tier_factors)
    if credentials.region.startswith("us-gov"):
        listing = replace(listing, at_most=_GOVCLOUD)
    at_maker = None
    if re.match(r"claude|gpt-\d", makers_name(model)):
        premium = 1.0 if re.search(r"(^|/)global\.", spec.name) else _REGIONAL
        at_maker = replace(_at_its_maker(model, listing), surcharge=premium)
        if model == makers_name(model):  # as `like` gives it, which says nothing of the region
            return at_maker
    for ending in ("-v1:0", "-1:0"):
        at_maker = replace(listing, model=model + ending, otherwise=at_maker)
    return replace(listing, otherwise=at_maker)


def _at_its_maker(model: str, listing: Listing) -> Listing:
    """Given no provider, the table tells the maker from the name."""
    return replace(listing, model=_priced_as(makers_name(model))[0], providers=[{}])


def _priced_as(model: str) -> tuple[str, float]:
    """The name to look up, and what to multiply its price by."""
    base = makers_name(model.split(":")[1]) if model.startswith("ft:") else ""
    if base in _FINE_TUNE_FACTORS:
        return base, _FINE_TUNE_FACTORS[base]
    return _PRICED_AS.get(re.sub(r"-\d{8}$", "", model), model), 1.0
