"""One company's comps table: runs `compute_comps`, and formats and explains each entry."""

import math
from typing import NamedTuple

import numpy as np

from peerscope_model.errors import InsufficientDataError
from peerscope_model.valuation.bridge import compute_equity_value
from peerscope_model.valuation.chain import Chain, compute_comps
from peerscope_model.valuation.curve import SCALE_FLOOR
from peerscope_model.valuation.ensemble import compute_additive_weights
from peerscope_model.valuation.financials import (
    BASIS_LABELS,
    METRIC_FIELDS,
    Financials,
    compute_net_debt,
    drop_non_finite,
    round_fraction,
)
from peerscope_model.valuation.multiples import (
    DEVIATION,
    MIN_AMOUNT,
    MULTIPLES,
    OUTLIER,
    PRICE_EARNINGS,
    STATUSES,
    SUSPECT,
    TRAIT_FIELDS,
    UNSUITABLE,
    USED,
    VALUE_MULTIPLE,
    MultipleStatistics,
    build_comps_inputs,
)
from peerscope_model.valuation.peer_records import PeerRecord, compute_revenue_per_employee
from peerscope_model.valuation.types import (
    ComparableResult,
    IntervalResult,
    MultipleName,
    MultipleSummaryResult,
    PeerMultipleResult,
    PoolBasis,
    Statistic,
)

MAX_VALUE_AGE_DAYS = frozendict(market=183, round=730, deal=730, unstated=365)
DAYS_PER_MONTH = 30.4

# Both are in the order of `MULTIPLES`.
_MULTIPLE_LABELS = ("EV/revenue", "EV/EBITDA", "P/E", "P/B", "Peers' value")
_METRIC_LABELS = ("revenue", "EBITDA", "net income", "book value", "value")
_LENDER_REASON = "Lenders and insurers have no enterprise value."


class Peers(NamedTuple):
    records: list[PeerRecord]
    weights: list[float]  # not normalized
    similarities: list[float]


