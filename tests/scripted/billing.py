"""The server's own prices, in USD per million tokens."""

from datetime import UTC, datetime

from scripted.calls import Call, Usage

# input, output, and the share of the input price that a cached token costs
PRICES = {
    "gpt-6-luna": (0.1, 0.5, 0.1),
    "gpt-6.1-terra": (1, 5, 0.05),
    "gpt-6.2-sol": (2, 10, 0.05),
    "gpt-6.3-astra": (8, 40, 0.05),
    "claude-haiku-5-5": (0.1, 0.5, 0.1),
    "claude-haiku-4-5": (1, 5, 0.1),
    "claude-sonnet-5-5": (2, 10, 0.05),
    "claude-opus-5-5": (4, 20, 0.05),
    "claude-sonnet-5-6": (2, 10, 0.05),
    "claude-opus-5-6": (4, 20, 0.05),
    "gemini-3.5-flash": (1.5, 9, 0.1),
    "gemini-4-neon": (3, 15, 0.05),
    "gemini-helium": (1.5, 7.5, 0.05),
    "gpt-5.5-pro": (30, 180, 1),
    "gpt-oss-120b": (0.15, 0.6, 1),
    "jev-latest": (0.042, 0, 1),
    "deepseek-flash": (0.15, 0.6, 0.02),
    "mistral-large-4": (0.7, 2.1, 0.1),
    "llama-3.3-70b-versatile": (0.59, 0.79, 1),
    "openai/gpt-oss-120b": (0.15, 0.6, 1),
    # Below the public prices, as only the provider's own figure could tell.
    "grok-4.7": (1.7, 5.1, 0.25),
    "openai/gpt-6-luna": (0.09, 0.45, 0.1),
}
_ANY_OTHER_MODEL = (1, 5, 0.1)
_CACHE_WRITE, _LONG_CACHE_WRITE = 1.25, 2
_BATCH = 0.5
_TIERS = {"default": 1, "flex": 0.5, "priority": 2}
_DEEPSEEK_PEAK_HOURS = {1, 2, 3, 6, 7, 8, 9}


def price(call: Call, usage: Usage) -> float:
    per_input, per_output, read = PRICES.get(call.name, _ANY_OTHER_MODEL)
    plain = usage.input - usage.read - usage.written
    tokens = plain + usage.read * read + usage.written * _CACHE_WRITE
    tokens += usage.written_for_long * (_LONG_CACHE_WRITE - _CACHE_WRITE)
    return (tokens * per_input + usage.output * per_output) / 1e6 * _factor(call)


def _factor(call: Call) -> float:
    if call.dialect == "ollama":
        return 0
    if call.dialect == "deepseek":
        return 2 if datetime.now(UTC).hour in _DEEPSEEK_PEAK_HOURS else 1
    if call.dialect == "gemini" and call.tier == "priority":
        return 1.8
    return (_BATCH if call.batch else _TIERS[call.tier]) * (1.1 if call.region else 1)
