"""A synthetic dataset with known groups: noisy text features, and links that mostly stay within a group."""

import numpy as np
import polars as pl
from scipy import sparse

from peerscope_model.data.dataset import Dataset
from peerscope_model.numeric.vectors import normalize_vectors
from peerscope_model.text.similarity import TextFeatures

TERMS_PER_GROUP = 8


def generate_planted_dataset(group_count=6, group_size=30, links_per_company=8, noise=1.2, seed=0):
    """Return the dataset, its text features and each row's group."""
    rng = np.random.default_rng(seed)
    row_count = group_count * group_size
    groups = rng.permutation(np.arange(row_count) % group_count)
    ids = [f"c{row:05}" for row in range(row_count)]
    sources = np.repeat(np.arange(row_count), links_per_company)
    targets = np.array([rng.choice(np.flatnonzero(groups == groups[row])) for row in sources], dtype=int)
    targets = np.where(rng.random(len(sources)) < 0.02, rng.integers(row_count, size=len(sources)), targets)
    companies = {"id": ids, "name": ids, "description": [f"makes product {group}" for group in groups]}
    relations = {
        "source": [ids[row] for row in sources],
        "target": [ids[row] for row in targets],
        "type": ["competitor"] * len(sources),
    }
    dataset = Dataset.from_tables(pl.DataFrame(companies), pl.DataFrame(relations))

    vectors = rng.normal(size=(group_count, 32))[groups] + noise * rng.normal(size=(row_count, 32))
    shape = (row_count, group_count * TERMS_PER_GROUP)
    is_group_term = np.arange(shape[1]) // TERMS_PER_GROUP == groups[:, None]
    has_term = (rng.random(shape) < 0.04) | (is_group_term & (rng.random(shape) < 0.6))
    terms = sparse.csr_array(normalize_vectors(has_term.astype(float)))
    return dataset, TextFeatures(normalize_vectors(vectors), terms), groups
