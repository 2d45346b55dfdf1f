"""Generates a valuation's warnings about its inputs, its options and its evidence."""

import math
from collections.abc import Iterator

from peerscope_model.data.schema import parse_day_range
from peerscope_model.valuation.bridge import DISTRESS_FRACTION
from peerscope_model.valuation.comps_table import CompsTable
from peerscope_model.valuation.context import ValuationContext
from peerscope_model.valuation.features import DAYS_PER_YEAR
from peerscope_model.valuation.financials import (
    BASIS_LABELS,
    METRIC_FIELDS,
    format_day,
    has_inconsistent_figures,
)
from peerscope_model.valuation.known_figures import is_known_later
from peerscope_model.valuation.prediction import Prediction
from peerscope_model.valuation.types import ValuationResult

MAX_REVENUE_PER_EMPLOYEE_RATIO = 100  # to the peers' median, in either direction
MIN_PEER_SIMILARITY = 0.12


def collect_warnings(
    context: ValuationContext, prediction: Prediction, table: CompsTable, result: ValuationResult
) -> list[str]:
    has_metrics = any(context.financials[name] > 0 for name in METRIC_FIELDS)
    return [
        *_check_figures(context, table, result, has_metrics),
        *_check_request(context, prediction, has_metrics),
        *_check_evidence(context, prediction, table, result),
    ]


def _check_figures(
    context: ValuationContext, table: CompsTable, result: ValuationResult, has_metrics: bool
) -> Iterator[str]:
    financials, enterprise_value = context.financials, result["enterprise_value"]
    if missing_figure := result["missing_figure"]:
        yield f"No figure indicates the company's size, so this is rough. Give its {missing_figure}."
    elif result["population"]["outside"]:
        yield (
            "The company lies at or past the edge of the population that the estimate was learned from, "
            "so the interval is wider and the estimate may be biased. Check that money is in whole units."
        )
    has_extreme_revenue = abs(table.compare_revenue_per_employee()) > math.log(MAX_REVENUE_PER_EMPLOYEE_RATIO)
    if has_extreme_revenue or has_inconsistent_figures(financials):
        yield (
            "The company's own figures suggest a unit, currency or period error: check them. "
            "Money is in whole units, and flows cover twelve months."
        )
    if has_metrics and not table.chain.curve_scale:
        yield "Too few peers have multiples for the company's figures, so comparables use peers' values."
    if not enterprise_value:
        return
    if (result["net_debt"] or 0) > (1 - DISTRESS_FRACTION) * enterprise_value["estimate"]:
        yield "Net debt is near or above the enterprise value, so the equity is an option on a recovery."
    if table.uses_multiples and result["assumes_no_net_debt"]:
        yield "No debt or cash is given, so the equity value assumes no net debt."
    if math.isnan(financials["debt"]) != math.isnan(financials["cash"]):
        yield "Only one of debt and cash is given; the other is taken as zero in net debt."


def _check_request(context: ValuationContext, prediction: Prediction, has_metrics: bool) -> Iterator[str]:
    request, pool, fields = context.request, context.pool, context.fields
    is_private = (fields.get("ownership") or "").lower() == "private"
    if is_private and pool.basis == "market" and not request.private_discount:
        yield "The company is private and its peers are listed. No discount applies unless you ask for one."
    if request.basis and request.basis != pool.basis:
        yield f"No value is marked as a {BASIS_LABELS[request.basis]}, so unmarked ones are used."
    if (
        has_metrics
        and not fields.get("currency")
        and context.currency != (default := context.converter.default_currency)
    ):
        yield f"The company names no currency, so its figures are read as {default}."
    if has_metrics and is_known_later(fields, context.last_allowed_day):
        yield "The figures that the request gives are dated after as_of."
    if request.as_of and not has_metrics and (row := context.subject.row) is not None:
        stored_fields = context.sources.catalog.get_fields(row)
        if any(name in stored_fields for name in METRIC_FIELDS):
            yield f"No statement of the company was known on {request.as_of}, so its later ones are not used."
    if prediction.record.day - pool.last_day > DAYS_PER_YEAR:
        last_date = format_day(pool.last_day)
        yield f"No value in the population is later than {last_date}; prices have moved since."


def _check_evidence(
    context: ValuationContext, prediction: Prediction, table: CompsTable, result: ValuationResult
) -> Iterator[str]:
    comparables, equity = result["comparables"], result["equity_value"]
    if context.request.peers is None:
        if prediction.identity.fold is None:
            yield (
                "The company matches several stored companies whose values the models were fitted on, so "
                "comparables alone are used."
            )
        if all(peer["similarity"] < MIN_PEER_SIMILARITY for peer in comparables):
            yield "No valued company has a similar description, so the comparables are weak."
    if not context.request.as_of:
        last_day = parse_day_range(prediction.date)[1]
        if later_count := sum([record.first_day > last_day for record in table.records]):
            yield (
                f"{later_count} of the comparables are dated after the estimate. "
                "Give as_of to leave them out."
            )
    if known_value := result["known_value"]:
        # Twice the interval's half-widths.
        low, high = (bound * bound / equity["estimate"] for bound in (equity["low"], equity["high"]))
        if not low < known_value["equity_value"] < high:
            yield (
                "The recorded value lies far outside the interval. Either it is a data error, or the inputs "
                "omit what drives this company's value: trust the estimate less."
            )
    if 0 < table.used_peer_count < 3:
        yield "Fewer than three peers support the comparables' value."
    if 2 * (stale_count := sum([peer["stale"] for peer in comparables])) > len(comparables):
        yield f"{stale_count} of the {len(comparables)} comparables are stale."
    if suspect_names := table.list_suspect_names():
        yield f"Kept out of the statistics as possible unit or currency errors: {', '.join(suspect_names)}."
    if unused_names := [peer["name"] for peer in comparables if not peer["weight"]]:
        basis_label = BASIS_LABELS[context.pool.basis]
        yield f"Kept out of the statistics, having no {basis_label}: {', '.join(unused_names)}."
