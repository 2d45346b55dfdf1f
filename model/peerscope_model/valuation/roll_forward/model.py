"""Carries a value forward: the peers' change, adjusted for each difference between them and the company."""

import math
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from peerscope_model.catalog import Catalog
from peerscope_model.data.schema import parse_day_range
from peerscope_model.errors import InvalidInputError
from peerscope_model.valuation.features import DAYS_PER_YEAR
from peerscope_model.valuation.financials import format_day
from peerscope_model.valuation.roll_forward import features
from peerscope_model.valuation.roll_forward.features import FEATURES, SIZE, VOLATILITY, format_log_change
from peerscope_model.valuation.roll_forward.figures import OwnFigures
from peerscope_model.valuation.roll_forward.peers import PeerScorer, select_peers
from peerscope_model.valuation.roll_forward.period import DEFAULT_VOLATILITY, MAX_VALUE_AGE_DAYS, Period
from peerscope_model.valuation.roll_forward.regression import MarketFit, compute_priors
from peerscope_model.valuation.roll_forward.series import MarketSeries
from peerscope_model.valuation.roll_forward.types import (
    PeerChangeResult,
    RollForwardRequest,
    RollForwardResult,
)
from peerscope_model.valuation.types import SubjectCompany, SuppliedPeer, TextFeatureReader

PERIOD_CACHE_SIZE = 4
# Half the 80% interval of a year's log change, if no peer's change is known.
UNCOVERED_WIDTH = 0.7
MAX_LOG_FACTOR = 20.0


@dataclass
class _Bridge:
    """The steps from the last value to the estimate, in log value."""

    steps: list[tuple[str, float, str]] = field(default_factory=list)
    peers: list[PeerChangeResult] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    widths: np.ndarray = field(default_factory=lambda: np.zeros(2))  # of the interval, below and above
    covered_days: float = 0.0


