"""`peerscope build` on two ranks, compared with one rank."""

import os
import socket
import subprocess
import sys

import numpy as np
import polars as pl
from planted import generate_planted_dataset
from servers import find_free_port

from peerscope.pipeline.importing import import_paths
from peerscope.pipeline.publishing import list_snapshots, open_live_snapshot
from peerscope.settings import Settings
from peerscope.store import Store
from peerscope_model.numeric.vectors import normalize_vectors
from peerscope_model.retrieval.features import CompanyFeatures
from peerscope_model.training.encoders import load_encoder_weights


def compute_weight_update(snapshot):
    """Return how far training moved one weight matrix from its initial value, the identity."""
    return load_encoder_weights(snapshot)["layers.0.value.weight"][0] - np.eye(256)


def load_embeddings(snapshot):
    return normalize_vectors(CompanyFeatures.from_snapshot(snapshot).graph_vectors)


def test_two_ranks_train_the_same_model_as_one_and_publish_once(tmp_path, build):
    dataset, text_features, _ = generate_planted_dataset(group_count=5, group_size=31, links_per_company=2)
    (data_directory := tmp_path / "data").mkdir()
    dataset.companies.select("id", "name").write_csv(data_directory / "companies.csv")
    dataset.relations.cast(pl.String).write_csv(data_directory / "relations.csv")
    np.save(data_directory / "vectors.npy", text_features.vectors)
    settings = Settings(home=tmp_path / "home", device="cpu")
    options = ["--nproc-per-node", "2", "--master-addr", "127.0.0.1", "--master-port", str(find_free_port())]
    loopback = {"GLOO_SOCKET_IFNAME": socket.if_nameindex()[0][1]}
    with Store.open(settings) as store:
        import_paths(settings, store, [data_directory], None)
        result = subprocess.run(
            [sys.executable, "-m", "torch.distributed.run", *options, "-m", "peerscope.cli", "build"],
            env=os.environ | settings.export_environment() | loopback,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert result.returncode == 0, result.stderr
        assert result.stdout.count("Published") == len(list_snapshots(settings, store)) == 1
        two_ranks, one_rank = open_live_snapshot(settings, store), build(store.read_dataset()[0])

    # Each sample covers all of this small graph, so the runs differ only by rounding. In bfloat16 that is a
    # fifth of the update. Without gradient averaging, the difference exceeds the update.
    update, expected_update = compute_weight_update(two_ranks), compute_weight_update(one_rank)
    assert np.linalg.norm(update - expected_update) < 0.5 * np.linalg.norm(expected_update)
    assert (load_embeddings(two_ranks) * load_embeddings(one_rank)).sum(axis=1).min() > 0.97
