"""Running a causal model over a tree of tokens, each of which attends to its ancestors alone.

Tokens of many prompts are packed into one row, so nothing is padded and no prefix is repeated.
We keep the keys and values ourselves, and build every mask from true positions. That keeps
sliding windows exact, which a cache that counts slots would not.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from transformers import AttentionInterface

# Each of these is tested against a plain forward pass. Others take the plain path.
ARCHITECTURES = frozenset(
    {"gpt2", "gpt_neo", "gpt_neox", "llama", "mistral", "mixtral", "qwen2", "qwen3", "qwen3_moe"}
    | {"gemma", "gemma3_text", "granite", "olmo2", "phi", "phi3", "smollm3", "starcoder2"}
)
_ATTENTION = "pbsg_forest"
_QUERY_BLOCK = 128
_QUERY_BLOCK_ON_A_GPU = 1024


@dataclass(slots=True, eq=False)
class Node:
    token: int
    position: int
    parent: "Node | None"
    slot: int | None = None
    """Where its key and value are, once it has been computed."""


def depends_on_length(config: Any) -> bool:
    """Some position encodings change with the longest input in a batch."""
    rope = str(getattr(config, "rope_parameters", None))
    return "dynamic" in rope or "longrope" in rope


def can_share(config: Any) -> bool:
    return config.model_type in ARCHITECTURES and not depends_on_length(config)


class Forest:
    def __init__(self, model: Any) -> None:
        self._model = model
        self._block = _QUERY_BLOCK if model.device.type == "cpu" else _QUERY_BLOCK_ON_A_GPU
        self._positions = np.zeros(0, dtype=np.int64)
        self._stores: dict[int, list[torch.Tensor]] = {}
        self._visible = np.zeros((0, 0), dtype=bool)
        self._new_positions = self._positions
        self._plans: dict[tuple[int | None, int], list[Any]] = {}
        self._wanted = torch.zeros(0)
        self.tokens_computed = 0
        for module in model.modules():
            module.pbsg_forest = self
            if type(module).__name__ == "GPTNeoSelfAttention":  # predates the attention interface
                window = model.config.window_size if module.attention_type == "local" else None
                module._attn = partial(self._attend_neo, module.layer_id, window)
        feed_forwards = [m for name, m in model.named_modules() if name.endswith(".mlp")]
        for last in feed_forwards[-1:]:
            last.forward = partial(self._where_wanted, last.forward)
        if model.config.model_type != "gpt_neo":
            model.config._attn_implementation = _ATTENTION

    def keep_only(self, node: Node | None) -> None:
        """Forget everything but this computed node and its ancestors."""
        path = []
        while node:
            path.append(node)
            node = node.parent
        moved = [each for each in reversed(path) if each.slot != each.position]
        if moved:
            slots = torch.tensor([each.slot for each in moved], device=self._model.device)
            for store in self._stores.values():
                for tensor in store:
                    tensor[:, :, moved[0].position : len(path)] = tensor[:, :, slots]
            for each in moved:
                each.slot = each.position
        self._positions = np.arange(len(path))

    def run(self, nodes: Sequence[Node], wanted: Sequence[int]) -> torch.Tensor:
        """Compute `nodes`, parents first, and give the logits after those at `wanted`.

        Nothing changes if this raises, so it can be called again with fewer nodes.
        """
        past, device = len(self._positions), self._model.device
        rows = {node: row for row, node in enumerate(nodes)}
        visible = np.zeros((len(nodes), past + len(nodes)), dtype=bool)
        for row, node in enumerate(nodes):
            if node.parent in rows:
                visible[row] = visible[rows[node.parent]]
            else:
                visible[row, _ancestor_slots(node)] = True
            visible[row, past + row] = True
        self._visible, self._plans = visible, {}
        self._new_positions = np.array([node.position for node in nodes])
        self._wanted = torch.tensor(list(wanted) or [0], device=device)
        logits: torch.Tensor = self._model(
            input_ids=torch.tensor([[node.token for node in nodes]], device=device),
            position_ids=torch.from_numpy(self._new_positions)[None].to(device),
            # A four-dimensional mask is passed through unread, so transformers builds none.
            attention_mask=torch.zeros((1, 1, 1, 1), device=device),
            logits_to_keep=self._wanted,
            use_cache=False,
        ).logits[0, : len(wanted)]
        for row, node in enumerate(nodes):
            node.slot = past + row
        self._positions = np.concatenate([self._positions, self._new_positions])
        self.tokens_computed += len(nodes)
        return logits

    def attend(
        self, layer: int, window: int | None, scale: float | None, *qkv: torch.Tensor
    ) -> torch.Tensor:
        """(1, heads, tokens, size) in and out."""
        query, key, value = qkv
        keys, values = self._remember(layer, key, value)
        heads, shared_heads = query.shape[1], key.shape[1]
        outputs = []
        for rows, slots, mask in self._plan(window, heads // shared_heads, query.dtype):
            # Heads that share keys are laid end to end, which saves copying the keys for each.
            grouped = query[:, :, rows].reshape(1, shared_heads, -1, query.shape[3])
            output = torch.nn.functional.scaled_dot_product_attention(
                grouped, keys[:, :, slots], values[:, :, slots], mask, scale=scale
            )
            outputs.append(output.reshape(1, heads, -1, value.shape[3]))
        return torch.cat(outputs, dim=2)

    def _where_wanted(self, feed_forward: Any, hidden: torch.Tensor) -> torch.Tensor:
        """No key or value depends on the last layer's output, so only scored tokens need it."""
        output = torch.zeros_like(hidden)
        output[:, self._wanted] = feed_forward(hidden[:, self._wanted])
        return output

    def _attend_neo(self, layer: int, window: int | None, *arguments: Any) -> tuple[Any, None]:
        return self.attend(layer, window, 1.0, *arguments[:3]), None

    def _remember(self, layer: int, *fresh: torch.Tensor) -> list[torch.Tensor]:
        past, total = len(self._positions), self._visible.shape[1]
        store = self._stores.get(layer)
        if store is None or store[0].shape[2] < total:
            grown = [new.new_empty(1, new.shape[1], total + 256, new.shape[3]) for new in fresh]
            for larger, old in zip(grown, store or (), strict=False):
                larger[:, :, :past] = old[:, :, :past]
            store = self._stores[layer] = grown
        for tensor, new in zip(store, fresh, strict=True):
            tensor[:, :, past:total] = new
        return store

    def _plan(self, window: int | None, group: int, dtype: torch.dtype) -> list[Any]:
        """Blocks of queries, each with the span of slots that it can see and its mask."""
        if (window, group) not in self._plans:
            visible = self._visible
            if window:
                positions = np.concatenate([self._positions, self._new_positions])
                visible = visible & (positions[None, :] > self._new_positions[:, None] - window)
            plan = []
            for start in range(0, len(visible), self._block):
                rows = slice(start, start + self._block)
                seen = np.flatnonzero(visible[rows].any(axis=0))
                slots = slice(int(seen[0]), int(seen[-1]) + 1)
                mask = torch.from_numpy(np.where(visible[rows, slots], 0, -np.inf).astype("f"))
                plan.append((rows, slots, mask.to(self._model.device, dtype).repeat(group, 1)))
            self._plans[window, group] = plan
        return self._plans[window, group]


def _ancestor_slots(node: Node) -> list[Any]:
    slots = []
    while node.parent:
        node = node.parent
        slots.append(node.slot)
    return slots


def _attention(module: Any, query: Any, key: Any, value: Any, mask: Any, **options: Any) -> Any:
    window, scale = options.get("sliding_window"), options.get("scaling")
    output = module.pbsg_forest.attend(module.layer_idx, window, scale, query, key, value)
    return output.transpose(1, 2).contiguous(), None


AttentionInterface.register(_ATTENTION, _attention)
