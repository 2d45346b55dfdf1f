"""Runs the learned model on a batch of companies, and shortlists their peers.

The result is a company's whole context: the parameters of its curve, and its peers. It depends on which
figures are known, but on the amount of no profit, growth, debt or cash.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from peerscope_model.graph.dated_edges import DatedEdges
from peerscope_model.text.similarity import compute_text_similarity
from peerscope_model.valuation import curve, neighbors
from peerscope_model.valuation.comparables import (
    DEFAULT_PEER_COUNT,
    PARTY_BONUS,
    CompsIndex,
    add_competitor_scores,
    add_trait_scores,
    score_businesses,
    select_top_indexes,
)
from peerscope_model.valuation.ensemble import RISK_FEATURE_COUNT, compute_risk_features
from peerscope_model.valuation.features import (
    FEATURE_GROUPS,
    FEATURE_SETS,
    TEASER,
    FeatureBlock,
    FeatureSet,
    ModelInputs,
    compute_balance_blocks,
    compute_edge_features,
    compute_known_size,
    compute_profile_blocks,
    compute_stake_features,
    compute_time_blocks,
    stack_blocks,
)
from peerscope_model.valuation.financials import CATEGORY_FIELDS, PROFILE_FIELDS, stack_fields
from peerscope_model.valuation.gaussian_process import Coefficients, GaussianProcess
from peerscope_model.valuation.kernels import FIRST_LABEL_KERNEL, PARTY_KERNEL
from peerscope_model.valuation.neighbors import VOTES_DTYPE, NeighborSummary
from peerscope_model.valuation.pool import MIN_PROCESS_EXAMPLES, CurveShape, Design, Pool

MIN_SCALE_FRACTION = 2e-4  # of `CurveShape.small_size`: a company whose figures are all 0 has this scale
SIZE_GROUP, NETWORK_GROUP = FEATURE_GROUPS.index("size"), FEATURE_GROUPS.index("network")
RESIDUAL = len(FEATURE_GROUPS)  # the last column of a shortlist's `effects`
DEAL_SHORTLIST_SIZE = 8
MAX_DISSIMILARITY_WIDENING = 2.0
OTHER_SECTOR_PENALTY = 0.25


@cache
def build_prediction_dtype(shortlist_size: int) -> np.dtype:
    """Return the record type of a prediction. An empty `basis` marks a company that has none."""
    return np.dtype(
        [
            ("basis", "S8"),
            ("feature_set", "i1"),
            ("day", "f4"),
            ("edge_count", "f4"),  # NaN if the feature set has no edges
            ("intercept", "f8"),  # the learned log value minus the curve's; NaN if there is no process
            ("exclusion_factor", "f4"),  # widens the interval for excluded training examples
            ("extrapolation", "f4"),  # log distance of the company's size from the examples' range
            ("assumed_share", "f4"),  # of its scale, that comes from the floor and no figure
            ("risk_features", "f4", RISK_FEATURE_COUNT),
            ("curve", "f4", curve.PARAMETER_COUNT),  # zeros without statements
            ("votes", VOTES_DTYPE),
            ("own_effects", "f4", RESIDUAL + 1),  # the part of each effect that no peer changes
            # Each shortlist has indexes, scores (descending; -inf if unused) and text similarities.
            ("peers", "f4", (3, shortlist_size)),
            ("deals", "f4", (3, DEAL_SHORTLIST_SIZE)),
            # Per peer: the log effect of each group's difference from that peer, and the peer's residual.
            ("effects", "f2", (shortlist_size, RESIDUAL + 1)),
        ],
        align=True,
    )


class PreparedInputs(NamedTuple):
    blocks: list[FeatureBlock]
    curves: np.ndarray  # with the prior slopes
    scales: np.ndarray  # [companies, measures]: log size, or else log headcount, funding and edge count
    size_offsets: np.ndarray


def prepare_inputs(
    pool: Pool,
    graph: DatedEdges,
    inputs: ModelInputs,
    feature_set: FeatureSet,
    shape: CurveShape,
    traits: np.ndarray,
) -> PreparedInputs:
    """Compute the features of `inputs`, whose neighbors have `traits`."""
    financials = feature_set.mask_financials(inputs.financials)
    curves, size_offsets = np.zeros((len(inputs), curve.PARAMETER_COUNT)), np.zeros(len(inputs))
    blocks = compute_time_blocks(financials)
    if feature_set.has_statements:
        curves = build_curves(shape, feature_set, traits)
        sizes = np.hypot(compute_known_size(financials, feature_set), curves[:, curve.SCALE_FLOOR])
        blocks += [*compute_balance_blocks(financials, sizes), ("other", traits)]
        scales = np.log(sizes)[:, None]
    else:
        edge_counts = np.broadcast_to(feature_set.count_edges(inputs.edges, len(inputs)), len(inputs))
        scales = np.log1p(np.c_[stack_fields(financials, PROFILE_FIELDS).clip(0), edge_counts])
        # Few established companies are tiny, and those are atypical, so value is proportional down there.
        size_offsets = np.fmin(scales[:, 0] - np.log1p(shape.small_size), 0)
        financials["employees"] = np.maximum(financials["employees"], shape.small_size)
        blocks.append(("description", inputs.text_predictions))
        blocks += compute_profile_blocks(financials) if feature_set.has_profile else []
    if feature_set.has_edges:
        stakes = compute_stake_features(inputs, pool.major_parties)
        blocks += [("network", compute_edge_features(inputs, graph)), ("network", stakes)]
    return PreparedInputs(blocks, curves, scales, size_offsets)


def build_curves(shape: CurveShape, feature_set: FeatureSet, traits: np.ndarray) -> np.ndarray:
    curves, is_teaser = np.empty((len(traits), curve.PARAMETER_COUNT)), feature_set is TEASER
    curves[:, : curve.SCALE_FLOOR] = np.nan_to_num(traits[:, : neighbors.GROWTH + 1])
    # Imputation starts from revenue, so it needs a ratio to revenue even if no example has one.
    default_revenue = (curves[:, : curve.FIGURE_COUNT] / curve.DEFAULT_FIGURES).max(axis=1)
    curves[:, curve.REVENUE] = np.where(
        curves[:, curve.REVENUE] > 0, curves[:, curve.REVENUE], default_revenue
    )
    # Where many similar companies have yet to earn revenue, a teaser's revenue says little about its size.
    pre_revenue_weights = np.fmax(2 * traits[:, neighbors.PRE_REVENUE_SHARE] - 0.4, 0).clip(max=1)
    curves[:, curve.SCALE_FLOOR] = shape.small_size * (MIN_SCALE_FRACTION + is_teaser * pre_revenue_weights)
    curves[:, curve.IS_TEASER], curves[:, curve.MULTIPLIERS : curve.SLOPES] = is_teaser, shape.multipliers
    curves[:, curve.SLOPES :] = curve.constrain_slopes(
        curve.PRIOR_SLOPES[[int(is_teaser)]], shape.multipliers
    )
    return curves


def apply_coefficients(
    coefficients: Coefficients, curves: np.ndarray, lender_mask: np.ndarray, design: Design
) -> np.ndarray:
    """Add the learned slopes to `curves` in place, within their bounds, and return the intercepts."""
    if not design.term_means.size:
        return coefficients.intercepts
    slopes = curves[:, curve.SLOPES :] + coefficients.slopes
    curves[:, curve.SLOPES :] = curve.constrain_slopes(slopes, design.shape.multipliers)
    # Bounding a slope leaves the estimate of a company with its neighbors' ratios unchanged.
    typical_curves = curves.copy()
    typical_curves[:, curve.SCALE_FLOOR] = 1e-9
    figures, growth = curves[:, : curve.FIGURE_COUNT], curves[:, curve.TYPICAL_GROWTH]
    typical_terms = curve.compute_terms(figures, growth, lender_mask, typical_curves)[2]
    bound_effects = np.vecdot(slopes - curves[:, curve.SLOPES :], typical_terms)
    return coefficients.intercepts - coefficients.slopes @ design.term_means + bound_effects


def score_peers(
    pool: Pool,
    index: CompsIndex,
    inputs: ModelInputs,
    feature_set: FeatureSet,
    votes: np.ndarray,
    cosines: np.ndarray,
    kernels: np.ndarray,
) -> np.ndarray:
    """Return the [companies, companies of `index`] scores. `index` starts with the pool's examples."""
    scores = score_businesses(inputs.financials, votes, index, cosines)
    edge_counts, references = (
        feature_set.count_edges(inputs.edges, len(inputs)),
        pool.comps_index.trait_references,
    )
    add_trait_scores(scores, inputs.financials, edge_counts, feature_set, index, references)
    add_competitor_scores(scores, inputs.edges, index)
    if feature_set.has_edges:
        # Centered, so that a peer whose parties are unknown is at no disadvantage.
        overlaps = kernels[PARTY_KERNEL]
        scores[:, : pool.example_count] += PARTY_BONUS * (overlaps - overlaps.mean(axis=1, keepdims=True))
    return scores


