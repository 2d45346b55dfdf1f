"""Evaluate the product and the baseline methods against a set of labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from peerscope.ingest.labels import ID_COLUMNS
from peerscope.pipeline.publishing import open_live_snapshot
from peerscope.settings import Settings
from peerscope.store import Store
from peerscope_model import baselines
from peerscope_model.build import BuildOptions, compute_text_vectors
from peerscope_model.data import schema
from peerscope_model.data.dataset import Dataset
from peerscope_model.engine import Engine
from peerscope_model.errors import InsufficientDataError, InvalidInputError
from peerscope_model.evaluation.bootstrap import MetricEstimate
from peerscope_model.evaluation.buyers import evaluate_buyers
from peerscope_model.evaluation.roll_forward import evaluate_roll_forward
from peerscope_model.evaluation.scenarios import evaluate_shocks
from peerscope_model.evaluation.similarity import PRODUCT_METHODS, SimilarityTasks, group_competitors
from peerscope_model.evaluation.valuation import compare_paper_methods, evaluate_valuations
from peerscope_model.graph.relations import RelationGraph
from peerscope_model.inference import Inference
from peerscope_model.messages import as_worker
from peerscope_model.nn.device import resolve_device
from peerscope_model.numeric.vectors import center_vectors, compute_mean_vector
from peerscope_model.progress import ProgressCallback
from peerscope_model.text.similarity import TextFeatures
from peerscope_model.text.tfidf import TfidfVectorizer

METHODS = (*PRODUCT_METHODS, *baselines.METHODS)
SIMILARITY_TASKS = ("cr", "sp", "sr")
# The other tasks with one function of the engine and the labels.
ENGINE_TASKS = frozendict(buyers=evaluate_buyers, shocks=evaluate_shocks, roll_forward=evaluate_roll_forward)
HM2 = "hm2"  # Selects the comparison table of the HM² paper, not a single method.


def resolve_method_names(names: Sequence[str], *, include_prompting: bool) -> list[str]:
    """Validate and deduplicate the `--method` values, and expand `all`. The default is `peerscope`."""
    all_names = [name for name in METHODS if include_prompting or name != "prompting"]
    expanded_names = [*(all_names if name == "all" else [name.lower()]) for name in names or ["peerscope"]]
    if unknown_names := [name for name in expanded_names if name not in (*METHODS, HM2)]:
        remedy = f"Choose from {', '.join(METHODS)}, {HM2} or all."
        raise InvalidInputError(f"There is no method called {unknown_names[0]!r}.", remedy=remedy)
    return list(dict.fromkeys(expanded_names))


def _replace_ids_by_rows(columns: pl.Expr, ids: pl.Series) -> pl.Expr:
    """Replace each id in `columns` by its index in `ids`, or by null if it has none."""
    return columns.replace_strict(ids, pl.int_range(len(ids), eager=True), default=None)


@dataclass
class Evaluator:
    """Scores the product on the live snapshot, and baselines fitted on the store.

    `labels` maps each task name to its table. `notes` collects caveats for the report.
    """

    settings: Settings
    store: Store
    labels: dict[str, pl.DataFrame]
    progress: ProgressCallback
    notes: list[str] = field(default_factory=list)

    def evaluate_similarity(self, name: str, max_k: int, **options: object) -> dict[str, MetricEstimate]:
        """Score the method `name` on the similarity tasks that have labels. `options` go to a baseline."""
        if self.labels.keys().isdisjoint(SIMILARITY_TASKS):
            return {}

        def report_progress(stage: str, done: int, total: int) -> None:
            self.progress(f"{name}: {stage}", done, total)

        if name in PRODUCT_METHODS:
            tasks = self._build_similarity_tasks(self._engine.base_ids)
            return tasks.evaluate_method(PRODUCT_METHODS[name](self._engine), max_k, report_progress)
        tasks = self._build_similarity_tasks(self._dataset.companies["id"])
        device = resolve_device(self.settings.device)
        method = baselines.fit_method(
            name,
            self._dataset,
            self._text_features,
            graph=self._relation_graph,
            device=device,
            seed=0,
            progress=report_progress,
            **options,
        )
        return tasks.evaluate_method(method, max_k, report_progress)

    def evaluate_valuation(self) -> dict[str, MetricEstimate]:
        """Score the product's valuations, if there are valuation labels."""
        if (labels := self._resolve_labels("valuation", self._engine.base_ids)) is None:
            return {}
        metrics, skipped_count = evaluate_valuations(self._engine, labels, self.progress)
        if skipped_count:
            self._add_note(
                f"{skipped_count:,} of {labels.height:,} companies got no valuation, for too little data."
            )
        return metrics

    def evaluate_task(self, task: str) -> dict[str, MetricEstimate]:
        """Score the product on one of `ENGINE_TASKS`, if it has labels."""
        labels = self._resolve_labels(task, self._engine.base_ids)
        return {} if labels is None else ENGINE_TASKS[task](self._engine, labels, self.progress)

    def evaluate_hm2(self) -> Sequence[Mapping[str, object]]:
        """Return the rows of the HM² paper's comparison table, computed on the store's data."""
        device = resolve_device(self.settings.device)
        return compare_paper_methods(
            self._dataset, self._text_features, device=device, progress=self.progress
        )

    @cached_property
    def _dataset(self) -> Dataset:
        return self.store.read_dataset()[0]

    @cached_property
    def _relation_graph(self) -> RelationGraph:
        return RelationGraph.from_dataset(self._dataset)

    @cached_property
    def _text_features(self) -> TextFeatures:
        options = BuildOptions(
            self.settings.text_model,
            self.settings.cache_directory,
            self.settings.device,
            text_prefix=self.settings.text_prefix,
        )
        vectors, _ = compute_text_vectors(self._dataset, options, self.progress)
        _, tfidf_matrix = TfidfVectorizer.fit_transform(self._dataset.companies)
        return TextFeatures(center_vectors(vectors, compute_mean_vector(vectors)), tfidf_matrix)

    @cached_property
    def _inference(self) -> Inference:
        return Inference(self._engine.snapshot, self.settings.device, self.settings.text_model)

    @cached_property
    def _engine(self) -> Engine:
        if (snapshot := open_live_snapshot(self.settings, self.store)) is None:
            raise InsufficientDataError(
                "There is no snapshot to evaluate.", remedy="Run `peerscope build` first."
            )
        if snapshot.manifest["revision"] < self.store.read_state().revision:
            self._add_note("The store has changed since the snapshot, which is scored as it was built.")
        # The lambda defers loading the models until a task needs them.
        return Engine.from_snapshot(
            snapshot, as_worker(lambda task, items: self._inference.run_task(task, items))
        )

    def _add_note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)

    def _resolve_labels(self, task: str, ids: pl.Series) -> pl.DataFrame | None:
        """Return the labels of `task` with row indexes in place of ids. Labels of unknown ids are dropped."""
        if (labels := self.labels.get(task)) is None:
            return None
        id_columns = ID_COLUMNS[task]
        resolved = labels.with_columns(_replace_ids_by_rows(pl.col(*id_columns), ids)).drop_nulls(id_columns)
        if resolved.is_empty():
            remedy = "Labels refer to companies by id: import the data that they belong to."
            raise InvalidInputError(f"None of the {task} labels is about stored companies.", remedy=remedy)
        if dropped_count := labels.height - resolved.height:
            self._add_note(
                f"{dropped_count:,} of {labels.height:,} {task} labels name an unknown id, and are left out."
            )
        return resolved

    def _build_similarity_tasks(self, ids: pl.Series) -> SimilarityTasks:
        competitor_ids = self._dataset.relations.filter(type=schema.COMPETITOR).select("source", "target")
        competitor_rows = competitor_ids.cast(pl.String).select(_replace_ids_by_rows(pl.all(), ids))
        return SimilarityTasks(
            self._resolve_labels("sp", ids),
            self._resolve_labels("sr", ids),
            self._resolve_labels("cr", ids),
            group_competitors(np.asarray(competitor_rows.drop_nulls())),
        )
