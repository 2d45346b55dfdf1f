"""Trains the deal model on dated acquisitions, and validates it on later ones than it was trained on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
import torch
from sklearn.linear_model import LogisticRegression
from torch.nn import functional

from peerscope_model.catalog import Catalog
from peerscope_model.data import schema
from peerscope_model.deals.candidates import (
    SHORTLIST_SIZE,
    BuyerPool,
    compute_buyer_priors,
    select_largest_indexes,
)
from peerscope_model.deals.companies import PROFILE, build_profiles, compute_party_weights, estimate_sizes
from peerscope_model.deals.features import UNLEARNED_NAMES, DealMarket, Features, stack_features
from peerscope_model.deals.history import Deals
from peerscope_model.deals.model import (
    MAX_STANDARD_SCORE,
    PRIOR_SHARE,
    DealEntries,
    DealModel,
    Network,
    add_squares,
    compute_prior_logits,
)
from peerscope_model.deals.ranker import DealRanker
from peerscope_model.progress import ProgressCallback, ignore_progress
from peerscope_model.retrieval.index import SearchIndex
from peerscope_model.snapshot import Snapshot, SnapshotWriter

MIN_DEAL_COUNT = 100
MAX_DEAL_COUNT = 6_000  # Training uses the latest ones.
VALIDATION_SHARE = 0.25
# With fewer validation deals, noise in a metric could keep a build from being published.
MIN_METRIC_DEAL_COUNT = 200
# A deal is predicted from the market up to this many years earlier, as a user's future deals are.
MAX_LEAD_YEARS = 1.5
MARKETS_PER_YEAR = 2
NEGATIVE_COUNT = 100
HIDDEN_UNIT_COUNT = 48
BATCH_SIZE = 128
EPOCH_COUNT = 15
LEARNING_RATE = 0.02
WEIGHT_DECAY = 2.0
CALIBRATION_WEIGHT = 0.05
LARGE_DEAL_QUANTILE = 0.9
MAX_SALE_EXAMPLES = 100_000
MAX_REUSE_DRIFT = 0.1  # A rebuild retrains if the number of deals changed by more than this share.


@dataclass(frozen=True)
class _Examples:
    """For each deal, the real buyer if it was shortlisted, and then a sample of the other candidates."""

    feature_names: list[str]
    features: np.ndarray  # [deals, 1 + NEGATIVE_COUNT, features]
    offsets: np.ndarray  # The prior's share of each log odds.
    weights: np.ndarray  # The number of candidates that each stands for; 0 for a buyer that was missed.

    def select_deals(self, keep_mask: np.ndarray) -> Self:
        return type(self)(
            self.feature_names, self.features[keep_mask], self.offsets[keep_mask], self.weights[keep_mask]
        )


def fit_deals(
    writer: SnapshotWriter,
    reused: Snapshot | None = None,
    seed: int = 0,
    progress: ProgressCallback = ignore_progress,
) -> dict[str, float]:
    """Store the deal entries, and return their validation metrics. `writer` must have the search index.

    The model of `reused`, a snapshot with the same feature encoder, is kept if the deals changed little.
    """
    catalog, search_index = Catalog.open(writer), SearchIndex.from_snapshot(writer)
    entries, metrics = build_entries(catalog, search_index), dict[str, float]()
    deal_count = len(entries.acquisitions)
    model = DealEntries.from_snapshot(reused).model if reused else None
    if reused and model and abs(deal_count - model.training_deal_count) <= MAX_REUSE_DRIFT * deal_count:
        metrics = {
            name: value for name, value in reused.manifest["validation"].items() if name.startswith("buyer")
        }
        writer.manifest["training"]["carried"] += metrics
    else:
        ranker = DealRanker(entries, catalog, search_index, search_index.features.take_rows([]))
        model, metrics = train_model(ranker, np.random.default_rng(seed), progress)
    replace(
        entries, model=replace(model, training_deal_count=model.training_deal_count or deal_count)
    ).save_to_snapshot(writer)
    return metrics


def build_entries(catalog: Catalog, search_index: SearchIndex) -> DealEntries:
    """Return the entries of a catalog without writes, with the prior as their model."""
    acquisitions, investments = (
        Deals.from_graph(catalog.graph, kind) for kind in (schema.ACQUISITION, schema.INVESTMENT)
    )
    profiles = build_profiles(catalog, catalog.overlay.base.companies, search_index.features)
    sizes = profiles[:, PROFILE["size"]]
    typical_size = _compute_quantile(sizes, 0.5, 0.0)
    large_deal_size = _compute_quantile(sizes[acquisitions.targets], LARGE_DEAL_QUANTILE, typical_size)
    priors, party_weights = compute_buyer_priors(profiles), compute_party_weights(search_index)
    return DealEntries(
        DealModel(None, None),
        acquisitions,
        investments,
        profiles,
        priors,
        party_weights,
        typical_size,
        large_deal_size,
    )


def train_model(
    ranker: DealRanker, rng: np.random.Generator, progress: ProgressCallback = ignore_progress
) -> tuple[DealModel, dict[str, float]]:
    """Return a model trained on all deals if one trained on the earlier ones beats the prior on the rest."""
    prior_model, deals = DealModel(None, None), _select_training_deals(ranker)
    if len(deals) < MIN_DEAL_COUNT:
        return prior_model, {}
    market = _hide_outcomes(ranker.market)
    cutoff_year = float(np.quantile(deals.years, 1 - VALIDATION_SHARE, method="lower"))
    earlier_mask = deals.years < cutoff_year
    if earlier_mask.mean() < 0.5:  # Most deals have the same date, so they have no order to learn from.
        return prior_model, {}
    years = (
        np.floor((deals.years - rng.uniform(0, MAX_LEAD_YEARS, len(deals))) * MARKETS_PER_YEAR)
        / MARKETS_PER_YEAR
    )
    examples = _sample_examples(market, deals, years, rng, progress)
    if not examples.weights[earlier_mask, 0].any():
        return prior_model, {}

    models = prior_model, DealModel(_fit_pair_network(examples.select_deals(earlier_mask), rng), None)
    later = deals.select_deals(~earlier_mask)
    ranks = np.full((len(models), len(later)), np.inf)
    for index, features, buyer_mask in _iter_shortlists(market, later, np.full(len(later), cutoff_year)):
        for model_index, model in enumerate(models if buyer_mask.any() else ()):
            logits = model.compute_pair_logits(features)
            ranks[model_index, index] = np.count_nonzero(logits >= logits[buyer_mask])
    best_index = int((1 / np.log2(1 + ranks)).sum(axis=1).argmax())
    metrics = {f"buyer_recall_at_{k}": float((ranks[best_index] <= k).mean()) for k in (10, 50)}
    if len(later) < MIN_METRIC_DEAL_COUNT:
        metrics.clear()
    if models[best_index] is prior_model:
        return prior_model, metrics
    return DealModel(_fit_pair_network(examples, rng), _fit_sale_network(market, rng)), metrics


def _compute_quantile(sizes: np.ndarray, quantile: float, default: float) -> float:
    return float(np.quantile(sizes[sizes > 0], quantile)) if (sizes > 0).any() else default


def _select_training_deals(ranker: DealRanker) -> Deals:
    """Return the latest dated deals, except where one side's description names the other."""
    deals = ranker.market.acquisitions
    years = np.nan_to_num(deals.years, nan=-np.inf)
    latest_mask = np.zeros(len(deals), bool)
    latest_mask[select_largest_indexes(years, MAX_DEAL_COUNT)] = True
    deals = deals.select_deals(latest_mask & np.isfinite(years))
    sides = [ranker.catalog.get_table(rows) for rows in (deals.buyers, deals.targets)]
    revealed_masks = [
        side.select(
            pl.col("description")
            .str.to_lowercase()
            .str.contains(pl.lit(other["name"].str.to_lowercase()), literal=True)
            .fill_null(value=False)
        )
        .to_series()
        .to_numpy()
        for side, other in (sides, sides[::-1])
    ]
    return deals.select_deals(~np.logical_or(*revealed_masks))