def compute_peer_effects(
    design: Design, features: np.ndarray, gradients: np.ndarray, peer_indexes: np.ndarray
) -> np.ndarray:
    """Return [companies, peers, groups] first-order effects. They are 0 for a peer that is not an example."""
    example_features = design.examples.features
    differences = features[:, None] - example_features.take(peer_indexes, axis=0, mode="clip")
    effects = (differences * gradients[:, None]) @ design.group_matrix
    return effects * (peer_indexes < len(example_features))[..., None]


def build_shortlists(scores: np.ndarray, similarities: np.ndarray, size: int) -> np.ndarray:
    """Return [companies, 3, size]: the best columns of `scores`, their scores and their similarities."""
    shortlists, indexes = np.zeros((len(scores), 3, size), np.float32), select_top_indexes(scores, size)
    rows, count = np.arange(len(scores))[:, None], indexes.shape[1]
    shortlists[:, 1] = -np.inf
    shortlists[:, :, :count] = np.stack([indexes, scores[rows, indexes], similarities[rows, indexes]], axis=1)
    return shortlists


class Batch(NamedTuple):
    """Companies of one feature set and fold."""

    inputs: ModelInputs
    feature_set: FeatureSet
    fold: int
    cosines: np.ndarray  # to the pool's `comps_index`
    blocked_mask: np.ndarray  # [companies, companies of `comps_index`]: those that no method may use
    allowed_mask: np.ndarray | None = None  # further restricts the peers


