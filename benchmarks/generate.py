"""A graph of CompanyKG's size and edge mix, in the release's layout: `python -m benchmarks.generate DIR`.

It shows speed and correctness, never accuracy: its clusters are synthetic.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch

from peerscope.ingest.companykg import EDGE_TYPES, EDGES_FILE, WEIGHTS_FILE
from peerscope_model.data import schema

COMPANY_COUNT, PAIR_COUNT, DIMENSION_COUNT = 1_169_931, 50_815_503, 512
# Table I of the paper. They sum to more than PAIR_COUNT, since some edges have two types.
EDGE_COUNTS = (
    *(117_924, 16_734, 374_519, 1_473_745, 74_142, 346_162, 55_366, 71_934),
    *(45_717_108, 813_585, 260_644, 1_079_304, 216_291, 151_302, 273_851),
)
KEYWORD_TYPE = EDGE_TYPES.index("shared_keywords")
MIN_SHARE = 0.001  # A smaller graph has too few distinct pairs.
# The probabilities that an edge is drawn within its niche, industry, sector or the whole graph.
LOCAL_PROBABILITIES, BROAD_PROBABILITIES = (0.65, 0.22, 0.09, 0.04), (0.30, 0.40, 0.22, 0.08)
LOCAL_TYPES = (schema.COMPETITOR, "same_space", "same_collection", "same_deal_project", "compared_products")
# Each level's share of a vector's variance. The rest, nearly half, is noise for each company.
VARIANCES = (0.22, 0.17, 0.13)
BLOCK_SIZE = 16_384


@dataclass(frozen=True)
class Clustering:
    """Companies in an order that makes every cluster a range."""

    clusters: np.ndarray  # [level, company]: its niche, industry, sector, and 0 for the whole market.
    popularity: np.ndarray  # Each company's share of the edges.
    sampling_table: np.ndarray  # Each company, repeated by popularity, so that a weighted draw is one lookup.
    ranges: np.ndarray  # [company, level]: its cluster's start and stop in `sampling_table`.
    minimum_levels: np.ndarray  # The first level whose cluster is large enough for the company's edges.

    @classmethod
    def generate(cls, count: int, rng: np.random.Generator) -> Self:
        levels, member_count = [np.arange(count)], count
        for cluster_count in (count // 100, round(count**0.5 / 2), round(count**0.25), 1):
            sizes = rng.lognormal(0, 1, cluster_count)
            sizes = 1 + rng.multinomial(max(0, member_count - cluster_count), sizes / sizes.sum())
            levels.append(np.repeat(np.arange(cluster_count), sizes)[levels[-1]])
            member_count = cluster_count
        clusters = np.array(levels[1:])
        popularity = rng.lognormal(0, 1.5, count)
        popularity /= popularity.sum()
        repeat_counts = np.ceil(popularity * count * 10).astype(np.int64)
        offsets = np.concatenate([[0], repeat_counts.cumsum()])
        bounds = np.array(
            [[labels.searchsorted(labels), labels.searchsorted(labels, "right")] for labels in clusters]
        ).transpose(2, 0, 1)
        too_small = (
            bounds[:, :-1, 1] - bounds[:, :-1, 0]
            < (popularity * count * PAIR_COUNT / COMPANY_COUNT / 4)[:, None]
        )
        return cls(
            clusters, popularity, np.repeat(levels[0], repeat_counts), offsets[bounds], too_small.sum(axis=1)
        )

    def sample_neighbors(
        self, rows: np.ndarray, level_probabilities: tuple[float, ...], rng: np.random.Generator
    ) -> np.ndarray:
        """Draw one company for each of `rows`, weighted by popularity."""
        level = np.maximum(
            rng.choice(len(level_probabilities), len(rows), p=level_probabilities), self.minimum_levels[rows]
        )
        start, stop = self.ranges[rows, level].T
        return self.sampling_table[start + (rng.random(len(rows)) * (stop - start)).astype(np.int64)]


def _generate_vectors(clustering: Clustering, node_ids: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    def draw_normal(rows: int) -> np.ndarray:
        return rng.standard_normal((rows, DIMENSION_COUNT), np.float32)

    niches = clustering.clusters[:-1, np.unique(clustering.clusters[0], return_index=True)[1]]
    parts = [
        draw_normal(labels[-1] + 1)[labels] * part**0.5
        for labels, part in zip(niches, VARIANCES, strict=True)
    ]
    centers = np.sum(parts, axis=0)
    # As in sentence embeddings, variance falls as a power of the axis's rank, about a mean that isn't zero.
    spectrum = 1 / (np.arange(DIMENSION_COUNT) + 8)
    axes = (
        np.sqrt(spectrum / spectrum.sum())[:, None] * np.linalg.qr(draw_normal(DIMENSION_COUNT))[0]
    ).astype("f4")
    mean = 0.45 * draw_normal(1)
    vectors = np.empty((len(node_ids), DIMENSION_COUNT), np.float32)
    for start in range(0, len(node_ids), BLOCK_SIZE):
        rows = np.arange(start, min(start + BLOCK_SIZE, len(node_ids)))
        # A company mixes in a second niche, so that clusters overlap, and has its own noise scale.
        mix_weight = rng.beta(1, 3, (len(rows), 1)).astype(np.float32)
        noise_scale = rng.lognormal(0, 0.25, (len(rows), 1)).astype(np.float32) * (1 - sum(VARIANCES)) ** 0.5
        primary, secondary = (
            centers[clustering.clusters[0, members]]
            for members in (rows, clustering.sample_neighbors(rows, BROAD_PROBABILITIES, rng))
        )
        block = (
            mean + (1 - mix_weight) * primary + mix_weight * secondary + noise_scale * draw_normal(len(rows))
        ) @ axes
        vectors[node_ids[rows]] = block / np.linalg.norm(block, axis=1, keepdims=True)
    return vectors


def _sort_unique(keys: np.ndarray) -> np.ndarray:
    keys.sort()
    return keys[np.concatenate([[True], keys[1:] != keys[:-1]])]


def _sample_new_pairs(
    clustering: Clustering,
    node_ids: np.ndarray,
    existing_pairs: np.ndarray,
    pair_count: int,
    edge_type: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return `pair_count` sorted pair keys that are not in the sorted `existing_pairs`."""
    level_probabilities = LOCAL_PROBABILITIES if EDGE_TYPES[edge_type] in LOCAL_TYPES else BROAD_PROBABILITIES
    sampled_pairs, size = np.empty(0, np.int64), len(node_ids)
    while (missing_count := pair_count - len(sampled_pairs)) > 0:
        rows = np.repeat(
            np.arange(size), rng.multinomial(min(2 * missing_count + 100, 16_000_000), clustering.popularity)
        )
        source, target = node_ids[rows], node_ids[clustering.sample_neighbors(rows, level_probabilities, rng)]
        new = _sort_unique((np.minimum(source, target) * size + np.maximum(source, target))[source != target])
        for known in filter(len, (existing_pairs, sampled_pairs)):
            new = new[known[known.searchsorted(new).clip(max=len(known) - 1)] != new]
        sampled_pairs = np.concatenate(
            [sampled_pairs, rng.permutation(new)[:missing_count] if len(new) > missing_count else new]
        )
        sampled_pairs.sort()
    return sampled_pairs


