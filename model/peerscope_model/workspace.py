"""Builds a workspace's engine: one overlay of the shared writes and its private data.

The builder has caches of its own, so nothing private enters the shared engine's, and dropping it frees all.
What is slow to compute is kept in a `FeatureStore`, from which a new builder starts without the worker.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol, cast

import msgspec
import numpy as np
from xxhash import xxh3_128_digest

from peerscope_model.catalog import Catalog
from peerscope_model.catalog.name_index import PackedKeys
from peerscope_model.catalog.overlay import ChangedCompany, Overlay, OverlayBuilder
from peerscope_model.catalog.private import PrivateData, merge_private_data
from peerscope_model.data.dataset import Company
from peerscope_model.data.records import Relation
from peerscope_model.engine import Engine
from peerscope_model.messages import TaskItem, TaskName, TaskResult, TaskRunner, VectorResult, as_worker
from peerscope_model.ranking.feature_records import FeatureRecord, parse_features, serialize_features
from peerscope_model.ranking.overlay import EncodedCompany
from peerscope_model.text.passages import split_passages


class StoredFeatures(NamedTuple):
    """The encoding of one company. Its text vector outlives the snapshot that the rest is valid for."""

    company: str
    digest: bytes  # of the company and the snapshot
    features: bytes  # a `_Payload`
    text_digest: bytes  # of the passages and the text model
    text_vector: bytes | None  # None if the snapshot has it


class FeatureStore(Protocol):
    """Persistent storage for one workspace's `StoredFeatures`."""

    def read_features(self, ids: Collection[str]) -> Mapping[bytes, bytes]:
        """Return the `features` of the companies `ids`, by `digest`."""

    def read_text_vectors(self, ids: Collection[str]) -> Mapping[bytes, bytes]:
        """Return the `text_vector` of the companies `ids`, by `text_digest`."""


class _Payload(msgspec.Struct, array_like=True, gc=False):
    """The fields of an `EncodedCompany`, then those of a `ChangedCompany`."""

    features: FeatureRecord
    candidate_rows: bytes
    base_row: int | None
    keys: PackedKeys
    has_name_match: bool
    replaced_relations: dict[str, list[Relation]]


_decode_payload = msgspec.msgpack.Decoder(_Payload).decode


class _TextVectorCache:
    """Forwards tasks to the worker, except for the text items whose vectors it has."""

    def __init__(self, run_task: TaskRunner, text_model: str) -> None:
        self.vectors: dict[bytes, bytes] = {}  # by `compute_digest`
        self._run_task, self._text_model = run_task, text_model

    def compute_digest(self, fields: Mapping[str, object]) -> bytes:
        return xxh3_128_digest(msgspec.msgpack.encode([self._text_model, split_passages(fields)]))

    def run_task(self, task: TaskName, items: Sequence[TaskItem]) -> list[TaskResult]:
        if task != "text":
            return self._run_task(task, items)
        digests = list(map(self.compute_digest, items))
        missing = {key: item for key, item in zip(digests, items, strict=True) if key not in self.vectors}
        results = cast("list[VectorResult]", self._run_task(task, list(missing.values())))
        self.vectors.update(zip(missing, (result["vector"] for result in results), strict=True))
        return [VectorResult(vector=self.vectors[digest]) for digest in digests]


class WorkspaceEngineBuilder:
    """Builds the successive engines of one workspace on one snapshot. It is not thread-safe."""

    def __init__(self, engine: Engine, run_task: TaskRunner, store: FeatureStore, code_version: str) -> None:
        """`engine` is any of the snapshot's. Features stored by another `code_version` are not reused."""
        self._store = store
        self._digest_prefix = (code_version, engine.snapshot.id)
        self._template = engine.ranker.search_index.features
        self._text_cache = _TextVectorCache(run_task, engine.snapshot.manifest["text_model"])
        self._overlay_builder = OverlayBuilder(engine.catalog.overlay.base)
        self._feature_builder = engine.create_feature_builder(as_worker(self._text_cache.run_task))
        self._companies: dict[str, Company] = {}  # those of the latest engine that private data changes

    def build_engine(self, shared: Engine, data: PrivateData) -> tuple[Engine, list[StoredFeatures]]:
        """Return `shared` with `data` laid over it, and the new features that the caller should store."""
        companies = merge_private_data(shared.catalog, data)
        for company_id, company in companies.items():  # The caches match a company by its identity.
            if (previous := self._companies.get(company_id)) == company:
                companies[company_id] = previous
        self._companies = companies
        pending_ids = self._restore_features()
        self._text_cache.vectors = dict(self._store.read_text_vectors(pending_ids)) if pending_ids else {}

        overlay = self._build_overlay(shared.catalog.overlay, data)
        features = self._feature_builder.build_features(overlay, shared.ranker.overlay_features)
        new_features = [
            self._serialize_entry(entry)
            for company_id in pending_ids
            if (entry := self._feature_builder.find_exact_entry(companies[company_id]))
        ]
        self._text_cache.vectors = {}
        self._overlay_builder.retain_companies(companies)
        self._feature_builder.retain_companies(companies)
        return shared.replace_overlay(Catalog(overlay, self._overlay_builder), features), new_features

    def _build_overlay(self, shared: Overlay, data: PrivateData) -> Overlay:
        builder = self._overlay_builder
        changes = {change.id: change for change in shared.changes.values()}
        changes |= {id: builder.analyze_company(company) for id, company in self._companies.items()}
        overlay = builder.assemble_overlay(
            [changes[company_id] for company_id in sorted(changes)],
            shared.deleted_ids.difference(data.companies),
        )
        private_rows = {
            row: data.companies[change.id]
            for row, change in overlay.changes.items()
            if change.id in data.companies
        }
        return replace(overlay, private_rows=private_rows, party_names=data.party_names)

    def _restore_features(self) -> list[str]:
        """Load the stored features of the companies that have no exact ones. Return the ids that remain."""
        has_entry = self._feature_builder.find_exact_entry
        missing = {id: company for id, company in self._companies.items() if not has_entry(company)}
        stored = self._store.read_features(missing) if missing else {}
        payloads = {
            company_id: _decode_payload(data)
            for company_id, company in missing.items()
            if (data := stored.get(self._compute_digest(company)))
        }
        if payloads:
            features = parse_features([payload.features for payload in payloads.values()], self._template)
            for index, (company_id, payload) in enumerate(payloads.items()):
                company, rows = missing.pop(company_id), np.frombuffer(payload.candidate_rows, np.int32)
                self._feature_builder.add_entry(EncodedCompany(company, features, index, False, rows))
                analysis = payload.base_row, payload.keys, payload.has_name_match, payload.replaced_relations
                self._overlay_builder.add_change(ChangedCompany(company_id, company, *analysis))
        return list(missing)

    def _serialize_entry(self, entry: EncodedCompany) -> StoredFeatures:
        company, change = entry.company, self._overlay_builder.analyze_company(entry.company)
        payload = _Payload(
            serialize_features(entry.features, entry.feature_index, self._template),
            entry.candidate_rows.astype(np.int32).tobytes(),
            change.base_row,
            change.keys,
            change.has_name_match,
            change.replaced_relations,
        )
        text_digest = self._text_cache.compute_digest(company.fields)
        return StoredFeatures(
            company.fields["id"],
            self._compute_digest(company),
            msgspec.msgpack.encode(payload),
            text_digest,
            self._text_cache.vectors.get(text_digest),
        )

    def _compute_digest(self, company: Company) -> bytes:
        return xxh3_128_digest(msgspec.msgpack.encode([self._digest_prefix, company]))
