"""What `pbsg check` finds."""

from promptbench_sg.core.frozen import Frozen


class Checked(Frozen, frozen=True):
    model: str
    address: str | None
    scoring: dict[str, str | None]
    """Each method that was tried or is ruled out -> why it does not work, or None if it does."""
    reply: str | None
    version: str | None
    input_tokens: int
    output_tokens: int
    reasoning_tokens: int
    cost_usd: float | None
    warnings: tuple[str, ...]

    @property
    def works(self) -> bool:
        return None in self.scoring.values()
