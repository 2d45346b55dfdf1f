"""The sampling of contrastive pairs and holdout folds."""

import numpy as np
import pytest
from scipy import sparse

from peerscope_model.training.contrastive import PairSampler, build_peer_mask
from peerscope_model.training.examples import FOLD_COUNT, FOLD_QUERY_RATIO, group_folds, plan_holdout_folds


def create_paired_peers(company_count):
    """Return a peer matrix that links rows 0 and 1, 2 and 3, and so on."""
    rows = np.arange(company_count)
    return sparse.csr_array((np.ones(company_count), (rows, rows ^ 1)))


def test_anchors_are_sampled_in_proportion_to_their_weights():
    weights, rng = np.arange(1.0, 9), np.random.default_rng(0)
    sampler = PairSampler.from_matrix(create_paired_peers(8), weights)
    anchors = [sampler.sample_pairs(1, rng)[0, 0] for _ in range(4000)]
    assert np.bincount(anchors) / 4000 == pytest.approx(weights / weights.sum(), abs=0.02)


def test_sampled_pairs_are_distinct_and_at_most_a_quarter_of_all_pairs():
    sampler = PairSampler.from_matrix(create_paired_peers(400), np.ones(400))
    pairs = sampler.sample_pairs(512, np.random.default_rng(0))
    assert len(np.unique(pairs)) == 100 and (pairs[:, 0] ^ 1 == pairs[:, 1]).all()


def test_peer_mask_is_the_submatrix_of_the_seeds_with_the_diagonal():
    peers, seeds = create_paired_peers(10), np.array([0, 1, 3, 6, 7, 8])
    assert (build_peer_mask(peers, seeds) == (peers.toarray() + np.eye(10))[np.ix_(seeds, seeds)]).all()


@pytest.mark.parametrize(("company_count", "expected_group_count"), [(2000, 6), (40_000, 3), (200_000, 1)])
def test_folds_are_grouped_only_within_the_query_ratio(company_count, expected_group_count):
    peers = create_paired_peers(company_count)
    groups = group_folds(plan_holdout_folds(peers, np.random.default_rng(0)), peers)
    assert len(groups) == expected_group_count and sum(map(len, groups)) == FOLD_COUNT
    assert max(sum(map(len, group)) for group in groups) <= FOLD_QUERY_RATIO * company_count