def _hide_outcomes(market: DealMarket) -> DealMarket:
    """Return `market` without the profile values that reveal an acquisition: its status and price."""
    profiles = market.companies.base.profiles.copy()
    acquired = profiles[market.acquired_rows]
    acquired[:, PROFILE["acquired"]], acquired[:, PROFILE["equity"]] = 0, np.nan
    acquired[:, PROFILE["size"]] = estimate_sizes(acquired)
    profiles[market.acquired_rows] = acquired
    return replace(
        market, companies=replace(market.companies, base=replace(market.companies.base, profiles=profiles))
    )


def _iter_shortlists(
    market: DealMarket, deals: Deals, years: np.ndarray
) -> Iterator[tuple[int, Features, np.ndarray]]:
    """Yield each deal's index, its candidates' features at its value in `years`, and a mask of its buyer."""
    profiles = market.companies.base.profiles
    priors = compute_buyer_priors(profiles)
    for year in np.unique(years).tolist():
        acquisitions, investments = (
            known.select_deals(known.years < year) for known in (market.acquisitions, market.investments)
        )
        past_market = replace(market, acquisitions=acquisitions, investments=investments, year=year)
        founded_mask = ~(profiles[:, PROFILE["founded"]] > year + MAX_LEAD_YEARS)
        pool = BuyerPool.from_priors(past_market, priors, founded_mask, np.empty(0, np.int64))
        for index in np.flatnonzero(years == year).tolist():
            target = deals.targets.item(index)
            rows = pool.rows[select_largest_indexes(pool.compute_scores(past_market, target), SHORTLIST_SIZE)]
            if len(rows := rows[rows != target]):
                yield (
                    index,
                    past_market.compute_features(rows, np.array([target])),
                    rows == deals.buyers[index],
                )


