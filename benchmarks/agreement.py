"""Recall of the approximate searches: the top 20 as served, compared with an exhaustive search."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmarks.load import Row
from benchmarks.workloads import Workloads
from peerscope_model.data.dataset import Company
from peerscope_model.engine import Engine
from peerscope_model.inference import Inference
from peerscope_model.retrieval.query import Query
from peerscope_model.retrieval.vector_index import SEARCH_BREADTH
from peerscope_model.snapshot import Snapshot

K = 20
MAX_QUERY_COUNT, MAX_PAIR_COUNT = 200, 30_000_000


def _compute_recall(exact_scores: np.ndarray, served_scores: np.ndarray) -> float:
    """Compare scores and not rows, so that either of two tied companies counts."""
    threshold = np.sort(exact_scores)[-K:][0] * (1 - 1e-5)
    return min(K, np.count_nonzero(served_scores >= threshold)) / min(K, len(exact_scores))


def _measure_recall(name: str, engine: Engine, allowed_mask: np.ndarray, query_rows: np.ndarray) -> Row:
    ranker, catalog, index = engine.ranker, engine.catalog, engine.ranker.search_index.graph_index
    base_mask, allowed_rows = ranker.get_scope(allowed_mask).base_filter, np.flatnonzero(allowed_mask)
    # A response has one row for each group of duplicates.
    allowed_rows = allowed_rows[np.unique(catalog.canonical_rows[allowed_rows], return_index=True)[1]]
    index_recalls, served_recalls, overlay_hits = [], [], []
    for row in query_rows[: min(MAX_QUERY_COUNT, MAX_PAIR_COUNT // len(allowed_rows))].tolist():
        subject = engine.get_stored_subject(row)
        query = Query(ranker.search_index, subject.features, subject.feature_index, row)
        vector = query.graph_vector
        candidates = index.find_candidates(
            vector, SEARCH_BREADTH, None if base_mask.pass_rate > 0.5 else base_mask
        )
        products = (index.compute_inner_products(vector, rows) for rows in (base_mask.rows, candidates))
        index_recalls.append(_compute_recall(*products))
        other_rows = allowed_rows[catalog.canonical_rows[allowed_rows] != catalog.canonical_rows[row]]
        exact_scores = ranker.score_rows(query, other_rows, "similarity")
        served_rows = np.array(
            [hit.row for hit in engine.find_similar([subject], limit=K, allowed_mask=allowed_mask)]
        )
        served_recalls.append(
            _compute_recall(exact_scores, ranker.score_rows(query, served_rows, "similarity"))
        )
        top_rows = other_rows[np.argsort(-exact_scores)[:K]]
        overlay_hits += np.isin(
            top_rows[np.isin(top_rows, catalog.overlay.changed_rows)], served_rows
        ).tolist()
    return {
        "Companies": name,
        "Queries": str(len(index_recalls)),
        "Candidates, against exact search": f"{np.mean(index_recalls):.3f}",
        "`/similar`, against scoring all": f"{np.mean(served_recalls):.3f}",
        "Of those written": f"{sum(overlay_hits)} of {len(overlay_hits)}" if overlay_hits else "",
    }


def _rewrite_companies(engine: Engine, rows: np.ndarray) -> Engine:
    """Write the companies again. Those encoded from text get new ids, which no precomputed ranking has."""
    companies = [engine.catalog.get_company(row) for row in rows.tolist()]
    if engine.snapshot.manifest["own_vectors"]:
        edited = [replace(company, fields=company.fields | {"employees": 1}) for company in companies]
        return engine.apply_changes(edited, [])
    renamed = [Company(company.fields | {"id": f"{company.id} again"}) for company in companies]
    return engine.apply_changes(renamed, [company.fields["id"] for company in companies])


def measure_agreement(snapshot: Snapshot) -> Iterator[Row]:
    engine = Engine.from_snapshot(snapshot, Inference(snapshot, "cpu").run_task)
    workloads, written_count = Workloads(engine.catalog), -(-engine.catalog.row_count // 100)
    yield _measure_recall("All", engine, engine.catalog.select_rows().allowed_mask, workloads.rows)
    for filter in workloads.filters:
        yield _measure_recall(str(filter), engine, filter.allowed_mask, workloads.rows)
    engine = _rewrite_companies(engine, workloads.rows[-written_count:])
    allowed_mask = engine.catalog.select_rows().allowed_mask
    yield _measure_recall("All, 1% written", engine, allowed_mask, workloads.rows[:-written_count])
