"""Small randomly weighted models of real architectures, with a tokenizer made on the spot."""

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from promptbench_sg.cli.running import SAMPLE

CHAT_TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}[{{ m.role }}] {{ m.content }}{{ eos_token }}"
    "{% endfor %}{% if add_generation_prompt %}[assistant]\n{% endif %}"
)
WINDOW = 24
_MIXED = {"sliding_window": WINDOW, "layer_types": ["sliding_attention", "full_attention"]}
_EXPERTS = {"num_experts_per_tok": 2}
_SPECIAL = {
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


def tokenizer(adds="<s> $A"):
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
    core.post_processor = processors.TemplateProcessing(
        adds, special_tokens=[("<s>", 1), ("</s>", 2)]
    )
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, bos_token="<s>", eos_token="</s>", chat_template=CHAT_TEMPLATE
    )


def save(folder, kind="llama", seed=0, adds="<s> $A", **overrides):
    """Gives the model and tokenizer as plain transformers loads them, to serve as the reference."""
    words = tokenizer(adds)
    settings = {
        "vocab_size": len(words) + 8,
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
        **_SPECIAL.get(kind, {}),
        **overrides,
    }
    if kind == "gpt_neo":
        settings["num_layers"] = settings.pop("num_hidden_layers")
    torch.manual_seed(seed)
    auto = transformers.AutoModelForSeq2SeqLM if kind == "t5" else transformers.AutoModelForCausalLM
    auto.from_config(transformers.AutoConfig.for_model(kind, **settings)).save_pretrained(folder)
    words.save_pretrained(folder)
    model = auto.from_pretrained(folder, attn_implementation="eager").eval()
    return model, transformers.AutoTokenizer.from_pretrained(folder)
