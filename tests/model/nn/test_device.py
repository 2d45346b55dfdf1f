import pytest
import torch

from peerscope_model.errors import InvalidInputError
from peerscope_model.nn.device import resolve_device, seed_temporarily, supports_bfloat16


def test_cuda_is_rejected_without_a_gpu_and_auto_selects_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert resolve_device("auto") == "cpu"
    with pytest.raises(InvalidInputError, match="no GPU"):
        resolve_device("cuda")


def test_gpu_that_only_emulates_bfloat16_does_not_use_it(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation=True: including_emulation)
    assert not supports_bfloat16("cuda")


def test_temporary_seed_is_deterministic_and_restores_the_random_state():
    state, draws = torch.get_rng_state(), []
    for _ in range(2):
        with seed_temporarily(7, "cpu"):
            draws.append(torch.rand(3))
    assert torch.equal(*draws)
    assert torch.equal(torch.get_rng_state(), state)
