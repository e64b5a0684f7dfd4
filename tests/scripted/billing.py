"""The server's own prices, in USD per million tokens."""

from scripted.calls import Call, Usage

# input, output, and the share of the input price that a cached token costs
PRICES = {
    "gpt-6-luna": (0.1, 0.5, 0.1),
    "gpt-6.1-terra": (1, 5, 0.05),
    "gpt-6.2-sol": (2, 10, 0.05),
    "gpt-6.3-astra": (8, 40, 0.05),
    "claude-haiku-5-5": (0.1, 0.5, 0.1),
    "claude-sonnet-5-5": (2, 10, 0.05),
    "claude-opus-5-5": (4, 20, 0.05),
}
_ANY_OTHER_MODEL = (1, 5, 0.1)
_CACHE_WRITE = 1.25
_BATCH = 0.5


def price(call: Call, usage: Usage) -> float:
    per_input, per_output, read = PRICES.get(call.model, _ANY_OTHER_MODEL)
    plain = usage.input - usage.read - usage.written
    tokens = plain + usage.read * read + usage.written * _CACHE_WRITE
    return (tokens * per_input + usage.output * per_output) / 1e6 * (_BATCH if call.batch else 1)