def _sample_examples(
    market: DealMarket, deals: Deals, years: np.ndarray, rng: np.random.Generator, progress: ProgressCallback
) -> _Examples:
    names = [
        name
        for name in market.compute_features(deals.buyers[:1], deals.targets[:1])
        if name not in UNLEARNED_NAMES
    ]
    shape = len(deals), 1 + NEGATIVE_COUNT
    examples = _Examples(
        names, np.zeros((*shape, len(names)), np.float32), *np.zeros((2, *shape), np.float32)
    )
    for done_count, (index, features, buyer_mask) in enumerate(_iter_shortlists(market, deals, years), 1):
        # Sampling the likely candidates more often reduces the variance of the loss.
        offsets = PRIOR_SHARE * compute_prior_logits(features)
        probabilities = np.exp(offsets.astype(float) - offsets.max()) * ~buyer_mask + 1e-12
        probabilities /= probabilities.sum()
        negatives = rng.choice(len(offsets), NEGATIVE_COUNT, p=probabilities)
        columns = np.append(buyer_mask.argmax(), negatives)
        examples.features[index] = stack_features(features, names)[:, columns].T
        examples.offsets[index] = offsets[columns]
        examples.weights[index] = buyer_mask.any(), *(1 / (NEGATIVE_COUNT * probabilities[negatives]))
        progress("Learning from acquisitions", done_count, len(deals))
    return examples


def _fit_pair_network(examples: _Examples, rng: np.random.Generator) -> Network:
    """Minimize a softmax loss, which ranks a deal's candidates, plus a logistic one for calibration."""
    means, scales = (
        examples.features.mean(axis=(0, 1), dtype=float),
        examples.features.std(axis=(0, 1), dtype=float),
    )
    means, scales = (
        means.astype(np.float32),
        np.where(scales > 1e-6, scales.clip(0.1), np.inf).astype(np.float32),
    )
    inputs = (
        torch.from_numpy(examples.features - means)
        .div_(torch.from_numpy(scales))
        .clamp_(-MAX_STANDARD_SCORE, MAX_STANDARD_SCORE)
    )
    offsets, weights = torch.from_numpy(examples.offsets), torch.from_numpy(examples.weights)
    initial_weights = rng.normal(0, 0.5 / np.sqrt(len(means)), (1 + HIDDEN_UNIT_COUNT, len(means)))
    initial_weights[0] = 0
    initial_biases = np.zeros(1 + HIDDEN_UNIT_COUNT)
    initial_biases[0] = np.log(weights[:, 0].sum().item() / (offsets.exp() * weights).sum().item())
    input_weights, input_biases, output_weights = parameters = [
        torch.tensor(values, dtype=torch.float32, requires_grad=True)
        for values in (initial_weights, initial_biases, np.zeros(HIDDEN_UNIT_COUNT))
    ]
    optimizer = torch.optim.AdamW([input_weights, output_weights], LEARNING_RATE, weight_decay=WEIGHT_DECAY)
    optimizer.add_param_group({"params": [input_biases], "weight_decay": 0})
    step_count = max(EPOCH_COUNT * len(inputs) // BATCH_SIZE, 10)
    scheduler = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, step_count)
    for batch in torch.from_numpy(rng.integers(len(inputs), size=(step_count, BATCH_SIZE))):
        units = functional.linear(inputs[batch], input_weights, input_biases)
        logits = offsets[batch] + units[..., 0] + units[..., 1:].relu() @ output_weights
        found = weights[batch, 0]
        ranking_loss = found * ((logits + weights[batch].log()).logsumexp(1) - logits[:, 0])
        calibration_loss = (weights[batch] * functional.softplus(logits)).sum(1) - found * logits[:, 0]
        optimizer.zero_grad()
        (ranking_loss + CALIBRATION_WEIGHT * calibration_loss).mean().backward()
        optimizer.step()
        scheduler.step()
    return Network(examples.feature_names, means, scales, *(values.detach().numpy() for values in parameters))


def _fit_sale_network(market: DealMarket, rng: np.random.Generator) -> Network:
    """Fit the log odds that a company has been acquired, as a linear function of its own features."""
    profiles = market.companies.base.profiles
    rows = rng.permutation(len(profiles))[:MAX_SALE_EXAMPLES]
    labels = np.isin(rows, market.acquired_rows)
    features = market.describe_companies(profiles[rows])
    del features["size"]  # Only companies that were not acquired have a size from their own value here.
    features = add_squares(features)
    inputs = stack_features(features, list(features)).T
    means, scales = inputs.mean(axis=0), inputs.std(axis=0).clip(0.1)
    inputs = ((inputs - means) / scales).clip(-MAX_STANDARD_SCORE, MAX_STANDARD_SCORE)
    # One neutral example of each class keeps the fit defined if every company has the same label.
    inputs, labels = np.vstack([inputs, np.zeros((2, len(means)))]), np.append(labels, [False, True])
    regression = LogisticRegression(alpha=20).fit(inputs, labels)
    weights, biases = regression.coef_.astype(np.float32), regression.intercept_.astype(np.float32)
    return Network(list(features), means, scales, weights, biases, np.zeros(0, np.float32))
