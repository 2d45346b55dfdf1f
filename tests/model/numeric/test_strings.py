import polars as pl
import pytest

from peerscope_model.numeric.strings import factorize_strings, find_sorted_indexes


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["z", "unused", "m", "a"])])
def test_codes_do_not_depend_on_string_dtype(dtype):
    column = pl.Series(["z", None, "a", "m", "z"], dtype=dtype)
    values, codes = factorize_strings(column)
    assert (values.to_list(), codes.tolist()) == (["a", "m", "z"], [2, -1, 0, 1, 2])
    assert find_sorted_indexes(pl.Series(["a", "b", "z"]), column).tolist() == [2, -1, 0, -1, 2]
    assert factorize_strings(column[1:2])[1].tolist() == [-1]
