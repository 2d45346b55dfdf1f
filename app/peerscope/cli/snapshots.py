"""The `build` and `snapshots` commands."""

from collections.abc import Mapping
from typing import Annotated

from typer import Argument, Option, Typer

from peerscope.cli.console import print_diagnostic, print_result, print_table, show_progress
from peerscope.cli.context import load_settings, open_store
lazy from peerscope.pipeline import building, publishing
lazy from peerscope_model.nn import distributed
lazy from peerscope_model.nn.device import resolve_device
lazy from peerscope_model.snapshot import Snapshot

app = Typer(no_args_is_help=True, help="List, publish, roll back and prune snapshots.")


def build_snapshot(
    encoder: Annotated[str, Option(help="hgt, or any embedding method of `evaluate`.")] = "hgt",
    force: Annotated[bool, Option("--force", help="Publish even if validation scores regress.")] = False,
    seed: Annotated[int, Option(min=0, max=2**31 - 1, help="The random seed for all training.")] = 0,
    retrain: Annotated[bool, Option("--retrain", help="Train even if the data has changed little.")] = False,
    only_if_outdated: Annotated[bool, Option("--outdated", hidden=True)] = False,
) -> None:
    """Train on the store, index it, and publish the snapshot. Running servers switch to it.

    The live snapshot's models are reused if the data has changed little since their training.
    """
    if only_if_outdated:
        _rebuild_outdated_snapshot()
        return
    with distributed.join_process_group(resolve_device(load_settings().device)):
        if distributed.get_rank():
            distributed.serve_tasks()
            return
        with open_store() as (settings, store), show_progress() as progress:
            snapshot = building.build_and_publish(
                settings,
                store,
                force=force,
                encoder=encoder,
                seed=seed,
                retrain=retrain,
                progress=progress,
                on_warning=print_diagnostic,
            )
        _print_build_summary(snapshot)


def _rebuild_outdated_snapshot() -> None:
    """Run the format upgrade for `serve`. A replica that only waits for another never imports torch."""
    with open_store() as (settings, store), show_progress() as progress:
        snapshot = building.rebuild_outdated_snapshot(settings, store, progress=progress)
    if snapshot is None:
        print_result("Another process has rebuilt the snapshot.")
    else:
        _print_build_summary(snapshot)


def _print_build_summary(snapshot: Snapshot) -> None:
    training = snapshot.manifest["training"]
    print_result(f"Published snapshot {snapshot.id}: {_format_counts(snapshot.manifest['counts'])}.")
    if training["reused"]:
        print_result(
            f"Reused the models of snapshot {training['snapshot']}. "
            f"Changed since then: {_format_counts(training['changed'])}. "
            "`peerscope build --retrain` trains from scratch."
        )
    else:
        print_result(f"Trained from scratch, because {training['reason']}.")
    if scores := snapshot.manifest["validation"]:
        line = f"Validation: {_format_scores(scores)}."
        if training["carried"]:
            line += f" Carried over, not measured again: {', '.join(training['carried'])}."
        print_result(line)


def _format_counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


def _format_scores(scores: Mapping[str, float]) -> str:
    return ", ".join(f"{name} {score:.3f}" for name, score in scores.items())


@app.command("list")
def list_snapshots() -> None:
    """List snapshots, newest first."""
    with open_store() as (settings, store):
        snapshots = publishing.list_snapshots(settings, store)
    rows = (
        (
            snapshot.id,
            snapshot.state,
            snapshot.revision,
            snapshot.counts.get("companies"),
            f"{snapshot.size / 1e6:.1f}",
            _format_scores(snapshot.validation),
        )
        for snapshot in snapshots
    )
    print_table(("id", "state", "revision", "companies", "MB", "validation"), rows)


@app.command("rollback")
def roll_back_snapshot(
    snapshot: Annotated[
        str | None, Argument(help="A snapshot id. Defaults to the previous snapshot.")
    ] = None,
) -> None:
    """Roll back to an earlier snapshot. Later writes and deletions remain visible."""
    with open_store() as (settings, store):
        print_result(f"Snapshot {publishing.roll_back_snapshot(settings, store, snapshot)} is live.")


@app.command("publish")
def publish_snapshot(snapshot: Annotated[str, Argument(help="A snapshot id.")]) -> None:
    """Make any snapshot live, including one that failed the regression check."""
    roll_back_snapshot(snapshot)


@app.command("prune")
def prune_snapshots(
    keep_count: Annotated[int, Option("--keep", min=1, help="How many to keep, including the live one.")] = 2,
) -> None:
    """Delete old snapshots, but never the live one."""
    with open_store() as (settings, store):
        deleted_ids = publishing.prune_snapshots(settings, store, keep_count)
    print_result(*[f"Deleted {snapshot_id}." for snapshot_id in deleted_ids] or ["Nothing to delete."])
