from random import Random

import numpy as np
import pytest

from peerscope_model.numeric.jit import freeze_array
from peerscope_model.ranking.topk import argsort_by_score, round_scores, select_distinct_rows


@pytest.mark.parametrize("seed", range(30))
def test_select_distinct_rows_keeps_first_allowed_row_of_each_company(seed):
    rng, size = np.random.default_rng(seed), 400
    canonical_rows, allowed_mask = rng.integers(0, size // 2, size) * 1024, rng.random(size) < 0.8
    rows = rng.integers(0, size, rng.integers(300))
    excluded_rows = rng.integers(0, size, rng.integers(40), np.int32)
    scores, limit = freeze_array(rng.random(len(rows)) ** 9, np.float32), int(rng.integers(200))
    seen, expected = set(canonical_rows[excluded_rows]), []
    for index, row in enumerate(rows):
        if allowed_mask[row] and canonical_rows[row] not in seen and len(expected) < limit:
            seen.add(canonical_rows[row])
            expected.append(index)

    indexes, selected_rows, selected_scores = select_distinct_rows(
        freeze_array(rows, np.int32),
        scores,
        freeze_array(allowed_mask, np.bool_),
        freeze_array(canonical_rows, np.int32),
        excluded_rows,
        limit,
    )
    assert indexes.tolist() == expected
    assert selected_rows.tolist() == rows[expected].tolist()
    assert selected_scores.tolist() == round_scores(scores[expected]).tolist()


def test_round_scores_keeps_six_significant_digits():
    scores = np.array([1, 0.99999999, 0.123456789, 0.000123456789, 3.21987654e-12, 0])
    assert round_scores(scores).tolist() == [1, 1, 0.123457, 0.000123457, 3.21988e-12, 0]


def test_rounded_scores_round_trip_through_float32():
    random_scores = 10 ** np.random.default_rng(0).uniform(-22, 0, 50_000)
    scores = round_scores(np.append(random_scores, 0.1 ** np.arange(22)))
    assert (round_scores(scores.astype(np.float32)) == scores).all()


@pytest.mark.parametrize("seed", range(30))
def test_ties_break_by_id_then_index_with_missing_ids_last(seed):
    random, base_row_count = Random(seed), 3
    ids_by_row = ["b", "d", "f", "e", "a", None, None, "d"]
    rows = random.choices(range(random.choice([base_row_count, len(ids_by_row)])), k=random.randrange(20))
    scores, ids = random.choices([0.1, 0.2, 0.5, 0.7], k=len(rows)), [ids_by_row[row] for row in rows]
    order = argsort_by_score(np.array(scores), np.array(rows, np.int64), base_row_count, ids.__getitem__)
    assert order.tolist() == sorted(range(len(rows)), key=lambda index: (-scores[index], ids[index] or "z"))
