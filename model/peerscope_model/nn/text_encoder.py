"""Embeds company text: splits it into passages, encodes those that are not cached, and averages them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache, partial
from itertools import batched
from pathlib import Path

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

# These take seconds to import, and a build with cached or supplied vectors does not need them.
lazy from huggingface_hub import snapshot_download
lazy from sentence_transformers import SentenceTransformer
lazy from sentence_transformers.sentence_transformer.modules import Transformer
lazy from transformers.utils.logging import disable_progress_bar

from peerscope_model.nn import distributed
from peerscope_model.nn.device import get_core_pool
from peerscope_model.nn.quantization import reduce_precision
from peerscope_model.numeric.vectors import normalize_vectors
from peerscope_model.progress import ProgressCallback, ignore_progress
from peerscope_model.text.cache import VectorCache, compute_content_keys
from peerscope_model.text.languages import detect_language
from peerscope_model.text.model_spec import TextModelSpec, resolve_text_model, translate_load_errors
from peerscope_model.text.passages import bisect_passage, split_passages

GPU_BATCH_SIZE = 256
# Small enough that a batch's activations stay in the CPU's cache.
CPU_BATCH_TOKENS = 512
TOKENIZER_BATCH_SIZE = 2048
# Passages that each rank encodes between two writes to the cache.
SHARD_SIZE = 2048
POOLING_BATCH_SIZE = 8192
MIN_PART_CHARS = 16  # ends the bisection if the prefix leaves no room for text
# A description states the business first, and the history and address last.
PASSAGE_WEIGHT_DECAY = 0.6
# All but the weights, of which a repository has several formats and the loader downloads one.
CONFIGURATION_FILES = ["*.json", "*.txt", "*.model"]


def _resolve_spec(model: TextModelSpec | str) -> TextModelSpec:
    return resolve_text_model(model) if isinstance(model, str) else model


def _load_model(spec: TextModelSpec, device: str, dtype: torch.dtype) -> SentenceTransformer:
    disable_progress_bar()
    load = partial(
        SentenceTransformer, spec.name, revision=spec.revision, device=device, model_kwargs={"dtype": dtype}
    )
    with translate_load_errors(spec.name):
        if spec.revision:
            # This completes an interrupted download, which would otherwise load with default settings in
            # place of its missing files. It uses the network only if a file or the file list is missing.
            snapshot_download(spec.name, revision=spec.revision, allow_patterns=CONFIGURATION_FILES)
        try:  # A model that is already on disk must load without network access.
            return load(local_files_only=True).eval()
        except OSError, ValueError:
            return load().eval()


def _batch_by_length(token_counts: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the rows of equally long passages, longest first so that the threads finish together."""
    for token_count in np.unique(token_counts)[::-1]:
        rows = np.flatnonzero(token_counts == token_count)
        batch_size = max(1, CPU_BATCH_TOKENS // max(1, token_count))
        yield from np.array_split(rows, -(-len(rows) // batch_size))


def _remove_padding(features: Mapping[str, object], mask: Tensor, rows: np.ndarray) -> dict[str, object]:
    """Select `rows` of the tokenizer's `features`, without the tokens outside the attention `mask`."""
    is_token = mask[rows].bool()
    return {
        name: value[rows][is_token].view(len(rows), -1)
        if isinstance(value, Tensor) and value.shape == mask.shape
        else value
        for name, value in features.items()
    }


class TextModel:
    """A sentence-transformers model that encodes passages.

    On a CPU no batch is padded, so a passage's embedding does not depend on the other passages. On a GPU,
    `repeatable` achieves the same by running in float32.
    """

    def __init__(self, model: TextModelSpec | str, device: str, *, repeatable: bool = False) -> None:
        spec = _resolve_spec(model)
        use_float16 = device == "cuda" and not repeatable
        self.precision = "float16" if use_float16 else "float32"
        self._network = _load_model(spec, device, torch.float16 if use_float16 else torch.float32)
        self._prefix = spec.prefix or self._network.prompts.get(self._network.default_prompt_name) or ""
        # Other models, such as static embedding tables, have no token limit, padding or layers to quantize.
        self._is_transformer = isinstance(self._network[0], Transformer)
        self._is_cpu_transformer = device == "cpu" and self._is_transformer
        if self._is_cpu_transformer:
            self.precision = reduce_precision(self._network[0], self.encode_texts)

    def encode_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Return one unit vector per text. A text over the token limit gets the mean of its parts."""
        text_parts = self._split_to_token_limit(texts)
        parts = [*parts for parts in text_parts]
        lengths = np.array([len(part) + 1 for part in parts], dtype=np.float32)
        starts = np.cumsum([0, *map(len, text_parts[:-1])])
        return normalize_vectors(np.add.reduceat(self._encode_parts(parts) * lengths[:, None], starts))

    def _split_to_token_limit(self, texts: Sequence[str]) -> list[list[str]]:
        """Bisect each of `texts` until the model reads every part in full."""
        text_parts = [[text] for text in texts]
        if self._is_transformer:
            network = self._network
            tokens = network.tokenizer([self._prefix + text for text in texts], verbose=False)["input_ids"]
            for index, text in enumerate(texts):
                if len(tokens[index]) > network.max_seq_length and len(text) > MIN_PART_CHARS:
                    text_parts[index] = [*parts for parts in self._split_to_token_limit(bisect_passage(text))]
        return text_parts

    def _encode_parts(self, texts: list[str]) -> np.ndarray:
        if self._is_cpu_transformer:
            batches = batched(texts, TOKENIZER_BATCH_SIZE, strict=False)
            vectors = np.concatenate([self._encode_unpadded(list(batch)) for batch in batches])
        else:
            vectors = self._network.encode(
                texts, prompt=self._prefix, batch_size=GPU_BATCH_SIZE, show_progress_bar=False
            )
        return normalize_vectors(vectors)

    def _encode_unpadded(self, texts: list[str]) -> np.ndarray:
        network = self._network
        features = network.preprocess(texts, prompt=self._prefix)
        mask = features["attention_mask"]
        batches = list(_batch_by_length(mask.sum(1).numpy()))

        @torch.inference_mode()
        def encode_batch(rows: np.ndarray) -> np.ndarray:
            output = network(_remove_padding(features, mask, rows))
            return output["sentence_embedding"][:, : network.truncate_dim].numpy()

        vectors = np.concatenate(list(get_core_pool().map(encode_batch, batches)))
        return vectors[np.concatenate(batches).argsort()]


class TextEncoder:
    """Embeds companies. The model loads on the first cache miss, so a fully cached build never loads it."""

    def __init__(self, model: TextModelSpec | str, device: str = "cpu", *, repeatable: bool = False) -> None:
        self.spec, self.device, self.repeatable = _resolve_spec(model), device, repeatable

    @cached_property
    def model(self) -> TextModel:
        return TextModel(self.spec, self.device, repeatable=self.repeatable)

    def encode_texts(self, texts: Sequence[str]) -> np.ndarray:
        return self.model.encode_texts(texts)

    def encode_companies(
        self,
        companies: Iterable[Mapping[str, object]],
        cache_directory: Path | None = None,
        progress: ProgressCallback = ignore_progress,
    ) -> np.ndarray:
        """Return one unit vector per company: the weighted mean of its passages' embeddings.

        A description in a language that the model can't read gets a zero vector, since its embedding would
        match all text in that language.
        """
        company_passages, is_readable = [], []
        for company in companies:
            company_passages.append(split_passages(company))
            language, description = self.spec.language, str(company.get("description") or "")
            is_readable.append(not language or detect_language(description) == language)
        texts = [*passages for passages in company_passages]
        vectors, vector_rows = self._encode_distinct_passages(texts, cache_directory, progress)
        weights = [
            len(text) * PASSAGE_WEIGHT_DECAY**index
            for passages in company_passages
            for index, text in enumerate(passages)
        ]
        offsets = np.cumsum([0, *map(len, company_passages)])
        pooling = sparse.csr_array((np.array(weights, dtype=np.float32), vector_rows, offsets))
        pooled = np.empty((len(company_passages), vectors.shape[1]), dtype=np.float32)
        for start in range(0, len(pooled), POOLING_BATCH_SIZE):
            chunk = slice(start, start + POOLING_BATCH_SIZE)
            batch = pooling[chunk]
            # Renumber the columns, so that only this batch's vectors are widened to float32.
            compact = sparse.csr_array((batch.data, np.arange(batch.nnz), batch.indptr))
            pooled[chunk] = normalize_vectors(compact @ vectors[batch.indices].astype(np.float32))
        pooled[np.logical_not(is_readable)] = 0
        return pooled

    def _encode_distinct_passages(
        self, texts: Sequence[str], cache_directory: Path | None, progress: ProgressCallback
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the float16 embeddings of the distinct `texts`, and each text's row among them."""
        keys, text_indexes, vector_rows = np.unique(
            compute_content_keys(texts), return_index=True, return_inverse=True
        )
        cache = None if cache_directory is None else VectorCache(cache_directory, self.spec.cache_key)
        vectors, is_cached = cache.load_vectors(keys) if cache else (None, np.zeros(len(keys), dtype=bool))
        # Key order is random, which balances the ranks' shards and keeps the time estimate accurate.
        missing_rows, step_size = np.flatnonzero(~is_cached), SHARD_SIZE * distributed.get_world_size()
        for start in range(0, len(missing_rows), step_size):
            progress("Encoding text", start, len(missing_rows))
            rows = missing_rows[start : start + step_size]
            encoded = self._encode_on_all_ranks([texts[index] for index in text_indexes[rows]])
            if cache:
                cache.add_shard(keys[rows], encoded)
            if vectors is None:
                vectors = np.zeros((len(keys), encoded.shape[1]), dtype=np.float16)
            vectors[rows] = encoded
            progress("Encoding text", start + len(rows), len(missing_rows))
        assert vectors is not None
        return vectors, vector_rows

    def _encode_on_all_ranks(self, texts: Sequence[str]) -> np.ndarray:
        """Texts and embeddings are sent as messages, so only rank 0 needs the cache directory."""
        shards = distributed.run_on_all_ranks(_encode_shard, self.spec, self.device, texts, encoder=self)
        return np.concatenate([shard for shard in shards if shard is not None])


_get_rank_encoder = lru_cache(maxsize=1)(TextEncoder)


def _encode_shard(
    spec: TextModelSpec, device: str, texts: Sequence[str], encoder: TextEncoder | None = None
) -> np.ndarray | None:
    """Encode this rank's shard of `texts`, or return None if it is empty. Only rank 0 passes `encoder`."""
    rank, world_size = distributed.get_rank(), distributed.get_world_size()
    start, stop = len(texts) * rank // world_size, len(texts) * (rank + 1) // world_size
    if start == stop:
        return None
    encoder = encoder or _get_rank_encoder(spec, device)
    return encoder.encode_texts(texts[start:stop]).astype(np.float16)
