"""The request side of HM², which reads estimates from the snapshot or calls the worker. Imports no torch."""

import math
from functools import lru_cache, partial

import numpy as np

from peerscope_model.catalog import Catalog
from peerscope_model.errors import UnavailableError
from peerscope_model.graph.dated_edges import EDGE_TYPES, NODE_KINDS, DatedEdges
from peerscope_model.messages import HM2Item, HM2Result, Worker
from peerscope_model.valuation.context import ValuationContext
from peerscope_model.valuation.financials import round_fraction
from peerscope_model.valuation.pool import PrecomputedHM2, compute_hm2_attributes
from peerscope_model.valuation.prediction import Prediction
from peerscope_model.valuation.types import InfluenceResult

_NAME_CACHE_SIZE = 20_000


class HM2Estimator:
    """Gives HM²'s estimate of a company, and each neighbor's influence on it."""

    def __init__(self, worker: Worker, base_catalog: Catalog, graph: DatedEdges) -> None:
        self._worker = worker
        self._identify_node = lru_cache(_NAME_CACHE_SIZE)(partial(_identify_node, base_catalog, graph))

    def estimate_value(
        self, context: ValuationContext, prediction: Prediction, warnings: list[str]
    ) -> tuple[float, list[InfluenceResult]]:
        """Return the log value and the influences, largest first.

        If the worker is unavailable, a stored company gets NaN and an entry in `warnings`, and an inline
        company raises `UnavailableError`.
        """
        precomputed, row = context.pool.hm2, context.subject.row
        assert precomputed is not None
        if prediction.identity.matches_snapshot and not context.request.exclude and row is not None:
            result = _read_precomputed(precomputed, row)
        else:
            try:
                (result,) = self._worker("hm2", [_build_item(precomputed, context, prediction)])
            except UnavailableError:
                if row is None:
                    raise
                warnings.append("HM² is left out because the inference worker is unavailable.")
                return math.nan, []
        return result["log_value"], self._build_influences(result, context.sources.catalog, prediction)

    def _build_influences(
        self, result: HM2Result, catalog: Catalog, prediction: Prediction
    ) -> list[InfluenceResult]:
        nodes, kinds, links, effects = result["nodes"], result["kinds"], result["links"], result["effects"]
        node_ids = prediction.inputs.node_ids if prediction.inputs else {}
        magnitudes = list(map(abs, effects))
        total_magnitude = sum(magnitudes)
        influences: list[InfluenceResult] = []
        for slot in sorted(range(len(nodes)), key=magnitudes.__getitem__, reverse=True):
            if not magnitudes[slot]:  # This slot and all remaining ones are empty.
                break
            node, kind = nodes[slot], NODE_KINDS[kinds[slot]]
            if node >= 0:
                neighbor_id, name = self._identify_node(node)
            else:  # The neighbor is not in the snapshot.
                neighbor_id, name = node_ids[node], catalog.get_party_name(node_ids[node])
            if kind == "company" and (node < 0 or node in catalog.overlay.stale_rows):
                if (row := catalog.find_row(neighbor_id)) is None:
                    continue  # It was deleted after the snapshot was built.
                name = catalog.get_name(row)
            influences.append(
                {
                    "id": neighbor_id,
                    "name": name,
                    "kind": kind,
                    "link": EDGE_TYPES[links[slot]] if links[slot] >= 0 else None,
                    "weight": round_fraction(magnitudes[slot] / total_magnitude),
                    "effect": round_fraction(math.expm1(effects[slot])),
                }
            )
        return influences


def _identify_node(base_catalog: Catalog, graph: DatedEdges, node: int) -> tuple[str, str]:
    """Return the id and name of a company or party node."""
    if node < graph.company_count:
        return base_catalog.get_id(node), base_catalog.get_name(node)
    party_id = graph.party_ids.item(node - graph.company_count)
    return party_id, base_catalog.get_party_name(party_id)


def _read_precomputed(precomputed: PrecomputedHM2, row: int) -> HM2Result:
    return {
        "log_value": precomputed.log_values.item(row),
        "nodes": precomputed.nodes[row].tolist(),
        "kinds": precomputed.kinds[row].tolist(),
        "links": precomputed.links[row].tolist(),
        "effects": precomputed.effects[row].tolist(),
    }


def _build_item(precomputed: PrecomputedHM2, context: ValuationContext, prediction: Prediction) -> HM2Item:
    inputs, catalog = prediction.inputs, context.sources.catalog
    assert inputs is not None
    cutoff_day = float(inputs.model_inputs.cutoff_days[0])
    deleted_rows = catalog.overlay.deleted_rows
    blocked_rows = np.append(inputs.blocked_rows, deleted_rows[deleted_rows < catalog.base_row_count])
    return {
        "basis": context.pool.basis,
        "fold": prediction.fold,
        "cutoff": None if math.isnan(cutoff_day) else cutoff_day,
        "attributes": precomputed.scaler(
            compute_hm2_attributes(inputs.model_inputs, context.sources.market)
        ).tobytes(),
        "edges": inputs.model_inputs.edges.tobytes(),
        "blocked_rows": blocked_rows.astype(np.int32).tobytes(),
    }
