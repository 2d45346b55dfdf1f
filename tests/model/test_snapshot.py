import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.typing import NDArray
from scipy import sparse

from peerscope_model.errors import BadSnapshotError, OutdatedSnapshotError
from peerscope_model.snapshot import FORMAT, Snapshot, SnapshotWriter, load_dataclass, save_dataclass

type OptionalArray = NDArray[np.float32] | None


@dataclass
class Layer:
    weights: OptionalArray
    names: tuple[str, ...] = ()


@dataclass
class Model:
    layers: dict[str, list[Layer]]
    keys: np.ndarray
    matrix: sparse.csr_array
    table: pl.DataFrame
    series: pl.Series
    bounds: tuple[float, np.ndarray]


def read_private_megabytes():
    return int(Path("/proc/self/status").read_text().split("RssAnon:")[1].split()[0]) / 1024


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_table_is_memory_mapped_as_one_chunk(tmp_path):
    numbers = pl.int_range(1_000_000, eager=True)
    table = pl.DataFrame({"number": numbers, "text": "A company that makes " + numbers.cast(pl.String)})
    writer = SnapshotWriter(tmp_path)
    writer.write_table("table", table)
    initial_megabytes = read_private_megabytes()
    copies = [writer.read_table("table") for _ in range(10)]
    assert read_private_megabytes() - initial_megabytes < table.estimated_size("mb")
    assert copies[0].equals(table) and copies[0].n_chunks() == 1


def test_open_detects_one_corrupt_byte_in_any_file(tmp_path):
    writer = SnapshotWriter(tmp_path)
    for index in range(6):
        writer.write_array(f"array{index}", np.zeros(400_000, np.uint8))
    directory = writer.seal().directory
    for index, path in enumerate(sorted(directory.glob("*.npy"))):
        original = path.read_bytes()
        path.write_bytes(original[: -1 - 70_000 * index] + b"\1" + bytes(70_000 * index))
        with pytest.raises(BadSnapshotError, match=f"{path.name} changed"):
            Snapshot.open(directory)
        path.write_bytes(original)
    assert Snapshot.open(directory).id == writer.id


@pytest.mark.parametrize(
    ("version", "error_type"), [(FORMAT - 1, OutdatedSnapshotError), (FORMAT + 1, BadSnapshotError)]
)
def test_open_distinguishes_older_from_newer_format(tmp_path, version, error_type):
    writer = SnapshotWriter(tmp_path)
    writer.manifest["format"] = version
    with pytest.raises(BadSnapshotError, match=f"has format {version}") as error:
        Snapshot.open(writer.seal().directory)
    assert error.type is error_type


def test_nested_dataclass_round_trips_with_read_only_arrays(tmp_path):
    small, large = np.array([[1.5, np.nan]], np.float32), np.arange(100, dtype=np.float32)
    model = Model(
        layers={"first": [Layer(small, ("a", "b")), Layer(large), Layer(None)], "empty": []},
        keys=np.array([b"a", b"\xff"], "S4"),
        matrix=sparse.csr_array(np.eye(3, 4)),
        table=pl.DataFrame({"id": ["a", None], "count": [1, 2]}),
        series=pl.Series("party", ["p"]),
        bounds=(np.inf, np.zeros((0, 3), np.int8)),
    )
    writer = SnapshotWriter(tmp_path)
    save_dataclass(writer, "model", model)
    loaded = load_dataclass(writer.seal(), "model", Model)

    first, second, third = loaded.layers["first"]
    arrays = (first.weights, second.weights, loaded.keys, loaded.bounds[1])
    for array, expected in zip(arrays, (small, large, model.keys, model.bounds[1]), strict=True):
        np.testing.assert_array_equal(array, expected, strict=True)
        assert not array.flags.writeable
    assert (first.names, third, loaded.layers["empty"]) == (("a", "b"), Layer(None), [])
    assert loaded.bounds[0] == np.inf
    np.testing.assert_array_equal(loaded.matrix.toarray(), np.eye(3, 4))
    assert loaded.table.equals(model.table) and loaded.series.equals(model.series, check_names=True)
