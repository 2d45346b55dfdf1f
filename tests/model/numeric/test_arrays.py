import numpy as np

from peerscope_model.numeric.arrays import argsort_columns, expand_ranges


def test_argsort_columns_equals_stable_lexsort():
    first, second = np.random.default_rng(0).integers(0, 9, (2, 500)) * 200_000_001
    assert argsort_columns(first, second).tolist() == np.lexsort((second, first)).tolist()


def test_expand_ranges_skips_empty_ranges():
    assert expand_ranges(np.array([7, 3, 0]), np.array([2, 0, 3])).tolist() == [7, 8, 0, 1, 2]
    assert expand_ranges(np.zeros(0, int), np.zeros(0, int)).tolist() == []
