"""Attention over packed tokens, in blocks that read only the keys which they can see."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

# PyTorch's CPU kernel works in wider tiles from 192 queries on, and then scores more in a second.
_QUERIES_IN_A_SMALL_BLOCK, _QUERIES_IN_A_LARGE_BLOCK = 64, 256
_SPEED_OF_A_LARGE_BLOCK = 1.3
_QUERIES_IN_A_BLOCK_ON_A_GPU = 1024
# Copying the visible keys together pays once this share of their span is hidden.
_WORTH_GATHERING = 0.15

Rows = NDArray[np.int64]
Selection = slice | torch.Tensor


@dataclass(frozen=True)
class Reach:
    """How far back a layer looks: a sliding window, its own chunk, or by default all the way."""

    window: int | None = None
    chunk: int | None = None

    def narrow(
        self, visible: NDArray[np.bool_], queries: NDArray[np.int64], keys: NDArray[np.int64]
    ) -> NDArray[np.bool_]:
        """The keys that stay visible within its window or chunk.

        `queries` and `keys` are positions in their prompts.
        """
        if self.window:
            return visible & (keys > queries[:, None] - self.window)
        if self.chunk:
            return visible & (keys >= (queries - queries % self.chunk)[:, None])
        return visible


@dataclass(frozen=True)
class Block:
    rows: Selection
    slots: Selection
    mask: torch.Tensor


def blocks_for(
    visible: NDArray[np.bool_], rows: Rows, group: int, like: torch.Tensor
) -> list[Block]:
    """The blocks of attention for the queries at `rows`.

    `group` heads share each key, and masks are made `like` this.
    """
    if like.device.type == "cpu":
        parts = _blocks_on_a_cpu(visible, rows)
    else:
        parts = _runs_of(_QUERIES_IN_A_BLOCK_ON_A_GPU, rows)
    blocks = []
    for some in parts:
        slots = np.flatnonzero(visible[some].any(axis=0))
        span = np.arange(slots[0], slots[-1] + 1)
        if len(slots) > (1 - _WORTH_GATHERING) * len(span):
            slots = span
        hidden = torch.from_numpy(~visible[some][:, slots]).to(like.device)
        mask = like.new_zeros(hidden.shape).masked_fill_(hidden, -torch.inf).repeat(group, 1)
        blocks.append(Block(_selection(some, like), _selection(slots, like), mask))
    return blocks


def _blocks_on_a_cpu(visible: NDArray[np.bool_], rows: Rows) -> Iterator[Rows]:
    """Large blocks where the queries see much the same keys, and small ones elsewhere."""

    def scores_in(block: Rows) -> int:
        return len(block) * int(visible[block].any(axis=0).sum())

    for large in _runs_of(_QUERIES_IN_A_LARGE_BLOCK, rows):
        small = list(_runs_of(_QUERIES_IN_A_SMALL_BLOCK, large))
        pays = scores_in(large) < _SPEED_OF_A_LARGE_BLOCK * sum(map(scores_in, small))
        yield from [large] if pays else small


def _runs_of(size: int, rows: Rows) -> Iterator[Rows]:
    return (rows[start : start + size] for start in range(0, len(rows), size))


def attend(
    blocks: Sequence[Block],
    query: torch.Tensor,
    keys: torch.Tensor,
    values: torch.Tensor,
    scale: float | None,
    sinks: torch.Tensor | None,
) -> torch.Tensor:
    """Takes (1, heads, tokens, size). Gives (1, tokens, heads, size), with zeros outside blocks."""
    _, heads, tokens, size = query.shape
    output = query.new_zeros(1, tokens, heads, values.shape[3])
    for block in blocks:
        # Heads that share keys are laid end to end, which saves copying the keys for each.
        grouped = _select(query, block.rows).reshape(1, keys.shape[1], -1, size)
        seen = _select(keys, block.slots), _select(values, block.slots)
        if sinks is None:
            mixed = torch.nn.functional.scaled_dot_product_attention(
                grouped, *seen, block.mask, scale=scale
            )
        else:
            mixed = _attend_with_sinks(grouped * (scale or size**-0.5), *seen, block.mask, sinks)
        output[:, block.rows] = mixed.reshape(1, heads, -1, values.shape[3]).transpose(1, 2)
    return output


def _attend_with_sinks(
    query: torch.Tensor,
    keys: torch.Tensor,
    values: torch.Tensor,
    mask: torch.Tensor,
    sinks: torch.Tensor,
) -> torch.Tensor:
    """A sink is a head's learnt score for attending to nothing."""
    rows = query.shape[1] * query.shape[2] // len(sinks)
    nothing = sinks.repeat_interleave(rows).view(*query.shape[:3], 1)
    weights = torch.cat([query @ keys.mT + mask, nothing], dim=-1).softmax(-1)
    return weights[..., :-1].to(values.dtype) @ values


def _selection(indices: NDArray[np.int64], like: torch.Tensor) -> Selection:
    """A slice where one will do, since it copies nothing."""
    if indices[-1] - indices[0] + 1 == len(indices):
        return slice(int(indices[0]), int(indices[-1]) + 1)
    return torch.from_numpy(indices).to(like.device)


def _select(states: torch.Tensor, tokens: Selection) -> torch.Tensor:
    return states[:, :, tokens] if isinstance(tokens, slice) else states.index_select(2, tokens)
