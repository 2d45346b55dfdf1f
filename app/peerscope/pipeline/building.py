"""Build a snapshot from the store, and publish it unless its validation metrics regressed."""

from collections.abc import Callable, Mapping
from pathlib import Path

from safetensors import SafetensorError

from peerscope.pipeline import publishing
from peerscope.settings import Settings
from peerscope.store import Store
from peerscope_model.data.money import ExchangeRates
from peerscope_model.errors import InsufficientDataError, InvalidInputError, UnavailableError
from peerscope_model.progress import ProgressCallback, ignore_progress
from peerscope_model.snapshot import Snapshot
lazy from peerscope.ingest import describe_missing_rates
lazy from peerscope_model.build import BuildOptions, build_snapshot  # Imports torch.

# A validation metric has regressed if it drops by more than both limits. Small data makes metrics noisy.
MAX_RELATIVE_DROP = 0.25
MAX_ABSOLUTE_DROP = 0.1


class RegressionError(InvalidInputError):
    """A snapshot was built and kept, but not published, because a validation metric regressed."""


def find_regressions(live_metrics: Mapping[str, float], new_metrics: Mapping[str, float]) -> list[str]:
    """Describe each metric that regressed. Higher is better for all of them.

    Metrics are matched by name, and a build omits those that it has too little data for. A renamed metric
    would therefore be skipped, so a test fixes the names.
    """
    return [
        f"{name} fell from {live_value:.3f} to {new_metrics[name]:.3f}"
        for name, live_value in live_metrics.items()
        if name in new_metrics
        and live_value - new_metrics[name] > max(MAX_ABSOLUTE_DROP, MAX_RELATIVE_DROP * abs(live_value))
    ]


def _run_locked_build(
    settings: Settings,
    store: Store,
    *,
    force: bool,
    encoder: str,
    seed: int,
    retrain: bool,
    progress: ProgressCallback,
    on_warning: Callable[[str], None] | None = None,
) -> Snapshot:
    """Build, validate, publish and prune. The caller holds the snapshots lock."""
    progress("Reading the store", 0, 1)
    dataset, store_state = store.read_dataset()
    if dataset.companies.is_empty():
        raise InsufficientDataError(
            "The store has no companies.", remedy="Run `peerscope import PATH` first."
        )
    if on_warning and (
        warning := describe_missing_rates(dataset.companies, ExchangeRates(dataset.exchange_rates))
    ):
        on_warning(warning)
    options = BuildOptions(
        text_model=settings.text_model,
        text_prefix=settings.text_prefix,
        cache_directory=settings.cache_directory,
        device=settings.device,
        seed=seed,
        encoder=encoder,
        retrain=retrain,
    )
    progress("Reading the store", 1, 1)
    previous = publishing.open_live_snapshot(settings, store)
    # The dataset may take gigabytes. Passing the only reference lets the build free it before training.
    dataset_holder = [dataset]
    del dataset
    try:
        snapshot = build_snapshot(
            dataset_holder.pop(),
            settings.snapshots_directory,
            options,
            revision=store_state.revision,
            revision_token=store_state.revision_token,
            previous=previous,
            progress=progress,
        )
    except (OSError, SafetensorError) as error:
        raise UnavailableError(
            f"The build failed: {error}.",
            remedy=f"Check that {settings.home} is writable and has free disk space. "
            "The live snapshot is unchanged.",
        ) from error
    if previous and not force:
        regressions = find_regressions(previous.manifest["validation"], snapshot.manifest["validation"])
        if regressions:
            raise RegressionError(
                f"Snapshot {snapshot.id} was not published, because validation regressed: "
                f"{'; '.join(regressions)}.",
                remedy=f"To override: `peerscope snapshots publish {snapshot.id}`, or build with --force.",
            )
    progress("Publishing", 0, 1)  # The last point at which a job can be cancelled.
    publishing.make_snapshot_live(settings, store, snapshot)
    publishing.mark_for_deletion(settings, store, settings.keep_snapshots)
    return snapshot


def build_and_publish(
    settings: Settings,
    store: Store,
    *,
    force: bool = False,
    encoder: str = "hgt",
    seed: int = 0,
    retrain: bool = False,
    progress: ProgressCallback = ignore_progress,
    on_warning: Callable[[str], None] | None = None,
) -> Snapshot:
    """Build a snapshot from the store and make it live. `force` skips the regression check."""
    with publishing.lock_snapshots(settings):
        return _run_locked_build(
            settings,
            store,
            force=force,
            encoder=encoder,
            seed=seed,
            retrain=retrain,
            progress=progress,
            on_warning=on_warning,
        )


def _resolve_text_model(settings: Settings, recorded_model: str | None) -> str:
    """Return `recorded_model`, unless it is a directory that has moved: the setting then locates it."""
    if recorded_model is None or (Path(recorded_model).is_absolute() and not Path(recorded_model).exists()):
        return settings.text_model
    return recorded_model


def rebuild_outdated_snapshot(
    settings: Settings, store: Store, *, progress: ProgressCallback = ignore_progress
) -> Snapshot | None:
    """Replace an outdated live snapshot by a build with the same text model, encoder and seed.

    Replicas that start together wait for the lock. The first one builds, and the others return None.
    """
    with publishing.lock_snapshots(settings, wait_progress=progress):
        if (header := publishing.find_outdated_snapshot(settings, store)) is None:
            return None
        text_model = _resolve_text_model(settings, header.text_model)
        return _run_locked_build(
            settings.model_copy(update={"text_model": text_model, "text_prefix": header.text_prefix}),
            store,
            force=True,
            encoder=header.encoder,
            seed=header.seed,
            retrain=False,
            progress=progress,
        )
