"""Combines the comps table, the learned model and HM² into one chain from base value to estimate."""

import math
from typing import NamedTuple

import numpy as np

from peerscope_model.data.money import format_amount
from peerscope_model.valuation.adjustments import Step, StepWriter
from peerscope_model.valuation.bridge import compute_equity_value
from peerscope_model.valuation.comps_table import CompsTable
from peerscope_model.valuation.context import ValuationContext
from peerscope_model.valuation.curve import SCALE_FLOOR
from peerscope_model.valuation.ensemble import (
    COMPARABLES,
    HM2,
    LEARNED,
    METHODS,
    Ensemble,
    compute_additive_weights,
)
from peerscope_model.valuation.features import DESCRIPTION, FEATURE_GROUPS
from peerscope_model.valuation.financials import BALANCE_FIELDS, has_any_field
from peerscope_model.valuation.learned import RESIDUAL
from peerscope_model.valuation.pool import is_listed
from peerscope_model.valuation.prediction import Prediction
from peerscope_model.valuation.types import MethodResult

OUTSIDE_SIZE_RATIO = 4.0  # this far below the population's first decile of size, no learned effect applies
_METHOD_LABELS = ("Comparables", "Learned model", "HM²")  # in the order of `METHODS`


class Estimate(NamedTuple):
    """Log values in the result's currency: of enterprise value, or of a lender's equity value."""

    log_value: float
    steps: list[Step]  # from the table's base value
    method_values: list[float]  # NaN for a method that gives none
    method_weights: list[float]
    ensemble: Ensemble
    uses_ensemble: bool  # if False, the estimate is from comparables alone


def compute_estimate(
    context: ValuationContext,
    prediction: Prediction,
    table: CompsTable,
    found_table: CompsTable,
    hm2_value: float,
) -> Estimate:
    """`found_table` is `table` without the added peers. The models correct only it."""
    record, pool = prediction.record, context.pool
    uses_ensemble = context.request.peers is None and prediction.identity.fold is not None
    effects, model_share = [0.0] * (RESIDUAL + 1), _compute_model_share(context, prediction)
    if uses_ensemble:
        slot_weights = [0.0] * (len(record.effects) + 1)  # the last is that of the written companies
        for (_, _, _, slot), weight in zip(prediction.peers, found_table.weights, strict=False):
            slot_weights[slot] = weight
        effects = (np.dot(slot_weights[:-1], record.effects) + record.own_effects).tolist()
        effects[:RESIDUAL] = [effect * model_share for effect in effects[:RESIDUAL]]
    writer = StepWriter(context.financials, table, context.currency, record.edge_count)
    steps = writer.list_steps(dict(zip(FEATURE_GROUPS, effects, strict=False)), record.day)

    values, shift = [math.nan] * len(METHODS), table.chain.log_value - found_table.chain.log_value
    values[COMPARABLES] = log_value = table.chain.log_value + sum(effects[:RESIDUAL])
    log_rate = math.log(context.exchange_rate)
    if uses_ensemble:
        # The curve of a company with statements is already in the result's currency.
        values[LEARNED] = (
            record.intercept + (table.chain.curve_value if table.chain.curve_scale else log_rate) + shift
        )
        values[HM2] = hm2_value + log_rate + shift
    # An estimate from the named peers' values alone is calibrated as a description.
    feature_set = prediction.feature_set if uses_ensemble or table.chain.curve_scale else DESCRIPTION
    ensemble = pool.get_model(feature_set, prediction.fold).ensemble

    weights = [
        0.0 if math.isnan(value) else weight
        for value, weight in zip(values, ensemble.weights.tolist(), strict=True)
    ]
    total_weight = sum(weights)
    weights = [model_share * weight / total_weight for weight in weights]
    weights[COMPARABLES] += 1 - model_share
    for method in (LEARNED, HM2):
        if weight := weights[method]:
            step = weight * (values[method] - values[COMPARABLES])
            log_value += step
            if method == LEARNED:
                steps.append(
                    pricing := _build_pricing_step(
                        context, prediction, found_table, effects[RESIDUAL], weight
                    )
                )
                step -= pricing[1]
            steps.append((METHODS[method], step, _describe_method(context, method, values, weight)))
    return Estimate(log_value, steps, values, weights, ensemble, uses_ensemble)


def _compute_model_share(context: ValuationContext, prediction: Prediction) -> float:
    """Return the share of the learned effects that applies. It falls to 0 far below the population's sizes.

    A small company is in a population of established ones only if its multiples are high. The models learn
    that premium, which says nothing about a small company outside the population.
    """
    pool, record, row, fields = context.pool, prediction.record, context.subject.row, context.fields
    is_member = row is not None and row < context.sources.catalog.base_row_count and "ownership" not in fields
    if is_member or not record.assumed_share or not pool.is_established or is_listed(fields.get("ownership")):
        return 1.0
    if not has_any_field(context.financials, "revenue", *BALANCE_FIELDS):
        return 1.0
    size = record.curve.item(SCALE_FLOOR) / math.sqrt(record.assumed_share)
    small_size = pool.designs[prediction.feature_set.name].shape.small_size
    return min(max(1 + math.log(size / small_size, OUTSIDE_SIZE_RATIO), 0.0), 1.0)


def _build_pricing_step(
    context: ValuationContext, prediction: Prediction, table: CompsTable, mean_residual: float, weight: float
) -> Step:
    """Split off the part of the learned model's correction that is about the peers and not the company."""
    if table.chain.curve_scale:
        text = f"Its peers are priced at {math.exp(mean_residual):.2f} times the norm for their own figures."
        return "peer_pricing", -weight * mean_residual, text
    expected_value = (
        math.sumprod(table.weights, [record.log_value for record in table.records]) - mean_residual
    )
    actual, expected = (_format_log(context, value) for value in (table.chain.peer_value, expected_value))
    text = (
        f"Its peers' prices center on {actual}, against the {expected} that is usual for companies like them."
    )
    return "peer_pricing", weight * (expected_value - table.chain.peer_value), text


def _format_log(context: ValuationContext, log_value: float) -> str:
    return f"{context.currency} {format_amount(math.exp(log_value))}"


def _describe_method(context: ValuationContext, method: int, values: list[float], weight: float) -> str:
    model = (
        "HM², which reads its network and no statement,"
        if method == HM2
        else f"The model fitted on {context.pool.example_count:,} companies"
    )
    own, peers = _format_log(context, values[method]), _format_log(context, values[COMPARABLES])
    return f"{model} gives {own}, against {peers} from the adjusted peers. Its weight is {weight:.0%}."


def build_methods(estimate: Estimate, value: float, net_debt: float) -> list[MethodResult]:
    """Return each method's equity value, with weights under which they sum to that of the final `value`."""
    methods = [method for method, weight in enumerate(estimate.method_weights) if weight]
    log_values = [estimate.method_values[method] for method in methods]
    weights = compute_additive_weights(log_values, [estimate.method_weights[method] for method in methods])
    equity_values = [
        compute_equity_value(value * math.exp(log_value - estimate.log_value), net_debt)
        for log_value in log_values
    ]
    # The factor is 1 unless the bridge is nonlinear for one of the methods.
    factor = compute_equity_value(value, net_debt) / math.sumprod(equity_values, weights)
    return [
        {
            "name": METHODS[method],
            "label": _METHOD_LABELS[method],
            "value": equity_value * factor,
            "weight": weight,
            "median_error": estimate.ensemble.median_errors[method],
        }
        for method, equity_value, weight in zip(methods, equity_values, weights, strict=True)
    ]