def predict_batch(pool: Pool, graph: DatedEdges, batch: Batch, shortlist_size: int) -> np.ndarray:
    """Return one record per company, without its deals. Only a batch of 1 may block fitted examples."""
    inputs, feature_set, fold, cosines, blocked_mask, allowed_mask = batch
    design, model, count = (
        pool.designs[feature_set.name],
        pool.get_model(feature_set, fold),
        pool.example_count,
    )
    similarities = compute_text_similarity(cosines)
    summary = pool.neighbor_index.summarize_neighbors(
        inputs.financials, np.where(blocked_mask[:, :count], -np.inf, similarities[:, :count])
    )
    prepared = prepare_inputs(pool, graph, inputs, feature_set, design.shape, summary.traits)
    kernels = pool.kernel_inputs.compute_kernels(
        inputs, cosines[..., :count], has_edges=feature_set.has_edges
    )
    for name, (unknown_mask, probabilities) in summary.likely_matches.items():
        kernels[FIRST_LABEL_KERNEL + CATEGORY_FIELDS.index(name), unknown_mask] = probabilities

    records = np.zeros(len(inputs), build_prediction_dtype(shortlist_size))
    scores = score_peers(pool, pool.comps_index, inputs, feature_set, summary.votes, cosines, kernels)
    if "sector" in summary.likely_matches:
        # A short description also matches its customers' sector, though less well than its own.
        unknown_mask, shares = summary.likely_matches["sector"]
        scores[unknown_mask, :count] -= OTHER_SECTOR_PENALTY * (shares.max(axis=1, keepdims=True) - shares)
    scores[blocked_mask if allowed_mask is None else blocked_mask | ~allowed_mask] = -np.inf
    records["peers"] = build_shortlists(scores, similarities, shortlist_size)
    records["intercept"], records["exclusion_factor"], records["deals"][:, 1] = np.nan, 1, -np.inf
    records["own_effects"][:, SIZE_GROUP] = prepared.size_offsets

    if model.process:
        features = design.scaler(stack_blocks(prepared.blocks))
        excluded_mask = blocked_mask[:, :count].any(axis=0) & (model.process.noise > 0)
        if coefficients := _run_process(
            pool, batch, model.process, features, kernels, excluded_mask, records
        ):
            intercepts = apply_coefficients(
                coefficients, prepared.curves, inputs.financials["lender"], design
            )
            peer_indexes = records["peers"][:, 0].astype(np.intp)
            records["intercept"] = intercepts + prepared.size_offsets
            records["own_effects"][:, NETWORK_GROUP] = coefficients.party_effects
            records["effects"][..., :RESIDUAL] = compute_peer_effects(
                design, features, coefficients.gradients, peer_indexes
            )
            records["effects"][..., RESIDUAL] = np.append(model.residuals, 0).take(peer_indexes, mode="clip")
    _describe_companies(records, pool, batch, prepared, summary)
    return records


