"""Which architectures can share work between prompts, and in what way.

Each one named here is tested against a plain forward pass. Others run in plain batches.
"""

from typing import Any

ATTENTION_ONLY = frozenset(
    {"gpt2", "gpt_neo", "gpt_neox", "gpt_oss", "granite", "olmo2", "phi", "phi3", "smollm3"}
    | {"gemma", "gemma3_text", "gemma4_text", "llama", "llama4_text", "starcoder2"}
    | {"ministral3", "mistral", "mixtral", "qwen2", "qwen3", "qwen3_moe", "qwen3_vl_text"}
)
"""These compute each distinct prefix once, in a forest of tokens."""

RECURRENT = frozenset({"qwen3_5_text", "qwen3_5_moe_text", "qwen3_next"})
"""These compute a long shared start once, and copy the state that it leaves."""

MULTIMODAL = frozenset({"gemma3", "gemma4", "mistral3", "qwen3_vl"})
"""Wrappers that leave text to a decoder named above."""


def depends_on_length(config: Any) -> bool:
    """Whether its position encoding changes with the longest input in a batch."""
    rope = str(getattr(config.get_text_config(), "rope_parameters", None))
    return "dynamic" in rope or "longrope" in rope


def is_among(architectures: frozenset[str], config: Any) -> bool:
    text = config.get_text_config()
    # A multimodal wrapper can change how text is attended to, so only tested ones count.
    wrapper_is_known = config is text or config.model_type in MULTIMODAL
    looks_ahead = getattr(text, "use_bidirectional_attention", None) in (True, "all")
    return (
        text.model_type in architectures
        and wrapper_is_known
        and not looks_ahead
        and not depends_on_length(config)
    )
