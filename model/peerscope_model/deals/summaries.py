"""Kernels that summarize each buyer's deals or competitors, which are consecutive groups of `counts` rows."""

import numpy as np

from peerscope_model.numeric.jit import compile_kernel

MIN_DEAL_COSINE = 0.25  # A deal with a lower topic cosine has a text similarity of 0.
DEAL_FEATURE_NAMES = (
    "deal count",
    "deals in a year",
    "deals in three years",
    "deal similarity",
    "recent deal similarity",
    "close deal similarity",
    "has deals",
    "deal recency",
    "deal mean similarity",
    "closest deal",
    "closest deal by topic",
)
# For reasons: the buyer's deals that are most like the target, as indexes into `Deals`, or -1.
CLOSEST_DEAL_INDEXES = ("first deal index", "second deal index", "third deal index")

_FEATURE_COUNT, _CLOSEST_COUNT = len(DEAL_FEATURE_NAMES), len(CLOSEST_DEAL_INDEXES)


@compile_kernel
def list_entries(offsets: np.ndarray, rows: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the first `limit` entries of each CSR row, and their counts. A row past the end is empty."""
    counts = np.zeros(len(rows), np.int64)
    for i, row in enumerate(rows):
        if row + 1 < len(offsets):
            counts[i] = min(offsets[row + 1] - offsets[row], limit)
    entries, start = np.empty(counts.sum(), np.int64), 0
    for i, row in enumerate(rows):
        for j in range(counts[i]):
            entries[start + j] = offsets[row] + j
        start += counts[i]
    return entries, counts


@compile_kernel
def summarize_deals(
    cosines: np.ndarray,
    similarities: np.ndarray,
    deal_indexes: np.ndarray,
    counts: np.ndarray,
    decays: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the [DEAL_FEATURE_NAMES, buyers, targets] and [CLOSEST_DEAL_INDEXES, buyers, targets] arrays.

    `cosines` and `similarities` are [deal_indexes, targets], and `decays` is `DealMarket`'s for all deals.
    """
    features = np.zeros((_FEATURE_COUNT, len(counts), cosines.shape[1]), np.float32)
    closest = np.full((_CLOSEST_COUNT, len(counts), cosines.shape[1]), -1, np.int64)
    closest_keys, start = np.empty(_CLOSEST_COUNT), 0
    for buyer, count in enumerate(counts):
        for target in range(cosines.shape[1] if count else 0):
            in_one_year = in_three_years = squares = recent_squares = cubes = 0.0
            recency = cosine_sum = max_similarity = max_cosine = 0.0
            for entry in range(start, start + count):
                index, cosine = deal_indexes[entry], cosines[entry, target]
                similarity = max(similarities[entry, target], 0) if cosine >= MIN_DEAL_COSINE else 0
                in_one_year += decays[index, 0]
                in_three_years += decays[index, 2]
                squares += max(cosine, 0) ** 2
                recent_squares += max(cosine, 0) ** 2 * decays[index, 1]
                cubes += similarity**3
                cosine_sum += cosine
                recency = max(recency, decays[index, 1])
                max_similarity, max_cosine = max(max_similarity, similarity), max(max_cosine, cosine)
                key = similarity + cosine / 100
                for rank in range(_CLOSEST_COUNT):  # An insertion sort.
                    if index >= 0 and (closest[rank, buyer, target] < 0 or key > closest_keys[rank]):
                        key, closest_keys[rank] = closest_keys[rank], key
                        index, closest[rank, buyer, target] = closest[rank, buyer, target], index
            sums = (1.0 * count, in_one_year, in_three_years, 10 * squares, 10 * recent_squares, 100 * cubes)
            for feature, value in enumerate(sums):
                features[feature, buyer, target] = np.log1p(value)
            others = (1.0, recency, cosine_sum / (count + 1), max_similarity, max_cosine)
            for feature, value in enumerate(others):
                features[len(sums) + feature, buyer, target] = value
        start += count
    return features, closest


@compile_kernel
def summarize_cosines(cosines: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the [2, groups, targets] mean, shrunk toward 0, and the non-negative maximum of `cosines`."""
    summaries, start = np.zeros((2, len(counts), cosines.shape[1]), np.float32), 0
    for group, count in enumerate(counts):
        for entry in range(start, start + count):
            for target in range(cosines.shape[1]):
                summaries[0, group, target] += cosines[entry, target] / (count + 1)
                summaries[1, group, target] = max(summaries[1, group, target], cosines[entry, target])
        start += count
    return summaries


@compile_kernel
def match_groups(members: np.ndarray, counts: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the [groups, rows] mask of the `rows` that are among each group's `members`."""
    match_mask, start = np.zeros((len(counts), len(rows)), np.bool_), 0
    for group, count in enumerate(counts):
        for entry in range(start, start + count):
            for column, row in enumerate(rows):
                match_mask[group, column] |= members[entry] == row
        start += count
    return match_mask
