"""Decides whether a build can reuse the previous snapshot's models, by how far the data has drifted."""

import zlib
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from peerscope_model.data.dataset import Dataset
from peerscope_model.graph.links import PEER_TYPES
from peerscope_model.graph.relations import RelationGraph
from peerscope_model.graph.vocabulary import select_edge_type_names
from peerscope_model.ranking.scorer import Scorer
from peerscope_model.snapshot import Snapshot, SnapshotWriter, TrainingRecord, load_dataclass, save_dataclass
from peerscope_model.text.passages import TEXT_COLUMNS
from peerscope_model.training.examples import plan_holdout_folds

MAX_DRIFT_RATIO = 0.05
# Smaller datasets train in seconds. This is also the minimum denominator of the drift ratio, so that one
# added link does not trigger training.
MIN_REUSE_COMPANY_COUNT = 1000
# The columns that the similarity models read. Other changes, such as a new share price, are not drift.
FINGERPRINT_COLUMNS = (
    "id",
    *TEXT_COLUMNS,
    "country",
    "founded_year",
    "employees",
    "funding_total",
    "revenue",
)

_SNAPSHOT_KEY = "fingerprint"


@dataclass(frozen=True)
class DatasetFingerprint:
    """A dataset as hashes. If Polars changes its hash function, everything looks changed, which is safe."""

    id_hashes: np.ndarray
    company_hashes: np.ndarray
    peer_link_hashes: np.ndarray
    other_link_count: int  # other relations and affiliations
    can_learn_scorer: bool

    @classmethod
    def from_dataset(cls, dataset: Dataset, graph: RelationGraph) -> Self:
        """Hash the companies and vectors of `dataset`, and the links of `graph`."""
        table = dataset.companies.select(FINGERPRINT_COLUMNS).with_columns(pl.col("keywords").list.join("\n"))
        if dataset.vectors is not None:
            table = table.with_columns(
                vector=pl.Series([zlib.crc32(row.tobytes()) for row in dataset.vectors])
            )
        id_hashes, is_peer = table["id"].hash().to_numpy(), graph.match_types(PEER_TYPES)
        source, target = (rows[is_peer] for rows in graph.get_endpoint_rows())
        peers = sparse.csr_array((np.ones(len(source)), (source, target)), shape=(table.height, table.height))
        return cls(
            id_hashes=id_hashes,
            company_hashes=table.hash_rows().to_numpy(),
            # A sum does not depend on the link's direction.
            peer_link_hashes=pl.Series(id_hashes[source] + id_hashes[target]).unique().sort().to_numpy(),
            other_link_count=graph.relation_count - len(source) + graph.affiliations.height,
            can_learn_scorer=bool(plan_holdout_folds(peers + peers.T, np.random.default_rng(0))),
        )

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> Self:
        return load_dataclass(snapshot, _SNAPSHOT_KEY, cls)

    def save_to_snapshot(self, writer: SnapshotWriter) -> None:
        save_dataclass(writer, _SNAPSHOT_KEY, self)

    def get_sizes(self) -> dict[str, int]:
        return {
            "companies": len(self.id_hashes),
            "peer links": len(self.peer_link_hashes),
            "other links": self.other_link_count,
        }

    def count_changes(self, previous: Self) -> dict[str, int]:
        """Count the changes since `previous`, under the keys of `get_sizes`."""
        written_count = _count_missing(self.company_hashes, previous.company_hashes)
        deleted_count = _count_missing(previous.id_hashes, self.id_hashes)
        links, previous_links = self.peer_link_hashes, previous.peer_link_hashes
        return {
            "companies": written_count + deleted_count,
            "peer links": _count_missing(links, previous_links) + _count_missing(previous_links, links),
            "other links": abs(self.other_link_count - previous.other_link_count),
        }


def _count_missing(hashes: np.ndarray, reference: np.ndarray) -> int:
    """Count the `hashes` that are not in `reference`."""
    return int((~pl.Series(hashes).is_in(pl.Series(reference).implode())).sum())


def describe_edge_types(graph: RelationGraph) -> dict[str, object]:
    """Return the recipe entries for the edge types that have their own model parameters."""
    names = select_edge_type_names(graph)
    return {
        "set of relation types": sorted(names.relation_types),
        "set of party kinds": sorted(names.group_kinds),
    }


def _find_retraining_reason(
    fingerprint: DatasetFingerprint,
    recipe: dict[str, object],
    change_counts: dict[str, int],
    previous: Snapshot,
) -> str | None:
    record = previous.manifest["training"]
    for name, value in recipe.items():
        if record["recipe"].get(name) != value:
            return f"the {name} changed"
    if len(fingerprint.id_hashes) < MIN_REUSE_COMPANY_COUNT:
        return f"fewer than {MIN_REUSE_COMPANY_COUNT:,} companies train quickly"
    if fingerprint.can_learn_scorer and not Scorer.from_snapshot(previous).is_learned:
        return "there are now enough peer links to learn a scorer"
    for name, change_count in change_counts.items():
        trained_size = record["sizes"][name]
        if change_count > MAX_DRIFT_RATIO * max(trained_size, MIN_REUSE_COMPANY_COUNT):
            return f"{change_count:,} {name} changed since the last training, which used {trained_size:,}"
    return None


def plan_training(
    fingerprint: DatasetFingerprint,
    recipe: dict[str, object],
    previous: Snapshot | None,
    snapshot_id: str,
    forced_reason: str | None,
) -> TrainingRecord:
    """Return the manifest's `training` entry for the new snapshot `snapshot_id`.

    The models of `previous` are reused only if its `recipe` is equal and `forced_reason` is None.
    """
    reason: str | None = "there is no live snapshot to reuse"
    if previous is not None and "training" in previous.manifest:
        record = previous.manifest["training"]
        # Changes accumulate over all builds since the last training.
        new_changes = fingerprint.count_changes(DatasetFingerprint.from_snapshot(previous))
        change_counts = {name: record["changed"][name] + count for name, count in new_changes.items()}
        reason = forced_reason or _find_retraining_reason(fingerprint, recipe, change_counts, previous)
        if reason is None:
            return TrainingRecord(
                reused=True,
                reason=None,
                snapshot=record["snapshot"],
                recipe=recipe,
                sizes=record["sizes"],
                changed=change_counts,
                carried=[],
            )
    sizes = fingerprint.get_sizes()
    return TrainingRecord(
        reused=False,
        reason=reason,
        snapshot=snapshot_id,
        recipe=recipe,
        sizes=sizes,
        changed=dict.fromkeys(sizes, 0),
        carried=[],
    )
