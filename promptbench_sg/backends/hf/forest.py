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

from promptbench_sg.backends.hf.attention import Block, Reach, attend, blocks_for
from promptbench_sg.backends.hf.work import input_device

_ATTENTION = "pbsg_forest"
# Parts of a layer that treat each token alone, and make no key or value.
_TOKEN_BY_TOKEN = ("q_proj", "o_proj", "out_proj", "mlp")


@dataclass(slots=True, eq=False)
class Node:
    token: int
    position: int
    parent: "Node | None"
    slot: int | None = None
    """Where its key and value are, once it has been computed."""


class Forest:
    def __init__(self, model: Any) -> None:
        self._model = model
        self._config = model.config.get_text_config()
        self._positions = np.zeros(0, dtype=np.int64)
        self._stores: dict[int, list[torch.Tensor]] = {}
        self._visible = np.zeros((0, 0), dtype=bool)
        self._new_positions = self._wanted = self._positions
        self._plans: dict[object, list[Block]] = {}
        self.tokens_computed = 0
        self._take_over_attention()
        self._trim_last_layer()

    def _take_over_attention(self) -> None:
        for module in self._model.modules():
            kind = type(module).__name__
            if kind == "GPTNeoSelfAttention":  # predates the attention interface
                module._attn = partial(self._attend_neo, module)
            elif kind == "Llama4TextAttention":
                module.attn_temperature_tuning = False  # it would count slots, not positions
                module.pbsg_attend = self._attend_llama4
            else:
                module.pbsg_attend = self._attend_usual
        if self._config.model_type != "gpt_neo":
            self._config._attn_implementation = _ATTENTION

    def _trim_last_layer(self) -> None:
        """Run the last layer on scored tokens alone, as no key or value depends on its output."""
        parts = self._model.get_decoder().named_modules()
        layers = next(part for name, part in parts if name.rpartition(".")[2] in ("layers", "h"))
        for name, module in layers[-1].named_modules():
            if name.rpartition(".")[2] in _TOKEN_BY_TOKEN and not name.startswith("mlp."):
                module.forward = partial(self._where_wanted, module.forward)

    def keep_only(self, node: Node | None) -> None:
        """Forget everything but this computed node and its ancestors."""
        path = []
        while node:
            path.append(node)
            node = node.parent
        moved = [each for each in reversed(path) if each.slot != each.position]
        if moved:
            slots = torch.tensor([each.slot for each in moved])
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
        past, device = len(self._positions), input_device(self._model)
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
        self._wanted = np.array(list(wanted) or [0])
        logits: torch.Tensor = self._model(
            input_ids=torch.tensor([[node.token for node in nodes]], device=device),
            position_ids=torch.from_numpy(self._new_positions)[None].to(device),
            # A four-dimensional mask is passed through unread, so transformers builds none.
            attention_mask=torch.zeros((1, 1, 1, 1), device=device),
            logits_to_keep=self._wanted,  # an array, as a tensor would go to the first GPU
            use_cache=False,
        ).logits[0, : len(wanted)]
        for row, node in enumerate(nodes):
            node.slot = past + row
        self._positions = np.concatenate([self._positions, self._new_positions])
        self.tokens_computed += len(nodes)
        return logits

    def _attend_usual(self, module: Any, *qkv: torch.Tensor, **options: Any) -> torch.Tensor:
        reach = Reach(window=options.get("sliding_window"))
        return self._attend(
            module.layer_idx, reach, qkv, options.get("scaling"), options.get("s_aux")
        )

    def _attend_neo(self, module: Any, *arguments: Any) -> tuple[torch.Tensor, None]:
        reach = Reach(window=self._config.window_size if module.attention_type == "local" else None)
        return self._attend(module.layer_id, reach, arguments[:3], 1.0).transpose(1, 2), None

    def _attend_llama4(self, module: Any, *qkv: torch.Tensor, **options: Any) -> torch.Tensor:
        config, query = self._config, qkv[0]
        if config.attn_temperature_tuning and not module.use_rope:
            steps = (self._new_positions + 1) // config.floor_scale
            sharpening = torch.from_numpy(1 + config.attn_scale * np.log1p(steps)).float()
            query = (query * sharpening[:, None].to(query.device)).to(query.dtype)
        chunked = config.layer_types[module.layer_idx] == "chunked_attention"
        reach = Reach(chunk=config.attention_chunk_size if chunked else None)
        return self._attend(module.layer_idx, reach, (query, *qkv[1:]), options["scaling"])

    def _attend(
        self,
        layer: int,
        reach: Reach,
        qkv: Sequence[torch.Tensor],
        scale: float | None,
        sinks: torch.Tensor | None = None,
    ) -> torch.Tensor:
        query, key, value = qkv
        group, is_last = query.shape[1] // key.shape[1], layer == self._config.num_hidden_layers - 1
        kind = reach, group, is_last, query.device
        if kind not in self._plans:
            positions = np.concatenate([self._positions, self._new_positions])
            visible = reach.narrow(self._visible, self._new_positions, positions)
            rows = self._wanted if is_last else np.arange(len(visible))
            self._plans[kind] = blocks_for(visible, rows, group, query)
        keys, values = self._remember(layer, key, value)
        return attend(self._plans[kind], query, keys, values, scale, sinks)

    def _where_wanted(self, forward: Any, hidden: torch.Tensor) -> Any:
        rows = torch.from_numpy(self._wanted)
        result = forward(hidden[:, rows])
        some = result[0] if isinstance(result, tuple) else result  # experts add their routing
        output = some.new_zeros(1, hidden.shape[1], some.shape[-1])
        output[:, rows] = some
        return (output, *result[1:]) if isinstance(result, tuple) else output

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


def _ancestor_slots(node: Node) -> list[Any]:
    slots = []
    while node.parent:
        node = node.parent
        slots.append(node.slot)
    return slots


def _attention(module: Any, query: Any, key: Any, value: Any, mask: Any, **options: Any) -> Any:
    return module.pbsg_attend(module, query, key, value, **options), None


AttentionInterface.register(_ATTENTION, _attention)
