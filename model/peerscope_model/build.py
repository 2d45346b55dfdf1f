"""Builds a sealed snapshot from a dataset. `_write_snapshot` lists the steps in order."""

from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import cast

import numpy as np
import torch
from xxhash import xxh32_hexdigest

from peerscope_model import baselines
from peerscope_model.catalog import write_catalog
from peerscope_model.data.dataset import Dataset
from peerscope_model.data.money import ExchangeRates
from peerscope_model.errors import InsufficientDataError, InvalidInputError
from peerscope_model.graph.relations import RelationGraph
from peerscope_model.nn.device import resolve_device
from peerscope_model.nn.text_encoder import TextEncoder
from peerscope_model.portfolios.journal import write_journal
from peerscope_model.progress import ProgressCallback, ignore_progress
from peerscope_model.ranking.precomputed import PrecomputedRankings
from peerscope_model.ranking.signals import SIGNAL_NAMES
from peerscope_model.retrieval.encoder import FeatureEncoder
from peerscope_model.snapshot import Snapshot, SnapshotWriter, TextEncoderRecord
from peerscope_model.text.model_spec import TextModelSpec, resolve_text_model
from peerscope_model.text.passages import DEFAULT_TEXT_MODEL, TEXT_COLUMNS
from peerscope_model.training.calibration import build_prior_scorer
from peerscope_model.training.deals import fit_deals
from peerscope_model.training.drift import DatasetFingerprint, describe_edge_types, plan_training
from peerscope_model.training.encoders import HGT_ENCODER, BaselineEncoder, GraphEncoder, HGTEncoder
from peerscope_model.training.preprocessing import preprocess_companies
from peerscope_model.training.scenarios import fit_scenarios
from peerscope_model.training.similarity import index_companies, reuse_similarity, train_similarity
from peerscope_model.training.valuation import fit_valuation

ENCODERS = (HGT_ENCODER, *baselines.ENCODERS)


@dataclass(frozen=True)
class BuildOptions:
    text_model: str = DEFAULT_TEXT_MODEL
    cache_directory: Path | None = None
    device: str = "auto"
    seed: int = 0
    encoder: str = HGT_ENCODER
    retrain: bool = False
    text_prefix: str | None = None


def build_snapshot(
    dataset: Dataset,
    snapshots_directory: Path,
    options: BuildOptions,
    *,
    revision: int = 0,
    revision_token: str | None = None,
    previous: Snapshot | None = None,
    progress: ProgressCallback = ignore_progress,
) -> Snapshot:
    """Write a complete snapshot under `snapshots_directory`, or nothing on failure. The caller publishes it.

    The models of `previous` are reused if the data has changed little since they were trained. If the caller
    keeps no reference to `dataset`, its memory is freed before training.
    """
    if options.encoder not in ENCODERS:
        remedy = f"Choose from {', '.join(ENCODERS)}."
        raise InvalidInputError(f"There is no encoder called {options.encoder!r}.", remedy=remedy)
    if dataset.companies.height < 2:
        message = f"A build needs at least 2 companies, and the store has {dataset.companies.height}."
        raise InsufficientDataError(message, remedy="Import companies with `peerscope import PATH`.")
    writer = SnapshotWriter(snapshots_directory)
    try:
        writer.manifest |= {
            "revision": revision,
            "revision_token": revision_token,
            "text_model": options.text_model,
            "text_prefix": options.text_prefix,
            "own_vectors": dataset.vectors is not None,
            "encoder": options.encoder,
            "seed": options.seed,
            "counts": {
                "companies": dataset.companies.height,
                "relations": dataset.relations.height,
                "affiliations": dataset.affiliations.height,
                "parties": dataset.parties.height,
            },
        }
        dataset_holder = [dataset]
        del dataset
        metrics = _write_snapshot(writer, dataset_holder, options, previous, progress)
        writer.manifest["validation"] = {name: round(value, 4) for name, value in metrics.items()}
        return writer.seal()
    except BaseException:
        writer.discard()
        raise


def compute_text_vectors(
    dataset: Dataset, options: BuildOptions, progress: ProgressCallback = ignore_progress
) -> tuple[np.ndarray, TextModelSpec | None]:
    """Return the user-supplied vectors of `dataset`, or else embeddings of its text and their model."""
    if dataset.vectors is not None:
        return dataset.vectors, None
    spec = resolve_text_model(options.text_model, options.text_prefix, dataset.companies["description"])
    encoder = TextEncoder(spec, resolve_device(options.device))
    companies = dataset.companies.select(TEXT_COLUMNS).iter_rows(named=True)
    return encoder.encode_companies(companies, options.cache_directory, progress), spec


