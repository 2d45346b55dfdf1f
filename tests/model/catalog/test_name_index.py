from random import Random

import numpy as np
import pytest
from rapidfuzz import fuzz

from peerscope_model.catalog import name_index
from peerscope_model.catalog.name_index import MIN_FUZZY_SCORE, FuzzyMatcher, NameIndex, pack_keys


@pytest.mark.parametrize("alphabet", ["0123456789", "abcdefghilmnoprstu", "aqéß1"])
def test_fuzzy_matches_equal_exhaustive_search(monkeypatch, alphabet):
    monkeypatch.setattr(name_index, "FUZZY_SAMPLE_SIZE", 20)
    random = Random(0)

    def generate_name():
        return alphabet[0] + "".join(random.choices(alphabet, k=random.choice([1, 3, 4, 5, 5, 6, 30])))

    index = NameIndex.from_keys((row, pack_keys({"name": generate_name()})) for row in range(3000))
    matcher, excluded_mask, match_count = FuzzyMatcher(index), np.arange(3000) % 7 == 0, 0
    entries = list(zip(index.name_keys.tolist(), index.name_rows.tolist(), strict=True))
    for query in (generate_name().encode() for _ in range(60)):
        scores = [(fuzz.ratio(query, key), row) for key, row in entries if not excluded_mask[row]]
        expected = sorted((pair for pair in scores if pair[0] >= MIN_FUZZY_SCORE), key=lambda pair: -pair[0])
        assert matcher.find_matches(query, 4, excluded_mask) == expected[:4]
        match_count += len(expected[:4])
    assert match_count > 100
