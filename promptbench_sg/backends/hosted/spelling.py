"""The model that a mistyped name may have meant. The table of prices is our list of names."""

from contextlib import suppress

from promptbench_sg.backends.hosted.models import ClaudeRules, OpenAIRules, makers_name, rules_of

_CLOSE_ENOUGH = 0.85


def is_listed(model: str, price_id: str | None) -> bool:
    """Whether our rules or the table of prices know it, at this provider or at its maker."""
    import genai_prices

    if rules_of(model):
        return True
    for name, provider in ((model, price_id), (makers_name(model), None)):
        with suppress(LookupError):
            genai_prices.calc_price(genai_prices.Usage(input_tokens=1), name, provider_id=provider)
            return True
    return False


def did_you_mean(model: str, price_id: str | None) -> str:
    """A question with a space before it. Empty if the name is a listed one, or close to none."""
    import difflib

    from genai_prices.data import providers

    own = [each for each in providers if each.id == price_id]
    makers = [
        each for each in providers if own and each.id in (own[0].fallback_model_providers or ())
    ]
    listed = (entry.id for provider in own + makers for entry in provider.models)
    names = {makers_name(each): each for each in listed}
    name = makers_name(model)
    nearest = difflib.get_close_matches(name[:200], names, n=1, cutoff=_CLOSE_ENOUGH)
    if not nearest or name in names or isinstance(rules_of(model), ClaudeRules | OpenAIRules):
        return ""
    # The prefix of a cloud or a router stays as it was typed.
    meant = model.replace(name, nearest[0]) if name in model else names[nearest[0]]
    return f" Did you mean {meant!r}?"