def _run_process(
    pool: Pool,
    batch: Batch,
    process: GaussianProcess,
    features: np.ndarray,
    kernels: np.ndarray,
    excluded_mask: np.ndarray,
    records: np.ndarray,
) -> Coefficients | None:
    """Predict without the examples in `excluded_mask`. Return None if too few remain."""
    examples, weights = pool.designs[batch.feature_set.name].examples, None
    if excluded_mask.any():
        if np.count_nonzero(process.noise) - excluded_mask.sum() < MIN_PROCESS_EXAMPLES // 2:
            return None
        covariance = pool.get_training_covariance(batch.feature_set, batch.fold)
        weights, records["exclusion_factor"] = process.solve_without_examples(
            excluded_mask, features, examples, kernels, covariance
        )
        # The features now describe less similar neighbors, which the process cannot tell.
        similarities = compute_text_similarity(batch.cosines)[0, : pool.example_count] * (process.noise > 0)
        before, after = (
            np.sort(values)[-DEFAULT_PEER_COUNT:].mean() + 0.01
            for values in (similarities, similarities * ~excluded_mask)
        )
        records["exclusion_factor"] *= min(np.sqrt(before / after), MAX_DISSIMILARITY_WIDENING)
    return process.predict_coefficients(features, examples, kernels, weights)


def _describe_companies(
    records: np.ndarray, pool: Pool, batch: Batch, prepared: PreparedInputs, summary: NeighborSummary
) -> None:
    """Fill the fields of `records` that need no process."""
    inputs, feature_set = batch.inputs, batch.feature_set
    records["basis"], records["feature_set"] = pool.basis, FEATURE_SETS.index(feature_set)
    records["day"], records["curve"], records["votes"] = (
        inputs.financials["day"],
        prepared.curves,
        summary.votes,
    )
    records["edge_count"] = feature_set.count_edges(inputs.edges, len(inputs))
    records["risk_features"] = compute_risk_features(inputs.financials, feature_set, summary.traits)
    low, high = pool.designs[feature_set.name].scale_ranges
    distances = np.fmax(low - prepared.scales, prepared.scales - high)
    records["extrapolation"] = np.fmax.reduce(distances, axis=1, initial=0)
    if feature_set.has_statements:
        floor_shares = prepared.curves[:, curve.SCALE_FLOOR] / np.exp(prepared.scales[:, 0])
        records["assumed_share"] = np.nan_to_num(floor_shares**2, nan=1)


def shortlist_deals(
    records: np.ndarray,
    financials: np.ndarray,
    deals: CompsIndex,
    cosines: np.ndarray,
    allowed_mask: np.ndarray,
) -> None:
    """Fill the `deals` of `records` with the most similar businesses in `allowed_mask`."""
    scores = np.where(allowed_mask, score_businesses(financials, records["votes"], deals, cosines), -np.inf)
    records["deals"] = build_shortlists(scores, compute_text_similarity(cosines), DEAL_SHORTLIST_SIZE)