def _generate_edges(
    clustering: Clustering, node_ids: np.ndarray, share: float, rng: np.random.Generator
) -> tuple[np.ndarray, torch.Tensor]:
    counts, overlap_count = (
        [round(count * share) for count in EDGE_COUNTS],
        round((sum(EDGE_COUNTS) - PAIR_COUNT) * share),
    )
    pairs, typed = np.empty(0, np.int64), []
    for edge_type in sorted(range(len(EDGE_TYPES)), key=lambda edge_type: edge_type == KEYWORD_TYPE):
        # Keywords come last, and some of their edges already have another type.
        overlapping = rng.choice(pairs, overlap_count if edge_type == KEYWORD_TYPE else 0, replace=False)
        new = _sample_new_pairs(
            clustering, node_ids, pairs, counts[edge_type] - len(overlapping), edge_type, rng
        )
        typed += [new * len(EDGE_TYPES) + edge_type, overlapping * len(EDGE_TYPES) + edge_type]
        pairs = _sort_unique(np.concatenate([pairs, new]))
    entries = _sort_unique(np.concatenate(typed))
    del typed, new
    indices = np.empty((2, len(entries)), np.int64)
    np.divmod(entries, len(EDGE_TYPES), out=(entries, indices[1]))
    indices[0] = pairs.searchsorted(entries)
    # A keyword edge is weighted by rarity, from 0 to 1. The other types count observations.
    weights = 1 - rng.random(len(entries), np.float32)
    is_count = indices[1] != KEYWORD_TYPE
    weights[is_count] = rng.geometric(0.7, is_count.sum())
    shape = (len(pairs), len(EDGE_TYPES))
    sparse = torch.sparse_coo_tensor(
        *map(torch.from_numpy, (indices, weights)), shape, check_invariants=False
    )
    ends = np.empty((len(pairs), 2), np.int64)
    np.divmod(pairs, len(node_ids), out=(ends[:, 0], ends[:, 1]))
    return ends, sparse


def generate_graph(directory: Path, share: float = 1.0, seed: int = 0) -> None:
    """Write `share` of the paper's companies and edges, so that the mean degree stays its 87."""
    if not share >= MIN_SHARE:
        raise ValueError(f"share must be at least {MIN_SHARE}, not {share}.")
    directory.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(seed)
    clustering = Clustering.generate(round(COMPANY_COUNT * share), rng)
    node_ids = rng.permutation(len(clustering.popularity))  # Node ids are independent of clusters.
    torch.save(
        torch.from_numpy(_generate_vectors(clustering, node_ids, rng)), directory / "nodes_feature_msbert.pt"
    )
    ends, weights = _generate_edges(clustering, node_ids, share, rng)
    torch.save(weights, directory / WEIGHTS_FILE)
    torch.save(torch.from_numpy(ends), directory / EDGES_FILE)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--share", type=float, default=1.0, help="of the paper's companies and edges")
    parser.add_argument("--seed", type=int, default=0)
    generate_graph(**vars(parser.parse_args()))