def _write_snapshot(
    writer: SnapshotWriter,
    dataset_holder: list[Dataset],
    options: BuildOptions,
    previous: Snapshot | None,
    progress: ProgressCallback,
) -> dict[str, float]:
    """Write every entry of the snapshot, and return the validation metrics.

    To limit peak memory, this takes the only reference to the dataset out of `dataset_holder`, and releases
    each large object after its last use.
    """
    dataset = dataset_holder.pop()
    device, rng = resolve_device(options.device), np.random.default_rng(options.seed)
    vectors, text_spec = compute_text_vectors(dataset, options, progress)
    if text_spec:
        writer.manifest["text_encoder"] = cast(TextEncoderRecord, asdict(text_spec))

    progress("Writing the catalog", 0, 1)
    canonical_rows = write_catalog(writer, dataset)
    write_journal(writer, previous, dataset.erased_ids)
    # From here on, every step reads the links from this memory-mapped graph.
    graph = RelationGraph.open(writer)
    dataset = replace(dataset, relations=dataset.relations.clear())
    reused_snapshot = _record_training_plan(
        writer, dataset, graph, text_spec, vectors.shape[1], options, previous
    )
    progress("Writing the catalog", 1, 1)

    # Seed after text encoding: loading the text model draws random numbers, and a cached build skips it.
    torch.manual_seed(options.seed)
    previous_encoder = FeatureEncoder.from_snapshot(reused_snapshot) if reused_snapshot else None
    data = preprocess_companies(
        dataset.companies,
        graph,
        vectors,
        device,
        rng,
        progress,
        previous_encoder,
        text_model=text_spec.name if text_spec else None,
        exchange_rates=ExchangeRates(dataset.exchange_rates),
    )
    dataset = replace(dataset, vectors=None)
    del vectors, previous_encoder

    valuation_metrics = fit_valuation(
        writer,
        dataset,
        graph,
        data.features.text_features,
        canonical_rows,
        previous=None if options.retrain else previous,
        device=device,
        seed=options.seed,
        progress=progress,
    )

    torch.manual_seed(options.seed)
    encoder: GraphEncoder
    if options.encoder == HGT_ENCODER:
        encoder = HGTEncoder(data, device, rng, progress)
    else:
        encoder = BaselineEncoder(options.encoder, dataset, graph, data, device, options.seed, progress)
    del dataset, graph
    if reused_snapshot and isinstance(encoder, HGTEncoder):
        scorer, scorer_metrics = reuse_similarity(reused_snapshot, encoder)
        writer.manifest["training"]["carried"] += scorer_metrics
    else:
        scorer, scorer_metrics = train_similarity(data, encoder, rng, progress)
    index, index_metrics = index_companies(writer, data, encoder, rng, progress)
    del data, encoder

    scorer = scorer or build_prior_scorer(index, rng)
    rankings, index = PrecomputedRankings.compute_rankings(
        index, scorer, index.graph_index.to_device(device).search_batch, progress
    )
    for component in (index, scorer, rankings):
        component.save_to_snapshot(writer)
    del index, scorer, rankings, component
    deal_metrics = fit_deals(writer, reused_snapshot, options.seed, progress)
    return scorer_metrics | index_metrics | valuation_metrics | deal_metrics | fit_scenarios(writer, progress)


def _record_training_plan(
    writer: SnapshotWriter,
    dataset: Dataset,
    graph: RelationGraph,
    text_spec: TextModelSpec | None,
    vector_width: int,
    options: BuildOptions,
    previous: Snapshot | None,
) -> Snapshot | None:
    """Record in the manifest whether this build trains. Return `previous` if its models are reused."""
    fingerprint = DatasetFingerprint.from_dataset(dataset, graph)
    fingerprint.save_to_snapshot(writer)
    # The keys appear in messages, as "the {key} changed".
    recipe = {
        "version of Peerscope": version("peerscope"),
        "encoder": options.encoder,
        "seed": options.seed,
        "set of signals": xxh32_hexdigest(" ".join(SIGNAL_NAMES).encode()),
        "text model": text_spec and text_spec.cache_key,
        "vector width": vector_width,
        **describe_edge_types(graph),
    }
    forced_reason = None
    if options.retrain:
        forced_reason = "retraining was requested"
    elif options.encoder != HGT_ENCODER:
        forced_reason = f"only the {HGT_ENCODER} encoder can be reused"
    record = plan_training(fingerprint, recipe, previous, writer.id, forced_reason)
    writer.manifest["training"] = record
    return previous if record["reused"] else None