class RollForwardModel:
    """Reads the history of one catalog. Thread-safe."""

    def __init__(self, catalog: Catalog, read_text_features: TextFeatureReader) -> None:
        self._catalog = catalog
        self._series = series = MarketSeries.from_catalog(catalog)
        self._scorer = (
            PeerScorer(read_text_features(series.rows), series.labels) if len(series.rows) else None
        )
        self._industries = series.labels["industry"].rank("dense").fill_null(0).to_numpy()
        self._companies, rates = catalog.canonical_rows[series.rows], catalog.exchange_rates

        @lru_cache(PERIOD_CACHE_SIZE)
        def get_period(start: float, end: float, allowed_mask: bytes) -> Period:
            return Period.from_series(series, rates, start, end, np.frombuffer(allowed_mask, bool))

        self._get_period = get_period

    def carry_value(
        self, subject: SubjectCompany, request: RollForwardRequest, default_date: str | None = None
    ) -> RollForwardResult:
        """Carry the last value to `as_of`, by default the later of `default_date` and the history's end."""
        start, end = self._resolve_days(request, default_date)
        bridge = _Bridge()
        if end > start:
            statements = self._series.statements
            figures = OwnFigures.from_subject(self._catalog, statements, subject, request.options, start, end)
            self._add_market_steps(bridge, subject, request, figures, start, end)
            self._add_currency_step(bridge, figures, request.currency, start, end)
        elif not request.options.as_of:
            bridge.warnings.append(
                "No value in the data is dated after last_value.as_of, so it is unchanged."
            )
        uncovered_years = (end - start - bridge.covered_days) / DAYS_PER_YEAR
        below, above = np.hypot(bridge.widths, UNCOVERED_WIDTH * math.sqrt(uncovered_years))
        factors = [_compute_factor(step) for _, step, _ in bridge.steps]
        estimate = request.last_value * math.prod(factors)
        return {
            "estimate": estimate,
            "low": estimate * _compute_factor(-below),
            "high": estimate * _compute_factor(above),
            "last_value": request.last_value,
            "last_as_of": str(format_day(start)),
            "as_of": str(format_day(end)),
            "adjustments": [
                {"name": name, "factor": factor, "text": text}
                for (name, _, text), factor in zip(bridge.steps, factors, strict=True)
            ],
            "peers": bridge.peers,
            "warnings": bridge.warnings,
        }

    def _resolve_days(self, request: RollForwardRequest, default_date: str | None) -> tuple[float, float]:
        first_day, start = parse_day_range(request.last_as_of)
        if not (as_of := request.options.as_of):
            days = self._series.values.days, self._series.prices.days, parse_day_range(default_date)
            return start, float(np.nanmax(np.concatenate([[start], *days])))
        end = parse_day_range(as_of)[1]
        if first_day > end:
            raise InvalidInputError(
                f"last_value.as_of ({request.last_as_of}) is after as_of ({as_of}).",
                remedy="A value is only carried forward. Give an earlier value or a later as_of.",
                field="last_value.as_of",
            )
        return min(start, end), end

    def _add_market_steps(
        self,
        bridge: _Bridge,
        subject: SubjectCompany,
        request: RollForwardRequest,
        figures: OwnFigures,
        start: float,
        end: float,
    ) -> None:
        rows, options, years = self._series.rows, request.options, (end - start) / DAYS_PER_YEAR
        canonical_rows = self._catalog.canonical_rows
        allowed_mask = ~np.isin(self._companies, canonical_rows[options.exclude])
        period = self._get_period(start, end, allowed_mask.tobytes())
        own_index = next(iter(np.flatnonzero(rows == subject.row).tolist()), None)
        traits = np.full(len(FEATURES), np.nan) if own_index is None else period.measures[own_index]
        measures = figures.compute_measures(traits[: features.TRAIT_COUNT], years)

        own_mask = np.isin(self._companies, canonical_rows[list(request.own_rows)])
        own_mask |= figures.mark_share_classes(period.earlier_statements)
        indexes = np.flatnonzero(allowed_mask & ~own_mask & ~np.isnan(period.changes))
        named_indexes = self._find_named_indexes(bridge, request, indexes)
        if not self._scorer or not len(indexes if options.peers is None else named_indexes):
            bridge.warnings.append(
                "No peer has recorded values that span this period, so the market's move is left out and the "
                "interval is wider. Import a `history` table of values or share prices."
            )
            coefficients = compute_priors(~np.isnan(measures), years)
            _add_feature_steps(bridge, figures, measures, coefficients, np.full(len(FEATURES), np.nan))
            return

        noise_levels = np.nan_to_num(period.measures[indexes, VOLATILITY] / DEFAULT_VOLATILITY, nan=1)
        changes, feature_mask = period.changes[indexes], ~np.isnan(measures)
        bridge.covered_days = period.end_day - period.start_day
        covered_years = bridge.covered_days / DAYS_PER_YEAR
        fit = MarketFit.from_changes(
            changes, period.scores[indexes], noise_levels, feature_mask, covered_years
        )
        weights = self._scorer.compute_weights(period, subject.text_features, figures.fields, own_index)
        finds_peers = options.peers is None
        peers, weights = select_peers(
            weights[indexes], self._companies[indexes], named_indexes, finds_peers=finds_peers
        )
        weights = fit.reweight_peers(peers, weights, float(finds_peers))
        market_share = 1 / (weights.sum() + 1) if finds_peers else math.nan
        weights /= weights.sum()

        dates = f"from {format_day(period.start_day)} to {format_day(period.end_day)}"
        peer_change = weights @ changes[peers]
        noun = "one peer" if len(peers) == 1 else f"{len(peers)} peers"
        text = f"The value of {noun} changed by {format_log_change(peer_change)} {dates}."
        bridge.steps.append(("peers", peer_change, text))
        if finds_peers:
            residual = weights @ fit.residuals[peers]
            text = (
                f"A fit to {len(indexes):,} companies predicts {format_log_change(peer_change - residual)} "
                f"for the peers. It has {market_share:.0%} of the weight, and their actual change the rest."
            )
            bridge.steps.append(("market", -market_share * residual, text))
        _add_feature_steps(bridge, figures, measures, fit.coefficients, weights @ fit.scores[peers])
        bridge.peers = self._list_peers(rows[indexes[peers]], changes[peers], weights)

        noise_level, size_score = (
            measures[VOLATILITY] / DEFAULT_VOLATILITY,
            features.compute_scores(measures)[SIZE],
        )
        ratio = fit.compute_width_ratio(peers, weights, noise_level, size_score, market_share)
        if not finds_peers:  # the mean of a few named peers has noise of its own
            ratio = math.hypot(ratio, *weights * noise_levels[peers] / noise_levels.mean())
        bridge.widths = ratio * fit.compute_widths(self._industries[indexes])
        if end - start - bridge.covered_days > MAX_VALUE_AGE_DAYS:
            bridge.warnings.append(
                f"The peers' values are known only {dates}. The rest of the period only widens the interval."
            )

    def _find_named_indexes(
        self, bridge: _Bridge, request: RollForwardRequest, indexes: np.ndarray
    ) -> np.ndarray:
        """Return the positions in `indexes` of `peers` and `add_peers`, and warn about those it lacks."""
        catalog, named_indexes, missing_names = self._catalog, list[int](), list[str]()
        for peer in (*(request.options.peers or ()), *request.options.add_peers):
            row = peer.subject.row if isinstance(peer, SuppliedPeer) else peer
            company = -1 if row is None else catalog.canonical_rows[row]
            if len(matches := np.flatnonzero(self._companies[indexes] == company)):
                named_indexes.append(matches.item(0))
            else:
                missing_names.append(peer.id if isinstance(peer, SuppliedPeer) else catalog.get_name(peer))
        if missing_names:
            bridge.warnings.append(
                "These peers are excluded, are the company itself or have no values that span the period, so "
                f"the roll-forward leaves them out: {', '.join(missing_names)}."
            )
        return np.array(named_indexes, np.int64)

    def _list_peers(
        self, rows: np.ndarray, changes: np.ndarray, weights: np.ndarray
    ) -> list[PeerChangeResult]:
        catalog, order = self._catalog, np.argsort(-weights, kind="stable")
        return [
            {
                "id": catalog.get_id(row),
                "name": catalog.get_name(row),
                "change": _compute_factor(change) - 1,
                "weight": weight,
                "private": catalog.is_private(row),
            }
            for row, change, weight in zip(
                *[each[order].tolist() for each in (rows, changes, weights)], strict=True
            )
        ]

    def _add_currency_step(
        self, bridge: _Bridge, figures: OwnFigures, currency: str, start: float, end: float
    ) -> None:
        """The other steps are in the company's own currency, and the last value is in `currency`."""
        own_currency = figures.fields.get("currency") or self._catalog.currency
        if own_currency != currency:
            convert_amount = self._catalog.exchange_rates.convert_amount
            earlier, later = (
                convert_amount(1.0, own_currency, currency, format_day(day)) for day in (start, end)
            )
            text = f"One {own_currency} went from {earlier:.4g} to {later:.4g} {currency}."
            bridge.steps.append(("currency", math.log(later / earlier), text))


def _add_feature_steps(
    bridge: _Bridge,
    figures: OwnFigures,
    measures: np.ndarray,
    coefficients: np.ndarray,
    peer_scores: np.ndarray,
) -> None:
    """Add a step for each known feature that has an effect. An unknown one of `peer_scores` counts as 0."""
    change_mask = features.PRIORS > 0
    if figures.is_stale:
        # With no later statements the company is assumed to follow its peers, apart from any overrides.
        peer_scores = np.where(change_mask, np.nan, peer_scores)
    steps = coefficients * (features.compute_scores(measures) - np.nan_to_num(peer_scores))
    peer_measures = features.invert_scores(peer_scores)
    for index in np.flatnonzero(np.abs(steps) > 0):
        text = figures.describe_feature(FEATURES[index], measures[index], peer_measures[index])
        bridge.steps.append((FEATURES[index].name, steps[index], text))
    if np.isnan(measures[change_mask]).all():
        bridge.warnings.append(
            "The roll-forward ignores changes in the company's own figures, because the earlier ones are "
            "unknown. Give its revenue_growth, or import its `history`."
        )


def _compute_factor(log_factor: float) -> float:
    return math.exp(min(max(log_factor, -MAX_LOG_FACTOR), MAX_LOG_FACTOR))
