"""Small randomly weighted models of real architectures, with a tokenizer made on the spot."""

from copy import deepcopy
from functools import cache

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from promptbench_sg.cli.demo import SAMPLE

CHAT_TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}[{{ m.role }}] {{ m.content }}{{ eos_token }}"
    "{% endfor %}{% if add_generation_prompt %}[assistant]\n{% endif %}"
)
WINDOW = 24
_MIXED = {"sliding_window": WINDOW, "layer_types": ["sliding_attention", "full_attention"]}
_EXPERTS = {"num_experts_per_tok": 2}
_DELTA_NET = {
    "layer_types": ["linear_attention", "full_attention"],
    **dict.fromkeys(["linear_key_head_dim", "linear_value_head_dim"], 8),
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
}
_SHARED_EXPERT = {"num_experts": 3, "moe_intermediate_size": 16, **_EXPERTS}
_SHARED_EXPERT["shared_expert_intermediate_size"] = 16
_SECTIONS = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 1, 1]}
_SECTIONS["partial_rotary_factor"] = 1.0
_SPECIAL = {
    "gemma4_text": {
        "num_hidden_layers": 4,
        "num_kv_shared_layers": 2,
        "sliding_window": WINDOW,
        "layer_types": _MIXED["layer_types"] * 2,
        "global_head_dim": 16,
        "vocab_size_per_layer_input": 920,
        "hidden_size_per_layer_input": 4,
        "final_logit_softcapping": 5.0,
        "enable_moe_block": True,
        "num_experts": 3,
        "top_k_experts": 2,
        "moe_intermediate_size": 16,
    },
    "gpt_oss": {"num_local_experts": 3, **_EXPERTS, **_MIXED},
    "llama4_text": {
        "num_hidden_layers": 3,
        "no_rope_layers": [1, 0, 1],
        "attention_chunk_size": WINDOW,
        "floor_scale": WINDOW,
        "attn_scale": 0.5,
        "num_local_experts": 3,
        "intermediate_size_mlp": 48,
    },
    "ministral3": {
        "rope_parameters": {
            "rope_type": "yarn",
            "rope_theta": 1e4,
            "factor": 16.0,
            "original_max_position_embeddings": 64,
            "llama_4_scaling_beta": 0.5,
        }
    },
    "qwen3_vl_text": {"rope_parameters": _SECTIONS},
    "qwen3_5_text": {"rope_parameters": _SECTIONS, **_DELTA_NET},
    "qwen3_5_moe_text": {"rope_parameters": _SECTIONS, **_DELTA_NET, **_SHARED_EXPERT},
    "qwen3_next": {**_DELTA_NET, **_SHARED_EXPERT},
    "gpt_neo": {"attention_types": [[["local", "global"], 1]], "window_size": WINDOW},
    "mistral": {"sliding_window": WINDOW},
    "mixtral": {"sliding_window": WINDOW, "num_local_experts": 3, **_EXPERTS},
    "qwen2": {"use_sliding_window": True, **_MIXED},
    "qwen3": {"use_sliding_window": True, **_MIXED},
    "qwen3_moe": {"num_experts": 3, "moe_intermediate_size": 16, **_EXPERTS},
    "gemma3_text": _MIXED,
    "granite": {"logits_scaling": 2.0, "attention_multiplier": 0.2},
    "phi3": {"sliding_window": WINDOW},
    "smollm3": {"use_sliding_window": True, "no_rope_layers": [0, 1], **_MIXED},
    "starcoder2": {"sliding_window": WINDOW},
    "opt": {"ffn_dim": 48, "word_embed_proj_dim": 32, "init_std": 0.2},
    "mamba": {"state_size": 4},
    "t5": {"d_kv": 8, "d_ff": 48, "num_decoder_layers": 2, "decoder_start_token_id": 0},
}
_ONE_KEY_PER_HEAD = ("gpt2", "gpt_neo", "gpt_neox", "bloom", "opt", "mamba", "t5")

_SIGHT = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
_SIGHT |= {"num_attention_heads": 2, "image_size": 28, "patch_size": 14}
_QWEN_SIGHT = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2}
_QWEN_SIGHT |= {"out_hidden_size": 32, "deepstack_visual_indexes": []}
_LLAMA_SIGHT = dict.fromkeys(
    ["vision_output_dim", "projector_input_dim", "projector_output_dim"], 16
)
MULTIMODAL = {
    "gemma3": ("gemma3_text", _SIGHT),
    "gemma4": ("gemma4_text", {**_SIGHT, "num_key_value_heads": 2, "head_dim": 8}),
    "llama4": ("llama4_text", {**_SIGHT, **_LLAMA_SIGHT}),
    "mistral3": ("ministral3", {**_SIGHT, "model_type": "pixtral"}),
    "qwen3_vl": ("qwen3_vl_text", _QWEN_SIGHT),
    "qwen3_5": ("qwen3_5_text", _QWEN_SIGHT),
}
"""A checkpoint's type -> that of its text side, and the settings of its other side."""


@cache
def _vocabulary():
    core = Tokenizer(models.BPE())
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=900,
        special_tokens=["<pad>", "<s>", "</s>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    core.train([str(path) for path in sorted(SAMPLE.glob("*/*.jsonl"))], trainer)
    return core.to_str()


def tokenizer(adds="<s> $A", template=CHAT_TEMPLATE, marks=()):
    core = Tokenizer.from_str(_vocabulary())
    core.add_special_tokens(list(marks))
    core.post_processor = processors.TemplateProcessing(
        adds, special_tokens=[("<s>", 1), ("</s>", 2)]
    )
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, bos_token="<s>", eos_token="</s>", chat_template=template
    )


def save(folder, kind="llama", seed=0, adds="<s> $A", words=None, **overrides):
    """Gives the model and tokenizer as plain transformers loads them, to serve as the reference."""
    words = words or tokenizer(adds)
    auto = transformers.AutoModelForSeq2SeqLM if kind == "t5" else transformers.AutoModelForCausalLM
    text, sight = MULTIMODAL.get(kind, (kind, None))
    settings = settings_for(text, len(words) + 8) | overrides
    if sight:
        auto = transformers.AutoModelForImageTextToText
        settings = {"text_config": {**settings, "model_type": text}, "vision_config": dict(sight)}
    if kind == "gpt_neo":
        settings["num_layers"] = settings.pop("num_hidden_layers")
    torch.manual_seed(seed)
    auto.from_config(transformers.AutoConfig.for_model(kind, **settings)).save_pretrained(folder)
    words.save_pretrained(folder)
    model = auto.from_pretrained(folder, attn_implementation="eager").eval()
    return model, transformers.AutoTokenizer.from_pretrained(folder)


def settings_for(kind, vocabulary):
    return {
        "vocab_size": vocabulary,
        "hidden_size": 32,
        "intermediate_size": 48,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "initializer_range": 0.2,
        "pad_token_id": 0,
        "bos_token_id": 1,
        "eos_token_id": 2,
        **({} if kind in ("t5", "bloom", "mamba") else {"max_position_embeddings": 1024}),
        **({} if kind in _ONE_KEY_PER_HEAD else {"num_key_value_heads": 2, "head_dim": 8}),
        **deepcopy(_SPECIAL.get(kind, {})),
    }
