"""The rules of publishing. A stub replaces training, and writes a snapshot with the requested metrics."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from deployment import corrupt_snapshot
from sample_files import restore_snapshot_sample, restore_store_sample
from small_tables import make_companies, make_tables

from peerscope.pipeline import building, publishing
from peerscope.settings import Settings
from peerscope.store import Store
from peerscope.store.backup import back_up_store, restore_store
from peerscope_model.data.dataset import Company
from peerscope_model.errors import BadSnapshotError, InsufficientDataError, InvalidInputError, NotFoundError
from peerscope_model.snapshot import FORMAT, SnapshotWriter


@pytest.fixture
def settings(tmp_path):
    return Settings(home=tmp_path / "home", keep_snapshots=3)


@pytest.fixture
def store(settings):
    with Store.open(settings) as store:
        store.import_source(make_tables(make_companies(3)), "vendor")
        yield store


@pytest.fixture
def stub(monkeypatch):
    """Replaces `build_snapshot`. A test sets `recall` and `on_build`, and reads the recorded `calls`."""
    stub = SimpleNamespace(recall=0.6, on_build=lambda: None, calls=[])

    def build_snapshot(dataset, snapshots_directory, options, *, previous, progress, **lineage):
        stub.calls.append(SimpleNamespace(options=options, previous=previous))
        writer = SnapshotWriter(snapshots_directory)
        writer.write_array("rows", np.arange(3))
        writer.manifest |= lineage | {"text_model": options.text_model}
        writer.manifest["validation"] = {"recall": stub.recall}
        stub.on_build()
        return writer.seal()

    # `setattr` would resolve the lazy imports, which load torch.
    for name, replacement in (("build_snapshot", build_snapshot), ("BuildOptions", SimpleNamespace)):
        assert name in vars(building)
        monkeypatch.setitem(vars(building), name, replacement)
    return stub


@pytest.fixture
def run_build(settings, store, stub):
    def run_build(recall=0.6, on_build=lambda: None, **options):
        stub.recall, stub.on_build = recall, on_build
        return building.build_and_publish(settings, store, **options).id

    return run_build


def get_states(settings, store):
    return {entry.id: entry.state for entry in publishing.list_snapshots(settings, store)}


def publish_outdated_snapshot(settings, store, **manifest_overrides):
    """Publish the sample of format 1, under an id that sorts before those of new builds."""
    directory = restore_snapshot_sample(settings, 1, id="20000101-000000-000000", **manifest_overrides)
    store.publish_snapshot(directory.name)
    return directory.name


def test_regressed_build_is_kept_but_not_published(settings, store, run_build):
    run_build(0.6)
    live_id = run_build(0.5)
    with pytest.raises(building.RegressionError, match=r"recall fell from 0\.500 to 0\.200"):
        run_build(0.2)
    assert store.read_state().snapshot_id == live_id
    assert sorted(get_states(settings, store).values()) == ["earlier", "live", "unpublished"]
    assert run_build(0.2, force=True) == store.read_state().snapshot_id


def test_regression_needs_a_common_metric_and_a_large_absolute_and_relative_drop():
    assert not building.find_regressions({"recall": 0.9, "small": 0.08}, {"other": 0.1, "small": 0.01})
    assert not building.find_regressions({"error": -3.0}, {"error": -3.5})
    assert building.find_regressions({"error": -3.0}, {"error": -4.0})


def test_build_reports_the_metric_names_of_published_snapshots(snapshot):
    """`find_regressions` matches metrics by name, so a renamed one would silently go unchecked."""
    metrics = snapshot.manifest["validation"]
    assert metrics.keys() == {"competitor_recall_at_50", "index_recall", "valuation_within_half"}
    assert len(building.find_regressions(metrics, dict.fromkeys(metrics, 0.0))) == len(metrics)


def test_each_rollback_selects_an_earlier_snapshot(settings, store, run_build):
    first_id, second_id, third_id = run_build(), run_build(), run_build()
    assert [publishing.roll_back_snapshot(settings, store) for _ in range(2)] == [second_id, first_id]
    with pytest.raises(NotFoundError, match="no earlier"):
        publishing.roll_back_snapshot(settings, store)
    assert publishing.roll_back_snapshot(settings, store, third_id) == store.read_state().snapshot_id


def test_publish_rejects_corrupt_unknown_and_future_snapshots(settings, store, run_build):
    first_id, live_id = run_build(), run_build()
    corrupt_snapshot(settings, first_id)
    with pytest.raises(BadSnapshotError):
        publishing.roll_back_snapshot(settings, store)
    with pytest.raises(NotFoundError):
        publishing.publish_snapshot(settings, store, f"../snapshots/{live_id}")
    assert store.read_state().snapshot_id == live_id
    older_settings = Settings(home=settings.home, database_url=f"sqlite:///{settings.home}/older.db")
    with Store.open(older_settings) as older_store, pytest.raises(InvalidInputError, match="does not have"):
        publishing.publish_snapshot(older_settings, older_store, live_id)


def test_snapshot_of_discarded_writes_is_never_published(settings, store, run_build, tmp_path):
    def write_and_restore(name):
        revision = store.put_companies([Company({"id": name, "name": name})])
        snapshot_id = run_build()
        restore_store(settings, tmp_path / "backup", force=True)
        return revision, snapshot_id

    live_id = run_build()
    back_up_store(settings, tmp_path / "backup")
    valid_id = run_build()
    revision, diverged_id = write_and_restore("lost")
    assert store.put_companies([Company({"id": "kept", "name": "Kept"})]) == revision
    for publish in (publishing.publish_snapshot, publishing.roll_back_snapshot):
        with pytest.raises(InvalidInputError, match="a restore discarded them"):
            publish(settings, store, diverged_id)
    assert get_states(settings, store) == {live_id: "live", valid_id: "unpublished", diverged_id: "diverged"}
    publishing.publish_snapshot(settings, store, valid_id)

    with pytest.raises(InvalidInputError, match="a restore discarded them"):
        run_build(on_build=lambda: restore_store(settings, tmp_path / "backup", force=True))
    assert store.read_state().snapshot_id == live_id
    store.publish_snapshot(diverged_id)
    assert publishing.needs_build(settings, store)


def test_new_snapshot_reverts_no_change_of_an_import_during_its_build(settings, store, run_build):
    def import_names(company_ids, name):
        store.import_source(make_tables([{"id": key, "name": name} for key in company_ids]), "crm")

    def read_overlay():
        revision = publishing.open_live_snapshot(settings, store).manifest["revision"]
        changes = store.read_changes(revision, settings.overlay_limit)
        return {company.id: company.fields["name"] for company in changes.changed_companies}

    def import_over_the_limit():
        import_names("abcd", "Second")
        assert read_overlay() == {"a": "Second"}

    settings.overlay_limit = 2
    run_build()
    import_names("a", "First")
    run_build(on_build=import_over_the_limit)
    assert read_overlay() == {"a": "Second"}


def test_released_snapshot_is_valid_only_for_revisions_before_the_upgrade(tmp_path):
    settings = Settings(home=tmp_path)
    restore_store_sample(settings, "0001")
    with Store.open(settings) as store:
        assert store.put_companies([Company({"id": "new", "name": "New"})]) == 10
        assert [store.has_revision(revision, None) for revision in (9, 10, 11)] == [True, False, False]


def test_prune_retains_the_live_snapshot_then_rollback_targets(settings, store, run_build):
    snapshot_ids = [run_build() for _ in range(4)]
    assert get_states(settings, store).keys() == set(snapshot_ids[1:])
    publishing.roll_back_snapshot(settings, store)
    assert publishing.prune_snapshots(settings, store, keep=2) == [snapshot_ids[3]]
    assert publishing.prune_snapshots(settings, store, keep=1) == [snapshot_ids[1]]
    assert [path.name for path in settings.snapshots_directory.glob("*/")] == [snapshot_ids[2]]


def test_concurrent_build_is_rejected_and_failed_build_is_deleted(settings, store, run_build):
    with pytest.raises(publishing.BuildInProgressError, match="already running"):
        run_build(on_build=run_build)
    assert not list(settings.snapshots_directory.glob("*/"))
    assert run_build() == store.read_state().snapshot_id


def test_build_warns_of_a_currency_without_a_rate(store, run_build):
    warnings = []
    store.put_companies([Company({"id": "lagos", "name": "Lagos Foods", "currency": "NGN", "revenue": 1e9})])
    run_build(on_warning=warnings.append)
    rate = {"currency": "NGN", "base": "USD", "date": "2024-01-02", "rate": 900.0}
    store.import_source(make_tables(rates=[rate]), "rates")
    run_build(on_warning=warnings.append)
    (warning,) = warnings
    assert "No exchange rate covers NGN" in warning


def test_build_of_an_empty_store_suggests_an_import(tmp_path):
    settings = Settings(home=tmp_path)
    with Store.open(settings) as store, pytest.raises(InsufficientDataError, match="peerscope import"):
        building.build_and_publish(settings, store)


def test_build_is_needed_only_for_a_stale_or_corrupt_snapshot(settings, store, run_build, tmp_path):
    assert publishing.needs_build(settings, store)
    run_build()
    store.put_companies([Company({"id": "new", "name": "New"})])
    store.import_source(make_tables(make_companies(3)), "vendor")
    assert not publishing.needs_build(settings, store)
    assert publishing.needs_build(settings.model_copy(update={"text_model": "another"}), store)
    assert publishing.needs_build(settings.model_copy(update={"text_prefix": "query: "}), store)

    copied_settings = Settings(home=shutil.copytree(settings.home, tmp_path / "a copy? 100%"))
    store.import_source(make_tables(make_companies(4)), "vendor")
    assert publishing.needs_build(settings, store)
    corrupt_snapshot(settings, run_build())
    assert publishing.needs_build(settings, store)
    with Store.open(copied_settings) as copied_store:
        assert not publishing.needs_build(copied_settings, copied_store)
        assert len(copied_store.read_company_ids()) == 4


def test_rebuild_uses_the_recorded_options_and_ignores_the_old_models(settings, store, stub):
    recorded = {"text_model": "vendor/model", "encoder": "fastrp", "seed": 7, "validation": {"recall": 1.0}}
    outdated_id = publish_outdated_snapshot(settings, store, **recorded)
    assert publishing.find_outdated_snapshot(settings, store).id == outdated_id
    assert publishing.needs_build(settings, store)

    stub.recall = 0.1
    snapshot = building.rebuild_outdated_snapshot(settings, store)
    (call,) = stub.calls
    assert (call.options.text_model, call.options.encoder, call.options.seed) == ("vendor/model", "fastrp", 7)
    assert call.previous is None
    assert get_states(settings, store) == {snapshot.id: "live", outdated_id: "outdated"}
    assert publishing.find_outdated_snapshot(settings, store) is None


def test_rebuild_uses_the_configured_text_model_if_the_recorded_directory_moved(
    settings, store, stub, tmp_path
):
    publish_outdated_snapshot(settings, store, text_model=str(tmp_path / "moved"))
    assert building.rebuild_outdated_snapshot(settings, store).manifest["text_model"] == settings.text_model


def test_concurrent_rebuilds_build_once(settings, store, stub):
    publish_outdated_snapshot(settings, store)
    all_waiting, waiting_threads = threading.Event(), set()

    def record_waiting(stage, done, total):
        if stage == "Waiting for another build":
            waiting_threads.add(threading.get_ident())
            if len(waiting_threads) == 2:
                all_waiting.set()

    def rebuild_snapshot(_):
        return building.rebuild_outdated_snapshot(settings, store, progress=record_waiting)

    stub.on_build = lambda: all_waiting.wait(60)
    with ThreadPoolExecutor(3) as executor:
        results = list(executor.map(rebuild_snapshot, range(3)))
    assert all_waiting.is_set()
    assert (len(stub.calls), results.count(None)) == (1, 2)


def test_newer_or_unreadable_live_snapshot_is_not_rebuilt(settings, store, stub):
    snapshot_id = publish_outdated_snapshot(settings, store, format=FORMAT + 1)
    for _ in range(2):
        assert building.rebuild_outdated_snapshot(settings, store) is None
        assert get_states(settings, store) == {snapshot_id: "unreadable"}
        (settings.snapshots_directory / snapshot_id / "manifest.json").write_text("{")
    assert not stub.calls


def test_outdated_snapshot_is_listed_and_pruned_but_never_published(settings, store, run_build):
    outdated_id = publish_outdated_snapshot(settings, store)
    (entry,) = publishing.list_snapshots(settings, store)
    assert (entry.state, entry.revision, entry.counts["companies"]) == ("outdated", 1, 60)
    assert publishing.prune_snapshots(settings, store, keep=1) == []  # It is still the live one.

    first_id, second_id = run_build(), run_build()
    assert publishing.roll_back_snapshot(settings, store) == first_id
    with pytest.raises(NotFoundError, match="no earlier snapshot in this version's format"):
        publishing.roll_back_snapshot(settings, store)
    with pytest.raises(InvalidInputError, match="older format"):
        publishing.roll_back_snapshot(settings, store, outdated_id)
    assert publishing.prune_snapshots(settings, store, keep=2) == [outdated_id]
    assert get_states(settings, store) == {first_id: "live", second_id: "earlier"}
