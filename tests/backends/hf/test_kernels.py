"""The CPU's kernels, each against the plain operation that it stands in for."""

import sys

import numpy as np
import pytest
import torch
from helpers import tiny_models
from helpers.plain_pass import assert_exact

from promptbench_sg import evaluate
from promptbench_sg.backends.hf import cpu
from promptbench_sg.backends.hf.attention import attend, blocks_for
from promptbench_sg.backends.hf.work import pick_logprobs


@pytest.mark.parametrize("avx2", [False, True])
@pytest.mark.parametrize("kind", ["gpt2", "llama"])
@pytest.mark.parametrize("shape", [(1, 3), (1, 100), (1, 512), (4, 128), (1, 700)])
@torch.inference_mode()
def test_a_model_gives_the_same_logits_at_any_size_of_batch(avx2, kind, shape, monkeypatch):
    monkeypatch.setattr(cpu, "_HAS_AVX2_AT_MOST", avx2)
    model, words = tiny_models.save("model", kind)
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):  # they start as zeros, which would hide a lost one
            parameter.normal_(std=0.2)
    tokens = torch.randint(len(words), shape)
    expected = model(tokens).logits
    cpu.speed_up(model, repack=True)
    torch.testing.assert_close(model(tokens).logits, expected, atol=1e-4, rtol=1e-4)


def test_scores_are_exact_where_a_run_fills_round_batches(sample, monkeypatch):
    monkeypatch.setattr(cpu, "_HAS_AVX2_AT_MOST", True)
    model, words = tiny_models.save("model", "gpt_neo")
    run = evaluate("hf:model,batch_tokens=512", "rte", data=sample, shots=3)
    assert_exact(run, model, words)


@pytest.mark.parametrize(("shared", "blocks"), [(0, 4), (1000, 1)])
def test_queries_go_in_one_large_block_only_where_they_see_the_same_keys(shared, blocks):
    own = np.kron(np.eye(4), np.tri(64)).astype(bool)  # four questions of 64 tokens
    visible = np.hstack([np.ones((256, shared), dtype=bool), own])
    torch.manual_seed(0)
    query, (keys, values) = torch.randn(1, 2, 256, 8), torch.randn(2, 1, 2, shared + 256, 8)
    plan = blocks_for(visible, np.arange(256), 1, query)
    assert len(plan) == blocks
    expected = torch.nn.functional.scaled_dot_product_attention(
        query, keys, values, torch.from_numpy(visible)
    )
    torch.testing.assert_close(
        attend(plan, query, keys, values, None, None).transpose(1, 2), expected
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_log_probabilities_are_picked_in_the_order_asked_however_many_share_a_row(dtype):
    torch.manual_seed(0)
    logits = torch.randn(40, 100).to(dtype)
    rows, tokens = torch.randint(40, (2, 300)).tolist()
    expected = logits.float().log_softmax(-1)[rows, tokens].tolist()
    assert pick_logprobs(logits, rows, tokens) == expected


@torch.inference_mode()
def test_a_repacked_weight_gives_its_memory_back_unless_another_layer_reads_it(monkeypatch):
    monkeypatch.setattr(cpu, "_HAS_AVX2_AT_MOST", False)
    model = torch.nn.Sequential(*(torch.nn.Linear(128, 128) for _ in range(3)))
    model[2].weight, model.get_output_embeddings = model[1].weight, lambda: None
    own, hidden = model[0].weight.data, torch.randn(8, 128)
    expected = model(hidden)
    cpu.speed_up(model, repack=True)
    torch.testing.assert_close(model(hidden), expected)
    assert own[64].any() == (sys.platform != "linux" or not model[0].weight.is_mkldnn)
