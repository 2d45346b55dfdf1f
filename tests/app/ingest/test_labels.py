from random import Random

import polars as pl
import pytest

from peerscope.ingest.labels import read_labels
from peerscope_model.errors import InvalidInputError


def read_label_rows(directory):
    return {task: table.rows() for task, table in read_labels(directory).items()}


@pytest.mark.parametrize("seed", range(4))
def test_labels_round_trip_through_a_spreadsheet_csv(write_file, tmp_path, seed):
    rng = Random(seed)
    labels = {
        "cr": [("007", "NA", "cold"), ("007", f"c{seed}", "warm")],
        "sp": [("007", f"c{index}", index % 2) for index in range(5)],
        "sr": [("NA", "007", f"c{index}", rng.randint(0, 1)) for index in range(5)],
        "valuation": [(f"{index:03}", rng.randrange(10**9) + 0.5) for index in range(5)],
    }
    headers = [
        "Target;Competitor;Slice",
        "A;B;Label",
        "target;candidate0;candidate1;label",
        "ID;Equity Value",
    ]
    for (task, table), header in zip(labels.items(), headers, strict=True):
        lines = [";".join(map(str, row)).replace(".", ",") for row in table]
        write_file(f"{task}.csv", "\r\n".join(["\ufeffLabels", "", header, *lines, ""]))
    assert read_label_rows(tmp_path) == labels


def test_companykg_task_files_are_read(tmp_path):
    candidates = {"candidate0_node_id": [2, 3], "candidate1_node_id": [3, 4], "split": ["validation", "test"]}
    tables = {
        "sp": {"node_id0": [0, 1], "node_id1": [2, 3], "label": [1, 0]},
        "sr": {"target_node_id": [0, 1], **candidates, "label": [0, 1]},
        "cr": {"target_node_id": [0], "competitor_node_id": [4.0]},
    }
    for task, columns in tables.items():
        pl.DataFrame(columns).write_parquet(tmp_path / f"eval_task_{task}.parquet.gz")
    assert read_label_rows(tmp_path) == {
        "cr": [("0", "4", None)],
        "sp": [("0", "2", 1), ("1", "3", 0)],
        "sr": [("1", "3", "4", 1)],
    }


def test_dated_labels_are_parsed(write_file, tmp_path):
    write_file("buyers.csv", "target,buyer,date,first_time\na,b,2013-07-02,1\na,c,,0\na,c,,0\n")
    write_file(
        "roll_forward.csv", "id,as_of,last_as_of,last_value,equity_value\na,1/2/2024,31/12/2023,$5M,6e6\n"
    )
    write_file("shocks.csv", "date,id,change\n3 Jan 2023,a,-12%\n2023-01-04,b,0.3\n")
    assert read_label_rows(tmp_path) == {
        "buyers": [("a", "b"), ("a", "c")],
        "roll_forward": [("a", 5e6, 6e6, "2023-12-31", "2024-02-01")],
        "shocks": [("a", "2023-01-03", -0.12), ("b", "2023-01-04", 0.3)],
    }


def test_unit_row_scales_valuation_labels(write_file, tmp_path):
    write_file("valuation.csv", "id,equity_value\n,$m\na,12.5\n")
    assert read_label_rows(tmp_path) == {"valuation": [("a", 12.5e6)]}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (
            "valuation.csv",
            "id,equity_value\na,5\nb,inf\n",
            "row 3, column 'equity_value': 'inf' is not a valid label",
        ),
        ("valuation.csv", "id;equity_value\na;1.250\n", "row 2.*is ambiguous"),
        ("sp.csv", "a,b,label\nx,y,1\nx,z,2\n", "row 3.*Give 0 or 1"),
        ("sp.csv", "a,b,label\nx,y,1\n", "all labels are the same"),
        ("cr.csv", "target,competitor\nx,y\nx,\n", "row 3, column 'competitor': the cell is empty"),
        ("cr.csv", "target,peer\nx,y\n", "no column 'competitor'"),
        ("shocks.csv", "date,id,change\n2023-02-30,a,0.2\n", "'2023-02-30' is not a date"),
        ("shocks.csv", "date,id,change\n2023-02-03,a,-20\n", "Give a fraction"),
        ("other.csv", "a\n", "no label files"),
    ],
)
def test_invalid_labels_are_rejected(write_file, tmp_path, name, text, message):
    write_file(name, text)
    with pytest.raises(InvalidInputError, match=message):
        read_labels(tmp_path)
