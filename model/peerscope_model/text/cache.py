"""A disk cache of passage embeddings, keyed by content, so that a build encodes only new passages."""

import hashlib
import secrets
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

KEY_DTYPE = np.dtype("S16")


def compute_content_keys(texts: Sequence[str]) -> np.ndarray:
    digests = [hashlib.blake2b(text.encode(), digest_size=KEY_DTYPE.itemsize).digest() for text in texts]
    return np.array(digests, dtype=KEY_DTYPE)


class VectorCache:
    """An append-only directory of shards. Each is added by an atomic rename, so builds can share it."""

    def __init__(self, cache_directory: Path, model_key: str) -> None:
        self.directory = cache_directory / f"text-{model_key}"
        self.directory.mkdir(parents=True, exist_ok=True)

    def load_vectors(self, keys: np.ndarray) -> tuple[np.ndarray | None, np.ndarray]:
        """Return the vectors of the sorted, distinct `keys` (None if the cache is empty) and the hit mask."""
        vectors, is_cached = None, np.zeros(len(keys), dtype=bool)
        for path in sorted(self.directory.glob("*.safetensors")):
            try:
                shard = load_file(path)
            except SafetensorError, FileNotFoundError:
                path.unlink(missing_ok=True)  # Truncated by a power failure. Its passages are encoded again.
                continue
            shard_keys = shard["keys"].view(KEY_DTYPE).ravel()
            indexes = np.searchsorted(keys, shard_keys).clip(max=len(keys) - 1)
            is_requested = keys[indexes] == shard_keys
            if vectors is None:
                vectors = np.zeros((len(keys), shard["vectors"].shape[1]), dtype=np.float16)
            vectors[indexes[is_requested]] = shard["vectors"][is_requested]
            is_cached[indexes[is_requested]] = True
        return vectors, is_cached

    def add_shard(self, keys: np.ndarray, vectors: np.ndarray) -> None:
        partial_path = self.directory / f"{secrets.token_hex(8)}.partial"
        save_file({"keys": keys.view(np.uint8).reshape(len(keys), -1), "vectors": vectors}, partial_path)
        partial_path.rename(partial_path.with_suffix(".safetensors"))
