import numpy as np
import polars as pl
import pytest

from peerscope_model.data import schema
from peerscope_model.data.dataset import Dataset


def generate_relations(rng, ids, count):
    choices = [ids, ids, ["b", "a", "é", None], [None, 1.0, 0.1], [None, "2020", "2019-05"]]
    rows = [[values[rng.integers(len(values))] for values in choices] for _ in range(count)]
    return pl.DataFrame(rows, schema=schema.RELATIONS, orient="row")


@pytest.mark.parametrize("seed", range(12))
def test_relations_are_canonical_for_any_endpoint_dtype(seed):
    rng = np.random.default_rng(seed)
    ids = [str(number) for number in rng.permutation(14)[: 2 + seed]]
    relations = generate_relations(rng, [*ids, "unknown", None], 40 * seed)
    source, target = pl.col("source"), pl.col("target")
    valid = relations.filter(source.is_in(ids), target.is_in(ids), source != target)
    expected = valid.unique().sort(pl.all())
    for dtype in (pl.String, pl.Categorical, pl.Enum(["unknown", *ids])):
        dataset = Dataset.from_tables(
            pl.DataFrame({"id": ids}), relations.cast({"source": dtype, "target": dtype})
        )
        assert dataset.relations.rows() == expected.rows()
        for endpoint, rows in zip(("source", "target"), dataset.get_endpoint_rows(), strict=True):
            assert [sorted(ids)[row] for row in rows] == expected[endpoint].to_list()
            assert dataset.find_rows(dataset.relations[endpoint][1:]).tolist() == rows[1:].tolist()
