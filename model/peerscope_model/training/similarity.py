"""The second half of a build: trains the graph encoder, and a scorer on links held out from that encoder."""

import numpy as np

from peerscope_model.progress import ProgressCallback
from peerscope_model.ranking.scorer import Scorer, ScorerHead
from peerscope_model.retrieval.index import SearchIndex
from peerscope_model.snapshot import Snapshot, SnapshotWriter
from peerscope_model.training.calibration import CalibrationSet
from peerscope_model.training.encoders import GraphEncoder, HGTEncoder
from peerscope_model.training.examples import (
    HARD_NEGATIVES,
    POSITIVES,
    HoldoutFold,
    TrainingExamples,
    build_examples,
    compute_fold_size,
    group_folds,
    list_holdout_pairs,
    plan_holdout_folds,
    select_text_only_rows,
)
from peerscope_model.training.preprocessing import PreprocessedData
from peerscope_model.training.scorer import fit_heads

# Keys of the manifest's `validation`. They are public, and the regression check compares them across builds.
RECALL_METRIC = "competitor_recall_at_50"
INDEX_RECALL_METRIC = "index_recall"


def estimate_recall(head: ScorerHead, examples: TrainingExamples, k: int) -> float:
    """Estimate recall@k of the held-out peers from each example's sample of candidates."""
    logits = np.stack([head.compute_logits(signals.T) for signals in examples.signals])
    outranks = logits[:, None, HARD_NEGATIVES] > logits[:, POSITIVES, None]
    sample_ranks = (outranks & examples.valid_mask[:, None, HARD_NEGATIVES]).sum(axis=2)
    is_hit = examples.retrieved_mask & (sample_ranks / examples.sampling_rates[:, None] < k)
    return float((is_hit.sum(axis=1) / examples.valid_mask[:, POSITIVES].sum(axis=1)).mean())


def collect_examples(
    data: PreprocessedData,
    encoder: GraphEncoder,
    folds: list[HoldoutFold],
    rng: np.random.Generator,
    progress: ProgressCallback,
) -> list[TrainingExamples]:
    """Return each fold's examples. `encoder` must not have been trained on the links of any fold."""
    fold_examples: list[TrainingExamples] = []
    peers = data.features.peers
    for fold_group in group_folds(folds, peers):
        progress("Testing on hidden links", len(fold_examples), len(folds))
        text_only_rows = np.concatenate([select_text_only_rows(fold, peers) for fold in fold_group])
        visible_data = data.hide_links(list_holdout_pairs(fold_group), text_only_rows)
        index = visible_data.build_search_index(encoder.embed_companies(visible_data))
        fold_examples += [build_examples(index, fold, peers, rng) for fold in fold_group]
        del visible_data, index  # Free them before the next group's copies are made.
    progress("Testing on hidden links", len(folds), len(folds))
    return fold_examples


def fit_scorer(
    fold_examples: list[TrainingExamples],
    company_count: int,
    rng: np.random.Generator,
    progress: ProgressCallback,
) -> tuple[Scorer, dict[str, float]]:
    """Return the scorer and its metrics. The last fold is for early stopping, calibration and metrics."""
    *training_folds, validation = fold_examples
    similarity, competition = fit_heads(
        TrainingExamples.concatenate(training_folds), validation, rng, progress
    )
    similarity = CalibrationSet.for_similarity(validation, company_count).calibrate_head(similarity)
    competition = CalibrationSet.for_competition(validation).calibrate_head(competition)
    metrics = {RECALL_METRIC: estimate_recall(competition, validation, 50)}
    return Scorer(similarity, competition, is_learned=True), metrics


def train_similarity(
    data: PreprocessedData, encoder: GraphEncoder, rng: np.random.Generator, progress: ProgressCallback
) -> tuple[Scorer | None, dict[str, float]]:
    """Train `encoder`. Return a scorer and its metrics, or no scorer if there are too few peer links."""
    scorer, metrics = None, dict[str, float]()
    if folds := plan_holdout_folds(data.features.peers, rng):
        encoder.fit(list_holdout_pairs(folds))
        fold_examples = collect_examples(data, encoder, folds, rng, progress)
        scorer, metrics = fit_scorer(fold_examples, len(data.features), rng, progress)
        del fold_examples
    encoder.fit(list_holdout_pairs([]))
    return scorer, metrics


def reuse_similarity(previous: Snapshot, encoder: HGTEncoder) -> tuple[Scorer | None, dict[str, float]]:
    """Load the weights of `previous` into `encoder`, and return what `train_similarity` returned for it."""
    encoder.load_weights(previous)
    scorer = Scorer.from_snapshot(previous)
    if not scorer.is_learned:
        return None, {}
    return scorer, {RECALL_METRIC: previous.manifest["validation"][RECALL_METRIC]}


def index_companies(
    writer: SnapshotWriter,
    data: PreprocessedData,
    encoder: GraphEncoder,
    rng: np.random.Generator,
    progress: ProgressCallback,
) -> tuple[SearchIndex, dict[str, float]]:
    """Embed all companies and save `encoder`. Return the unsaved search index and its metrics."""
    progress("Indexing", 0, 1)
    has_few_links = not compute_fold_size(data.features.peers)
    index = data.build_search_index(encoder.embed_companies(data, writer), use_prior_popularity=has_few_links)
    metrics = {INDEX_RECALL_METRIC: index.graph_index.measure_recall(rng)}
    progress("Indexing", 1, 1)
    return index, metrics
