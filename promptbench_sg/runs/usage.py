"""What a run asked of its models, and what that cost."""

from typing import Any

from promptbench_sg.core.figures import total
from promptbench_sg.core.frozen import Frozen
from promptbench_sg.core.messages import TOKEN_FIELDS


class ModelUsage(Frozen, frozen=True):
    model: str
    requests: int
    cache_hits: int
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    reasoning_tokens: int
    cost_usd: float | None
    possibly_billed_usd: float
    saved_usd: float | None
    versions: tuple[str, ...]
    hosts: tuple[str, ...] = ()
    """Who served it, where the provider is a router."""


class Usage(Frozen, frozen=True):
    models: tuple[ModelUsage, ...] = ()
    """Empty where no model was involved, as in a rescore."""

    def count(self, name: str) -> int:
        return sum(getattr(model, name) for model in self.models)

    def dollars(self, name: str = "cost_usd") -> float | None:
        return total([getattr(model, name) for model in self.models])

    def view(self) -> dict[str, Any]:
        counts = ["requests", "cache_hits", *TOKEN_FIELDS]
        money = [name for name in ModelUsage.__struct_fields__ if name.endswith("_usd")]
        if not self.models:
            counts, money = (
                ["requests", "cache_hits", "input_tokens", "output_tokens"],
                ["cost_usd"],
            )
        return {
            **{name: self.count(name) for name in counts},
            **{name: self.dollars(name) for name in money},
            **super().view(),
        }
