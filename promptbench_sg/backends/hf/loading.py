"""Loading a model and its tokenizer."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers

from promptbench_sg.backends.weights import ModelFiles, settings_in
from promptbench_sg.core.errors import InputError

_NO_LIMIT = 10**7


def load_tokenizer(files: ModelFiles, download: bool = True) -> Any:
    own = files.adapters_tokenizer
    name, revision = (own, None) if own else (files.base, files.revision)
    options = {"revision": revision, "local_files_only": not download}
    with _loading(files):
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            name, **options, trust_remote_code=False
        )
    if not tokenizer.chat_template and (folder := files.folder):
        # Some multimodal checkpoints keep theirs where the tokenizer does not look.
        tokenizer.chat_template = settings_in(folder / "chat_template.json").get("chat_template")
    if not tokenizer("a word", add_special_tokens=False)["input_ids"]:
        raise InputError(f"{files.base} has no tokenizer files.")
    return tokenizer


def load_model(files: ModelFiles, dtype: str, device: str | None) -> Any:
    device = device or _best_device()
    source = {"revision": files.revision, "trust_remote_code": False}
    with _loading(files):
        config = transformers.AutoConfig.from_pretrained(files.base, **source)
        if any(name.endswith("ForMaskedLM") for name in config.architectures or ()):
            raise ValueError("it is a masked model. Use a causal or encoder-decoder one.")
        model, report = _auto_class(config).from_pretrained(
            files.base,
            **source,
            dtype=dtype,
            # With a map, each weight goes straight to its device, and not through the host.
            device_map=None if device == "cpu" else device,
            output_loading_info=True,
        )
        if files.adapter:
            model = _with_adapter(model, files.adapter)
    # transformers would fill these with random numbers, and the scores would look real.
    if missing := sorted(report["missing_keys"]):
        raise InputError(f"{files.base} is not a whole language model: it lacks {missing[0]}.")
    return model.eval()


def _auto_class(config: Any) -> Any:
    if config.is_encoder_decoder:
        return transformers.AutoModelForSeq2SeqLM
    if (
        type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
        or config is config.get_text_config()
    ):
        return transformers.AutoModelForCausalLM
    return transformers.AutoModelForImageTextToText  # given no image, it runs its text side alone


def _with_adapter(model: Any, adapter: str) -> Any:
    import peft

    tuned = peft.PeftModel.from_pretrained(model, adapter)
    # Merging into quantised weights would round much of the adapter away.
    return tuned.get_base_model() if is_quantised(model) else tuned.merge_and_unload()


def is_quantised(model: Any) -> bool:
    return bool(getattr(model, "is_quantized", False))


@contextmanager
def _loading(files: ModelFiles) -> Iterator[None]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield
    except torch.OutOfMemoryError:
        advice = "Try dtype=auto, or device=auto to spread it over several GPUs"
        raise InputError(f"{files.base} does not fit the device. {advice}.") from None
    except Exception as error:
        reason = str(error).strip().partition("\n")[0][:300]
        raise InputError(f"Cannot load {files.base}: {reason}") from error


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
