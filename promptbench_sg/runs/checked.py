"""What `pbsg check` finds."""

from promptbench_sg.core.frozen import Frozen


class Checked(Frozen, frozen=True):
    model: str
    error: str | None
    """Why it did not answer at all."""
    address: str | None
    scoring: dict[str, str | None]
    """Each method -> why it does not work, or None if it does."""
    reply: str | None
    version: str | None
    input_tokens: int
    output_tokens: int
    reasoning_tokens: int
    cost_usd: float | None
    warnings: tuple[str, ...]
