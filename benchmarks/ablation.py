"""The contribution of each signal family: the scorer is fitted without it, and scored on held-out links."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmarks.load import Row
from peerscope_model.build import BuildOptions, compute_text_vectors
from peerscope_model.data.dataset import Dataset
from peerscope_model.graph.relations import RelationGraph
from peerscope_model.progress import ignore_progress
from peerscope_model.training.encoders import HGTEncoder
from peerscope_model.training.examples import TrainingExamples, list_holdout_pairs, plan_holdout_folds
from peerscope_model.training.preprocessing import preprocess_companies
from peerscope_model.training.scorer import fit_heads
from peerscope_model.training.similarity import collect_examples, estimate_recall

# Patterns of signal names. The candidates do not change, and the graph model retrieves most of them.
SIGNAL_PATTERNS = {
    "None": None,
    "The graph model": "graph|neighbors_with_peers|embedding norm",
    "Walks and link counts": "^walk|^popularity (has )?peers",
    "Popularity and link counts": "^popularity|candidate has peers|peers of candidate",
    "Terms": "terms",
    "Text vectors": "text",
    "Topics": "topics",
    "Text neighbors": "^expansion",
    "Shared parties": "^groups",
    "Attributes": "^attributes",
}


def _remove_signals(examples: TrainingExamples, pattern: str | None) -> TrainingExamples:
    if pattern is None:
        return examples
    names = examples.signal_names
    indexes = [index for index, name in enumerate(names) if not re.search(pattern, name)]
    if len(indexes) == len(names):
        raise ValueError(f"The pattern {pattern!r} matches no signal name.")
    return replace(
        examples, signal_names=[names[index] for index in indexes], signals=examples.signals[..., indexes]
    )


def measure_ablation(dataset: Dataset, options: BuildOptions) -> Iterator[Row]:
    rng, graph = np.random.default_rng(0), RelationGraph.from_dataset(dataset)
    vectors, text_spec = compute_text_vectors(dataset, options)
    data = preprocess_companies(
        dataset.companies,
        graph,
        vectors,
        "cpu",
        rng,
        ignore_progress,
        text_model=text_spec and text_spec.name,
    )
    if not (folds := plan_holdout_folds(data.features.peers, rng)):
        yield {"Ablation": "The data has too few peer links."}
        return
    encoder = HGTEncoder(data, "cpu", rng, ignore_progress)
    encoder.fit(list_holdout_pairs(folds))
    *training_folds, validation_fold = collect_examples(data, encoder, folds, rng, ignore_progress)
    all_training = TrainingExamples.concatenate(training_folds)
    for label, pattern in SIGNAL_PATTERNS.items():
        training, validation = (
            _remove_signals(examples, pattern) for examples in (all_training, validation_fold)
        )
        similarity, competition = fit_heads(training, validation, np.random.default_rng(0), ignore_progress)
        metrics = {
            "`/competitors` R@10": (competition, 10),
            "R@50": (competition, 50),
            "`/similar` R@50": (similarity, 50),
        }
        yield {"Signals removed": label} | {
            name: f"{100 * estimate_recall(head, validation, k):.1f}" for name, (head, k) in metrics.items()
        }
