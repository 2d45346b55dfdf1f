import os
import socket
import subprocess
import sys

import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import StaticEmbedding

from peerscope_model.nn import quantization
from peerscope_model.nn.device import supports_int8_matmul
from peerscope_model.nn.text_encoder import TextEncoder, TextModel
from peerscope_model.numeric.vectors import normalize_vectors
from peerscope_model.text.passages import split_passages

TWO_RANK_SCRIPT = """
import sys
from pathlib import Path
import numpy as np
from peerscope_model.nn import distributed, text_encoder

class CountingEncoder(text_encoder.TextEncoder):
    text_count = 0
    def encode_texts(self, texts):
        self.text_count += len(texts)
        return super().encode_texts(texts)

text_encoder.SHARD_SIZE = 3
with distributed.join_process_group("cpu"):
    if distributed.get_rank():
        distributed.serve_tasks()
    else:
        encoder, companies = CountingEncoder(sys.argv[1]), [{"name": name} for name in sys.argv[2:]]
        vectors = encoder.encode_companies(companies, Path("cache"))
        np.savez("result", vectors=vectors, text_count=encoder.text_count)
"""


@pytest.fixture(scope="module")
def texts(market):
    passages = [split_passages(company)[0] for company in market.companies.head(12).iter_rows(named=True)]
    return [*passages, "", "Anvils", "Hammers", "歯科保険", "word " * 250]


@pytest.fixture(scope="module")
def reference_model(text_model):
    return SentenceTransformer(text_model, device="cpu")


@pytest.fixture(scope="module")
def expected_vectors(reference_model, texts):
    return normalize_vectors(reference_model.encode(texts))


@pytest.mark.parametrize(
    "disabled_checks", [(), ("supports_int8_matmul",), ("supports_int8_matmul", "supports_bfloat16")]
)
def test_vectors_match_the_reference_in_any_batch_and_precision(
    text_model, texts, expected_vectors, disabled_checks, monkeypatch
):
    for name in disabled_checks:
        monkeypatch.setattr(quantization, name, lambda *_: False)
    model = TextModel(text_model, "cpu")
    assert (model.precision == "int8") == quantization.supports_int8_matmul()
    batched = model.encode_texts(texts)
    assert np.sum(batched * expected_vectors, axis=1).min() > 0.99
    assert np.concatenate([model.encode_texts([text]) for text in texts]) == pytest.approx(batched, abs=1e-6)


@pytest.mark.skipif(not supports_int8_matmul(), reason="The CPU has no VNNI instructions.")
@pytest.mark.parametrize("row_count", [1, 8, 13])
def test_int8_layer_does_not_saturate_on_extreme_inputs(row_count):
    """Entries of ±1 quantize exactly to ±127, where 16-bit intermediate sums would overflow."""
    torch.manual_seed(0)
    layer = torch.nn.Linear(1536, 32).requires_grad_(False)
    layer.weight.sign_()[0] = 1
    x = torch.randn(row_count, 1536).sign()
    x[0] = 1
    expected = layer(x)
    assert quantization.reduce_precision(layer, lambda _: layer(torch.cat([x, -x])).numpy()) == "int8"
    torch.testing.assert_close(layer(x), expected, atol=1e-3, rtol=1e-6)


def test_model_stays_in_float32_if_reduced_precision_is_inaccurate(
    text_model, texts, expected_vectors, monkeypatch
):
    monkeypatch.setattr(quantization, "MAX_MEAN_COSINE_DISTANCE", 1e-6)
    assert TextModel(text_model, "cpu").encode_texts(texts) == pytest.approx(expected_vectors, abs=1e-5)


@pytest.mark.parametrize("is_static", [False, True])
def test_custom_model_keeps_its_modules_and_default_prompt(reference_model, is_static, tmp_path):
    modules = (
        [StaticEmbedding(reference_model.tokenizer, embedding_dim=16)] if is_static else list(reference_model)
    )
    prompts = {"query": "Dental insurance, as in: "}
    custom_model = SentenceTransformer(
        modules=modules, device="cpu", prompts=prompts, default_prompt_name="query"
    )
    custom_model.save(str(tmp_path), create_model_card=False)
    texts = ["Anvils", "Payroll for small employers"]
    vectors = TextModel(str(tmp_path), "cpu").encode_texts(texts)
    assert np.sum(vectors * normalize_vectors(custom_model.encode(texts)), axis=1).min() > 0.99


def test_two_ranks_split_the_passages_and_match_one_rank(text_model, tmp_path):
    names = [f"Maker of product number {number}" for number in range(13)]  # Rank 0's last shard is empty.
    (tmp_path / "script.py").write_text(TWO_RANK_SCRIPT)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    options = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    command = [sys.executable, "-m", "torch.distributed.run", *options, "script.py", text_model, *names]
    loopback = {"GLOO_SOCKET_IFNAME": socket.if_nameindex()[0][1]}
    subprocess.run(command, cwd=tmp_path, env=os.environ | loopback, check=True, timeout=300)
    result = np.load(tmp_path / "result.npz")
    assert result["text_count"] == 6
    expected = TextEncoder(text_model).encode_companies([{"name": name} for name in names])
    assert result["vectors"] == pytest.approx(expected, abs=1e-4)
