"""Text encoding compared with sentence-transformers' defaults, on the same model and passages."""

import time
from collections.abc import Iterator

import numpy as np
from sentence_transformers import SentenceTransformer

from benchmarks.load import Row
from peerscope_model.data.dataset import Dataset
from peerscope_model.nn.text_encoder import TextModel
from peerscope_model.numeric.vectors import normalize_vectors
from peerscope_model.text.passages import split_passages

COMPANY_COUNT = 800


def measure_encoding(dataset: Dataset, model_name: str) -> Iterator[Row]:
    companies = dataset.companies.sample(min(COMPANY_COUNT, dataset.companies.height), seed=0)
    passages = [*split_passages(company) for company in companies.iter_rows(named=True)]
    text_model = TextModel(model_name, "cpu")
    encoders = {
        "sentence-transformers' defaults": SentenceTransformer(model_name, device="cpu").encode,
        f"Peerscope, in {text_model.precision}": text_model.encode_texts,
    }
    vectors = []
    for name, encode in encoders.items():
        encode(passages[:32])
        start_time = time.perf_counter()
        vectors.append(normalize_vectors(encode(passages)))
        rate = len(passages) / (time.perf_counter() - start_time)
        cosine = np.sum(vectors[0] * vectors[-1], axis=1).min()
        yield {"Text encoding": name, "Passages a second": f"{rate:.0f}", "Minimum cosine": f"{cosine:.4f}"}
