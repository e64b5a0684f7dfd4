"""A real llama.cpp server on loopback, with a small model that is converted for it."""

import json
import socket
import subprocess
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

from helpers.hosted import wait_until

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def write_gguf(target):
    import gguf
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    config, tokenizer = (
        json.loads(Path(hf_hub_download(MODEL, name)).read_text())
        for name in ("config.json", "tokenizer.json")
    )
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.CONTROL if each in special else kinds.NORMAL for each in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weights in load_file(hf_hub_download(MODEL, "model.safetensors")).items():
        if count := heads.get(name.split(".")[-2]):
            # llama.cpp rotates neighbouring rows of a head, and transformers its two halves.
            halves = weights.reshape(count, 2, -1, weights.shape[1])
            weights = halves.transpose(1, 2).reshape(weights.shape)
        values = weights.half() if weights.dim() == 2 else weights.float()
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), values.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextmanager
def serving(program, weights, context_tokens):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    url, log = f"http://127.0.0.1:{port}", weights.with_suffix(".log")
    options = f"--host 127.0.0.1 --port {port} -c {context_tokens} -np 1 -t 1 --offline"
    command = [program, "-m", weights, "--alias", "smol", "--chat-template", "chatml"]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def is_ready():
        assert server.poll() is None, log.read_text()
        with suppress(OSError), direct.open(f"{url}/health"):
            return True

    with (
        log.open("w") as output,
        subprocess.Popen([*command, *options.split()], stdout=output, stderr=output) as server,
    ):
        try:
            wait_until(is_ready)
            yield f"{url}/v1"
        finally:
            server.kill()
