import numpy as np
import polars as pl

from peerscope_model.catalog.history import History
from peerscope_model.data.dataset import Dataset
from peerscope_model.data.schema import parse_day_range


def test_the_latest_entry_is_the_last_one_known_on_that_day():
    history = pl.DataFrame(
        [
            ("c", "2021", 4.0, None, None),
            ("c", "2021-03-31", 3.0, 30.0, 1.5),
            ("a", "2021-06-30", None, 10.0, None),
            ("a", "2021-07-01", None, None, 2.0),
        ],
        ["id", "as_of", "revenue", "equity_value", "share_price"],
        orient="row",
    )
    dataset = Dataset.from_tables(pl.DataFrame({"id": ["a", "b", "c"]}), history=history)
    figures, prices = vars(History.from_dataset(dataset)).values()

    def get_latest(date, column):
        indexes = figures.find_latest_indexes(parse_day_range(date)[1], column)
        return np.where(indexes < 0, 0, figures.table[column].to_numpy()[indexes]).tolist()

    assert get_latest("2021-03-30", "revenue") == [0, 0, 0]
    assert get_latest("2021-12-30", "revenue") == [0, 0, 3]
    assert get_latest("2021-12-31", "revenue") == [0, 0, 4]
    assert get_latest("2022", "equity_value") == [10, 0, 30]
    price_lists = [prices.table["share_price"][prices.get_slice(row)].to_list() for row in range(4)]
    assert price_lists == [[2.0], [], [1.5], []]
