"""Accuracy of buyer rankings on later acquisitions."""

import numpy as np
import polars as pl

from peerscope_model.engine import Engine
from peerscope_model.evaluation.bootstrap import MetricEstimate, bootstrap_mean
from peerscope_model.progress import ProgressCallback, ignore_progress

RECALL_CUTOFFS = (10, 50)


def evaluate_buyers(
    engine: Engine, labels: pl.DataFrame, progress: ProgressCallback = ignore_progress
) -> dict[str, MetricEstimate]:
    """Return the share of deals whose buyer ranks in the first k. `labels` has `target` and `buyer` rows.

    Each metric is also reported for first-time buyers, which have no acquisition in the data, and the others.
    """
    catalog, ranker = engine.catalog, engine.deal_ranker
    allowed_mask, ranks = catalog.select_rows().allowed_mask, np.full(labels.height, np.inf)
    for index, (target, buyer) in enumerate(labels.select("target", "buyer").iter_rows()):
        subject, own_rows = engine.get_stored_subject(target), catalog.get_duplicate_rows(target)
        rows = ranker.find_buyers(subject, max(RECALL_CUTOFFS), allowed_mask, own_rows).hits.rows
        if len(matches := np.flatnonzero(catalog.canonical_rows[rows] == catalog.canonical_rows[buyer])):
            ranks[index] = matches[0] + 1
        progress("Ranking buyers", index + 1, labels.height)
    repeat_mask = np.isin(labels["buyer"].to_numpy(), ranker.market.acquisitions.buyers)
    slices = {"": ranks, " repeat": ranks[repeat_mask], " first-time": ranks[~repeat_mask]}
    return {
        f"buyers{name} recall@{k}": bootstrap_mean(slice_ranks <= k)
        for name, slice_ranks in slices.items()
        for k in RECALL_CUTOFFS
        if len(slice_ranks)
    }
