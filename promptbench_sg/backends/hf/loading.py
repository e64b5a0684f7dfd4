"""Loading a model and its tokenizer."""

from pathlib import Path
from typing import Any

import torch
import transformers

from promptbench_sg.backends.weights import ModelFiles
from promptbench_sg.core.errors import InputError

_NO_LIMIT = 10**7


def load(files: ModelFiles, dtype: str, device: str | None) -> tuple[Any, Any]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    source = {"pretrained_model_name_or_path": files.base, "revision": files.revision}
    own_tokenizer = files.adapter and Path(files.adapter, "tokenizer_config.json").is_file()
    try:
        config = transformers.AutoConfig.from_pretrained(**source, trust_remote_code=False)
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            **({"pretrained_model_name_or_path": files.adapter} if own_tokenizer else source),
            trust_remote_code=False,
        )
        kind = "AutoModelForSeq2SeqLM" if config.is_encoder_decoder else "AutoModelForCausalLM"
        model, report = getattr(transformers, kind).from_pretrained(
            **source, dtype=getattr(torch, dtype), output_loading_info=True, trust_remote_code=False
        )
        if files.adapter:
            import peft

            model = peft.PeftModel.from_pretrained(model, files.adapter).merge_and_unload()
        model = model.to(device or _best_device()).eval()
    except torch.OutOfMemoryError:
        raise InputError(f"{files.base} does not fit the device. Try dtype=bfloat16.") from None
    except Exception as error:
        reason = str(error).strip().partition("\n")[0][:300]
        raise InputError(f"Cannot load {files.base}: {reason}") from error
    # transformers would fill these with random numbers, and the scores would look real.
    if missing := sorted(report["missing_keys"]):
        raise InputError(f"{files.base} is not a whole language model: it lacks {missing[0]}.")
    if any(name.endswith("ForMaskedLM") for name in config.architectures or ()):
        raise InputError(f"{files.base} is a masked model. Use a causal or encoder-decoder one.")
    if not tokenizer("a word", add_special_tokens=False)["input_ids"]:
        raise InputError(f"{files.base} has no tokenizer files.")
    return model, tokenizer


def _best_device() -> str:
    accelerator = (
        torch.accelerator.current_accelerator() if torch.accelerator.is_available() else None
    )
    return accelerator.type if accelerator else "cpu"


def context_length(model: Any, tokenizer: Any) -> int:
    config = model.config.get_text_config()
    limit = getattr(config, "max_position_embeddings", None)
    if limit is None and config.is_encoder_decoder:
        return _NO_LIMIT  # T5's positions are relative; its tokenizer's 512 is only a habit
    return int(limit or getattr(config, "max_seq_len", 0) or tokenizer.model_max_length)