class CompsTable:
    """The comparables method for one company. `financials`, `curve` and `peers` are in one currency."""

    def __init__(
        self,
        financials: Financials,
        curve: np.ndarray,
        peers: Peers,
        basis: PoolBasis,
        statistic: Statistic,
        *,
        has_named_peers: bool = False,
    ) -> None:
        self.records = records = peers.records
        self._financials, self._similarities, self._basis = financials, peers.similarities, basis
        self._statistic, self.scale_floor = statistic, curve.item(SCALE_FLOOR)
        weights = [
            weight if record.has_value and record.basis == basis else 0.0
            for record, weight in zip(records, peers.weights, strict=True)
        ]
        if not (total_weight := sum(weights)):
            raise InsufficientDataError(
                f"None of these peers has a {BASIS_LABELS[basis]}.",
                remedy="Name peers that have an equity_value of that basis, or leave out `peers`.",
                field="peers",
            )
        self.weights = [weight / total_weight for weight in weights]

        peer_inputs = np.frombuffer(bytearray().join([record.comps_inputs for record in records]))
        self._comps = comps = compute_comps(
            build_comps_inputs(financials, math.nan, math.nan, math.nan)[None],
            curve[None],
            peer_inputs.reshape(1, len(records), -1),
            np.array([self.weights]),
            statistic,
            has_named_peers=has_named_peers,
        )
        self.chain = Chain(*comps.chains[0].tolist())
        if math.isnan(self.chain.log_value):
            raise InsufficientDataError(
                "No peer is usable: each has contradictory figures, or more net cash than equity value.",
                remedy="Check the peers' figures, or name other peers.",
                field="peers",
            )
        self.own_figures, self.typical_figures, _ = comps.figures[0].tolist()
        self.peer_traits = dict(zip((*TRAIT_FIELDS, "edge_count"), comps.traits[0].tolist(), strict=True))
        self.base_weights: list[float] = comps.base_weights[0].tolist()
        self.uses_multiples = self.base_weights[VALUE_MULTIPLE] < 1
        self._statuses = comps.statuses[0, : len(MULTIPLES)].tolist()
        statistics = list(map(MultipleStatistics._make, comps.statistics[0, : len(MULTIPLES)].tolist()))
        self.used_peer_count = int(statistics[VALUE_MULTIPLE].peer_count)
        self._has_multiples = any(entry.peer_count for entry in statistics[:VALUE_MULTIPLE])
        self._statistics = {
            multiple: entry
            for multiple, entry in enumerate(statistics)
            if (self._has_multiples if multiple < VALUE_MULTIPLE else self.base_weights[multiple])
        }

    def compare_revenue_per_employee(self) -> float:
        """Return the log ratio of the company's revenue per employee to the peers' median, or NaN."""
        if not (subject_value := compute_revenue_per_employee(self._financials)):
            return math.nan
        values = sorted(
            [record.revenue_per_employee for record in self.records if record.revenue_per_employee]
        )
        return math.log(subject_value / values[len(values) // 2]) if len(values) > 2 else math.nan

    def list_suspect_names(self) -> list[str]:
        pairs = zip(self.records, self._statuses[VALUE_MULTIPLE], strict=True)
        return [record.template["name"] for record, status in pairs if status == SUSPECT]

    def build_comparables(self, day: float) -> list[ComparableResult]:
        """Return one table row per peer, for an estimate dated `day`."""
        all_ratios, all_uses = self._comps.cells[0, :DEVIATION, : len(MULTIPLES)].tolist()
        columns = [
            (
                multiple,
                MULTIPLES[multiple],
                all_ratios[multiple],
                all_uses[multiple],
                self._statuses[multiple],
            )
            for multiple in self._statistics
        ]
        comparables, value_statuses = [], self._statuses[VALUE_MULTIPLE]
        for peer, record in enumerate(self.records):
            comparable, weight = record.template.copy(), self.weights[peer]
            cells: dict[MultipleName, PeerMultipleResult] = {}
            for multiple, name, ratios, uses, statuses in columns:
                if statuses[peer] == USED:
                    cells[name] = {"value": ratios[peer], "status": "used", "use": uses[peer], "reason": None}
                else:
                    status, reason = STATUSES[statuses[peer]], self._explain_unused_multiple(peer, multiple)
                    cells[name] = {
                        "value": drop_non_finite(ratios[peer]),
                        "status": status,
                        "use": 0.0,
                        "reason": reason,
                    }

            flags, age_days = [], day - record.last_day
            if age_days > MAX_VALUE_AGE_DAYS[record.basis]:
                comparable["stale"] = True
                flags.append(
                    f"Its value is {round(age_days / DAYS_PER_MONTH)} months older than the estimate."
                )
            if (
                self.uses_multiples
                and record.assumes_no_net_debt
                and record.has_value
                and not record.is_lender
            ):
                flags.append("No debt or cash is given, so both are taken as zero.")
            flags += record.flags
            if not weight or value_statuses[peer] == SUSPECT:
                flags.append(self._explain_unused_peer(peer))

            comparable["similarity"], comparable["weight"] = round_fraction(self._similarities[peer]), weight
            comparable["multiples"], comparable["flags"] = cells, flags
            comparables.append(comparable)
        return comparables

    def _explain_unused_peer(self, peer: int) -> str:
        record = self.records[peer]
        if not record.has_value:
            return "It has no recorded value."
        if record.basis != self._basis:
            return f"A {BASIS_LABELS[record.basis]} is not pooled with a {BASIS_LABELS[self._basis]}."
        if record.is_inconsistent:
            return "Its figures contradict each other, as after a slip of unit, currency or period."
        is_above = np.nansum(self._comps.cells[0, DEVIATION, : len(MULTIPLES), peer]) > 0
        direction = "above" if is_above else "below"
        return f"It lies so far {direction} the other peers that it may be a slip of unit or currency."

    def _explain_unused_multiple(self, peer: int, multiple: int) -> str:
        status, metric_label = self._statuses[multiple][peer], _METRIC_LABELS[multiple]
        if not self.weights[peer] or status == SUSPECT:
            return self._explain_unused_peer(peer)
        if status == UNSUITABLE:
            return _LENDER_REASON
        if status == OUTLIER:
            ratio = math.exp(self._comps.cells.item(0, DEVIATION, multiple, peer))
            return f"{ratio:.3g} times the peers' median."
        metric = self.records[peer].template[METRIC_FIELDS[multiple]] if multiple < VALUE_MULTIPLE else 1
        if metric is None:
            return f"Its {metric_label} is unknown."
        return f"Its {metric_label if metric <= MIN_AMOUNT else 'enterprise value'} is not positive."

    def build_summaries(self) -> list[MultipleSummaryResult]:
        """Return each multiple's statistics, the value that it implies, and its weight in the base value."""
        financials, summaries, implied_values = self._financials, list[MultipleSummaryResult](), []
        for multiple, statistics in self._statistics.items():
            lower_quartile, median, upper_quartile, harmonic_mean, count, *_ = statistics
            metric = financials[METRIC_FIELDS[multiple]] if multiple < VALUE_MULTIPLE else 1.0
            implied = (median if self._statistic == "median" else harmonic_mean) * metric
            # In the base value, even an equity multiple gives a non-lender's value before debt.
            is_enterprise = not financials["lender"] and (
                multiple < PRICE_EARNINGS or self.base_weights[multiple] > 0
            )
            equity_value: IntervalResult | None = None
            if implied > MIN_AMOUNT:
                net_debt = compute_net_debt(financials) if is_enterprise else 0.0
                # The harmonic mean can lie outside the quartiles.
                equity_value = {
                    "estimate": compute_equity_value(implied, net_debt),
                    "low": compute_equity_value(min(lower_quartile * metric, implied), net_debt),
                    "high": compute_equity_value(max(upper_quartile * metric, implied), net_debt),
                }
            summaries.append(
                {
                    "name": MULTIPLES[multiple],
                    "label": _MULTIPLE_LABELS[multiple],
                    "count": int(count),
                    "lower_quartile": lower_quartile if count else None,
                    "median": median if count else None,
                    "upper_quartile": upper_quartile if count else None,
                    "harmonic_mean": harmonic_mean if count else None,
                    "metric": drop_non_finite(metric) if multiple < VALUE_MULTIPLE else None,
                    "enterprise_value": implied if is_enterprise and equity_value else None,
                    "equity_value": equity_value,
                    "weight": self.base_weights[multiple],
                    "reason": None if equity_value else self._explain_missing_value(multiple, metric),
                }
            )
            if self.base_weights[multiple]:
                implied_values.append(math.log(implied))
        if len(implied_values) > 1:
            weighted = [summary for summary in summaries if summary["weight"]]
            weights = compute_additive_weights(implied_values, [summary["weight"] for summary in weighted])
            for summary, weight in zip(weighted, weights, strict=True):
                summary["weight"] = weight
        return summaries

    def _explain_missing_value(self, multiple: int, metric: float) -> str:
        if multiple < PRICE_EARNINGS and self._financials["lender"]:
            return _LENDER_REASON
        if self._statistics[multiple].peer_count or not metric > 0:
            problem = "unknown" if math.isnan(metric) else "not positive"
            return f"The company's {_METRIC_LABELS[multiple]} is {problem}."
        return "No peer has this multiple."
